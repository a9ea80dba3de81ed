-- sbx-lua shell, through a pseudo-terminal.
local Desk = require "support.desk"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local CHORE = runs.chore [[
  grade = function(task, answer)
    return { score = answer == "hello\n" and 1 or 0, feedback = "That is no hello." }
  end,]]

local function types(keys)
  return { "type", keys }
end

local function awaits(shown)
  return { "await", shown }
end

-- The shell works the sum out, so its answer is no echo of the keys.
local READY =
  { awaits "to have it graded.", awaits "# ", types "echo $((6 * 7))up\r", awaits "42up" }

local function session(source, steps, ...)
  local desk <close> = Desk.new { ["suite.lua"] = source }
  local driver = { support.PYTHON, "-B", support.ROOT .. "/tests/support/terminal.py" }
  local command = { sbx.json.encode(steps), support.PROGRAM, "shell", "suite.lua", ... }
  local ran = sbx.host.exec(
    table.move(command, 1, #command, #driver + 1, driver),
    { cwd = desk.path, env = { TERM = "xterm-unheard-of" } }
  )
  assert(ran.ok, ran.stderr)
  local ended = assert(sbx.json.decode(ran.stdout))
  support.assert_lacks(ended.screen, "Sanitizer")
  return ended
end

local function in_shell(steps, ...)
  return session(CHORE, table.move(steps, 1, #steps, #READY + 1, { table.unpack(READY) }), ...)
end

describe("sbx-lua shell", function()
  it("is a terminal with a size, job control and Ctrl-C, and is graded on leaving", function()
    local ended = in_shell {
      types "stty size; tty; echo $TERM.\r",
      awaits "31 101\r\n/dev/pts/0\r\nxterm.",
      { "resize", 20, 77 },
      types "stty size\r",
      awaits "20 77",
      types "sh -c 'echo $((2 + 3))go; exec sleep 600'\r",
      awaits "5go",
      types "\26",
      awaits "Stopped",
      types "kill -9 %1; sh -c 'echo $((3 + 3))go; exec sleep 600'\r",
      awaits "6go",
      types "\3",
      awaits "# ",
      types "echo status $?\r",
      awaits "status 130",
      types "echo hello >/tmp/answer; sleep 600 & seq 100000; exit\r",
    }
    assert.same({ 0, true }, { ended.code, ended.was_raw })
    contains(ended.screen, "The task:\r\n\r\nWrite hello to /tmp/answer.")
    contains(ended.screen, "\r\n99999\r\n100000\r\n")
    contains(ended.screen, "a: pass, with a score of 1\r\n")
  end)

  it("gives feedback, and the same sandbox for a repair", function()
    local ended = in_shell({
      types "echo hell >/tmp/answer; exit\r",
      awaits "Repair 1:\r\n\r\nThat is no hello.",
      awaits "# ",
      types "rev=$(cat /tmp/answer); echo ${rev}ish\r",
      awaits "hellish",
      awaits "# ",
      types "\4",
    }, "--repairs", "1")
    assert.equal(0, ended.code)
    contains(ended.screen, "a: fail, with a score of 0\r\nThat is no hello.\r\n")
  end)

  for name, code in pairs { TERM = 130, KILL = -9 } do
    it("restores the terminal after SIG" .. name, function()
      local ended = in_shell { { "signal", name } }
      assert.same({ code, true }, { ended.code, ended.was_raw })
    end)
  end

  it("takes a typed reply where there is no workspace", function()
    local ended = session(runs.quiz(), { awaits "Say a", awaits "Ctrl-D", types "a\4\4" })
    contains(ended.screen, "a: pass")
  end)
end)
