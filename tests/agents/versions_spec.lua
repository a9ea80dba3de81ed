-- A run of a released agent can be resumed with today's.
local scripts = require "sbx.suite.script"

describe("today's agent", function()
  -- After a change that leaves an agent's scores alone, add its new hash to agents/NAME.hashes.
  for name, released in pairs {
    pi = "2322c44d271e11d253278f951b76f1369c6fbb9a0b69d5dfece9676cfd40da9f",
    codex = "b50998e2ea1c73694c31aa2d6130c85a00eeef45469da53c497fdf4cdfb56fb3",
    ["mini-swe-agent"] = "732a73ba15a205414fadf254da02a55e758f95eb7b7b4b1764c6d3901519474d",
  } do
    it(name .. " is listed as scoring like that of the first release", function()
      local path = ("agents/%s.lua"):format(name)
      local hash = scripts.hash(path)
      assert(scripts.score_alike(path, released, hash), "its hash is now " .. hash)
    end)
  end
end)
