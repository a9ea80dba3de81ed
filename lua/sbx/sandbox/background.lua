-- The tasks that serve a sandbox for as long as it is open. They run whenever the script waits.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"

---@class sbx.Background
---@field private handle sbx.core.Background
---@field failure? sbx.Error
local Background = {}
Background.__index = Background

---A connection may break at any time, and whoever uses a sandbox hears of its end directly.
local ORDINARY_ENDINGS =
  { cancelled = true, closed = true, network = true, out_of_memory = true, sandbox_lost = true }

---Make it after the sandboxes that it serves.
---@return sbx.Background
function Background.new()
  return setmetatable({ handle = errors.must(core.background()) }, Background)
end

---@param task fun() holds every handle that it makes in a `<close>` variable
---@param afterwards? fun()
function Background:start(task, afterwards)
  errors.must(self.handle:start(function()
    local ok, failure = xpcall(task, errors.traced)
    if not ok and not ORDINARY_ENDINGS[failure.code] then
      local message = "the host could not serve the sandbox: "
        .. text.without_passwords(failure.message)
      self.failure = self.failure or errors.new("system", "infrastructure", message)
    end
    if afterwards then
      afterwards()
    end
  end))
end

---Raises if the host has failed the sandbox, whose commands' results then mean nothing.
function Background:check()
  if self.failure then
    error(self.failure)
  end
end

function Background:stop()
  self.handle:stop()
end

return Background
