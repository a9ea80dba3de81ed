-- The released commit, built in the cache, and a scratch folder in which to use it beside today's.
local assert = require "luassert"
local sbx = require "sbx"
local support = require "support"

local release = {}

-- The benchmark's own recipe, with the two functions that it expects of ./dev.
local BUILD = [[
  root=$PWD
  say() { echo "$*" >&2; }
  quietly() { "$@" >&2; }
  source scripts/packages.sh
  source scripts/released.sh
  provide_released_build
  printf %s "$SBX_BENCH_RELEASED"]]

local built = sbx.host.exec({ "bash", "-euc", BUILD }, { cwd = support.ROOT })
assert(built.ok, built.stderr)

release.PROGRAM = built.stdout
release.ROOT = release.PROGRAM:match "^(.*)/build/sbx%-lua$"

local Scratch = {}
Scratch.__index = Scratch

-- A folder with the fixtures in it, where runs go to `out`. For a <close> variable.
function release.scratch()
  local folder = support.folder()
  assert(sbx.fs.tree(support.ROOT .. "/tests/promise/fixtures")):save(folder.path)
  return setmetatable({ folder = folder, path = folder.path }, Scratch)
end

local function expect(code, arguments, result)
  local command = table.concat(arguments, " ")
  assert.equal(code, result.code, ("%s\n%s%s"):format(command, result.stdout, result.stderr))
  return result.stdout
end

-- Runs today's build, which must exit with `code` or 0, and returns its stdout.
function Scratch:today(arguments, code)
  local options = { cwd = self.path, env = self.env }
  return expect(code or 0, arguments, support.sbx_lua(arguments, options))
end

-- Likewise the released build.
function Scratch:released(arguments, code)
  local program = support.PROGRAM
  support.PROGRAM = release.PROGRAM
  local _ <close> = setmetatable({}, {
    __close = function()
      support.PROGRAM = program
    end,
  })
  return self:today(arguments, code)
end

function Scratch:read(name)
  return assert(sbx.fs.read(self.path .. "/" .. name))
end

function Scratch:write(name, content)
  sbx.fs.write(self.path .. "/" .. name, content)
end

function Scratch:remove(name)
  sbx.fs.remove(self.path .. "/" .. name)
end

-- The last result of each trial in `out`, by the trial's folder.
function Scratch:results()
  local results = {}
  for line in self:read("out/results.jsonl"):gmatch "[^\n]+" do
    local result = assert(sbx.json.decode(line))
    results[result.folder] = result
  end
  return results
end

-- How many trials have each outcome.
function Scratch:outcomes()
  local counts = {}
  for _, result in pairs(self:results()) do
    counts[result.outcome] = (counts[result.outcome] or 0) + 1
  end
  return counts
end

function Scratch:__close()
  local _ <close> = self.folder
end

return release
