-- The repositories that git-surgery sets up, and what the seed decides.
local Bench = require "suites.git_surgery.bench"
local catalogue = require "git-surgery.catalogue"
local sbx = require "sbx"

describe("git-surgery's set-up", function()
  local bench
  setup(function()
    bench = Bench.open()
  end)
  teardown(function()
    bench:close()
  end)

  it("gives a seed the same commits for ever", function()
    local digests = {}
    for _, task in ipairs(catalogue) do
      local refs = bench:play(task.id, "for repo in $(work_trees); do git -C $repo show-ref; done")
      digests[task.id] = sbx.sha256(refs):sub(1, 12)
    end
    assert.same({
      ["backport-release-stack"] = "684802eb76d0",
      ["bisect-the-regression"] = "c430b5d8e320",
      ["rebase-conflict-chain"] = "c042fe427278",
      ["recover-complex-stash"] = "05704e527b9d",
      ["recover-lost-work"] = "1f729d0e392f",
      ["repair-force-pushed-remote"] = "4454b317e9d6",
      ["revert-merge-with-followups"] = "ee8670c8be61",
      ["secret-in-history"] = "e6c353d61c3e",
      ["split-the-mega-commit"] = "9ca9dc132fa9",
      ["untangle-nested-submodules"] = "8a0a8b869930",
    }, digests)
    local culprit = bench:scenario("bisect-the-regression").facts.culprit
    assert.equal("0056fcd7a223ea834fa032b9d6a04f1bb274ecb5", culprit)
  end)

  it("leaves no edit, reflog or lost object but those that are the puzzle", function()
    local traces = {}
    for _, task in ipairs(catalogue) do
      local found = bench:play(
        task.id,
        [[for repo in $(work_trees); do
              cd $repo
              git diff-files --quiet || echo edits
              [ -z "$(git reflog --all)" ] || echo reflog
              [ -z "$(git fsck --unreachable)" ] || echo lost
            done | sort -u | xargs]]
      )
      traces[task.id] = found:match "[^\n]+"
    end
    assert.same({
      ["recover-lost-work"] = "lost",
      ["recover-complex-stash"] = "lost",
      ["repair-force-pushed-remote"] = "reflog",
      ["untangle-nested-submodules"] = "edits",
    }, traces)
  end)

  it("gives the commits that matter subjects like their neighbours'", function()
    local function alike(id, commit, form)
      local subject = bench:play(id, "git log -1 --format=%s " .. commit)
      assert.matches(form, subject)
      return select(2, bench:play(id, "git log --all --format=%s"):gsub(form, ""))
    end
    local culprit = bench:scenario("bisect-the-regression").facts.culprit
    assert.is_true(alike("bisect-the-regression", culprit, "Re%a+ the %a+ formula\n") >= 30)
    local leak = "$(git rev-list v1.0 -1 -- settings.py)"
    assert.is_true(alike("secret-in-history", leak, " sheet %x+\n") >= 6)
    local fix = bench:scenario("backport-release-stack").facts.steps[1].source
    assert.is_true(alike("backport-release-stack", fix, "Adjust the price of %a+\n") >= 8)
    local merge = bench:scenario("revert-merge-with-followups").facts.merge
    assert.is_true(alike("revert-merge-with-followups", merge, "Merge branch '%a+%-offer'") >= 3)
  end)

  it("moves the answer when the seed changes", function()
    local function place_of_leak(seed)
      bench.seed = seed
      return bench:play("secret-in-history", "git log --format=%s --name-only | grep -n settings")
    end
    local first, second = place_of_leak(1), place_of_leak(0)
    assert.are_not.equal(first, second)
  end)
end)
