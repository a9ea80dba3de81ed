-- Pulling from a real registry on loopback that wants a login.
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local EXECUTABLE = tonumber("755", 8)

-- reader:open sesame
local AUTH = "cmVhZGVyOm9wZW4gc2VzYW1l"
local HTPASSWD = "reader:$2b$04$NGLgGULMu1ET.7IiNc6n2Oi8m9Ayq3ZgOIaSeNIrGgzEI9HhQlMWC\n"

local REGISTRY_SETTINGS = [[
version: 0.1
storage: { filesystem: { rootdirectory: store } }
http: { addr: "127.0.0.1:0" }
auth: { htpasswd: { realm: test, path: htpasswd } }
]]

describe("a pull", function()
  local folder, registry, address, name

  local function settings_folder(config)
    return support.folder { ["config.json"] = sbx.json.encode(config) }
  end

  setup(function()
    folder = support.folder { ["registry.yml"] = REGISTRY_SETTINGS, htpasswd = HTPASSWD }
    registry = docker.registry(folder.path)
    address = registry.address
    name = address .. "/private/note"

    local layer = sbx.archive.pack(sbx.tree { note = sbx.uuid() })
    local login <close> = settings_folder { auths = { [address] = { auth = AUTH } } }
    assert(sbx.host.exec({ "docker", "import", "-", name }, { stdin = layer }).ok)
    docker.run("--config", login.path, "--host", "unix://" .. docker.socket(), "push", name)
    docker.run("rmi", name)
  end)

  teardown(function()
    local _ <close> = folder
    local _ <close> = registry
  end)

  local function pull(image, config, path)
    local settings <close> = settings_folder(config)
    local source = [[
      sbx.configure { ephemeral = true }
      local ok, box = pcall(sbx.sandbox, { image = { from = %q } })
      print(ok and #box:read "/note" or box.code .. ": " .. box)]]
    local env =
      { DOCKER_CONFIG = settings.path, DOCKER_HOST = "unix://" .. docker.socket(), PATH = path }
    return support.script(source:format(image), { env = env }).stdout
  end

  it("uses the login in config.json, and an ephemeral run removes what it pulled", function()
    assert.equal(
      "36\n",
      pull(name, { auths = { ["https://" .. address .. "/v2/"] = { auth = AUTH } } })
    )
    assert.is_false(docker.has_image(name))
  end)

  it("uses a credential helper", function()
    local helper = [[#!/bin/sh
      [ "$1 $(cat)" = "get %s" ] && echo '{"Username": "reader", "Secret": "open sesame"}']]
    sbx.tree():write("docker-credential-test", helper:format(address), EXECUTABLE):save(folder.path)
    local path = folder.path .. ":" .. os.getenv "PATH"
    assert.equal("36\n", pull(name, { credHelpers = { [address] = "test" } }, path))
    assert.equal("36\n", pull(name, { credsStore = "test" }, path))
  end)

  it("tells a refusal from a registry that does not answer", function()
    contains(pull(name, {}), "no_image: cannot pull " .. name)
    contains(pull(name, {}), "docker login")
    contains(pull(name .. ":absent", { auths = { [address] = { auth = AUTH } } }), "no_image: ")
    contains(pull("127.0.0.1:1/anything:1", {}), "no_registry: cannot pull 127.0.0.1:1/anything:1")
  end)

  describe("of Debian, where no registry answers,", function()
    local SOURCE = [[
      sbx.configure { ephemeral = true }
      local image = sbx.image { from = %q }
      print(image.name, image.bases[1].origin, sbx.sandbox({ image = image }):read "/release")]]

    -- The real one runs in tests/prepare.lua, since it needs Debian's archive.
    local function with_mmdebstrap(script, image)
      local silence = '{"message": "dial tcp: no such host"}'
      local rule = { match = "^POST /images/create.fromImage", status = 500, body = silence }
      local proxy <close> = docker.proxy { rules = { rule } }
      local programs <close> = support.folder()
      sbx.tree():write("mmdebstrap", "#!/bin/sh\n" .. script, EXECUTABLE):save(programs.path)
      proxy.env.PATH = programs.path .. ":" .. os.getenv "PATH"
      return support.script(SOURCE:format(image or "debian:11.1-slim"), { env = proxy.env })
    end

    it("is an error for any image but the official one", function()
      for _, image in ipairs { "team/debian:12", "debian:12-python3", "a.invalid/debian:12" } do
        contains(with_mmdebstrap("exit 1", image).stderr, "cannot pull " .. image)
      end
    end)

    it("gives way to mmdebstrap, under our own tag and with a notice", function()
      local result = with_mmdebstrap 'cd "${3%/*}"; printf %s "$2" > release; tar cf "$3" release'
      assert.equal("sbx-lua/debian:bullseye\tbootstrapped\tbullseye\n", result.stdout)
      contains(result.stderr, "in place of debian:11.1-slim")
      assert.is_false(docker.has_image "sbx-lua/debian:bullseye")
    end)

    it("says why when that fails too", function()
      local result = with_mmdebstrap "echo injected fault >&2; exit 1"
      contains(result.stderr, "mmdebstrap could not make Debian bullseye")
      contains(result.stderr, "injected fault")
    end)
  end)

  it("fails when a stream that began with 200 says so", function()
    local body = '{"status": "Downloading"}\r\n{"errorDetail": {"message": "layer is corrupt"}}\r\n'
    local proxy <close> =
      docker.proxy { rules = { { match = "^POST /images/create", status = 200, body = body } } }
    local result = support.script(("sbx.image { from = %q }"):format(name), { env = proxy.env })
    contains(result.stderr, "layer is corrupt")
  end)
end)
