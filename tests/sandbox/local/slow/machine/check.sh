#!/bin/sh
# Runs in the virtual machine, once as root and once in an ordinary user's session. Each line that
# starts with "result:" says how one check went.
cd /project || exit
export SBX_ENGINE=local SBX_TEST_PROGRAM=/project/build/sbx-lua

report() {
    name=$1
    shift
    if "$@"; then outcome=ok; else outcome=failed; fi
    echo "result: $(id -un) $name $outcome"
}

our_cgroups() {
    find /sys/fs/cgroup -name 'sbx-*' 2>/dev/null | grep .
}

leaves_nothing_after_sigkill() {
    build/sbx-lua /dev/stdin >"$HOME/out" <<'END' &
local box = require("sbx").sandbox { image = { from = "debian:bookworm-slim" } }
box:exec "sleep 6000 &"
print "ready"
io.stdout:flush()
box:exec "sleep 6000"
END
    until grep -q ready "$HOME/out" || ! kill -0 $!; do sleep 1; done
    our_cgroups && kill -KILL $! || return
    for _ in $(seq 60); do
        our_cgroups >/dev/null || return 0
        sleep 1
    done
    return 1
}

report limits build/sbx-lua tests/run.lua --filter 'the [pmC]%a+ limit' --filter-out 'fork bomb' \
    tests/sandbox/conformance/limits_spec.lua
report sigkill leaves_nothing_after_sigkill
