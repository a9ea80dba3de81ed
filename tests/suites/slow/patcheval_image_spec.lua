-- The images of patcheval's tasks.
local data = require "patcheval.data"
local docker = require "support.docker"
local fixtures = require "suites.patcheval.fixtures"
local image = require "patcheval.image"
local patches = require "patcheval.patch"
local hubs = require "support.hub"
local sbx = require "sbx"
local support = require "support"

local UV_IMAGE = "ghcr.io/astral-sh/uv:0.12.1-python3.14-trixie-slim"
local WHEEL = "tiny_dep-1.0-py3-none-any.whl"

local PROJECT = [[
[project]
name = "%s"
version = "1"
requires-python = ">=3.11"
dependencies = ["tiny-dep"]

[dependency-groups]
docs = ["unused"]
]]

local LOCK = [=[
version = 1
requires-python = ">=3.11"

[[package]]
name = "$NAME"
version = "1"
source = { virtual = "." }
dependencies = [{ name = "tiny-dep" }]

[package.dev-dependencies]
docs = [{ name = "unused" }]

[[package]]
name = "tiny-dep"
version = "1.0"
source = { registry = "$URL/simple" }
wheels = [
    { url = "$URL/tiny_dep-1.0-cp311-cp311-win_amd64.whl", hash = "sha256:$OTHER" },
    { url = "$URL/tiny_dep-1.0-py3-none-any.whl", hash = "sha256:$HASH" },
]

[[package]]
name = "unused"
version = "1.0"
source = { registry = "$URL/simple" }
wheels = [{ url = "$URL/unused-1.0-py3-none-any.whl", hash = "sha256:$OTHER" }]
]=]

local function publish_wheel(index)
  local folder <close> = support.folder {
    ["tiny_dep.py"] = "ANSWER = 42\n",
    ["tiny_dep-1.0.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: tiny-dep\nVersion: 1.0\n",
    ["tiny_dep-1.0.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    ["tiny_dep-1.0.dist-info/RECORD"] = "",
  }
  local path = index.path .. "/" .. WHEEL
  local zip = { "python3", "-m", "zipfile", "-c", path, "tiny_dep.py", "tiny_dep-1.0.dist-info" }
  assert(sbx.host.exec(zip, { cwd = folder.path }).ok)
  return sbx.sha256(assert(sbx.fs.read(path)))
end

local function draft_of(name, url, hash)
  local draft = fixtures.draft(name)
  local values = { NAME = name, URL = url, HASH = hash, OTHER = sbx.sha256 "other" }
  draft.source = sbx.tree {
    ["pyproject.toml"] = PROJECT:format(name),
    ["uv.lock"] = LOCK:gsub("%$(%u+)", values),
    [".dockerignore"] = "*\n",
  }
  local function adding(path, content)
    return patches.between(sbx.tree(), sbx.tree { [path] = content })
  end
  draft.reference = adding("app.py", "from tiny_dep import ANSWER\n")
  draft.hidden = adding("test_app.py", "import app\nassert app.ANSWER == 42\n")
  draft.record.fail_to_pass_command = { "python", "test_app.py" }
  draft.record.regression_command = { "sh", "-c", 'test "$(cat /opt/venv/note)" = "it\'s $MODE"' }
  draft.record.runtime_recipe = {
    schema_version = 1,
    base_image = UV_IMAGE,
    sync_command = { "uv", "sync", "--frozen" },
    bootstrap_command = { "sh", "-c", 'echo "it\'s ${MODE:-a=b}" > /opt/venv/note' },
    environment = { "UV_OFFLINE=1", "MODE=a=b" },
  }
  return draft
end

describe("patcheval's images", function()
  it("follow a recipe of the public shape, and download a shared package once", function()
    local index <close> = hubs.serve()
    local hash = publish_wheel(index)
    local folder <close> = fixtures.saved(
      fixtures.pack(draft_of("one", index.url, hash), draft_of("two", index.url, hash))
    )
    local cache <close> = support.folder()
    local stand_in = image.tools(support.BASE.from)
    local run <close> = fixtures.run({
      "--data",
      folder.path,
      "-j2",
      "--ephemeral",
      "--base-image",
      UV_IMAGE .. "=" .. stand_in.name,
    }, { env = { XDG_CACHE_HOME = cache.path } })
    assert.same({ one = "pass", two = "pass" }, run:outcomes(), run.stderr)
    assert.equal("/" .. WHEEL .. "  \n", index.requests())

    local images = run:json("run.json").images
    assert.equal(2, #images)
    assert.same(images[1].bases, images[2].bases)
    assert.same(
      { requested = UV_IMAGE, name = stand_in.name, id = stand_in.id, origin = "mapped" },
      images[1].bases[2]
    )
    assert.is_false(docker.has_image(images[1].name))
  end)

  it("make an error of only that task whose package cannot be had", function()
    local index <close> = hubs.serve()
    local lost = draft_of("lost", index.url .. "/gone", sbx.sha256 "gone")
    local found = draft_of("one", index.url, publish_wheel(index))
    local folder <close> = fixtures.saved(fixtures.pack(lost, found))
    local cache <close> = support.folder()
    local base = UV_IMAGE .. "=" .. image.tools(support.BASE.from).name
    local run <close> = fixtures.run(
      { "--data", folder.path, "-j1", "--ephemeral", "--base-image", base },
      { env = { XDG_CACHE_HOME = cache.path } }
    )
    assert.same({ lost = "error: lua_error", one = "pass" }, run:outcomes(), run.stderr)
    support.assert_contains(run.stderr, "cannot download " .. WHEEL)
  end)

  it("are made of the source and its packages alone", function()
    local task = data.load()[1]
    local context = image.recipe(task).context
    for _, path in ipairs(context:paths()) do
      assert.is_truthy(
        path == "install.sh" or path:find "^project/" or path:find "^wheels/.*whl$",
        path
      )
    end
    assert.is_string(context:read "project/tests/test_billing.py")
    assert.is_nil(context:read("project/" .. task.hidden_paths[1]))
    task.hidden, task.reference = "other", "other"
    assert.equal(context:hash(), image.recipe(task).context:hash())
  end)
end)
