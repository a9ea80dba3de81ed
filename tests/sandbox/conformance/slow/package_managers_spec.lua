-- Real clients behind an allow-list, with no settings but those that every sandbox is lent.
local sandbox = require "sbx.sandbox"
local sbx = require "sbx"
local support = require "support"

describe("an allow-list", function()
  local box, allow, refused

  setup(function()
    allow, refused = {}, {}
    local options = { image = support.BASE, capabilities = "container", network = { allow = {} } }
    box = sandbox.open_watched(options, {
      on_refusal = function(target)
        table.insert(refused, target)
      end,
    })
  end)

  teardown(function()
    box:close()
  end)

  -- The machine decides which registries are used, so each is allowed once it has been refused.
  local function run_once_allowed(command)
    local result = box:exec(command, { timeout = "20m" })
    assert.is_false(result.ok)
    while #allow < #refused do
      allow = { table.unpack(refused) }
      box:set_network { allow = allow }
      result = box:exec(command, { timeout = "20m" })
    end
    assert.is_true(result.ok, result.stdout .. result.stderr)
    return result.stdout
  end

  it("serves apt", function()
    run_once_allowed [[apt-get update --error-on=any -o Acquire::Retries=0 &&
      apt-get install -y --no-install-recommends ca-certificates curl git npm python3-pip]]
  end)

  it("serves pip", function()
    local script = [[pip install -q --retries 0 --target . six==1.16.0 &&
      python3 -c 'import six; print(six.__version__)']]
    assert.equal("1.16.0\n", run_once_allowed(script))
  end)

  it("serves npm", function()
    local script =
      "npm install -s --fetch-retries 0 is-number@7.0.0 && node -p 'require(\"is-number\")(7)'"
    assert.equal("true\n", run_once_allowed(script))
  end)

  it("serves git and curl", function()
    local folder <close> = support.folder { ["project/file"] = "content\n" }
    local script = [[git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm a
      git update-server-info]]
    assert(sbx.host.exec({ "sh", "-ec", script }, { cwd = folder.path .. "/project" }).ok)
    local server <close> = support.background(
      { support.PYTHON, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0" },
      { cwd = folder.path }
    )
    local url = ("http://host.docker.internal:%d/project"):format(server:await "port (%d+)")
    local command = ("git clone -q %s/.git clone && cat clone/file && curl -sS %s/file"):format(
      url,
      url
    )
    assert.is_false(box:exec(command).ok)
    box:set_network { allow = { "127.0.0.1" } }
    assert.equal("content\ncontent\n", box:exec(command).stdout)
  end)
end)
