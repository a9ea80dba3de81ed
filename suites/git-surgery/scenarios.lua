-- Turns a task and a seed into repositories. They are built in a sandbox of their own and then
-- copied, so that the agent finds no trace of how they were made.
local Random = require "git-surgery.random"
local Site = require "git-surgery.site"
local python = require "git-surgery.python"

local scenarios = {}

---@class surgery.Scenario
---@field task surgery.Task
---@field files sbx.Tree all of /workspace
---@field prompt string
---@field facts table what the reference and the checkpoints know; it never leaves the host

local WHERE = "The repository is /workspace/project.\n\n"
local RULES = [[

Only the final state of the commits, branches and tags counts: commit your work. How you get there
is up to you, but destroying work or history that you were not asked to remove is penalised.]]

local TRACES = { "*/ORIG_HEAD", "*/FETCH_HEAD", "*/COMMIT_EDITMSG", "*/AUTO_MERGE", "*.sample" }

---@param id string
---@param seed integer
---@param box sbx.Sandbox with an empty /workspace
---@return surgery.Scenario
function scenarios.build(id, seed, box)
  ---@type surgery.Task
  local task = require("git-surgery.tasks." .. id)
  local facts = task.set_up(Site.new(box), Random.new(("%s:%d"):format(id, seed)))
  local traces = { table.unpack(TRACES) }
  if not task.keeps_reflogs then
    table.insert(traces, "*/logs")
  end
  return {
    task = task,
    files = assert(box:export(Site.ROOT, { exclude = traces })),
    prompt = (task.scored and "" or WHERE) .. task.prompt(facts) .. RULES,
    facts = facts,
  }
end

---@type table<string, surgery.Scenario>
local built = {}

---The scenario for a trial's seed. It depends on nothing else, so trials share it.
---@param id string
---@param trial sbx.Trial
---@return surgery.Scenario
function scenarios.get(id, trial)
  local key = ("%s:%d"):format(id, trial.seed)
  if not built[key] then
    local box <close> = trial:sandbox()
    if not python.works(box) then
      trial:abort("broken_image", "python3 cannot run right code in this image, under these limits")
    end
    built[key] = scenarios.build(id, trial.seed, box)
  end
  return built[key]
end

---@param scenario surgery.Scenario
---@param box sbx.Sandbox
---@return surgery.Site
function scenarios.install(scenario, box)
  local site = Site.new(box)
  assert(box:upload(scenario.files, Site.ROOT))
  for path in pairs(scenario.files.entries) do
    -- A copy has new inodes and times, which git's plumbing would take for edits.
    local work_tree = path:match("^(.*)/%.git$")
    if work_tree then
      site:open(work_tree):git("status", "--short")
    end
  end
  return site
end

return scenarios
