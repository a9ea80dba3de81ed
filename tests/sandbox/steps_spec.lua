-- What tells one step of a local build from another, and which builds keep no steps.
local Dockerfile = require "sbx.sandbox.image.dockerfile"
local stages = require "sbx.sandbox.image.stages"
local steps = require "sbx.sandbox.image.steps"

local HANDLE = {
  config = function()
    return "{}"
  end,
}

local function evaluate(source, base_id)
  local file = Dockerfile.parse("FROM base\n" .. source)
  local needed = stages.resolve(file, {}, function(name)
    return { name = name, id = base_id or "id", handle = HANDLE }
  end)
  stages.evaluate(file, needed, {})
  return file, needed
end

local function labels(source, lent, base_id)
  local file, needed = evaluate(source, base_id)
  steps.separate(file, needed, lent)
  local found = {}
  for hash in file:render():gmatch "LABEL sbx%.step=(%x+)" do
    table.insert(found, hash)
  end
  return table.concat(found, " ")
end

describe("a build's steps", function()
  it("differ with their base, whose history may not", function()
    assert.equal(labels("RUN id", {}, "one"), labels("RUN id", {}, "one"))
    assert.not_equal(labels("RUN id", {}, "one"), labels("RUN id", {}, "other"))
  end)

  it("differ with a lent setting only if it is named outside RUN", function()
    local old, new = { HTTP_PROXY = "old" }, { HTTP_PROXY = "new" }
    assert.not_equal(labels("ENV A=$HTTP_PROXY", old), labels("ENV A=$HTTP_PROXY", new))
    assert.equal(labels("RUN echo $HTTP_PROXY", old), labels("RUN echo $HTTP_PROXY", new))
  end)

  it("differ with a default that only the builder can expand", function()
    assert.not_equal(labels("ARG A=$GOPROXY", {}), labels("ARG A=$TARGETOS", {}))
  end)

  it("are not kept if an argument has a login", function()
    local _, needed = evaluate "ARG A"
    for value, is_kept in pairs {
      ["https://me:sesame@a.invalid"] = false,
      ["me:sesame@a.invalid:3128"] = false,
      ["https://a.invalid/@scope"] = true,
      ["python:3.11@sha256:0123"] = true,
      ["me@a.invalid"] = true,
    } do
      assert.equal(is_kept, steps.can_be_kept(needed, { A = value }), value)
    end
  end)
end)
