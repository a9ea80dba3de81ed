-- Reading patcheval's datasets, from a folder and from a hub.
local data = require "patcheval.data"
local fixtures = require "suites.patcheval.fixtures"
local hubs = require "support.hub"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local GOOD = fixtures.pack(fixtures.draft "a", fixtures.draft "b")

local function load(files)
  local folder <close> = fixtures.saved(files)
  return data.load(folder.path)
end

-- The good dataset, after `change(record, files)` on its second task, which is on line 3.
local function changed(change)
  local files = GOOD:overlay(sbx.tree())
  local first, second = files:read("tasks.jsonl"):match "(.-)\n(.*)"
  local record = sbx.json.decode(second)
  change(record, files)
  return files:write("tasks.jsonl", first .. "\n\n" .. sbx.json.encode(record))
end

local function assert_refused(files, message)
  local failure = support.raised(load, files)
  contains(failure.message, message)
  assert.equal("usage", failure.code)
end

local function with_source(archive)
  return changed(function(record, files)
    files:write(record.source_archive, archive)
    record.source_sha256 = sbx.sha256(archive)
  end)
end

describe("a patcheval dataset", function()
  it("is the same with a BOM, CRLF and blank lines", function()
    local saved = sbx.tree()
    for _, name in ipairs { "dataset.json", "tasks.jsonl" } do
      saved:write(name, "\u{FEFF}" .. GOOD:read(name):gsub("\n", "\r\n \r\n"))
    end
    local tasks, facts = load(GOOD)
    assert.same({ "a", "b", "trial" }, { tasks[1].id, tasks[2].id, facts.release })
    assert.same({ tasks, facts }, { load(GOOD:overlay(saved)) })
  end)

  it("may have nulls, unknown keys, any id and a compressed archive", function()
    local packed = sbx.host.exec({ "gzip" }, { stdin = GOOD:read "sources/b.tar" }).stdout
    local task = load(changed(function(record, files)
      files:write("b.tgz", packed)
      record.source_archive, record.source_sha256 = "./b.tgz", sbx.sha256(packed)
      record.id, record.issue_title, record.difficulty = "../b c", " Title\n", "hard"
      record.setup_command, record.reference_patch = sbx.json.null, sbx.json.null
      record.timeout_s = nil
    end))[2]
    assert.same({ "../b c", "Title", 300 }, { task.id, task.issue_title, task.timeout_s })
    assert.same({}, { task.setup_command, task.reference })
  end)

  for _, case in ipairs {
    { "id", "a", "line 1 has 'a' too" },
    { "issue_body", " ", "must be text that is not blank" },
    { "repository", nil, "must be text that is not blank, but is missing" },
    { "source_archive", "../a.tar", "must be a relative path that stays inside" },
    { "hidden_test_patch", "/a.patch", "must be a relative path that stays inside" },
    { "hidden_test_patch", "absent.patch", "" },
    { "source_sha256", ("0"):rep(64), ("is %s, but sources/b.tar has"):format(("0"):rep(64)) },
    { "hidden_test_sha256", ("A"):rep(64), "must be a SHA-256" },
    { "reference_sha256", nil, "must be a SHA-256" },
    {
      "regression_command",
      "pytest",
      'must be a list of one or more strings, none of them empty, but is "',
    },
    { "ignored_globs", sbx.json.array(), "must be a list" },
    { "setup_command", { "make", 1 }, "must be a list" },
    { "timeout_s", 9, "must be a whole number from 10 to 1800, but is 9" },
    { "timeout_s", 10.5, "must be a whole number" },
    { "timeout_s", sbx.json.null, "must be a whole number" },
    { "validated", "true", "must be true" },
    { "runtime_image", "a:1", "must be left out" },
    { "runtime_recipe.schema_version", true, "must be 1" },
    { "runtime_recipe.base_image", "host:5000/uv", "must be an image with a version" },
    { "runtime_recipe.base_image", "uv:latest", "must be an image with a version" },
    { "runtime_recipe.environment", { "A=1", "A=2" }, "must be a list of KEY=value" },
    { "runtime_recipe.packages", "gcc", "a recipe has no such field" },
  } do
    local field, value, message = table.unpack(case, 1, 3)
    it(("is refused with %s = %s"):format(field, sbx.json.encode(value)), function()
      local files = changed(function(record)
        local owner = field:find "%." and record.runtime_recipe or record
        owner[field:match "[^.]*$"] = value
      end)
      assert_refused(files, ("/tasks.jsonl:3: %s: %s"):format(field, message))
    end)
  end

  it("is refused for an image's name that is too long", function()
    local files = changed(function(record)
      record.runtime_recipe.base_image = "uv:" .. ("1"):rep(498)
    end)
    assert_refused(files, "base_image: must be an image with a version")
  end)

  it("is refused for a link, in an archive or on the way to one", function()
    local source = sbx.tree { a = "" }
    source.entries.b = { kind = "link", mode = 0, target = "a" }
    assert_refused(
      with_source(sbx.archive.pack(source)),
      ":3: source_archive: sources/b.tar: b is a link"
    )
    local files = changed(function(record, files)
      files.entries.alias = { kind = "link", mode = 0, target = "sources" }
      record.source_archive = "alias/b.tar"
    end)
    assert_refused(files, ":3: source_archive: alias/b.tar is reached through a link")
  end)

  it("is refused for an archive that leaves its root, or files of the wrong kind", function()
    local folder <close> = support.folder { ["inner/a"] = "", b = "" }
    local escaping = sbx.host.exec({ "tar", "-cP", "../b" }, { cwd = folder.path .. "/inner" })
    assert_refused(with_source(escaping.stdout), ":3: source_archive: sources/b.tar: ../b")
    assert_refused(with_source "not an archive", ":3: source_archive: sources/b.tar: ")
    local files = changed(function(record)
      record.hidden_test_patch = "dataset.json"
      record.hidden_test_sha256 = sbx.sha256(GOOD:read "dataset.json")
    end)
    assert_refused(files, ":3: hidden_test_patch: dataset.json is not a git patch")
  end)

  it("is refused for a bad index", function()
    for _, case in ipairs {
      {
        "dataset.json",
        '{"schema_version":1,\n"task_count":3}',
        "dataset.json:2: task_count: must be 2,",
      },
      {
        "dataset.json",
        '{"schema_version":2}',
        "dataset.json:1: schema_version: must be 1, but is 2",
      },
      { "dataset.json", "[]", "dataset.json: must hold a JSON object" },
      { "tasks.jsonl", '\n{"id":', "tasks.jsonl:2: not valid JSON" },
      { "tasks.jsonl", '{"id":1e999}', "id: must be one line of text, but is too large a number" },
      { "tasks.jsonl", ("x"):rep((16 << 20) + 1), "tasks.jsonl:1: the line is over 16 MiB" },
      { "tasks.jsonl", '{"id":"caf\xE9"}', "tasks.jsonl:1: not UTF-8" },
    } do
      assert_refused(GOOD:overlay(sbx.tree { [case[1]] = case[2] }), case[3])
    end
    local run <close> = fixtures.run { "--data=absent" }
    run:assert_refused "absent is not a folder"
  end)
end)

describe("a patcheval dataset on a hub", function()
  local FIRST, SECOND = ("1"):rep(40), ("2"):rep(40)
  local hub, cache

  local function publish(commit, files)
    local folder = ("%s/datasets/lab/bugs/resolve/%s"):format(hub.path, commit)
    sbx.fs.make_folder(folder)
    files:save(folder)
    sbx.fs.write(
      hub.path .. "/api/datasets/lab/bugs/revision/refs%2Fv1",
      ('{"sha":"%s"}'):format(commit)
    )
    return folder
  end

  local function list(revision, token)
    local env =
      { HF_ENDPOINT = hub.url .. "/", HF_TOKEN = token or "secret", XDG_CACHE_HOME = cache.path }
    return support.sbx_lua(
      { "patcheval", "--list", "--data=hf:lab/bugs" .. revision },
      { env = env }
    )
  end

  before_each(function()
    hub, cache = hubs.serve(), support.folder()
  end)

  after_each(function()
    local _ <close> = hub
    local _ <close> = cache
  end)

  it("is downloaded once for each commit", function()
    publish(FIRST, GOOD)
    local first = list "@refs/v1"
    assert.equal("a\nb\n", first.stdout, first.stderr)
    contains(first.stderr, "Downloading sources/a.tar")
    hub.requests()
    assert.equal("a\nb\n", list("@" .. FIRST).stdout)
    assert.equal("", hub.requests())

    publish(SECOND, fixtures.pack(fixtures.draft "c"))
    assert.equal("c\n", list("@refs/v1").stdout)
    lacks(hub.requests(), "sources/")
  end)

  it("keeps no file with a wrong checksum", function()
    publish(FIRST, GOOD:overlay(sbx.tree { ["sources/a.tar"] = "damaged" }))
    local damaged = list("@refs/v1").stderr
    contains(damaged, "tasks.jsonl:1: source_archive: cannot download sources/a.tar")
    contains(damaged, "its checksum is " .. sbx.sha256 "damaged")
    publish(FIRST, GOOD)
    assert.equal("a\nb\n", list("@refs/v1").stdout)
  end)

  it("says what is wrong with a name, a revision or a token", function()
    publish(FIRST, GOOD)
    contains(list("").stderr, "write hf:OWNER/NAME@REV")
    contains(list("@v9").stderr, "hf:lab/bugs@v9: the hub answers 404")
    contains(
      list("@refs/v1", "wrong").stderr,
      "answers 401; check the name and the revision, and HF_TOKEN"
    )
  end)
end)
