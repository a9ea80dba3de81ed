-- What the Lua workers share: the work's measures, and taking turns as ../worker.lua asks.
local sbx = require "sbx"

local work = {
  IMAGE = { from = "debian:bookworm-20250520-slim" },
  SCRIPT = "echo hello",
  SCRIPTS = 12,
  FLOOD = "head -c 1G /dev/zero",
  FILES = 1000,
  NEW_FILES = "mkdir /new && head -c 10000000 /dev/urandom | split -d -a 3 -b 10000 - /new/",
  HAS_NEW_FILES = { "test", "-s", "/new/999" },
  CONFIG = '{"base_url": "http://proxy/v1"}',
}

local SECONDS_IN_A_TURN = 0.1

function work.peak_memory()
  return assert(sbx.fs.read "/proc/self/status"):match "VmHWM:%s*(%d+)" * 1024
end

function work.run(argv, options)
  local result = sbx.host.exec(argv, options)
  assert(result.ok, result.stderr)
  return result.stdout
end

function work.timed(action, ...)
  local started = sbx.now()
  action(...)
  return { seconds = sbx.now() - started }
end

-- Takes samples whenever it is this worker's turn.
function work.serve(sample)
  local samples = sbx.json.array()
  repeat
    print(sbx.json.encode(samples))
    io.stdout:flush()
    local has_turn, ends = io.read(), sbx.now() + SECONDS_IN_A_TURN
    samples = {}
    while has_turn and (#samples == 0 or sbx.now() < ends) do
      table.insert(samples, (sample()))
    end
  until not has_turn
end

function work.serve_timed(action)
  work.serve(function()
    return work.timed(action)
  end)
end

-- Times `copy(from, inside, to)`, which must bring the files back whole.
function work.serve_copies(copy)
  local from = os.getenv "BENCH_FILES"
  local expected = assert(sbx.fs.tree(from)):hash()
  work.serve(function()
    local to <close> = sbx.fs.temporary_folder()
    local sample = work.timed(copy, from, "/tmp/" .. sbx.uuid(), to.path .. "/files")
    assert(assert(sbx.fs.tree(to.path .. "/files")):hash() == expected, "the files differ")
    return sample
  end)
end

-- The list 1, 2, … count.
function work.numbers(count)
  local numbers = {}
  for number = 1, count do
    numbers[number] = number
  end
  return numbers
end

return work
