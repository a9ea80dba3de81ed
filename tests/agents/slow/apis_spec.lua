-- The real agents that speak all three APIs, on each of them.
local model = require "support.model"
local support = require "support"
local trials = require "agents.trials"

local contains = support.assert_contains

local PATHS = {
  chat = "/v1/chat/completions",
  responses = "/v1/responses",
  messages = "/v1/messages",
}

for _, agent in ipairs { "pi", "mini-swe-agent", "opencode" } do
  describe(agent, function()
    for api, path in pairs(PATHS) do
      it("solves a task on " .. api .. ", and sends its reasoning back", function()
        local solve = trials.runs(agent, trials.SOLVE, { reasoning = "PONDERED" })
        -- Only this stand-in encrypts its reasoning. The agent is not told whose it is.
        local options = api == "responses" and { provider = "openai" } or {}
        local endpoint <close> = model.serve({ solve, trials.finishes(agent) }, options)
        local run <close> = trials.chore(agent, endpoint, { "--api", api })
        trials.assert_outcome("pass", run)
        local requests = endpoint:requests()
        assert.equal(2, #requests)
        assert.equal(path, requests[2].path:match "^[^?]*")
        if api == "chat" then
          contains(trials.sent(endpoint, 2), "PONDERED")
        elseif api == "messages" then
          contains(trials.sent(endpoint, 2), "PONDERED")
          contains(trials.sent(endpoint, 2), '"signature":"')
          contains(trials.sent(endpoint, 2), '"cache_control":')
        else
          assert.is_false(requests[1].body.store)
          contains(trials.sent(endpoint, 2), '"encrypted_content":"')
        end
      end)
    end
  end)
end
