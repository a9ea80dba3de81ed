# shellcheck shell=sh
# /etc/profile has just replaced the image's PATH, as it does in every login shell.
PATH=/usr/lib/go-1.24/bin:$PATH
