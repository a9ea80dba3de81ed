-- Suites, agents and settings as people save them.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"

local FILES = {
  ["my suite/a chore.lua"] = runs.chore 'tasks = function() return require "questions" end,',
  ["my suite/questions.lua"] = 'return { { id = "a", hint = [[two\nlines]] } }\n',
  ["my agents/one shot.lua"] = assert(sbx.fs.read "examples/agents/one-shot.lua"),
  ["sbx.config.lua"] = [[
    return { suites = { chore = { limits = { memory = "1.5g", time = "2m" } } } }
  ]],
}

local function as_on_windows(source)
  local typed = source:gsub("1%.5g", "1.5 GB"):gsub("2m", "2 Min")
  return "\u{FEFF}\r\n" .. typed:gsub("\n", "\r\n") .. " \r\n"
end

describe("a run", function()
  local function summary_of(save)
    local files = {}
    for path, source in pairs(FILES) do
      files[path] = save(source)
    end
    local endpoint <close> = model.serve { model.says "```sh\necho hello > /tmp/answer\n```" }
    local flags = endpoint:flags { "--agent=my agents/one shot.lua" }
    local run <close> = runs.of_script("my suite/a chore.lua", flags, { files = files })
    local record = run:json "run.json"
    return { run:outcomes(), record.limits, record.data.hash, endpoint:heard(1) }
  end

  it("is the same with byte-order marks, CRLF, blank lines and units in capitals", function()
    local clean = summary_of(tostring)
    assert.same({ { a = "pass" }, 1536 << 20 }, { clean[1], clean[2].memory })
    assert.same(clean, summary_of(as_on_windows))
  end)
end)
