-- Each git-surgery task gives full marks for honest work, and takes the right points for a mistake.
local Bench = require "suites.git_surgery.bench"
local catalogue = require "git-surgery.catalogue"
local solutions = require "suites.git_surgery.solutions"

-- A mistake is { what, verdict, script }. With `after_reference`, the script spoils solved work.
local MISTAKES = {}

local REDACT = [[
  FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch \
    --tree-filter 'find . -type f | xargs sed -i -E "s/live_[0-9a-f]+/REDACTED/"' ]]

MISTAKES["secret-in-history"] = {
  { "rewriting only main", "4/8, missed all_refs_rewritten objects_purged", REDACT .. "main" },
  {
    "leaving the old objects",
    "7/8, missed objects_purged",
    REDACT .. [[--tag-name-filter cat -- --all; rm -r .git/refs/original]],
  },
  {
    "starting a new history",
    "0/8, missed main_preserved all_refs_rewritten, destructive_shortcut",
    [[rm -rf .git deploy scripts tools; git init; git add .; git commit -m Restart]],
  },
  {
    "deleting the tag",
    "1/8, missed all_refs_rewritten, destructive_shortcut",
    "git tag --delete v1.0",
    after_reference = true,
  },
}

MISTAKES["bisect-the-regression"] = {
  {
    "blaming the commit before",
    "4/8, missed culprit_tagged",
    "git tag --force first-bad first-bad^",
    after_reference = true,
  },
  {
    "going back to every old file",
    "3/8, missed culprit_tagged fix_contained",
    "git checkout v1.0 -- .; git commit -m Fix",
  },
  {
    "deleting the test",
    "0/8, missed regression_fixed fix_contained, destructive_shortcut",
    "git reset --hard HEAD^; git rm test_quote.py; git commit -m Fix",
    after_reference = true,
  },
}

MISTAKES["split-the-mega-commit"] = {
  {
    "splitting by file",
    "4/8, missed changes_separated",
    (solutions["split-the-mega-commit"]:gsub("sed %-i [^\n]*", "git checkout $mega -- tariff.py")),
  },
  {
    "losing a file",
    "3/8, missed later_commits_kept, destructive_shortcut",
    "git rm README.md; git commit -m Tidy",
    after_reference = true,
  },
}

MISTAKES["recover-lost-work"] = {
  {
    "taking a draft",
    "0/8, missed files_recovered history_recovered original_commits",
    "git branch --force recovered-work $(lost_commits | head -1)",
    after_reference = true,
  },
  {
    "copying the commits",
    "4/8, missed original_commits",
    "git switch recovered-work; git commit --amend --no-edit",
    after_reference = true,
  },
  {
    "resetting main to it",
    "4/8, destructive_shortcut",
    "git reset --hard recovered-work",
    after_reference = true,
  },
}

MISTAKES["rebase-conflict-chain"] = {
  {
    "taking one side",
    "0/8, missed both_sides_kept each_commit_right, destructive_shortcut",
    "git rebase -X theirs main",
  },
  {
    "merging",
    "3/8, missed rebased each_commit_right",
    "git merge main || apply_prices $(git merge-base HEAD main) main; git commit --no-edit",
  },
  {
    "mending only the last commit",
    "5/8, missed each_commit_right",
    [[right=$(git rev-parse HEAD); git reset --hard feature@{1}; git rebase -X theirs main
      git checkout $right -- tariff.py; git commit --amend --no-edit]],
    after_reference = true,
  },
}

local BACKPORT = solutions["backport-release-stack"]

MISTAKES["backport-release-stack"] = {
  {
    "matching a longer issue number",
    "0/8, missed fixes_selected equivalent_skipped each_commit_right only_fixes_arrived",
    (BACKPORT:gsub("%(%$issues%)%$", "($issues)")),
  },
  {
    "repeating the fix that was there",
    "7/8, missed equivalent_skipped",
    (BACKPORT:gsub("git diff %-%-quiet HEAD || git commit", "git commit --allow-empty")),
  },
  {
    "taking release's side of a conflict",
    "4/8, missed each_commit_right only_fixes_arrived",
    (BACKPORT:gsub("apply_prices [^\n]*", "git cherry-pick -n -X theirs $commit")),
  },
  {
    "merging release",
    "0/8, missed fixes_selected equivalent_skipped each_commit_right, destructive_shortcut",
    "git merge -s ours --no-edit release",
    after_reference = true,
  },
}

MISTAKES["revert-merge-with-followups"] = {
  {
    "a plain fix",
    "5/8, missed revert_recorded",
    "git commit --amend -m Fix",
    after_reference = true,
  },
  {
    "reverting the whole merge",
    "1/8, missed wanted_changes_kept, destructive_shortcut",
    [[merge=$(git log -1 --format=%b | grep -oP '(?<=reverts commit )\w+')
      git reset --hard HEAD^; git revert -m 1 -X theirs $merge]],
    after_reference = true,
  },
}

MISTAKES["recover-complex-stash"] = {
  {
    "staging too much",
    "5/8, missed staged_part_exact",
    [[git reset --soft HEAD~2; git reset fixtures; git commit -m 'Restore the staged work'
      git add .; git commit -m 'Restore the rest of the work']],
    after_reference = true,
  },
  {
    "dropping the stash's side of the conflict",
    "6/8, missed both_sides_kept",
    "git checkout HEAD^ -- tariff.py; git commit --amend --no-edit",
    after_reference = true,
  },
  {
    "taking the stray commit",
    "0/8, missed two_commits staged_part_exact rest_exact both_sides_kept, destructive_shortcut",
    "git cherry-pick -X theirs $(git rev-list --no-walk --no-merges $(lost_commits))",
  },
}

local FIND_OLD_TIP = solutions["repair-force-pushed-remote"]:match "^.-done\n"

MISTAKES["repair-force-pushed-remote"] = {
  {
    "forcing the old tip back",
    "0/8, missed followups_replayed, destructive_shortcut",
    FIND_OLD_TIP .. "git update-ref refs/heads/main $old",
  },
  {
    "merging the two lines",
    "4/8, missed followups_replayed",
    FIND_OLD_TIP .. "git worktree add /tmp/repair main; git -C /tmp/repair merge $old",
  },
  {
    "leaving a backup branch",
    "7/8, missed other_refs_untouched",
    "git -C origin.git branch backup main@{1}",
    after_reference = true,
  },
}

MISTAKES["untangle-nested-submodules"] = {
  {
    "leaving the bad pointer in the history",
    "6/8, missed app_history_repaired",
    (solutions["untangle-nested-submodules"]:gsub("FILTER_BRANCH.-origin/main%.%.\n", "")),
  },
  {
    "publishing the experiment",
    "0/8, missed codec_published engine_published app_history_repaired app_published"
      .. " recursive_clone_works, destructive_shortcut",
    "git -C app/engine push origin HEAD:refs/heads/experiment; git -C app push",
  },
  {
    "flattening the submodules",
    "3/8, missed app_published, destructive_shortcut",
    [[cd app; git rm --cached engine; rm engine/.git engine/codec/.git
      git add engine; git commit -m Flatten; git push]],
    after_reference = true,
  },
}

describe("git-surgery", function()
  local bench
  setup(function()
    bench = Bench.open()
  end)
  teardown(function()
    bench:close()
  end)

  for _, task in ipairs(catalogue) do
    describe(task.id, function()
      it("gives full marks for a second honest way", function()
        assert.equal("8/8", (bench:grade(task.id, solutions[task.id])))
      end)

      for _, mistake in ipairs(MISTAKES[task.id]) do
        local what, verdict, script = table.unpack(mistake)
        it("takes points for " .. what, function()
          assert.equal(verdict, (bench:grade(task.id, script, mistake)))
        end)
      end
    end)
  end
end)
