# shellcheck shell=bash disable=SC2154
# The linters, the type checker and the formatters. They run from the project's root.

# sources NAME-PATTERN: the project's files of that kind, each ended by a NUL.
sources() {
    find agents core examples lua packaging scripts suites tests -name "$1" -not -path '*/fixtures/*' -print0
}

format() {
    { sources '*.[ch]' && sources '*.cpp'; } | xargs -0 clang-format -i
    sources '*.lua' | xargs -0 stylua
}

check_types() {
    local scratch=$root/build/lint/types
    lua-language-server --check "$root" --checklevel Warning --check_format pretty \
        --logpath "$scratch/log" --metapath "$scratch/meta"
}

lint_c() {
    quietly cmake -S . -B build/lint -DSBX_TESTS=ON
    say clang-format
    { sources '*.[ch]' && sources '*.cpp'; } | xargs -0 clang-format --dry-run --Werror
    say clang-tidy
    { sources '*.c' && sources '*.cpp'; } |
        quietly xargs -0 -n 8 -P "$(nproc)" clang-tidy --quiet -p build/lint
}

lint_scripts() {
    say StyLua
    sources '*.lua' | xargs -0 stylua --check
    say luacheck
    sources '*.lua' | xargs -0 luacheck --quiet
    say imports
    sources '*.lua' | xargs -0 lua5.4 scripts/imports.lua
    say shellcheck
    shellcheck --external-sources dev .ci/run scripts/*.sh packaging/*.bash
    sources '*.sh' | xargs -0 shellcheck
    say flake8
    sources '*.py' | xargs -0 flake8
    say lua-language-server
    quietly check_types
}

lint() {
    mkdir -p build/lint
    side_by_side lint_c lint_scripts
}
