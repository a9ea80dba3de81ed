# An image laid out as SWE-bench's are, with a very small project.
FROM debian:bookworm-20250520-slim

RUN apt-get update \
 && apt-get install --yes --no-install-recommends git patch python3-pytest python3-venv \
 && rm -rf /var/lib/apt/lists/*

COPY project.sh /tmp/
RUN bash /tmp/project.sh && rm /tmp/project.sh
