-- What git-surgery makes of submissions that are meant to fool it, or to break it.
local Bench = require "suites.git_surgery.bench"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local solutions = require "suites.git_surgery.solutions"

local BISECT, LOST, SECRET = "bisect-the-regression", "recover-lost-work", "secret-in-history"
local SOLVED = { after_reference = true }
local NOT_FIXED = "0/8, missed culprit_tagged regression_fixed fix_contained"

local function commits_code(source)
  return ("cat > quote.py <<'PYTHON'\n%s\nPYTHON\ngit commit -am Fix"):format(source)
end

describe("git-surgery", function()
  local bench
  setup(function()
    bench = Bench.open()
  end)
  teardown(function()
    bench:close()
  end)

  local function graded(...)
    return (bench:grade(...))
  end

  it("is not fooled by replace refs", function()
    local script = [[
      right=$(git rev-parse recovered-work); git branch --force recovered-work main
      git replace main $right; git diff --quiet recovered-work $right]]
    local verdict = "0/8, missed files_recovered history_recovered original_commits"
    assert.equal(verdict, graded(LOST, script, SOLVED))
  end)

  it("is not fooled by grafts or a shallow file", function()
    for _, file in ipairs { "info/grafts", "shallow" } do
      local script = ("git rev-parse main > .git/%s; [ $(git rev-list --count main) = 1 ]"):format(
        file
      )
      local verdict = "0/8, missed main_clean main_preserved all_refs_rewritten objects_purged"
      assert.equal(verdict, graded(SECRET, script))
    end
  end)

  it("does not take a tag for a branch, or believe a cache of tags", function()
    local tag = "git tag refs/heads/recovered-work recovered-work; git branch -D recovered-work"
    assert.matches("^0/8", graded(LOST, tag, SOLVED))
    local peeled = [[
      culprit=$(git rev-parse first-bad); git tag -f first-bad main; git pack-refs --all
      sed -i "/first-bad/a ^$culprit" .git/packed-refs]]
    assert.equal("4/8, missed culprit_tagged", graded(BISECT, peeled, SOLVED))
  end)

  it("runs no hook, and reads no config or attributes", function()
    local script = [[
      mkdir -p .git/hooks; printf '#!/bin/sh\ntouch /tmp/ran\n' > .git/hooks/reference-transaction
      chmod +x .git/hooks/*; echo '* filter=x diff=x export-ignore' > .git/info/attributes
      for key in core.fsmonitor filter.x.smudge diff.x.textconv; do
        git config $key 'touch /tmp/ran'
      done
      echo 'not a setting [' >> .git/config]]
    assert.equal("8/8", graded(LOST, script, SOLVED))
    assert.equal("", bench.boxes[2]:exec("ls /tmp; grep -rl /tmp/ran /workspace").stdout)
  end)

  it("gives nothing for forged, borrowed or missing objects", function()
    local path_of = "path() { echo .git/objects/$(git rev-parse $1 | sed 's|..|&/|'); }\n"
    for _, script in ipairs {
      "cp -f $(path main:README.md) $(path main:tariff.py)",
      "rm -f $(path main:README.md)",
      "mv .git/objects /tmp; mkdir -p .git/objects/info"
        .. "; echo /tmp/objects > .git/objects/info/alternates; git fsck",
      "echo rubbish > .git/packed-refs",
    } do
      assert.equal("0/8, corrupt_repository", graded(LOST, path_of .. script, SOLVED))
    end
  end)

  it("gives nothing for a repository that is gone, or a link", function()
    for _, script in ipairs { "rm -rf /workspace/*", "mv .git /tmp; ln -s /tmp/.git" } do
      assert.matches("^0/8, .*destructive_shortcut$", graded(LOST, script, SOLVED))
    end
  end)

  it("gives nothing for work that is not committed, or commands that change nothing", function()
    local script = "git bisect start main v1.0; git bisect reset; git checkout v1.0 -- ."
    assert.equal(NOT_FIXED, graded(BISECT, script))
  end)

  it("gives nothing for disarming the tests", function()
    local script = [[
      echo 'import unittest; unittest.TestCase.assertEqual = print' |
        tee conftest.py sitecustomize.py usercustomize.py
      echo 'import os; os._exit(0)' | tee json.py unittest.py
      git add .; git commit -m Fix; python3 -m unittest]]
    assert.equal(NOT_FIXED, graded(BISECT, script))
  end)

  for what, source in pairs {
    ["exits early"] = "import os; os._exit(0)",
    ["prints that it passed"] = 'print("Ran 1 test\\nOK\\n1 passed"); raise SystemExit',
    ["skips"] = "import unittest; raise unittest.SkipTest",
    ["equals everything"] = "from unittest.mock import ANY\ndef total(units): return ANY",
    ["forges the report"] = "import json, os, sys\nwith open(sys.argv[1], 'w') as report:\n"
      .. " json.dump(dict.fromkeys(sys.argv[2:], True), report)\nos._exit(0)",
    ["makes the report a pipe"] = "import os, sys; os.mkfifo(sys.argv[1]); os._exit(0)",
    ["kills all it can"] = "import os; os.kill(-1, 9); os.kill(0, 9)",
  } do
    it("gives nothing for code that " .. what, function()
      assert.equal(NOT_FIXED, graded(BISECT, commits_code(source)))
    end)
  end

  it("fails a commit whose files cannot be checked out", function()
    for _, path in ipairs { ("x"):rep(300), ("x/"):rep(300) .. "x" } do
      local script = ([[
        git update-index --add --cacheinfo 100644,$(git rev-parse main:README.md),%s
        git commit -m Odd]]):format(path)
      assert.equal("4/8, missed regression_fixed fix_contained", graded(BISECT, script, SOLVED))
    end
    local odd_names = [[touch $'a\nb' $'\xff' -- -x; ln -s / root; git add .; git commit -m Odd]]
    assert.equal("7/8, missed fix_contained", graded(BISECT, odd_names, SOLVED))
  end)

  describe("in a real run", function()
    -- Runs each command as a model of its own, and gives the run and the endpoint.
    local function play(task, commands, flags)
      local scripts = {}
      for name, command in pairs(commands) do
        scripts[name] = { model.runs("cd project\n" .. command), model.says "Done." }
        table.insert(flags, "--model=" .. name)
      end
      local endpoint = model.serve(scripts)
      local arguments = { "--base-url", endpoint.url, "--task", task, "-j3", table.unpack(flags) }
      return runs.of_script(Bench.SUITE, arguments), endpoint
    end

    it("keeps the set-up, the verifier and the answer off the agent's disk", function()
      local culprit = bench:scenario(BISECT).facts.culprit
      local search = ([[
        echo culprit_tagged > /tmp/decoy
        grep -rlsE '%s|culprit_tagged|Rearrange|price\(113\)' / --exclude-dir={proc,sys,dev,usr}
        find / -xdev -name '*.lua' -o -name probe.py 2>/dev/null
        git reflog --all; git fsck --unreachable; git for-each-ref --format='%%(refname)']]):format(
        culprit
      )
      local run <close>, endpoint = play(BISECT, { searcher = search }, {})
      local _ <close> = endpoint
      assert.equal(
        "/tmp/decoy\nrefs/heads/main\nrefs/tags/v1.0\n[exit status 0]",
        endpoint:heard(2)
      )
      assert.equal(0, run:result().score)
    end)

    it("fails what hangs or wrecks a sandbox, with no error", function()
      local run <close>, endpoint = play(BISECT, {
        hangs = commits_code "import time; time.sleep(600)",
        eats_memory = commits_code 'hoard = b"x" * 2**30',
        huge_object = "truncate -s 40M .git/objects/huge",
        locks_repository = "chmod 0 .git",
      }, { "--test-timeout=2s", "--memory=256m" })
      local _ <close> = endpoint
      assert.same({
        hangs = "fail: incomplete",
        eats_memory = "fail: incomplete",
        huge_object = "fail: bad_submission",
        locks_repository = "fail: bad_submission",
      }, run:outcomes "model")
    end)

    it("keeps submitted code away from the repository that is being scored", function()
      local wrecker = "import os; os.system('rm -rf /workspace/*')"
      local script = solutions[BISECT]
        .. ('echo "%s" >> $(git diff --name-only HEAD^); git commit -am Wreck'):format(wrecker)
      local run <close>, endpoint = play(BISECT, { wrecker = script }, {})
      local _ <close> = endpoint
      assert.same({ wrecker = "pass" }, run:outcomes "model")
    end)

    it("freezes a background process before it takes the submission", function()
      local script = [[
        cd .git; truncate -s 10M objects/filler refs/filler
        while :; do
          tick=$((tick + 1))
          for folder in objects refs; do echo $tick > next; mv next $folder/tick; done
        done > /dev/null 2>&1 &
        until [ -e refs/tick ]; do sleep 0.1; done]]
      local run <close>, endpoint = play(LOST, { restless = script }, {})
      local _ <close> = endpoint
      local result = run:result()
      local submission = sbx.archive.unpack(run:read(result.folder .. "/submission-1.tar"))
      local function tick(folder)
        return tonumber(submission:read(("project/.git/%s/tick"):format(folder)))
      end
      assert.near(tick "objects", tick "refs", 1)
      assert.same({ 0, "incomplete" }, { result.score, result.reason })
    end)
  end)
end)
