#!/bin/bash
# Notes the files in the current folder, or prints what has changed since as a patch. It has a
# repository of its own, so that nothing that was done to the project's can matter.
# Usage: changes.sh begin|text|binary
set -euo pipefail
export GIT_DIR=/var/lib/sbx-swe-bench GIT_WORK_TREE=$PWD GIT_CONFIG_NOSYSTEM=1

# These attributes outrank the project's, which could have git convert the bytes.
set_attributes() {
    echo "* -text -eol -ident -filter -working-tree-encoding $1" >"$GIT_DIR/info/attributes"
}

# without LIST: the paths on stdin that are not in that list. Lists are sorted, and end each in NUL.
without() {
    comm -z -23 - "$GIT_DIR/$1"
}

# Git's own walk would stop at a repository inside this one.
list_files() {
    find . -name .git -prune -o \( -type f -o -type l \) -print0 | sort -z >"$GIT_DIR/present"
    { GIT_INDEX_FILE=$PWD/.git/index git ls-files -z 2>/dev/null || true; } |
        sed -z 's|^|./|' | sort -zu >"$GIT_DIR/tracked"
    { git check-ignore --no-index -z --stdin <"$GIT_DIR/present" || (($? == 1)); } |
        without tracked >"$GIT_DIR/ignored"
}

if [[ $1 == begin ]]; then
    mkdir -p "$GIT_DIR/info"
    git init --quiet --template=
    git config core.looseCompression 0
    { cat .git/info/exclude 2>/dev/null || true; printf '\n__pycache__/\n'; } >"$GIT_DIR/info/exclude"
    set_attributes '!diff'
    list_files
    cp "$GIT_DIR/ignored" "$GIT_DIR/ignored-at-first"
    without ignored <"$GIT_DIR/present" | tee "$GIT_DIR/first" | git update-index --add -z --stdin
    git write-tree >"$GIT_DIR/tree"
    cp -p "$GIT_DIR/index" "$GIT_DIR/first-index"
    exit
fi

cp -p "$GIT_DIR/first-index" "$GIT_DIR/index"
list_files
without present <"$GIT_DIR/first" | git update-index --force-remove -z --stdin
without ignored <"$GIT_DIR/present" | without ignored-at-first |
    cat - <(comm -z -12 "$GIT_DIR/first" "$GIT_DIR/ignored") |
    git update-index --add --replace -z --stdin
if [[ $1 == binary ]]; then
    set_attributes -diff
else
    set_attributes '!diff'
fi
git diff-index --cached --patch --binary "$(<"$GIT_DIR/tree")"
