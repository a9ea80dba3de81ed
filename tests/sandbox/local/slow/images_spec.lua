-- The local engine's images that come from a registry, or hold a whole Debian.
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

describe("a local image", function()
  it("is pulled from a registry, whose refusal and silence are told apart", function()
    local settings = 'version: 0.1\nstorage: { inmemory: {} }\nhttp: { addr: "127.0.0.1:0" }\n'
    local folder <close> = support.folder { ["registry.yml"] = settings, note = "pulled" }
    local registry <close> = docker.registry(folder.path)
    local address = registry.address
    local cache <close> = support.folder { ["config.json"] = "{}" }
    local env = {
      SBX_ENGINE = "local",
      XDG_CACHE_HOME = cache.path,
      DOCKER_CONFIG = cache.path,
      CONTAINERS_REGISTRIES_CONF = folder.path .. "/registries.conf",
    }
    sbx.fs.write(
      env.CONTAINERS_REGISTRIES_CONF,
      ('[[registry]]\nlocation = "%s"\ninsecure = true\n'):format(address)
    )
    local push =
      [[b() { buildah --root "$PWD/store" --runroot "$PWD/run" --storage-driver vfs "$@"; }
      empty=$(b from scratch); b copy "$empty" note /
      b commit --tls-verify=false "$empty" "docker://$0/note"]]
    local pushed = sbx.host.exec({ "sh", "-ec", push, address }, { cwd = folder.path, env = env })
    assert.is_true(pushed.ok, pushed.stderr)

    local options = { env = env, unset = { "SSL_CERT_FILE" } }
    local function pull(name)
      local source = [[local ok, box = pcall(sbx.sandbox, { image = { from = %q } })
        io.write(ok and box:read "/note" or box.code)]]
      return support.script(source:format(address .. name), options).stdout
    end
    assert.same({ "pulled", "no_image" }, { pull "/note", pull "/absent" })
    registry:signal "KILL"
    registry:wait()
    assert.same({ "pulled", "no_registry" }, { pull "/note", pull "/absent" })
  end)
end)

describe("a local build", function()
  it("mounts its bare context, and is not taken for a missing buildah when it fails", function()
    local source = [[
      local dockerfile = "FROM " .. BASE.from .. "\n" .. %q
      sbx.image { dockerfile = dockerfile, context = sbx.tree { note = "" } }]]
    local step = "RUN --mount=type=tmpfs,target=/t --mount=target=/c echo saw $(ls -A /c).; absent"
    local result = support.script(source:format(step), { env = { SBX_ENGINE = "local" } })
    contains(result.stderr, "the build failed")
    contains(result.stderr, "\nsaw note.")
  end)

  it(
    "gives its sandbox the image's user, settings and owners, and none of its passwords",
    function()
      local source = [[
      sbx.configure { ephemeral = true }
      local box = sbx.sandbox { image = { dockerfile = "FROM " .. BASE.from .. "\n" .. %q } }
      local command = "cat /lent; echo $(id) $HOME $PWD $GREETING $(stat -c %%U . /etc); env"
      io.write(box:exec(command).stdout)]]
      local steps = ([[
      RUN useradd -m -u 1234 worker && echo "${#PIP_INDEX_URL}" > /lent && echo %s > /unique
      ENV GREETING=hello
      USER worker
      WORKDIR /home/worker]]):format(sbx.uuid())
      local index = "http://reader:sesame@127.0.0.1:9/simple"
      local env = { SBX_ENGINE = "local", PIP_INDEX_URL = index }
      local result = support.script(source:format(steps), { env = env })
      local expected = "%d\nuid=1234(worker) gid=1234(worker) groups=1234(worker) "
        .. "/home/worker /home/worker hello worker root\n"
      contains(result.stdout .. result.stderr, expected:format(#index))
      support.assert_lacks(result.stdout, "sesame")
    end
  )
end)
