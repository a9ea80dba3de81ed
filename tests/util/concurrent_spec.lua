local sbx = require "sbx"
local support = require "support"

describe("sbx.parallel", function()
  it("returns results in order, with no more than its width running", function()
    local running, most = 0, 0
    local results = sbx.parallel({ 5, 1, 4, 2, 3 }, 3, function(number, position)
      running = running + 1
      most = math.max(most, running)
      sbx.sleep(number / 1000)
      running = running - 1
      return number * 10 + position
    end)
    assert.same({ 51, 12, 43, 24, 35 }, results)
    assert.equal(3, most)
    assert.same({}, sbx.parallel({}, 3, error))
  end)

  it("cancels the rest at the first error, lets them clean up, and raises that error", function()
    local boom, closed, started = {}, 0, 0
    local failure = support.raised(sbx.parallel, { 1, 2, 3, 4, 5 }, 3, function(number)
      started = started + 1
      local _ <close> = setmetatable({}, {
        __close = function()
          closed = closed + 1
        end,
      })
      sbx.sleep(number == 3 and 0.01 or 600)
      error(boom)
    end)
    assert.equal(boom, failure)
    assert.same({ 3, 3 }, { started, closed })
  end)

  it("cancels through nesting, and through a pcall that tries to go on", function()
    local codes = {}
    support.raised(sbx.parallel, { "nest", "fail" }, 2, function(role)
      assert(role == "nest" or sbx.sleep(0.01))
      sbx.parallel({ 1 }, 1, function()
        codes[1] = support.raised(sbx.sleep, 600).code
        codes[2] = support.raised(sbx.sleep, 600).code
      end)
    end)
    assert.same({ "cancelled", "cancelled" }, codes)
  end)

  it("lets a task wait where a coroutine could not yield", function()
    local turns = {}
    local function wait(name)
      sbx.sleep(0)
      turns[#turns + 1] = name
    end
    sbx.parallel({ "gsub", "coroutine" }, 2, function(name)
      if name == "gsub" then
        return (("xx"):gsub("x", function()
          wait(name)
        end))
      end
      for _ in
        coroutine.wrap(function()
          coroutine.yield(wait(name) or 1)
          wait(name)
        end)
      do
        collectgarbage()
      end
    end)
    assert.same({ "gsub", "coroutine", "gsub", "coroutine" }, turns)
  end)

  it("runs a thousand tasks at once", function()
    local numbers, waiting = {}, 0
    for i = 1, 1000 do
      numbers[i] = i
    end
    local seen = sbx.parallel(numbers, 1000, function()
      waiting = waiting + 1
      sbx.sleep(0)
      return waiting
    end)
    assert.equal(1000, seen[1])
  end)

  it("turns runaway recursion in a task into an error", function()
    local function recurse()
      return (("x"):gsub("x", recurse))
    end
    support.assert_contains(support.raised(sbx.parallel, { 1 }, 1, recurse), "stack overflow")
  end)
end)

describe("a shielded call", function()
  it("waits though its task is cancelled, which the task learns afterwards", function()
    local result, afterwards
    support.raised(sbx.parallel, { "cleans up", "fails" }, 2, function(role)
      assert(role == "cleans up")
      result = require("sbx.util.concurrent").shielded(function()
        sbx.sleep(0.01)
        return "cleaned"
      end)
      afterwards = support.raised(sbx.sleep, 0.01)
    end)
    assert.same({ "cleaned", "cancelled" }, { result, afterwards.code })
  end)
end)
