-- The layers of limits, and sbx.config.lua.
local runs = require "support.runs"
local support = require "support"

local SUITE = runs.quiz 'limits = { pids = 10, memory = "100m", cpus = 0.5, time = "1m" },'
local CONFIG = [[
-- Ours.
return { suites = { quiz = { limits = { memory = "1.5g", cpus = 1.5, time = 90 } } } }
]]

local function shown(config, env, ...)
  local options = { files = { ["sbx.config.lua"] = config }, env = env }
  return runs.of(SUITE, { "--show-config", ... }, options)
end

describe("--show-config", function()
  it("shows each limit from the highest layer that has it", function()
    local run <close> = shown(CONFIG, { SBX_CPUS = 2, SBX_TIME = "5m", SBX_PIDS = "" }, "--time=1h")
    assert.equal(
      "pids    10        suite\n"
        .. "memory  1.5GiB    sbx.config.lua\n"
        .. "cpus    2         SBX_CPUS\n"
        .. "disk    4GiB      default\n"
        .. "time    1h        --time\n",
      run.stdout
    )
    assert.same({ 0, "" }, { run.code, run.stderr })
  end)

  it("names the variable that holds a bad limit", function()
    local run <close> = shown(nil, { SBX_MEMORY = "512" })
    run:assert_refused("SBX_MEMORY must be a size of at least 16m", "not '512'")
  end)
end)

describe("sbx.config.lua", function()
  it("may have a byte-order mark and CRLF", function()
    local run <close> = shown("\u{FEFF}" .. CONFIG:gsub("\n", "\r\n"))
    support.assert_contains(run.stdout, "time    1m30s     sbx.config.lua")
  end)

  it("draws a warning for a suite's name that is nearly right", function()
    local run <close> = shown((CONFIG:gsub("quiz", "quizz")))
    support.assert_contains(run.stderr, "has limits for 'quizz', and this suite is 'quiz'")
    support.assert_contains(run.stdout, "time    1m        suite")
  end)

  for _, case in ipairs {
    { "calls a library", 'os.execute "true"', "sbx.config.lua:1: os is not defined" },
    { "calls a string's method", 'return { ("x"):rep(9) }', "sbx.config.lua:1: attempt to index" },
    { "loops", "while true do end", "may not compute for so long" },
    {
      "doubles a text",
      'local s = "x" while true do s = s .. s end',
      "may not use so much memory",
    },
    {
      "is too large",
      ("-"):rep((1 << 20) + 1),
      "sbx.config.lua is over the limit of 1048576 bytes",
    },
    { "is bytecode", string.dump(load "return {}"), "sbx.config.lua" },
    { "is not Lua", "return {\n pids: 3 }", "sbx.config.lua:2:" },
    { "returns nothing", "suites = {}", "must return a table, such as return { suites" },
    { "misspells a key", "return { suits = {} }", "unknown key 'suits'; did you mean 'suites'?" },
    {
      "has a bad limit",
      (CONFIG:gsub("1.5g", "lots")),
      "suites.quiz.limits: memory must be a size",
    },
  } do
    it("is refused if it " .. case[1], function()
      local run <close> = shown(case[2])
      run:assert_refused(case[3])
    end)
  end
end)
