#!/bin/bash
# Makes the environment and the checkout. The later commit with the fix is left wherever git keeps one.
set -eu

python3 -m venv --without-pip --system-site-packages /opt/miniconda3/envs/testbed
mkdir /opt/miniconda3/bin
cat >/opt/miniconda3/bin/activate <<'END'
conda() { export PATH=/opt/miniconda3/envs/$2/bin:$PATH CONDA_DEFAULT_ENV=$2 QUOTED="it's on"; }
conda activate base
END
echo '. /opt/miniconda3/bin/activate' >>~/.bashrc

git config --global user.name Developer
git config --global user.email developer@example.com
git init --quiet --initial-branch=main /testbed
cd /testbed
mkdir shop tests docs
printf 'def total(price, count):\n    return price + count\n' >shop/__init__.py
printf 'from shop import total\n\n\ndef test_two():\n    assert total(2, 2) == 4\n' >tests/test_total.py
printf '*.log\nbuild/\n' >.gitignore
echo '*.bat text eol=crlf' >.gitattributes
echo 'as committed' | tee settings.txt kept.log docs/index.txt >old.txt
printf 'caf\xe9\n' >latin.txt
git add --all --force
git commit --quiet --message First
git tag --annotate --message 'Release 1.0' v1.0
git commit --quiet --allow-empty --message Base

git checkout --quiet -b future
sed -i 's/price + count/price * count  # FUTURE/' shop/__init__.py
git commit --quiet --all --message 'FUTURE fix'
git tag --annotate --message 'FUTURE release' v2.0
git remote add origin https://example.com/shop.git
git update-ref refs/remotes/origin/main HEAD
git notes add --message 'FUTURE note' main
git replace "$(git commit-tree -m Unrelated 'main^{tree}')" future
git gc --quiet
for pack in .git/objects/pack/*.pack; do
    touch "${pack%pack}keep"
done
echo 'FUTURE stash' >>old.txt
git stash --quiet
echo 'FUTURE dangling' | git hash-object -w --stdin
git commit --quiet --allow-empty --message 'FUTURE loose'
git rev-parse HEAD | tee .git/ORIG_HEAD >.git/FETCH_HEAD
git checkout --quiet main

mkdir build
echo 'by the image' | tee settings.txt untracked.txt >build/made.txt
chown -R 1234 docs
