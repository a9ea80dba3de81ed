# The benchmark's base image, with what the peers expect to find in a sandbox.
ARG BASE=debian:bookworm-20250520-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates python3 python3-pip \
 && rm -rf /var/lib/apt/lists/* \
 && pip install --quiet --no-cache-dir --break-system-packages swe-rex==1.4.0 aiohttp

COPY uv.sh /usr/local/bin/uv
RUN chmod 755 /usr/local/bin/uv && install --directory --mode 1777 /work
CMD ["sleep", "infinity"]
