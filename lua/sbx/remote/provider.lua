-- What a platform must do for `sbx-lua remote`: keep the worker's image, start and stop workers,
-- and lend a helper that sees the vault. What they run and store is none of its business.
local provider = {}

---A platform is offered once it is listed here.
provider.NAMES = { "kubernetes", "daytona" }

---Where every worker and helper has the vault.
provider.VAULT = "/vault"

---@class sbx.WorkerSize
---@field cpus number
---@field memory integer in bytes
---@field disk integer in bytes

---@class sbx.WorkerImage
---@field name string such as sbx-worker-0123456789abcdef, from a hash of the version and the rest
---@field dockerfile string
---@field context? sbx.Tree
---@field size sbx.WorkerSize

---Some workers of a run. Each runs `command` once, with its number as one more word.
---@class sbx.WorkerGroup
---@field run string the run's id: a DNS label of at most 44 characters
---@field numbers integer[] ascending, from 1
---@field command string[] exits with 0 once its outcome is on record; otherwise it may be run again
---@field image sbx.WorkerImage provisioned already
---@field secrets table<string, string> variables, whose values may be in no command line or label
---@field ttl number seconds after which a worker is removed, whatever it is doing
---@field keep boolean leave a worker until then, though its command has ended
---@field jobs integer a worker's trials at once
---@field limits { memory: integer } of each of their sandboxes

---A worker that is waiting for room, or running, or kept.
---@class sbx.Presence
---@field run string
---@field number integer
---@field remark? string why it is waiting

---A short-lived machine with the vault, sh, GNU tar, find and coreutils, for a `<close>` variable.
---It goes by itself if nobody closes it. Its calls raise what they cannot do.
---@class sbx.Helper
---@field sh fun(self, script: string): string what the script prints, up to 16 MiB, if it succeeds
---@field put fun(self, path: string, bytes: string) makes the parent folders too
---@field get fun(self, path: string): string of up to 1 GiB

---Raises a usage error for what the user must set up, and otherwise one with the code "remote".
---@class sbx.Provider
---@field title string which platform, and where in it
---@field lag number the seconds for which `workers` may miss one that has just been started
---@field recipe fun(self): string, sbx.Tree? what it adds to the Dockerfile, and its context
---@field provision fun(self, image: sbx.WorkerImage, force: boolean): boolean whether it was built
---@field deprovision fun(self, image: sbx.WorkerImage): boolean whether it was there
---@field helper fun(self): sbx.Helper makes the vault, if there is none
---@field start fun(self, group: sbx.WorkerGroup): table<integer, string> failures, by worker
---@field workers fun(self): sbx.Presence[] of every run
---@field stop fun(self, run: string) returns once all that `start` made for it is seen to be gone

---The module sbx.remote.NAME.
---@class sbx.Platform
---@field FLAGS sbx.Flag[] its own, which no other platform takes
---@field SIZE sbx.WorkerSize by default
---@field ENGINE string the one that a worker uses
---@field JOBS? integer a worker's trials at once, where the engine's size does not tell
---@field LENDS_IMAGES? boolean workers cannot build, so ENGINE makes a run's images beforehand
---@field open fun(given: table): sbx.Provider takes its flags by name, with '_' for '-'

return provider
