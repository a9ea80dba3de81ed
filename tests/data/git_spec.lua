-- Sources that are paths or git repositories.
local hubs = require "support.hub"
local sbx = require "sbx"
local sources = require "support.sources"
local support = require "support"

local contains, lacks, refused =
  support.assert_contains, support.assert_lacks, sources.assert_refused

describe("a source that is a path", function()
  it("is that path, if it exists", function()
    local folder <close> = support.folder { ["me@host:a"] = "" }
    local path = folder.path .. "/me@host:a"
    assert.same({ path = path }, sbx.data.source(path, { include = { "b" } }))
    contains(support.raised(sbx.data.source, path .. "b"), "me@host:ab does not exist")
    contains(support.raised(sbx.data.source, path, { file = "a" }), "file is for an hf: source")
  end)
end)

describe("a source in git", function()
  local FILES = { ["a/x.txt"] = "1\n", ["a/deep/[y].txt"] = "2\n", ["ab/z.md"] = "3\n" }
  local scratch, origin, url, first

  local function in_origin(script)
    local env = { GIT_CONFIG_GLOBAL = "/dev/null", EMAIL = "test@localhost" }
    env.GIT_AUTHOR_NAME, env.GIT_COMMITTER_NAME = "test", "test"
    local unset = { "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE" }
    local result = sbx.host.exec(
      { "sh", "-ec", script },
      { cwd = origin, env = env, unset = unset }
    )
    assert(result.ok, result.stderr)
    return result.stdout:match "%x*"
  end

  local function open(spec, include, path)
    return sources.open(spec, { include = include }, {
      XDG_CACHE_HOME = scratch.path .. "/cache",
      GIT_CONFIG_GLOBAL = scratch.path .. "/gitconfig",
      GIT_DIR = scratch.path .. "/other",
      PATH = path,
    })
  end

  before_each(function()
    scratch = support.folder { gitconfig = "[core]\nautocrlf = true\n" }
    origin = scratch.path .. "/origin"
    url = "file://" .. origin
    sbx.fs.make_folder(origin)
    sbx.tree(FILES):save(origin)
    first = in_origin [[
      git init -q -b main; git config uploadpack.allowFilter true
      git add .; git commit -qm one; git tag -am tag v1; git branch old/main; git rev-parse HEAD]]
  end)

  after_each(function()
    local _ <close> = scratch
  end)

  it("is a commit, a tag, a branch or HEAD, with its modes and links", function()
    local second = in_origin [[
      chmod +x a/x.txt; ln -s a/x.txt link; git add .; git commit -qm two; git rev-parse HEAD]]
    for _, revision in ipairs { first, "v1", "old/main", "refs/tags/v1" } do
      local source = open(url .. "@" .. revision)
      assert.same({ FILES, first }, { source.files, source.revision }, source.stderr)
    end
    local head = open(url)
    assert.same({ second, "a/x.txt" }, { head.revision, head.files.link })
    assert.equal(second, open(url .. "@main").revision)
    assert.equal(0x40, sbx.fs.tree(head.path).entries["a/x.txt"].mode & 0x40)
    refused(open(url .. "@" .. first:sub(1, 12)), "a commit needs all its 40 digits")
  end)

  it("has what is included, and never asks for the rest", function()
    in_origin 'rm -f ".git/objects/$(git rev-parse HEAD:ab/z.md | sed "s|..|&/|")"'
    local IN_A = { ["a/x.txt"] = "1\n", ["a/deep/[y].txt"] = "2\n" }
    for _, glob in ipairs { "a", "./a/*", "*.txt" } do
      local source = open(url, { glob })
      assert.same(IN_A, source.files, source.stderr)
    end
    assert.same({ ["a/deep/[y].txt"] = "2\n" }, open(url, { "?/deep" }).files)
    assert.same({}, open(url, { "absent" }).files)
    refused(open(url), "cannot fetch " .. url)
  end)

  it("has what is included from a server that cannot filter, by the attributes above it", function()
    in_origin [[
      git config uploadpack.allowFilter false
      echo '*.md eol=crlf' > .gitattributes; touch a/.gitattributes; git add .; git commit -qm two]]
    local expected = { [".gitattributes"] = "*.md eol=crlf\n", ["ab/z.md"] = "3\r\n" }
    assert.same(expected, open(url, { "ab" }).files)
  end)

  it("is fetched after a failure or a kill, once for all runs, and then works offline", function()
    assert(os.rename(origin, origin .. ".away"))
    refused(open(url .. "@" .. first), "cannot fetch " .. url)
    for _, name in ipairs { "shallow.lock", "index.lock", "../a/x.txt" } do
      sbx.fs.write(
        ("%s/cache/sbx-lua/datasets/%s.partial/.git/%s"):format(scratch.path, first, name),
        ""
      )
    end
    assert(os.rename(origin .. ".away", origin))
    local said = sbx.parallel({ url, url, url }, 3, function(spec)
      local source = open(spec)
      assert.same(FILES, source.files, source.stderr)
      return source.stderr
    end)
    assert.equal(1, select(2, table.concat(said):gsub("Fetching %S+ at", "")))

    sbx.fs.remove(origin)
    local pinned, head = open(url .. "@" .. first), open(url)
    assert.same({ FILES, "", FILES }, { pinned.files, pinned.stderr, head.files })
    contains(head.stderr, "is out of reach")
  end)

  it("has its Git LFS files and never their pointers", function()
    in_origin [[
      git lfs install --local; git lfs track '*.bin'; echo large > a/b.bin; echo other > ab/c.bin
      git add .; git commit -qm two]]
    sbx.tree():write("bin/git-lfs", "#!/bin/sh\nexit 1\n", tonumber("755", 8)):save(scratch.path)
    local without = scratch.path .. "/bin:" .. os.getenv "PATH"
    refused(
      open(url, { "a" }, without),
      "1 needed file in Git LFS, such as a/b.bin; install git-lfs"
    )
    assert.equal("1\n", open(url, { "a/x.txt" }, without).files["a/x.txt"])
    local source = open(url, { "a" })
    assert.equal("large\n", (source.files or {})["a/b.bin"], source.stderr)
  end)

  it("is refused if a Git LFS file is missing, even where the repository allows that", function()
    in_origin [[
      git lfs install --local; git lfs track '*.bin'; echo large > a/b.bin
      git config --file .lfsconfig lfs.skipdownloaderrors true
      git add .; git commit -qm two; rm -r .git/lfs/objects]]
    refused(open(url), "Git LFS does not give a/b.bin")
  end)

  it("warns of a submodule", function()
    in_origin(
      ("git update-index --add --cacheinfo 160000,%s,sub; git commit -qm two"):format(first)
    )
    contains(open(url).stderr, "sub of " .. url .. " is a submodule")
  end)

  it("sends a password, and writes it nowhere", function()
    local server <close> = hubs.serve()
    sbx.fs.write(server.path .. "/r.git/info/refs.fails", "401")
    for _, login in ipairs { "me:hunter2@", "me:hun/ter2@" } do
      for _, revision in ipairs { "", "@" .. first } do
        local result = open(server.url:gsub("//", "//" .. login) .. "/r.git" .. revision)
        assert.equal(2, result.code)
        lacks(result.stderr, "hun")
      end
    end
    contains(server.requests(), "Basic bWU6aHVudGVyMg==")
    assert.equal(1, sbx.host.exec({ "grep", "-r", "hunter2", scratch.path .. "/cache" }).code)
  end)
end)
