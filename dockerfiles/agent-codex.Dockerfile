# Codex in /opt/sbx-agent/codex. It is a static program, so Node is here only to run npm.
ARG BASE=debian:bookworm-20250520-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl \
 && rm -rf /var/lib/apt/lists/*

COPY . /tmp/recipe
WORKDIR /tmp/recipe
RUN runtimes/install.sh node "$PWD/node" \
 && PATH=$PWD/node/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund \
 && mkdir /opt/sbx-agent \
 && mv node_modules/@openai/codex-linux-*/vendor/* /opt/sbx-agent/codex \
 && rm -rf /opt/sbx-agent/codex/codex-resources/voice node node_modules /root/.npm
