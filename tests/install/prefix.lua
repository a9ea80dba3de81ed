-- Installs into scratch folders, and uses what is there as a user would.
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local prefix = {}

-- Runs a program that must succeed, and returns its stdout.
function prefix.must(argv, options)
  local result = sbx.host.exec(argv, options)
  assert(result.ok, ("%s:\n%s%s"):format(table.concat(argv, " "), result.stdout, result.stderr))
  return result.stdout
end

local Prefix = {}
Prefix.__index = Prefix

-- What is, or will be, installed at `inside` of a new scratch folder. For a <close> variable.
function prefix.new(inside)
  local folder = support.folder()
  local path = folder.path .. "/" .. inside
  local env = {
    PATH = path .. "/bin:" .. os.getenv "PATH",
    LUA_CPATH_5_4 = path .. "/lib/lua/5.4/?.so",
    PKG_CONFIG_PATH = path .. "/lib/pkgconfig",
  }
  return setmetatable({ folder = folder, scratch = folder.path, path = path, env = env }, Prefix)
end

-- The plain build, installed at one place and then moved to another.
function prefix.install()
  local self = prefix.new "moved"
  local first = self.scratch .. "/first place"
  prefix.must { "cmake", "--install", support.PLAIN_BUILD, "--prefix", first }
  assert(os.rename(first, self.path))
  return self
end

-- Runs a shell command in the scratch folder, with $1 and so on. It must succeed.
function Prefix:shell(command, ...)
  return prefix.must({ "sh", "-ec", command, "sh", ... }, { cwd = self.scratch, env = self.env })
end

-- Builds a C program of the checkout's as pkg-config says, and returns its path.
function Prefix:compile(source, package)
  local program = self.scratch .. "/" .. source:match "([^/]+)%.c$"
  local command = 'cc -Wall -Wextra -Werror "$1" -o "$2" $(pkg-config --cflags --libs "$3")'
    .. ' -Wl,-rpath,"$(pkg-config --variable=libdir "$3")"'
  self:shell(command, support.ROOT .. "/" .. source, program, package)
  return program
end

-- Asserts that a task of patcheval passes, and that it came from this installation.
function Prefix:assert_runs_patcheval()
  local run = runs.within(self.folder)
  self:shell "sbx-lua patcheval --limit 1 --out out"
  assert(run:result().outcome == "pass", run:read "results.jsonl")
  support.assert_contains(run:json("run.json").suite.path, self.path)
end

-- Asserts that stock Lua finds the module, and the module this installation's suites.
function Prefix:assert_serves_stock_lua()
  local script = [[
    local sbx = require "sbx"
    print(sbx.sha256 "", require("sbx.core").suite_folder)
    os.exit(sbx.main { "patcheval", "--list" })
  ]]
  local printed = self:shell('lua5.4 -e "$1"', script)
  support.assert_contains(printed, sbx.sha256 "" .. "\t" .. self.path)
  support.assert_contains(printed, "split-lost-cents")
end

function Prefix:__close()
  local _ <close> = self.folder
end

return prefix
