-- Calls sbx.data.source in a process of its own, which has its own cache and variables.
local sbx = require "sbx"
local support = require "support"

local sources = {}

local SCRIPT = [[
  local call = sbx.json.decode(%q)
  print(sbx.json.encode(sbx.data.source(call.spec, call.options)))
]]

-- The process's result, with the source's `path` and `revision`, and a folder's `files` by path.
function sources.open(spec, options, env)
  local call = sbx.json.encode { spec = spec, options = options }
  local unset = { "HF_TOKEN", "HF_TOKEN_PATH", "HF_HOME" }
  local result = support.script(SCRIPT:format(call), { env = env, unset = unset })
  local source = sbx.json.decode(result.stdout) or {}
  result.path, result.revision = source.path, source.revision
  if source.path and sbx.fs.kind(source.path) == "folder" then
    local tree = assert(sbx.fs.tree(source.path))
    result.files = {}
    for _, path in ipairs(tree:paths()) do
      result.files[path] = tree:read(path) or tree.entries[path].target
    end
  end
  return result
end

function sources.assert_refused(result, message)
  support.assert_contains(result.stderr, message)
  assert(result.code == 2, result.stderr)
end

return sources
