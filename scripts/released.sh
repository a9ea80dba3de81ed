# shellcheck shell=bash disable=SC2154
# A build of the released sbx-lua, which the benchmark measures beside this one.

RELEASED_COMMIT=15e1bcd832e5afca889c10831298265099604353

# Without the commit, only the rows that need it fail.
provide_released_build() {
    local prefix=$tools/sbx-lua-${RELEASED_COMMIT:0:7} lock
    mkdir -p "$prefix"
    exec {lock}<"$prefix" # two specs may want it at once
    flock "$lock"
    if [[ ! -x $prefix/build/sbx-lua ]]; then
        if ! git -C "$root" cat-file -e "$RELEASED_COMMIT" 2>/dev/null; then
            say "commit ${RELEASED_COMMIT:0:7} is not in this clone, so nothing can be compared" \
                "with it; in a shallow clone, run git fetch --unshallow"
            return
        fi
        say "building commit ${RELEASED_COMMIT:0:7} in $prefix"
        git -C "$root" archive "$RELEASED_COMMIT" | tar --extract --directory "$prefix"
        quietly cmake -S "$prefix" -B "$prefix/build"
        quietly cmake --build "$prefix/build" --parallel "$(nproc)" --target sbx-lua
    fi
    exec {lock}<&-
    export SBX_BENCH_RELEASED=$prefix/build/sbx-lua
}
