-- lua-language-server, set up as docs/writing-a-suite.md says, on a suite outside the checkout.
local Desk = require "support.desk"
local pages = require "suite.pages"
local sbx = require "sbx"
local support = require "support"

local MISTAKES = [[
local sbx = require "sbx"
sbx.sandbx {}
local box = sbx.sandbox { image = { from = "debian" }, network = "yes" }
print(box:exec("true").stdot)
sbx.fs.raed "a"
sbx.derive("a", { name = "b", prompt = "text" })
sbx.agent { name = "a", work = function(turn) print(turn.promt) end }
sbx.suite { name = "a", tasks = function() return {} end }
sbx.json.encod {}
sbx.text.clip(1, 2)
return sbx.suite { name = "a", tasks = function() return {} end, run = function(_, trial)
  return trial:slove()
end }
]]

local FAULTY_LINES = { 2, 3, 4, 5, 6, 7, 8, 9, 10, 12 }

-- Source that names every member of a table and of the tables in it.
local function uses_of(name, value)
  local lines = { ("print(%s)"):format(name) }
  for key, member in pairs(type(value) == "table" and value or {}) do
    table.insert(lines, uses_of(name .. "." .. key, member))
  end
  return table.concat(lines, "\n")
end

local function warnings_in(desk)
  local scratch <close> = support.folder()
  local found = scratch.path .. "/found.json"
  local checked = sbx.host.exec {
    "lua-language-server",
    "--check=" .. desk.path,
    "--checklevel=Warning",
    "--check_format=json",
    "--check_out_path=" .. found,
    "--logpath=" .. scratch.path,
    "--metapath=" .. scratch.path .. "/meta",
  }
  local lines, said = {}, sbx.fs.read(found) or error(checked.stdout .. checked.stderr)
  for uri, warnings in pairs(assert(sbx.json.decode(said))) do
    local of_file = {}
    for position, warning in ipairs(warnings) do
      of_file[position] = warning.range.start.line + 1
    end
    table.sort(of_file)
    lines[uri:match "[^/]*$"] = of_file
  end
  return lines
end

describe("an editor", function()
  it("knows the whole API, accepts the examples, and flags each mistake", function()
    local desk <close> = Desk.new {
      ["mistakes.lua"] = MISTAKES,
      ["members.lua"] = 'local sbx = require "sbx"\n' .. uses_of("sbx", sbx),
      ["one-shot.lua"] = assert(sbx.fs.read "examples/agents/one-shot.lua"),
    }
    desk:expect(0, { "new", "demo" })
    for _, block in ipairs(pages.blocks(assert(sbx.fs.read "docs/writing-a-suite.md"))) do
      if block.language == "json" then
        desk:write(".luarc.json", block.code:gsub("/usr/share/sbx%-lua", support.ROOT))
      elseif block.language == "lua" and not block.advice then
        desk:write(("line-%d.lua"):format(block.line), block.code)
      end
    end
    assert.same({ ["mistakes.lua"] = FAULTY_LINES }, warnings_in(desk))
  end)
end)
