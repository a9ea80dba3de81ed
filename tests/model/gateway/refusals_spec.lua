-- What the gateway does not pass on.
local model = require "support.model"
local probe = require "model.gateway.probe"
local sbx = require "sbx"

local CHAT, RESPONSES, MESSAGES = table.unpack(probe.ROUTES)
local URL = "http://127.0.0.1:1/picture.png"

local function saying(part)
  return { { role = "user", content = { part } } }
end

local function picture(url)
  return { messages = saying { type = "image_url", image_url = { url = url } } }
end

-- Posts each { route, body }, and checks that all get this status. Returns how many went on.
local function post_all(status, cases)
  local script, expected = {}, {}
  for name, case in pairs(cases) do
    table.insert(script, probe.post(name, case[1], case[2]))
    expected[name] = status
  end
  local endpoint <close> = model.serve { [model.NAME] = { model.says "Hi." }, dearer = { {} } }
  local run <close> = probe.run(endpoint, { a = table.concat(script) })
  assert.same(expected, run:statuses "a")
  return #endpoint:requests()
end

describe("the gateway", function()
  it("refuses another model, and whatever the provider would run, fetch or keep", function()
    local by_url = { type = "url", url = URL }
    local sent_on = post_all(403, {
      chat_model = { CHAT, { model = "dearer" } },
      responses_model = { RESPONSES, { model = "dearer" } },
      messages_model = { MESSAGES, { model = "dearer" } },
      online_model = { CHAT, { model = model.NAME .. ":online" } },
      fallbacks = { CHAT, { models = { "dearer" } } },
      search_options = { CHAT, { web_search_options = {} } },
      plugins = { CHAT, { plugins = { { id = "web" } } } },
      chat_search = { CHAT, { tools = { { type = "web_search" } } } },
      chat_picture = { CHAT, picture(URL) },
      search = { RESPONSES, { tools = { { type = "function" }, { type = "web_search" } } } },
      interpreter = { RESPONSES, { tools = { { type = "code_interpreter" } } } },
      mcp = { RESPONSES, { tools = { { type = "mcp", server_url = URL } } } },
      picture = { RESPONSES, { input = saying { type = "input_image", image_url = URL } } },
      file = { RESPONSES, { input = saying { type = "input_file", file_url = URL } } },
      previous = { RESPONSES, { previous_response_id = "resp_1" } },
      conversation = { RESPONSES, { conversation = "conv_1" } },
      background = { RESPONSES, { background = true } },
      messages_search = { MESSAGES, { tools = { { type = "web_search_20250305" } } } },
      messages_fetch = { MESSAGES, { tools = { { type = "web_fetch_20250910" } } } },
      messages_mcp = { MESSAGES, { mcp_servers = { by_url } } },
      messages_picture = { MESSAGES, { messages = saying { type = "image", source = by_url } } },
      in_a_result = {
        MESSAGES,
        {
          messages = saying {
            type = "tool_result",
            content = { { type = "document", source = by_url } },
          },
        },
      },
    })
    assert.equal(0, sent_on)
  end)

  it("lets through what only looks like those", function()
    local schema = { type = "object", properties = { image_url = { type = "string" } } }
    local own_search = { name = "web_search", parameters = schema }
    local fetch = { type = "tool_use", name = "fetch", input = { type = "url", url = URL } }
    local sent_on = post_all(200, {
      own_search = { CHAT, { tools = { { type = "function", ["function"] = own_search } } } },
      inline_picture = { CHAT, picture "data:image/png;base64,AAAA" },
      url_in_text = { CHAT, { messages = saying { type = "text", text = URL } } },
      custom_tool = { RESPONSES, { tools = { { type = "custom", name = "apply_patch" } } } },
      foreground = { RESPONSES, { background = false } },
      unset = { MESSAGES, { mcp_servers = sbx.json.array(), container = sbx.json.null } },
      untyped_tool = { MESSAGES, { tools = { { name = "fetch", input_schema = schema } } } },
      own_shell = { MESSAGES, { tools = { { type = "bash_20250124", name = "bash" } } } },
      url_in_a_call = { MESSAGES, { messages = { { role = "assistant", content = { fetch } } } } },
    })
    assert.equal(9, sent_on)
  end)

  it("refuses malformed requests, lists the first 100, and goes on serving", function()
    local endpoint <close> = model.serve { model.says "Hi." }
    local run <close> = probe.run(endpoint, {
      a = [[
        path=/v1/chat/completions
        printf '\026\003\001 hello\r\n\r\n' | call not_http
        head_of POST $path 'Content-Length: -1' | call negative_length
        head_of POST $path 'Content-Length: many' | call wordy_length
        { head_of POST $path 'Transfer-Encoding: chunked'; printf 'xyz\r\n'; } | call bad_chunk
        post empty $path ''
        post not_json $path '{"model":'
        post list $path '["scripted"]'
        post deep $path "$(perl -e 'print "[" x 5000')"
        post compressed $path '{"model":"scripted"}' 'Content-Encoding: gzip'
        for n in {1..100}; do
          exec 3<>"/dev/tcp/$(cut -d/ -f3 <<< "$OPENAI_BASE_URL" | tr : /)"
          head_of GET /nothing >&3
          read -r <&3
        done
        ask sound && solve]],
    })
    assert.same({
      not_http = 400,
      negative_length = 400,
      wordy_length = 400,
      bad_chunk = 400,
      empty = 400,
      not_json = 400,
      list = 400,
      deep = 400,
      compressed = 415,
      sound = 200,
    }, run:statuses "a")
    assert.same({ "pass", 1 }, { run:result().outcome, run:result().steps })
    assert.equal(100, select(2, run:text_of("a", "gateway.log"):gsub("\n", "")))
  end)

  it("survives fields of the wrong type", function()
    local script = {}
    for _, route in ipairs(probe.ROUTES) do
      for _, odd in ipairs { 7, "text", { 7, { content = 7, type = {} }, { content = { 7 } } } } do
        local body = { messages = odd, input = odd, tools = odd, system = odd, reasoning = odd }
        body.stream_options, body.instructions, body.output_config = odd, odd, odd
        table.insert(script, probe.post("odd" .. #script, route, body))
      end
    end
    local endpoint <close> = model.serve { model.says "Hi." }
    local scripts = { a = table.concat(script) .. "ask sound && solve" }
    local run <close> = probe.run(endpoint, scripts, { "--reasoning-effort=low" })
    assert.same({ a = "pass" }, run:outcomes(), run:text_of("a", "error.txt"))
    for name, status in pairs(run:statuses "a") do
      assert(status == 200 or status == 400 or status == 403, name .. " got " .. status)
    end
  end)
end)
