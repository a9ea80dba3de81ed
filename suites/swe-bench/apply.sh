#!/bin/bash
# Applies the patch on stdin in the official ways, each more lenient than the last.
cat >/tmp/patch.diff

restore() {
    git reset --quiet --hard
    git clean --quiet --force -d
}

git apply --verbose /tmp/patch.diff && exit
restore
git apply --verbose --3way /tmp/patch.diff && exit
restore
git apply --verbose --reject /tmp/patch.diff && exit
restore
patch --batch --forward --fuzz=5 -p1 -i /tmp/patch.diff && exit
git apply --check --reverse /tmp/patch.diff
