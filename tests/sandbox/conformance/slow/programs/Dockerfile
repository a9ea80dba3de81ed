# Debian with the packages of some services fetched, so that a sandbox installs them with no network.
ARG BASE=debian:bookworm-20250520-slim
FROM ${BASE}

RUN rm -f /etc/apt/apt.conf.d/docker-clean \
 && apt-get update \
 && apt-get install --yes --no-install-recommends --download-only \
      cron curl nginx-light openssh-client openssh-server postgresql sudo
