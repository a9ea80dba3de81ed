-- The expected values are scipy's; slow/scipy_spec.lua compares whole reports with it.
local statistics = require "sbx.report.statistics"

local function tasks_of(passes, fails, attempts)
  local tasks = {}
  for task = 1, passes + fails do
    tasks[task] = {}
    for attempt = 1, attempts or 1 do
      tasks[task][attempt] = task <= passes and 1 or 0
    end
  end
  return tasks
end

local function assert_interval(low, high, interval)
  assert.near(low, interval.low, 1e-9)
  assert.near(high, interval.high, 1e-9)
end

describe("statistics", function()
  it("has Student's quantiles", function()
    for freedom, value in pairs {
      [1] = 12.706204736,
      [2] = 4.3026527299,
      [3] = 3.1824463053,
      [10] = 2.228138852,
      [33] = 2.0345152974,
      [4999] = 1.9604386467,
    } do
      assert.near(value, statistics.student(freedom), 1e-8)
    end
  end)

  it("gives Wilson's interval for one attempt at each task", function()
    assert_interval(0.4222159388, 0.7363403164, statistics.interval(tasks_of(20, 14)))
    assert_interval(0, 0.2775327999, statistics.interval(tasks_of(0, 10)))
    assert_interval(0.7224672001, 1, statistics.interval(tasks_of(10, 0)))
  end)

  it("is no surer for repeats that only say the same again", function()
    assert_interval(0.4222159388, 0.7363403164, statistics.interval(tasks_of(20, 14, 50)))
    assert_interval(0.7224672001, 1, statistics.interval(tasks_of(10, 0, 50)))
  end)

  it("weighs uneven repeats and partial scores", function()
    local tasks = { { 1, 0, 1 }, { 0, 0.5 }, { 1, 1, 0 }, { 0.25 }, { 0, 1, 0 }, { 1, 1, 0 } }
    assert_interval(0.2529931715, 0.7713755374, statistics.interval(tasks))
  end)

  it("estimates pass@k without bias, from the tasks that have k attempts", function()
    local tasks = { { 1, 0, 0, 0, 0.9 }, { 1, 1, 0, 0 }, { 1 } }
    local chance, count = statistics.pass_at(tasks, 2)
    assert.near((4 / 10 + 5 / 6) / 2, chance, 1e-12)
    assert.equal(2, count)
    assert.same({ 1, 1 }, { statistics.pass_at(tasks, 5) })
    assert.is_nil((statistics.pass_at(tasks, 6)))
  end)

  it("gives the paired t interval", function()
    assert_interval(
      -0.322102417,
      0.759602417,
      statistics.paired_interval { 1, 0, 0, 0.5, -1, 1, 0, 0.25 }
    )
  end)

  it("claims no certainty where every task differs alike", function()
    assert_interval(-0.5218237501, 0.5218237501, statistics.paired_interval { 0, 0, 0, 0, 0 })
    assert_interval(-0.95, 1, statistics.paired_interval { 1 })
  end)

  it("has the exact sign test, also for thousands of tasks", function()
    assert.near(0.0654296875, statistics.sign_test(9, 2), 1e-12)
    assert.near(0.161485222397, statistics.sign_test(2450, 2550), 1e-9)
    assert.equal(1, statistics.sign_test(0, 0))
  end)
end)
