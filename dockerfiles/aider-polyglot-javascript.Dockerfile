# Node 20 and Jest 29 for the JavaScript track.
ARG BASE=debian:trixie-20250811-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends nodejs npm ca-certificates procps \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 agent \
 && install --directory --owner agent --group agent /workspace

# Node looks for modules in every folder above an exercise.
COPY package.json package-lock.json /
RUN cd / && npm ci --ignore-scripts && rm -rf /root/.npm /package.json /package-lock.json

COPY run-tests.sh /usr/local/bin/run-tests
COPY profile.sh /etc/profile.d/toolchain.sh
ENV LANG=C.UTF-8 PATH=/node_modules/.bin:$PATH
USER agent
WORKDIR /workspace
