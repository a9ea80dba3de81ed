-- What is measured, and by whom. `absent` says who cannot be, and `table` is one of report.lua's.
local CLI, DOCKER, LOCAL = "docker program", "sbx-lua, Docker", "sbx-lua, local"
local BENCHKIT, INSPECT, SWE_REX = "BenchKit", "Inspect", "SWE-ReX"
local RELEASED, THIS = "15e1bcd", "this build"
local RELEASED_DOCKER, RELEASED_LOCAL = "15e1bcd, Docker", "15e1bcd, local"

local NEEDS_REGISTRIES = "only its agent environment does this, and that starts only from an image "
  .. "that it builds with a BuildKit pulled from Docker Hub"

local function by(...)
  local entries = {}
  for position, entry in ipairs { ... } do
    entries[position] = type(entry) == "table" and entry or { by = entry }
  end
  return entries
end

return {
  {
    name = "exec",
    title = "`true` in a live sandbox",
    rounds = 20,
    entries = by(CLI, DOCKER, RELEASED_DOCKER, LOCAL, RELEASED_LOCAL, INSPECT, SWE_REX),
    absent = { [BENCHKIT] = NEEDS_REGISTRIES },
  },
  {
    name = "script",
    title = "One throwaway script",
    rounds = 7,
    entries = by(CLI, DOCKER, RELEASED_DOCKER, LOCAL, RELEASED_LOCAL, BENCHKIT, INSPECT, SWE_REX),
  },
  {
    name = "many",
    title = "Each of 12 throwaway scripts",
    rounds = 3,
    entries = by(
      { by = CLI, how = "one at a time" },
      { by = CLI, how = "one a core", work = "many_at_once" },
      DOCKER,
      LOCAL
    ),
  },
  {
    name = "run",
    title = "Each of 200 throwaway scripts",
    rounds = 7,
    entries = by(RELEASED_LOCAL, LOCAL),
  },
  {
    name = "submission",
    title = "A submission of 500 MB",
    rounds = 1,
    entries = by(
      { by = RELEASED_LOCAL, how = "one file" },
      { by = LOCAL, how = "one file" },
      { by = LOCAL, how = "regraded", work = "regrade" },
      { by = LOCAL, how = "50,000 files", work = "submission_of_many" },
      { by = LOCAL, how = "those regraded", work = "regrade_of_many" }
    ),
  },
  {
    name = "output",
    title = "1 GiB of output",
    rounds = 3,
    entries = by(
      CLI,
      DOCKER,
      LOCAL,
      { by = LOCAL, how = "the pipe alone", work = "pipe" },
      INSPECT
    ),
    absent = {
      [BENCHKIT] = NEEDS_REGISTRIES,
      [SWE_REX] = "its execute takes no cap on output",
    },
  },
  {
    name = "download",
    title = "1 GiB through an allow-list",
    rounds = 5,
    entries = by({ by = LOCAL, how = "no sandbox", work = "direct_download" }, DOCKER, LOCAL),
  },
  {
    name = "files",
    title = "1,000 small files in and out",
    rounds = 5,
    entries = by(CLI, DOCKER, LOCAL, SWE_REX),
    absent = {
      [BENCHKIT] = NEEDS_REGISTRIES,
      [INSPECT] = "it copies one file a call, each at no less than the cost of its exec",
    },
  },
  {
    name = "environment",
    title = "An agent's environment",
    rounds = 5,
    entries = by(CLI, DOCKER, LOCAL),
    absent = { [BENCHKIT] = NEEDS_REGISTRIES },
  },
  {
    name = "snapshot",
    title = "A snapshot, and a command in a copy",
    rounds = 7,
    entries = by(CLI, DOCKER, LOCAL),
  },
  {
    name = "copy",
    title = "A command in a new sandbox",
    rounds = 10,
    entries = by(
      { by = LOCAL, how = "of an image", work = "plain_sandbox" },
      { by = LOCAL, how = "of a snapshot" }
    ),
  },
  { name = "memory", title = "100 live sandboxes", rounds = 1, entries = by(DOCKER, LOCAL) },
  {
    name = "trials",
    title = "Each trivial trial",
    rounds = 3,
    entries = by(
      { by = LOCAL, how = "1,000 of 1,000 tasks", work = "few_trials" },
      { by = LOCAL, how = "1,000 of 10,000 tasks", work = "few_trials_of_many" },
      { by = LOCAL, how = "10,000 of 10,000 tasks", work = "many_trials" }
    ),
  },
  { name = "help", title = "`sbx-lua --help`", rounds = 10, entries = by(LOCAL) },
  {
    name = "sigkill",
    title = "Five busy containers gone after SIGKILL",
    rounds = 3,
    entries = by(DOCKER),
  },

  {
    name = "patcheval_images",
    title = "patcheval's six images",
    table = "disk",
    rounds = 1,
    entries = by(RELEASED_LOCAL, LOCAL),
  },
  {
    name = "small_images",
    title = "100 images that add 1 MB each",
    table = "disk",
    rounds = 1,
    entries = by(LOCAL),
    absent = { [RELEASED_LOCAL] = "it would unpack the base 100 times" },
  },

  {
    name = "harbor",
    title = "8 trivial Harbor tasks",
    table = "harbor",
    rounds = 3,
    entries = by(
      { by = "Harbor, Docker", work = "harbor" },
      { by = "sbx-lua, Docker", work = "sbx_lua" },
      { by = LOCAL, work = "sbx_lua" }
    ),
  },

  -- Their work is AGENT:STEPS:TRIALS. The release takes minutes over it, and so does it once.
  {
    name = "steps",
    title = "300 steps of `bash`",
    table = "long_trials",
    rounds = 3,
    entries = by(
      { by = RELEASED, rounds = 1, work = "bash:300:1" },
      { by = THIS, work = "bash:300:1" }
    ),
  },
  {
    name = "gateway",
    title = "300 steps through the gateway",
    table = "long_trials",
    rounds = 3,
    entries = by(
      { by = RELEASED, rounds = 1, work = "gateway:300:1" },
      { by = THIS, work = "gateway:300:1" }
    ),
  },
  {
    name = "crowd",
    title = "32 trials of 300 steps at once",
    table = "long_trials",
    rounds = 1,
    entries = by(
      { by = THIS, how = "`bash`", work = "bash:300:32" },
      { by = THIS, how = "the gateway", work = "gateway:300:32" }
    ),
  },
  {
    name = "clock",
    title = "60 steps of `bash`",
    table = "long_trials",
    rounds = 3,
    entries = by(
      { by = RELEASED, rounds = 1, how = "alone", work = "bash:60:1" },
      { by = RELEASED, rounds = 1, how = "among 32", work = "bash:60:32" },
      { by = THIS, how = "alone", work = "bash:60:1" },
      { by = THIS, how = "among 32", work = "bash:60:32" }
    ),
  },
}
