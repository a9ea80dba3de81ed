-- The trajectory's file, which is saved from its first changed step.
local Trajectory = require "sbx.trial.trajectory"
local sbx = require "sbx"

local function reply_calling(id)
  local tokens = { input = 1, output = 1, cached = 0, reasoning = 0 }
  local calls = { { id = id, name = "bash", parsed = { command = id } } }
  return { content = "", reasoning = "Hm.", tool_calls = calls, tokens = tokens, samples = {} }
end

local function recorded()
  local file = { content = "", written = 0 }
  function file.hide(step)
    return step
  end
  function file.replace_tail(_, kept, tail)
    file.content, file.written = file.content:sub(1, kept) .. tail, file.written + #tail
  end
  return Trajectory.new({ name = "agent" }, "model", file, "trajectory.json"), file
end

describe("a trajectory's file", function()
  it("is whole after every save, and is not written again and again", function()
    local trajectory, file = recorded()
    for number = 1, 100 do
      trajectory:add_reply(reply_calling("call" .. number))
      trajectory:save()
      trajectory:add_observation("call" .. number, ("x"):rep(1000))
      trajectory:save()
      assert.equal(number, #assert(sbx.json.decode(file.content)).steps)
    end
    assert.is_true(file.written < 2 * #file.content)
  end)

  it("loses nothing when a result comes long after its call", function()
    local trajectory, file = recorded()
    for _, id in ipairs { "slow", "second", "third", "fourth" } do
      trajectory:add_reply(reply_calling(id))
      trajectory:add_observation(id == "slow" and "unknown" or id, id)
      trajectory:save()
    end
    trajectory:add_observation("slow", "at last")
    trajectory:save()
    local steps = sbx.json.decode(file.content).steps
    assert.equal("at last", steps[1].observation.results[1].content)
    assert.same(
      { "second", "Hm." },
      { steps[3].observation.results[1].content, steps[3].reasoning_content }
    )
  end)

  it("can be read up to its last whole step, wherever it is torn", function()
    local trajectory, file = recorded()
    for _, message in ipairs { "one", "two }", "three" } do
      trajectory:add_message("user", message)
    end
    trajectory:save()
    for size = file.content:find "\n", #file.content do
      local torn = file.content:sub(1, size)
      local _, whole = torn:gsub('Z"}', "")
      assert.equal(whole, #Trajectory.read(torn).steps)
    end
  end)
end)
