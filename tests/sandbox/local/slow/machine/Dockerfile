# A whole Debian system with systemd and cgroup v2, for a virtual machine to boot.
ARG BASE=debian:bookworm-20250520-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends linux-image-cloud-amd64 tiny-initramfs kmod \
      systemd systemd-sysv libpam-systemd dbus dbus-user-session buildah uidmap \
      liblua5.4-0 libcurl4 libcjson1 libevent-core-2.1-7 libarchive13 libpng16-16 lua-argparse \
      libcsv3 libyaml-0-2 \
      lua-busted \
 && rm -rf /var/lib/apt/lists/* \
 && mktirfs -m no --include-modules virtio_pci,virtio_blk -o /boot/initrd "$(ls /lib/modules)" \
 && cp /boot/vmlinuz-* /boot/kernel \
 && useradd --create-home --uid 1000 researcher
