#!/bin/sh
# Installs a runtime from conda-forge, whose builds need nothing of an image but its glibc.
# Usage: install.sh node|python PREFIX
set -eu

MICROMAMBA=micromamba-2.9.0-0.tar.bz2
PUBLIC=https://conda.anaconda.org

runtime=$1 prefix=$2 machine=$(uname -m)
lock=$(dirname "$0")/$runtime-$machine.lock
server=${CONDA_CHANNEL_ALIAS:-$PUBLIC}
server=${server%/}

if [ ! -f "$lock" ]; then
    echo "There is no agents/runtimes/$runtime-$machine.lock; docs/agents.md says how to make one." >&2
    exit 1
fi
case $machine in
x86_64) platform=linux-64 sha256=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd ;;
aarch64) platform=linux-aarch64 sha256=e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f ;;
esac

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
{
    echo @EXPLICIT
    while read -r url; do echo "$server${url#"$PUBLIC"}"; done <"$lock"
} >"$scratch/packages.txt"

cd "$scratch"
curl --fail --silent --show-error --location --retry 3 --remote-name \
    "$server/conda-forge/$platform/$MICROMAMBA"
echo "$sha256  $MICROMAMBA" | sha256sum --check --quiet
tar --extract --file $MICROMAMBA bin/micromamba
bin/micromamba create --yes --no-pyc --root-prefix "$scratch" --prefix "$prefix" \
    ${SSL_CERT_FILE:+--ssl-verify "$SSL_CERT_FILE"} --file packages.txt

# Every suite's image gets a copy, so what only a compiler or a reader needs goes.
cd "$prefix"
rm -rf conda-meta include man share/doc share/man share/terminfo lib/terminfo
find lib -name '*.a' -delete
