#!/bin/sh
# BenchKit hands a throwaway script to uv. This gives it to sh, as every other contestant does.
for script; do :; done
exec sh "$script"
