# OpenCode in /opt/sbx-agent/opencode. It is one program, so Node is here only to run npm.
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
 && mv node_modules/opencode-linux-* /opt/sbx-agent/opencode \
 && rm -rf node node_modules /root/.npm

# Its search tools need ripgrep, which it would download at their first use.
RUN cp ripgrep-*.lock runtimes \
 && runtimes/install.sh ripgrep /opt/sbx-agent/opencode/ripgrep \
 && find /opt/sbx-agent/opencode/ripgrep/lib -mindepth 1 ! -name 'libgcc_s.so*' -delete
