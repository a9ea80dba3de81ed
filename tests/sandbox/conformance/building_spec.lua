-- What a build's context holds. slow/dockerfiles_spec.lua has the cases that run commands.
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

-- An image that was kept would be found by the next run, which would then test no builder. The
-- spec of buildx, which runs this one, removes its images by their label.
local LABEL = os.getenv "SBX_TEST_LABEL"
local FINAL_STAGE = ("\nFROM scratch\nLABEL test=%s\n"):format(LABEL or "building")
sbx.configure { ephemeral = not LABEL }

local function octal(digits)
  return tonumber(digits, 8)
end

local function listed(recipe)
  local box <close> = sbx.sandbox { image = recipe }
  local found = {}
  for path, entry in pairs(box:export("/out").entries) do
    found[path] = entry.target or ("%s %o"):format(entry.kind, entry.mode)
  end
  return found, box:read "/out/.dockerignore"
end

describe("a context", function()
  local COPY_ALL = FINAL_STAGE .. "COPY . /out\n"

  it("arrives with its modes, links and empty folders, less what is ignored", function()
    local rules = "\u{FEFF}*.log\r\n# note\r\n/cache/\r\n!cache/keep\r\n**/*.pyc\r\n"
    local folder <close> = support.folder {
      Dockerfile = COPY_ALL,
      [".dockerignore"] = rules,
      [".containerignore"] = "key",
      ["top.log"] = "",
      ["cache/gone"] = "",
      ["cache/keep"] = "",
      ["src/inner.log"] = "",
      ["src/deep/a.pyc"] = "",
      key = "",
    }
    local arrange = "chmod 600 key; mkdir -m 700 empty; ln -s /etc/passwd link; mkfifo cache/pipe"
    assert(sbx.host.exec({ "sh", "-ec", arrange }, { cwd = folder.path }).ok)
    local found, ignore_file =
      listed { dockerfile = folder.path .. "/Dockerfile", context = ".", third_party = true }
    assert.same({
      Dockerfile = "file 644",
      [".dockerignore"] = "file 644",
      [".containerignore"] = "file 644",
      cache = "folder 755",
      ["cache/keep"] = "file 644",
      src = "folder 755",
      ["src/inner.log"] = "file 644",
      ["src/deep"] = "folder 755",
      key = "file 600",
      empty = "folder 700",
      link = "/etc/passwd",
    }, found)
    contains(ignore_file, rules)
  end)

  it("has folders that the user's umask does not close", function()
    local source = [[
      sbx.configure { ephemeral = not os.getenv "SBX_TEST_LABEL" }
      local image = { dockerfile = %q, context = sbx.tree { ["a/b"] = "" } }
      io.write(sbx.sandbox({ image = image }):export("/out").entries.a.mode)]]
    local folder <close> =
      support.folder { ["build.lua"] = support.with_preamble(source:format(COPY_ALL)) }
    local command = 'umask 077; exec "$0" "$1"'
    local result =
      sbx.host.exec { "sh", "-c", command, support.PROGRAM, folder.path .. "/build.lua" }
    assert.equal(octal "755", tonumber(result.stdout), result.stderr)
  end)

  it("is filtered by the ignore file of its Dockerfile's name alone, if there is one", function()
    local folder <close> = support.folder {
      ["app.Dockerfile"] = COPY_ALL,
      ["app.Dockerfile.dockerignore"] = "b\n.dockerignore",
      ["files/.dockerignore"] = "a",
      ["files/b"] = "",
    }
    sbx.tree():write("files/a", "", octal "600"):save(folder.path)
    local found = listed { dockerfile = folder.path .. "/app.Dockerfile", context = "files" }
    assert.same({ a = "file 644" }, found)
  end)
end)
