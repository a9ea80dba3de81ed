-- What an agent is told of the model's context window and of its server.
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

local AGENT = support.with_preamble [[
  return sbx.agent {
    name = "curious",
    version = "1",
    command = "true",
    reply = function(turn)
      return sbx.json.encode { window = turn.context_window, server = turn.server }
    end,
  }]]

local function discovered(options, ...)
  local endpoint <close> = model.serve({ model.says "Hi." }, options)
  local flags = endpoint:flags { "--agent=agent.lua", ... }
  local run <close> = runs.of(runs.quiz(), flags, { files = { ["agent.lua"] = AGENT } })
  return run:json(run:result().folder .. "/submission-1.txt")
end

local function ollama(loaded, shown)
  return {
    listing = { owned_by = "library" },
    pages = {
      ["/api/version"] = { version = "0.12.0" },
      ["/api/ps"] = { models = loaded },
      ["/api/show"] = shown,
    },
  }
end

describe("the context window", function()
  for server, field in pairs {
    vLLM = "max_model_len",
    OpenRouter = "context_length",
    Groq = "context_window",
  } do
    it(("is read from %s's list of models"):format(server), function()
      assert.same({ window = 4096 }, discovered { listing = { [field] = 4096 } })
    end)
  end

  it("is what llama.cpp serves, and not what the model was trained for", function()
    local llama = {
      listing = { owned_by = "llamacpp", meta = { n_ctx_train = 8192 } },
      pages = { ["/props"] = { default_generation_settings = { n_ctx = 2048 } } },
    }
    assert.same({ window = 2048, server = "llama.cpp" }, discovered(llama))
  end)

  it("is what Ollama has loaded, or else what the model's file sets", function()
    local shown = {
      parameters = 'stop "<end>"\nnum_ctx                        16384',
      model_info = { ["general.architecture"] = "llama", ["llama.context_length"] = 131072 },
    }
    local other = { name = "other", model = "other", context_length = 512 }
    local ours = { name = model.NAME, model = model.NAME, context_length = 8192 }
    assert.same({ window = 8192, server = "ollama" }, discovered(ollama({ other, ours }, shown)))
    assert.same({ window = 16384, server = "ollama" }, discovered(ollama({ other }, shown)))
  end)

  it("is what LM Studio has loaded", function()
    local instance = { id = model.NAME, config = { context_length = 16384 } }
    local listed =
      { key = model.NAME, max_context_length = 131072, loaded_instances = { instance } }
    local studio = { pages = { ["/api/v1/models"] = { models = { listed } } } }
    assert.same({ window = 16384, server = "lm-studio" }, discovered(studio))
  end)

  it("is the flag's, if there is one", function()
    local listed = { listing = { max_model_len = 4096 } }
    assert.same({ window = 1000 }, discovered(listed, "--context-window=1000"))
  end)

  it("is unknown where the endpoint says nothing sound", function()
    assert.same({}, discovered {})
    assert.same({}, discovered { listing = { max_model_len = "long" }, pages = { ["/props"] = 7 } })
  end)
end)
