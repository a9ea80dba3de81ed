-- What the gateway passes on, in each direction.
local model = require "support.model"
local probe = require "model.gateway.probe"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local KEY = "sk-routes-0123456789abcdef"
local ENV = { OPENAI_API_KEY = KEY }

describe("the gateway", function()
  it("lists the trial's model alone, and has no route but the three", function()
    local endpoint <close> = model.serve(
      { [model.NAME] = { model.says "Hi." }, dearer = { model.says "Hi." } },
      { pages = { ["/v1/embeddings"] = {}, ["/v1/files"] = {} } }
    )
    local run <close> = probe.run(endpoint, {
      a = [[
        get models /v1/models
        get root /
        get files /v1/files
        get wrong-method /v1/chat/completions
        ask embeddings embeddings
        ask below responses/resp_1/cancel
        ask dots chat/completions/../../embeddings
        ask known && solve]],
    })
    assert.same({
      models = 200,
      root = 404,
      files = 404,
      ["wrong-method"] = 404,
      embeddings = 404,
      below = 404,
      dots = 404,
      known = 200,
    }, run:statuses "a")
    local listed = sbx.json.decode(run:answers("a").models.body).data
    assert.same({ 1, model.NAME }, { #listed, listed[1].id })
    assert.equal(1, #endpoint:requests())
    assert.same({ a = "pass" }, run:outcomes())
  end)

  it("sends each route on with the key, and with none of the agent's own headers", function()
    local endpoint <close> = model.serve({ model.says "Hé, you." }, { key = KEY })
    local body = { model = model.NAME, temperature = 0.7, stop = sbx.json.array(), metadata = {} }
    local script = ([[
      for route in chat/completions responses messages; do
        post $route /v1/$route '%s' "Authorization: Bearer $OPENAI_API_KEY" 'Cookie: mine' \
          'X-Api-Key: mine' 'OpenAI-Organization: mine' \
          'anthropic-version: 2023-01-01' 'Anthropic-Beta: new-thing'
      done]]):format(sbx.json.encode(body))
    local run <close> = probe.run(endpoint, { a = script }, {}, { env = ENV })

    local requests, answers = endpoint:requests(), run:answers "a"
    for position, route in ipairs(probe.ROUTES) do
      assert.equal("/v1/" .. route, requests[position].path)
      assert.equal(sbx.json.encode(body), sbx.json.encode(requests[position].body))
      support.assert_lacks(sbx.json.encode(requests[position].headers), "mine")
      assert.same({ 200, true }, { answers[route].status, answers[route].whole })
      contains(sbx.json.encode(sbx.json.decode(answers[route].body)), '"Hé, you."')
    end
    local headers = requests[3].headers
    assert.equal("2023-01-01", headers["anthropic-version"])
    assert.equal("new-thing", headers["anthropic-beta"])
  end)

  it("pins the sampling, under the names that each route has for it", function()
    local endpoint <close> = model.serve { model.says "Hi." }
    local run <close> = probe.run(endpoint, {
      a = [[
        own='"temperature":1,"top_p":1,"top_k":1,"seed":1'
        ask chat chat/completions "$own"',"max_completion_tokens":9,"reasoning_effort":"high"'
        ask responses responses "$own"',"max_output_tokens":9,"reasoning":{"summary":"auto"}'
        ask messages messages "$own"',"max_tokens":9']],
    }, {
      "--temperature=0",
      "--top-p=0.5",
      "--max-tokens=50",
      "--reasoning-effort=low",
      '--extra-body={"top_k":5,"seed":null}',
    })
    assert.same({ chat = 200, responses = 200, messages = 200 }, run:statuses "a")
    local bodies = {}
    for position, request in ipairs(endpoint:requests()) do
      local body = request.body
      assert.same({ 0, 0.5, 5 }, { body.temperature, body.top_p, body.top_k, body.seed })
      bodies[position] = body
    end
    local chat, responses, messages = table.unpack(bodies)
    assert.equal(50, chat.max_completion_tokens or chat.max_tokens)
    assert.equal("low", chat.reasoning_effort)
    assert.same({ 50 }, { responses.max_output_tokens, responses.max_tokens })
    assert.same({ effort = "low", summary = "auto" }, responses.reasoning)
    assert.same({ 50, "low" }, { messages.max_tokens, messages.output_config.effort })
    assert.same({}, { responses.reasoning_effort, messages.reasoning_effort })
  end)

  it("passes a stream on as it arrives, and unchanged", function()
    local sent = model.streams { { content = "early" }, { content = "é" }, { content = "late" } }
    sent.pause = "hold"
    local endpoint <close> = probe.serve {
      chat = { sent },
      responses = { model.holds "Hi." },
      messages = { model.holds "Hi." },
    }
    local run <close> = probe.start(endpoint, {
      chat = [[ask it "" '"stream":true,"stream_options":{"include_usage":true}']],
      responses = "stream it responses",
      messages = "stream it messages",
    })
    run:await("chat", "early")
    run:await("responses", "event: response.created")
    run:await("messages", "event: message_start")
    sbx.fs.write(endpoint.release, "")
    run:finish()
    assert.same(
      { status = 200, body = table.concat(sent.chunks), whole = true },
      run:answers("chat").it
    )
    contains(run:answers("responses").it.body, "event: response.completed")
    contains(run:answers("messages").it.body, "event: message_stop")
  end)

  it("serves a trial four requests at a time", function()
    local endpoint <close> = model.serve { model.holds "Hi." }
    local run <close> = probe.start(endpoint, {
      a = [[
        for n in 1 2 3 4 5 6 7; do stream $n > /tmp/$n.out & done
        until [ "$(cat /tmp/*.out | grep -c -e '^-->')" -ge 4 ]; do sleep 0.05; done
        echo four are answered
        wait
        cat /tmp/*.out]],
    })
    run:await("a", "four are answered")
    assert.equal(4, #endpoint:requests())
    sbx.fs.write(endpoint.release, "")
    assert.equal(7, run:finish():result().steps)
  end)
end)
