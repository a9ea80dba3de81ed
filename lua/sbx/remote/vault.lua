-- The vault as seen from afar, through a helper that is started at first need.
local errors = require "sbx.util.errors"
local layout = require "sbx.remote.layout"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

local ROOT = require("sbx.remote.provider").VAULT

---@class sbx.Vault
---@field private provider sbx.Provider
---@field private helper? sbx.Helper
local Vault = {}
Vault.__index = Vault

---@class sbx.VaultFile
---@field path string within the vault
---@field size integer
---@field age number in seconds, by the platform's clock

local LIST, OUTPUT = "/tmp/sbx-list", "/tmp/sbx-output"
local BATCH_BYTES, BATCH_FILES = 64 << 20, 5000

local FIND = [[
{ date +%%s.%%N && if [ -d %s ]; then
  find %s -ignore_readdir_race -type f -printf '%%T@ %%s %%p\n'; fi; } > %s]]

-- tar exits with 1 if a file changed meanwhile, which a packet's checksum shows.
local PACK = "tar --create --file=%s --hard-dereference --ignore-failed-read --no-recursion "
  .. "--verbatim-files-from --files-from=%s || [ $? = 1 ]"

---For a `<close>` variable.
---@param provider sbx.Provider
---@return sbx.Vault
function Vault.open(provider)
  return setmetatable({ provider = provider }, Vault)
end

function Vault:__close()
  local _ <close> = self.helper
  self.helper = nil
end

---A helper that has served a while may have reached its time to live, so a new one tries again.
---@private
---@generic T
---@param action fun(helper: sbx.Helper): T?
---@return T
function Vault:with_helper(action)
  if self.helper then
    local result, message = errors.returning(errors.of_outside, function()
      return action(self.helper)
    end)
    if not message then
      return result
    end
    errors.returning(errors.of_outside, function()
      self:__close()
    end)
  end
  self.helper = self.provider:helper()
  return action(self.helper)
end

---@param helper sbx.Helper
---@param script string
local function run_in_vault(helper, script)
  helper:sh(("cd %s && { %s; }"):format(ROOT, script))
end

---@param id? string only that run's
---@return sbx.VaultFile[] files sorted by path
function Vault:list(id)
  local folder = text.shell_word(id and layout.of_run(id) or layout.RUNS)
  local listing = self:with_helper(function(helper)
    run_in_vault(helper, FIND:format(folder, folder, OUTPUT))
    return helper:get(OUTPUT)
  end)
  local now, files = tonumber(listing:match "^[%d.]+"), {}
  for changed, size, path in listing:gmatch "\n([%d.]+) (%d+) ([%w./-]+)%f[\n]" do
    local age = math.max(now - tonumber(changed), 0)
    table.insert(files, { path = path, size = math.tointeger(size), age = age })
  end
  table.sort(files, function(one, other)
    return one.path < other.path
  end)
  return files
end

---@private
---@param paths string[]
---@return sbx.Tree
function Vault:download(paths)
  local archive = self:with_helper(function(helper)
    helper:put(LIST, table.concat(paths, "\n") .. "\n")
    run_in_vault(helper, PACK:format(OUTPUT, LIST))
    return helper:get(OUTPUT)
  end)
  local tree, problem = trees.unpack(archive)
  return errors.must(tree, ("cannot read the vault: %s"):format(problem), "remote")
end

---Visits the files in order, with one batch of them in memory. One that has gone is left out.
---@param files (sbx.VaultFile|sbx.Piece)[]
---@param visit fun(file: any, content: string)
function Vault:read(files, visit)
  local first = 1
  while files[first] do
    local paths, bytes = {}, 0
    repeat
      local file, following = files[first + #paths], files[first + #paths + 1]
      paths[#paths + 1], bytes = file.path, bytes + file.size
    until not following or bytes + following.size > BATCH_BYTES or #paths == BATCH_FILES
    local batch = self:download(paths)
    for offset, path in ipairs(paths) do
      local content = batch:read(path)
      if content then
        visit(files[first + offset - 1], content)
      end
    end
    first = first + #paths
  end
end

---@param path string
---@param content string
function Vault:write(path, content)
  self:with_helper(function(helper)
    helper:put(ROOT .. "/" .. path, content)
  end)
end

---@param paths string[] of files or folders, which need not exist
function Vault:remove(paths)
  self:with_helper(function(helper)
    helper:put(LIST, table.concat(paths, "\0"))
    run_in_vault(helper, ("xargs --null --no-run-if-empty rm -rf -- < %s"):format(LIST))
  end)
end

return Vault
