# Pi, and the Node that runs it, in /opt/sbx-agent/pi.
ARG BASE=debian:bookworm-20250520-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl \
 && rm -rf /var/lib/apt/lists/*

COPY . /tmp/recipe
WORKDIR /opt/sbx-agent/pi
# Source maps and type declarations are over half of the files, and Pi reads none.
RUN /tmp/recipe/runtimes/install.sh node "$PWD/node" \
 && cp /tmp/recipe/package*.json . \
 && PATH=$PWD/node/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund \
 && find node_modules -type f \( -name '*.map' -o -name '*.d.ts' -o -name '*.d.mts' \) -delete \
 && rm -rf node/lib/node_modules node/bin/npm node/bin/npx node/bin/corepack /root/.npm
