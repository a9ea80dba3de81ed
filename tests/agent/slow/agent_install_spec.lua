local agent_file = require "agent.agent_file"
local docker = require "support.docker"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains
local log_of, run_agent = agent_file.log_of, agent_file.run

describe("an agent's install", function()
  local label = "test=" .. sbx.uuid()
  local INSTALL = [[
    install = {
      dockerfile = "mine.Dockerfile",
      folder = "/opt/mine",
      check = { "/opt/mine/run", "--version" },
    },
    command = "/opt/mine/run; ls /left-behind /of-the-suite; whoami; " .. SOLVE,]]

  local function install(version)
    local base = ("FROM %s\nLABEL %s\n"):format(support.BASE.from, label)
    local program = "RUN mkdir /opt/mine && touch /left-behind && "
      .. ("printf '#!/bin/sh\\necho mine %s\\n' > /opt/mine/run"):format(version)
      .. " && chmod +x /opt/mine/run\n"
    return run_agent(INSTALL, {
      suite = runs.chore 'image = { dockerfile = "suite.Dockerfile" },',
      files = {
        ["mine/mine.Dockerfile"] = base .. program,
        ["suite.Dockerfile"] = base .. "RUN touch /of-the-suite\nUSER nobody\n",
      },
    })
  end

  teardown(function()
    docker.remove_images(label)
  end)

  it("lays its folder alone over the suite's image, once", function()
    local first <close> = install "1.2.0"
    assert.equal("mine 1.2.0\n/of-the-suite\nnobody\n", log_of(first))
    contains(first.stderr, "Building")
    local second <close> = install "1.2.0"
    assert.same({ a = "pass" }, second:outcomes())
    support.assert_lacks(second.stderr, "Building")
  end)

  it("is an error if the check prints another version", function()
    local run <close> = install "11.2.0"
    assert.equal("error", run:result().outcome)
    contains(run:result().error.message, "mine 11.2.0")
  end)
end)
