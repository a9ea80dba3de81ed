-- Pulling from a vault that others can write to.
local account = require "remote.account"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

-- A tar archive of these members, each { name, content } or { name, link = target }.
local function archive_of(members)
  local script = [[
import io, json, sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
    for member in json.load(sys.stdin):
        info, content = tarfile.TarInfo(member["name"]), member.get("content", "").encode()
        info.size, info.mode = len(content), 0o6755
        if "link" in member:
            info.type, info.linkname = tarfile.SYMTYPE, member["link"]
        archive.addfile(info, io.BytesIO(content))]]
  return sbx.host.exec({ "python3", "-c", script }, { stdin = sbx.json.encode(members) }).stdout
end

describe("pull", function()
  local me, id, sound, original

  local function folder()
    return ("%s/runs/%s"):format(me.service.vault, id)
  end

  -- Puts a packet in the place of the first worker's, with a checksum that fits.
  local function plant(changes, ...)
    local result = sbx.json.decode(sound:read "result.json")
    for field, value in pairs(changes) do
      result[field] = value
    end
    local archive = archive_of { { name = "result.json", content = sbx.json.encode(result) }, ... }
    sbx.fs.remove(me:files(id, 1, "%.tar$")[1])
    sbx.fs.write(original:gsub("%x+%.tar$", sbx.sha256(archive):sub(1, 16) .. ".tar"), archive)
  end

  setup(function()
    me = account.new { ["quiz.lua"] = account.quiz { "a", "b" }, ["taken/file"] = "" }
    id = me:launch { "quiz.lua" }
    me:await_workers()
    original = me:files(id, 1, "%.tar$")[1]
    sound = assert(sbx.archive.unpack(sbx.fs.read(original)))
  end)

  before_each(function()
    sbx.fs.remove(me.path .. "/runs")
  end)

  teardown(function()
    me:__close()
  end)

  for what, case in pairs {
    ["a path that climbs out"] = { {}, { name = "files/../../../../../../escaped", content = "" } },
    ["a link"] = { {}, { name = "files/link", link = "../../../.." } },
    ["another trial's result"] = { { task = "b" } },
    ["a score above 1"] = { { score = 7 } },
    ["a file that is also a folder"] = { {}, { name = "files/a" }, { name = "files/a/b" } },
  } do
    it(("leaves out a packet with %s, and takes the rest"):format(what), function()
      plant(table.unpack(case))
      contains(me:remote(1, { "pull", id }).stderr, "is left out")
      assert.same({ b = "pass" }, me:pulled(id):outcomes())
      assert.equal(
        "",
        sbx.host.exec({ "find", me.path, "-name", "escaped", "-o", "-type", "l" }).stdout
      )
    end)
  end

  it("puts plain files in the trial's own folder, whatever the result says", function()
    plant({ folder = "../../elsewhere" }, { name = "files/program", content = "" })
    me:remote(0, { "pull", id })
    local file = me:pulled(id).path .. "/trials/a/oracle/1/program"
    assert.matches("^%-rw%-", sbx.host.exec({ "stat", "-c", "%A", file }).stdout)
    assert.is_nil(sbx.fs.kind(me.path .. "/elsewhere"))
  end)

  it("shows what a worker wrote as text", function()
    sbx.fs.write(folder() .. "/workers/1/0001-0000099.log", "\27]0;title\7\n")
    contains(me:remote(0, { "logs", id }).stdout, "[1] \\x1b]0;title\\x07\n")
  end)

  it("overwrites nothing", function()
    contains(me:remote(2, { "pull", id, "--out=taken" }).stderr, "taken is not empty")
  end)

  it("goes back to the folder that it was given", function()
    me:remote(0, { "pull", id, "--out=mine" })
    contains(me:remote(0, { "pull", "--all" }).stdout, "Results: " .. me.path .. "/mine")
    assert.is_nil(sbx.fs.kind(me.path .. "/runs"))
  end)

  it("names a run that it cannot read, and goes on to the others", function()
    local other = me.service.vault .. "/runs/other-20260101-0000-abcd"
    sbx.fs.write(other .. "/manifest.json", '{ "format": 2 }')
    local pulled = me:remote(1, { "pull", "--all" })
    contains(pulled.stderr, "a newer sbx-lua launched it")
    assert.matches("oracle +100.0%%", pulled.stdout)
  end)

  it("refuses an id that is not there", function()
    for _, wrong in ipairs { "../..", "quiz-20260101-0000-abcd" } do
      contains(me:remote(2, { "pull", wrong }).stderr, "there is no run")
    end
  end)
end)
