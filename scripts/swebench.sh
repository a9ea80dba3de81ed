# shellcheck shell=bash disable=SC2154
# The official SWE-bench package, whose grader a slow spec compares with ours.

SWEBENCH_VERSION=5.0.2

install_swebench() {
    local prefix=$tools/swebench-$SWEBENCH_VERSION
    export SBX_TEST_SWEBENCH_PYTHON=$prefix/bin/python
    [[ -f $prefix/installed ]] && return
    install_packages python3-venv
    say "installing from PyPI into $prefix: swebench==$SWEBENCH_VERSION"
    quietly /usr/bin/python3 -m venv --clear "$prefix"
    quietly "$prefix/bin/python" -m pip install --no-compile "swebench==$SWEBENCH_VERSION"
    touch "$prefix/installed"
}
