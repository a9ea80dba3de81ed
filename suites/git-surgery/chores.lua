-- Everyday commits, to pad a history and to hide the commits that matter among.
local tables = require "git-surgery.tables"

local chores = {}

local VERBS = { "Add", "Draft", "Record", "Write up" }
local TOPICS = { "audit", "backup", "billing", "depot", "release", "rota", "routing", "support" }
local README = "# Parcels\n\nPrices for a parcel service. `python3 -m unittest` runs the tests.\n"

---Makes a repository's first commit.
---@param repo surgery.Repository
---@param files surgery.Files
---@return string id
function chores.begin(repo, files)
  local basics = { ["README.md"] = README, [".gitignore"] = "__pycache__/\n" }
  return repo:commit("Start the project", tables.with(basics, files))
end

---Commits a new page of notes, so no two chores conflict.
---@param repo surgery.Repository
---@param random surgery.Random
---@param files? surgery.Files slipped into the same commit
---@return string id
function chores.commit(repo, random, files)
  local topic, sheet = random:pick(TOPICS), random:hex(6)
  local page = ("# Notes on %s\n\nCheck sheet %s every %d days.\n"):format(
    topic,
    sheet,
    random:integer(2, 90)
  )
  repo:write { [("docs/%s-%s.md"):format(topic, sheet)] = page }
  return repo:commit(("%s %s sheet %s"):format(random:pick(VERBS), topic, sheet), files)
end

---Commits between `fewest` and `most` chores.
---@param repo surgery.Repository
---@param random surgery.Random
---@param fewest integer
---@param most integer
---@return string id of HEAD
function chores.pad(repo, random, fewest, most)
  for _ = 1, random:integer(fewest, most) do
    chores.commit(repo, random)
  end
  return repo:git("rev-parse", "HEAD")
end

return chores
