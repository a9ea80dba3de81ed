# shellcheck shell=bash disable=SC2154
# Runs the targets in tests/fuzz under libFuzzer. Corpora, logs and findings stay in build/fuzz.

# fuzz_target NAME SECONDS
fuzz_target() {
    local kept=build/fuzz/$1
    mkdir -p "$kept/corpus"
    # Naming functions as they are met would start a program that the guest's signals can reach.
    # Leaks are looked for once, at the end, since all of Lua's garbage would prompt a search.
    "build/fuzz/tests/fuzz/fuzz-$1" -max_total_time="$2" -max_len=4096 -timeout=60 \
        -print_funcs=0 -detect_leaks=0 -artifact_prefix="$kept/" "$kept/corpus" 2>"$kept/log" ||
        die "the target $1 found a fault:"$'\n'"$(tail -n 60 "$kept/log")"
    echo "$1: $(tail -n 1 "$kept/log")"
}

# fuzz [SECONDS [NAME...]]
fuzz() {
    local seconds=${1-600} names=("${@:2}") name
    [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "fuzz takes a number of seconds, not '$seconds'"
    cd "$root" || return
    say "building in build/fuzz"
    quietly cmake -B build/fuzz -DCMAKE_C_COMPILER=clang -DSBX_TESTS=ON -DSBX_SANITIZE=ON -DSBX_FUZZ=ON
    quietly cmake --build build/fuzz --parallel "$(nproc)" --target fuzzers
    if ((${#names[@]} == 0)); then
        names=(build/fuzz/tests/fuzz/fuzz-*)
    fi
    for name in "${names[@]##*/fuzz-}"; do
        [[ -x build/fuzz/tests/fuzz/fuzz-$name ]] || die "there is no fuzz target '$name'"
        fuzz_target "$name" "$seconds"
    done
}
