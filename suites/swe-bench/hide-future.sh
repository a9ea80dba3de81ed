#!/bin/bash
# Leaves in the repository only HEAD, its history and that history's tags, which builds read their
# versions from. Everything else goes, since there are too many ways to reach it to close each.
# Usage: hide-future.sh BASE_COMMIT
set -euo pipefail
export GIT_DIR=.git GIT_NO_REPLACE_OBJECTS=1 GIT_GRAFT_FILE=/dev/null/none

if [[ ! -d .git ]] || ! git merge-base --is-ancestor "$1" HEAD; then
    echo "$PWD is not a checkout of $1" >&2
    exit 1
fi
head=$(git rev-parse HEAD)
branch=$(git symbolic-ref --quiet HEAD || echo HEAD)
tags=$(git for-each-ref --merged HEAD --format '%(objectname) %(refname)' refs/tags)

mkdir -p .git/kept/pack
printf '%s\n' "$head" ${tags:+"$tags"} | cut -d ' ' -f 1 |
    git pack-objects --quiet --revs --indexed-objects --window=0 .git/kept/pack/pack >/dev/null
for remote in $(git remote); do
    git config --remove-section "remote.$remote"
done

find .git -mindepth 1 -maxdepth 1 -regextype posix-extended \
    ! -regex '\.git/(HEAD|config|index|sharedindex\..*|info|shallow|modules|kept)' -exec rm -rf {} +
rm -f .git/info/{refs,grafts}
mv .git/kept .git/objects
mkdir -p .git/refs/{heads,tags}
printf '%s' "${tags:+$tags$'\n'}" >.git/packed-refs
git update-ref "$branch" "$head"
if [[ -f .git/shallow ]]; then
    git prune # This drops the commits that are gone from that file too.
fi
