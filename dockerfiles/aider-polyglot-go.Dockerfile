# Go 1.24 for the Go track. The exercises use no module but their own.
ARG BASE=debian:trixie-20250811-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends golang-1.24-go procps \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 agent \
 && install --directory --owner agent --group agent /workspace

ENV LANG=C.UTF-8 PATH=/usr/lib/go-1.24/bin:$PATH CGO_ENABLED=0 GOTOOLCHAIN=local
USER agent
WORKDIR /workspace

# Fills the build cache with the parts of the standard library that exercises use.
RUN go build testing/... bufio container/... crypto/rand encoding/json io/ioutil log maps math/... \
      regexp slices sort sync/... text/... unicode/...

COPY run-tests.sh /usr/local/bin/run-tests
COPY profile.sh /etc/profile.d/toolchain.sh
ENV GOPROXY=off
