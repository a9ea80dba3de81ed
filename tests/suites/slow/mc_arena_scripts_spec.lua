-- mc-arena on scripts that run away.
local fixtures = require "suites.mc_arena.fixtures"

local COLUMN, outcomes_of = fixtures.COLUMN, fixtures.outcomes_of

describe("mc-arena", function()
  it("gives each runaway script its own status, and goes on", function()
    local ENTRY = '{"x":0,"y":0,"z":0,"block":"dirt"}'
    assert.same(
      {
        forks = "fail: script_process_limit",
        signals_itself = "fail: script_error",
        leaves_a_child = "pass",
        allocates = "fail: script_out_of_memory",
        prints = "fail: output_limit",
        complains = "fail: output_limit",
        overbuilds = "fail: too_many_entries",
        chats = "fail: bad_output",
        fills_disk = "fail: script_error",
        needs_numpy = "fail: script_error",
        exits_127 = "fail: script_error",
        behaves = "pass",
      },
      outcomes_of {
        forks = "import os\nwhile True: os.fork()",
        signals_itself = "import os\nos.killpg(0, 9)",
        leaves_a_child = "import os, time\nos.fork() or time.sleep(600)\n" .. COLUMN,
        allocates = "hoard = []\nwhile True: hoard.append(b'x' * 2**24)",
        prints = "while True: print('x' * 999)",
        complains = "import sys\nwhile True: print('x' * 999, file=sys.stderr)",
        overbuilds = ("print('[' + ','.join(['%s'] * 200001) + ']')"):format(ENTRY),
        chats = "print('Done!')",
        fills_disk = "open('hoard', 'wb').write(bytes(2**25))\n" .. COLUMN,
        needs_numpy = '# /// script\n# dependencies = ["numpy"]\n# ///\n' .. COLUMN,
        exits_127 = "raise SystemExit(127)",
        behaves = COLUMN,
      }
    )
    local sleeps = { sleeps = "import time\ntime.sleep(600)" }
    assert.same({ sleeps = "fail: script_timeout" }, outcomes_of(sleeps, "--script-timeout=1s"))
  end)
end)
