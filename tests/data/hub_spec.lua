-- Sources on the hub and at an HTTP URL.
local hubs = require "support.hub"
local sbx = require "sbx"
local sources = require "support.sources"
local support = require "support"

local contains, lacks, refused =
  support.assert_contains, support.assert_lacks, sources.assert_refused

local FIRST, SECOND = ("1"):rep(40), ("2"):rep(40)
local ROWS = ("row\n"):rep(1000)
local FILES = { ["README.md"] = "", ["data/test.parquet"] = ROWS, ["tasks/é #1/a/b"] = "b" }

describe("a source on the hub", function()
  local hub, cache, folder, revision

  local function publish(commit, files)
    folder = ("%s/datasets/lab/set/resolve/%s"):format(hub.path, commit)
    revision = hub.path .. "/api/datasets/lab/set/revision/main"
    sbx.fs.make_folder(folder)
    sbx.tree(files):save(folder)
    sbx.fs.write(revision, sbx.json.encode { sha = commit })
  end

  local function open(options, spec, token)
    local env = { HF_ENDPOINT = hub.url, HF_TOKEN = token or "secret", XDG_CACHE_HOME = cache.path }
    return sources.open(spec or "hf:lab/set", options, env)
  end

  local function mark(ending, content)
    sbx.fs.write(folder .. "/data/test.parquet." .. ending, content or "")
  end

  local function rows()
    return open { include = { "*.parquet" } }
  end

  local function assert_has_rows(result)
    assert.same({ ["data/test.parquet"] = ROWS }, result.files, result.stderr)
  end

  before_each(function()
    hub, cache = hubs.serve(), support.folder()
    publish(FIRST, FILES)
  end)

  after_each(function()
    local _ <close> = hub
    local _ <close> = cache
  end)

  it("has what is included and no more, and downloads each file once", function()
    assert_has_rows(rows())
    lacks(hub.requests(), "README")
    local whole = open()
    assert.same({ FILES, FIRST }, { whole.files, whole.revision })
    lacks(hub.requests(), "parquet")
    assert.same({ ["tasks/é #1/a/b"] = "b" }, open({ include = { "tasks/é #1/" } }).files)
    assert.same({}, open({ include = { "task" } }).files)
  end)

  it("follows a branch, and reads a cached commit with no request", function()
    assert_has_rows(rows())
    publish(SECOND, { ["b.parquet"] = "new" })
    assert.same({ ["b.parquet"] = "new" }, rows().files)
    hub.requests()
    assert_has_rows(open({ include = { "*.parquet" } }, "hf:lab/set@" .. FIRST))
    assert.equal("", hub.requests())
  end)

  it("falls back on a branch's last commit if the hub is down, but not if it refuses", function()
    sbx.fs.write(revision .. ".fails", ("503 "):rep(6))
    refused(rows(), "cannot fetch hf:lab/set (the server answers 503)")
    assert_has_rows(rows())
    sbx.fs.write(revision .. ".fails", "503 503 404")
    local offline = rows()
    assert_has_rows(offline)
    contains(offline.stderr, "its last known commit 111111111111 is used")
    refused(rows(), "the hub answers 404")
  end)

  it("retries failures, after the wait that the hub asks for", function()
    sbx.fs.write(revision .. ".fails", "500 429")
    sbx.fs.write(("%s/api/datasets/lab/set/tree/%s.fails"):format(hub.path, FIRST), "502")
    mark("fails", "504 408")
    local result = rows()
    assert_has_rows(result)
    assert.equal(5, select(2, result.stderr:gsub("trying again in 0s", "")))
  end)

  it("goes on from where a download broke off, in that run or the next", function()
    mark "cut"
    mark("fails", "404")
    refused(rows(), "cannot download data/test.parquet: the server answers 404")
    assert_has_rows(rows())
    contains(hub.requests(), "test.parquet bytes=2000- ")

    local again = ("%s/sbx-lua/downloads/%s.partial/content"):format(cache.path, sbx.sha256(ROWS))
    sbx.fs.remove(cache.path .. "/sbx-lua")
    sbx.fs.write(again, ROWS:sub(1, 7))
    assert_has_rows(rows())
    contains(hub.requests(), "test.parquet bytes=7- ")
  end)

  it("starts a file again if the server sends no ranges", function()
    mark "cut"
    mark "whole"
    assert_has_rows(rows())
  end)

  it("keeps no file that differs from the hub's checksum", function()
    mark("damaged", "other")
    refused(rows(), "its checksum is " .. sbx.sha256 "other")
    sbx.fs.remove(folder .. "/data/test.parquet.damaged")
    assert_has_rows(rows())
  end)

  it("keeps no file of another size than the hub lists", function()
    sbx.fs.write(folder .. "/test.jsonl", "{}\n{}\n")
    sbx.fs.write(folder .. "/test.jsonl.damaged", "{}\n")
    refused(open { include = { "test.jsonl" } }, "test.jsonl: it has 3 bytes, not 6")
    sbx.fs.remove(folder .. "/test.jsonl.damaged")
    assert.same({ ["test.jsonl"] = "{}\n{}\n" }, open({ include = { "test.jsonl" } }).files)
  end)

  it("keeps no file that is too large, and stops before it has come", function()
    assert(sbx.host.exec({ "truncate", "--size=1025M", folder .. "/README.md" }).ok)
    refused(open { file = "README.md" }, "cannot download README.md: it is over 1 GiB")
    assert(sbx.fs.tree(cache.path, { max_bytes = "1m" }))
  end)

  it("is fetched once by runs that start together", function()
    for _, result in ipairs(sbx.parallel({ 1, 2, 3 }, 3, rows)) do
      assert_has_rows(result)
    end
    assert.equal(1, select(2, hub.requests():gsub("test.parquet", "")))
  end)

  it("refuses a listing that leads out of its folder", function()
    local listing = ("%s/api/datasets/lab/set/tree/%s"):format(hub.path, FIRST)
    sbx.fs.write(listing, '[{"type": "file", "path": "a/../../b"}]')
    refused(open(), "the hub lists 'a/../../b', which is no path inside it")
  end)

  it("reads the login file, and keeps the token from other hosts and the log", function()
    refused(
      open(nil, nil, ""),
      "the hub answers 401; check the name and the revision, and HF_TOKEN"
    )
    sbx.fs.write(cache.path .. "/huggingface/token", "\u{FEFF}secret\r\n")
    local storage <close> = hubs.serve()
    sbx.fs.write(storage.path .. "/blob", ROWS)
    mark("moved", storage.url:gsub("127.0.0.1", "localhost") .. "/blob")
    local result = open({ include = { "*.parquet" } }, nil, "")
    assert_has_rows(result)
    assert.equal("/blob  \n", storage.requests())
    lacks(result.stderr, "secret")
  end)

  it("may be one file, there or at any URL", function()
    assert.equal("b", sbx.fs.read(open({ file = "tasks/é #1/a/b" }).path))
    lacks(hub.requests(), "/tree/")
    sbx.fs.write(hub.path .. "/a.whl", "wheel")
    local url = hub.url:gsub("//", "//me:hunter2@") .. "/a.whl?key=hunter2"
    local wrong = open({ sha256 = sbx.sha256 "other" }, url)
    refused(wrong, "cannot download a.whl: its checksum is")
    lacks(wrong.stderr, "hunter2")
    assert.equal("wheel", sbx.fs.read(open({ sha256 = sbx.sha256 "wheel" }, url).path))
  end)

  it("is refused for a bad name", function()
    refused(open(nil, "hf:set@main"), "write hf:OWNER/NAME@REV")
  end)
end)
