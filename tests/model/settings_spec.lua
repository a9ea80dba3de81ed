-- Which API, endpoint, key and headers each model gets, and what a resumed run keeps of them.
local model = require "support.model"
local resumes = require "run.resumes"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local RIGHT = model.says "a"

local function ask(flags, config, env)
  local files = { ["sbx.config.lua"] = ("return { models = { %s } }"):format(config or "") }
  env = env or {}
  env.SBX_ENGINE = "local"
  return runs.of(runs.quiz(), flags, { files = files, env = env })
end

local function last_request(endpoint)
  local requests = endpoint:requests()
  return requests[#requests]
end

describe("the API", function()
  for api, case in pairs {
    chat = { "--api=auto" },
    responses = { "--provider=openai", "/v1/responses" },
    messages = { "--api=messages", "/v1/messages" },
  } do
    it(("is %s with %s, which is said and recorded"):format(api, case[1]), function()
      local endpoint <close> = model.serve { RIGHT }
      local run <close> = ask(endpoint:flags { case[1] })
      assert.same({ a = "pass" }, run:outcomes())
      assert.equal(case[2] or "/v1/chat/completions", last_request(endpoint).path)
      assert.equal(api, run:json("run.json").model_facts.scripted.api)
      contains(run.stderr, ("scripted on the %s API"):format(api))
    end)
  end

  it("stays chat for a command whose --extra-body is written for that", function()
    local endpoint <close> = model.serve { RIGHT }
    local flags = { "--provider=openai", '--extra-body={"seed":1}', "--max-tokens=9" }
    local _ <close> = ask(endpoint:flags(flags))
    local sent = last_request(endpoint).body
    assert.same({ 1, 9 }, { sent.seed, sent.max_completion_tokens, sent.max_tokens })
  end)

  it("behind a proxy is the best for the model's name, if the proxy serves it", function()
    local missing = model.responds(404, "No such route")
    local endpoint <close> = model.serve {
      ["claude-9"] = { RIGHT },
      ["gpt-9"] = { RIGHT },
      ["o9"] = { missing, RIGHT },
    }
    local run <close> =
      ask { "--base-url", endpoint.url, "--model=claude-9", "--model=gpt-9", "--model=o9" }
    local facts = run:json("run.json").model_facts
    assert.same(
      { "messages", "responses", "chat" },
      { facts["claude-9"].api, facts["gpt-9"].api, facts.o9.api }
    )
    assert.equal(0, run.code, run.stderr)
  end)

  it("is the only one that an endpoint with no list serves", function()
    local steps = { model.responds(404, "No such route"), RIGHT }
    local endpoint <close> = model.serve(steps, { lists_models = false })
    local run <close> = ask(endpoint:flags())
    assert.same({ { a = "pass" }, "/v1/messages" }, { run:outcomes(), last_request(endpoint).path })
  end)

  it("of a resumed run is the one that it began with", function()
    local endpoint <close> = model.serve { model.responds(400, "No."), RIGHT }
    local run <close> = ask(endpoint:flags { "--provider=anthropic" })
    resumes.assert_refused(
      run,
      { "--api=chat" },
      "the API of scripted was messages, and is now chat"
    )
    assert.equal(0, run:resume({ "--provider=openai" }).code, run.stderr)
    assert.equal("/v1/messages", last_request(endpoint).path)
  end)

  it("of a run of the first release is chat, whoever the provider is", function()
    local folder = support.folder()
    sbx.fs.tree("tests/results/fixtures/format-1"):save(folder.path)
    assert(os.rename(folder.path .. "/run", folder.path .. "/out"))
    local run <close> = runs.within(folder)
    local endpoint <close> = model.serve { model.responds(400, "No.") }
    for _ = 1, 2 do
      run:resume { "quiz.lua", "--base-url", endpoint.url, "--provider=openai" }
    end
    assert.same({ api = "chat" }, run:json("run.json").model_facts.scripted)
    assert.equal(4, #endpoint:requests())
    for _, request in ipairs(endpoint:requests()) do
      assert.equal("/v1/chat/completions", request.path)
    end
  end)
end)

describe("models in the config file", function()
  it("each have their own endpoint, key, headers, API, price and sampling", function()
    local one <close> = model.serve({ RIGHT }, { key = "the-shared-key" })
    local other <close> = model.serve({ RIGHT }, { key = "the-other-key" })
    local config = ([[
      scripted = { sampling = { temperature = 1, top_k = 5 } },
      again = { id = "scripted", base_url = %q, api_key_env = "OTHER", api = "messages",
        headers = { Workspace = "PLACE" }, price = { input = 10000, output = 0 } },
    ]]):format(other.url)
    local env =
      { OPENAI_API_KEY = "the-shared-key", OTHER = "the-other-key", PLACE = "the-workspace" }
    local flags =
      one:flags { "--model=again", "--temperature=0.5", "--header=Shared=OPENAI_API_KEY" }
    local run <close> = ask(flags, config, env)
    assert.same({ scripted = "pass", again = "pass" }, run:outcomes "model")

    local first, second = last_request(one), last_request(other)
    assert.same(
      { 0.5, 5, "the-shared-key" },
      { first.body.temperature, first.body.top_k, first.headers.shared }
    )
    assert.same({ "/v1/messages", "the-workspace" }, { second.path, second.headers.workspace })
    support.assert_lacks(sbx.json.encode(second), "the-shared-key")
    support.assert_lacks(run:everything(), "the-workspace")
    local rows = run:json("summary.json").rows
    assert.same({ "again", 1 }, { rows[1].model, rows[1].cost })
    assert.is_nil(rows[2].cost)
    local report = support.sbx_lua({ "report", "out" }, { cwd = run.folder.path }).stdout
    contains(report:gsub("%s+", " "), "api (messages against chat)")
  end)

  it("get no key that they do not name", function()
    local endpoint <close> = model.serve { RIGHT }
    local config = ("scripted = { base_url = %q }"):format(endpoint.url)
    local run <close> = ask({ "--model=scripted" }, config, { OPENAI_API_KEY = "for-openai-alone" })
    assert.same({ a = "pass" }, run:outcomes())
    assert.is_nil(last_request(endpoint).headers.authorization)
  end)

  it("may move between two processes of a run, but not be sampled anew", function()
    local broken <close> = model.serve { model.responds(400, "No.") }
    local mended <close> = model.serve { RIGHT }
    local run <close> =
      ask({ "--model=scripted" }, ("scripted = { base_url = %q }"):format(broken.url))
    local function configure(more)
      local config = "return { models = { scripted = { base_url = %q, %s } } }"
      sbx.fs.write(resumes.beside(run, "sbx.config.lua"), config:format(mended.url, more))
    end
    configure "sampling = { top_p = 1 }"
    resumes.assert_refused(run, {}, 'models.scripted.sampling was null, and is now {"top_p":1}')
    sbx.fs.remove(resumes.beside(run, "sbx.config.lua"))
    resumes.assert_refused(run, { "--base-url", mended.url }, "models.scripted.base_url was")
    configure ""
    assert.same({ a = "pass" }, run:resume():outcomes())
  end)

  for problem, config in pairs {
    ["did you mean 'base_url'"] = 'm = { baseurl = "x" }',
    ["models must look like"] = '"m"',
    ["models.m.price: output must be a number"] = "m = { price = { input = 1 } }",
    ["models.m.headers must look like"] = 'm = { headers = { "api-key: x" } }',
    ["--base-url would go unused"] = 'm = { base_url = "http://127.0.0.1:1" }',
  } do
    it("are refused with: " .. problem, function()
      local run <close> = ask({ "--model=m", "--base-url=http://127.0.0.1:2" }, config)
      run:assert_refused(problem)
    end)
  end
end)

describe("an agent's file that has changed", function()
  it("resumes a run only if its list of hashes has both versions", function()
    local source = support.with_preamble [[return sbx.agent {
      name = "mine", reply = function() return assert(sbx.fs.read "answer") end }]]
    local run <close> = runs.of(
      runs.quiz(),
      { "--agent=mine.lua" },
      { files = { ["mine.lua"] = source } }
    )
    local path, hash = resumes.beside(run, "mine.lua"), require("sbx.suite.script").hash
    local old = hash(path)
    sbx.fs.write(path, source .. "\n-- A note.")
    sbx.fs.write(resumes.beside(run, "answer"), "a")
    resumes.assert_refused(run, {}, "agent.hash was")
    sbx.fs.write(resumes.beside(run, "mine.hashes"), old .. "\n" .. hash(path))
    assert.same({ a = "pass" }, run:resume():outcomes())
  end)
end)

describe("a flag for every model", function()
  it("is refused if it is given once for each", function()
    local run <close> = ask {
      "--model=a",
      "--base-url=http://127.0.0.1:1",
      "--model=b",
      "--base-url=http://127.0.0.1:2",
    }
    run:assert_refused("--base-url is given more than once", "`models` in sbx.config.lua")
  end)
end)

describe("a secret", function()
  it("in a header is in no file and on no screen, though the provider echoes it", function()
    local endpoint <close> = model.serve { model.responds(400, "Bad api-key: hush-hush-hush") }
    local run <close> =
      ask(endpoint:flags { "--header=api-key=AZURE" }, "", { AZURE = "hush-hush-hush" })
    assert.equal("hush-hush-hush", last_request(endpoint).headers["api-key"])
    contains(run.stderr, "Bad api-key: [key]")
    support.assert_lacks(run:everything(), "hush")
  end)

  it("that is given in place of its variable is refused, and not quoted", function()
    for _, header in ipairs { "api-key: hush-hush", "api-key=hush_hush" } do
      local run <close> = ask { "--model=m", "--base-url=http://127.0.0.1:1", "--header", header }
      run:assert_refused "variable"
      support.assert_lacks(run.stderr, "hush")
    end
  end)

  it("is taken from the provider's usual variable, but not for a proxy", function()
    local env = { OPENAI_API_KEY = "for-the-proxy", ANTHROPIC_API_KEY = "for-anthropic" }
    local chosen = support.script(
      [[
      local given = { base_url = "https://api.anthropic.com", header = {} }
      print(require("sbx.run.models").endpoint(given, {}, {}).settings.api_key_env)]],
      { env = env }
    )
    assert.equal("ANTHROPIC_API_KEY\n", chosen.stdout)
    local endpoint <close> = model.serve { RIGHT }
    local _ <close> = ask(endpoint:flags { "--provider=anthropic" }, "", env)
    local headers = last_request(endpoint).headers
    assert.same({ "for-the-proxy" }, { headers["x-api-key"], headers.authorization })
  end)
end)

describe("a long run", function()
  for cached, warnings in pairs { [0] = 1, [2000] = 0 } do
    it(("with %d cached tokens a step has %d warnings"):format(cached, warnings), function()
      local usage = { prompt_tokens = 3000, completion_tokens = 1 }
      usage.prompt_tokens_details = { cached_tokens = cached }
      local endpoint <close> = model.serve { model.says("b", { usage = usage }) }
      local run <close> = ask(endpoint:flags { "--repairs=45" })
      assert.equal(46, run:result().steps)
      assert.equal(warnings, select(2, run.stderr:gsub("no cached tokens", "")))
    end)
  end
end)
