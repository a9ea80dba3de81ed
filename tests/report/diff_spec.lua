local diff = require "sbx.report.diff"
local sbx = require "sbx"
local support = require "support"

local function random_text(lines, kinds)
  local list = {}
  for position = 1, lines do
    list[position] = ("line %d\n"):format(math.random(kinds))
  end
  return table.concat(list) .. (math.random(4) == 1 and "unended" or "")
end

describe("a diff", function()
  it("has only the changes, and three lines around them", function()
    local old, new = "a\nb\nc\nd\ne\nf\ng\nh\ni\n", "a\nb\nc\nd\nE\nf\ng\nh\ni\n"
    assert.equal("@@ -2,7 +2,7 @@\n b\n c\n d\n-e\n+E\n f\n g\n h\n", diff.unified(old, new))
    assert.equal("", diff.unified(old, old))
  end)

  it("turns the old text into the new when git applies it", function()
    math.randomseed(8)
    local olds, news, patch = {}, {}, {}
    for case = 1, 200 do
      local name, lines, kinds = "f" .. case, case == 1 and 2000 or math.random(0, 40), case % 9 + 1
      olds[name], news[name] =
        random_text(lines, kinds), random_text(case == 1 and 900 or math.random(0, 40), kinds)
      local hunks = diff.unified(olds[name], news[name])
      patch[case] = hunks ~= "" and ("--- a/%s\n+++ b/%s\n%s"):format(name, name, hunks) or ""
    end
    local folder <close> = support.folder(olds)
    local applied = sbx.host.exec(
      { "git", "apply" },
      { cwd = folder.path, stdin = table.concat(patch) }
    )
    assert(applied.ok, applied.stderr)
    for name, new in pairs(news) do
      assert.equal(new, sbx.fs.read(folder.path .. "/" .. name))
    end
  end)
end)
