# Claude Code in /opt/sbx-agent/claude-code. It is one program, so Node is here only to run npm.
# Its licence is Anthropic's own: do not publish this image, or one that it is laid over.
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
 && mv node_modules/@anthropic-ai/claude-code-linux-* /opt/sbx-agent/claude-code \
 && rm -rf node node_modules /root/.npm
