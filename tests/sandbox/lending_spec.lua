-- What a sandbox with a network is lent of the host's settings.
local sbx = require "sbx"
local support = require "support"

local function lent(env)
  local source = [[
    local network, loan = require "sbx.sandbox.image.network", {}
    loan.variables, loan.proxies, loan.certificates = network.for_sandbox "/ca.pem"
    print(sbx.json.encode(loan))]]
  return sbx.json.decode(support.script(source, { env = env }).stdout)
end

describe("a sandbox's loan", function()
  it("has no login, and nothing on the host's loopback", function()
    local loan = lent {
      PIP_INDEX_URL = "https://me:p@ss@a.invalid/feed@local/simple?token=1",
      PIP_EXTRA_INDEX_URL = "https://me:pa/ss@b.invalid/ https://token@c.invalid:8/",
      GOPROXY = "https://me:a,b@d.invalid,https://e.invalid|direct",
      CONDA_CHANNEL_ALIAS = "https://f.invalid/t/token",
      NPM_CONFIG_REGISTRY = "http://localhost:4873",
      https_proxy = "me:password@proxy.invalid:3128",
      http_proxy = "127.0.0.1:3128",
      all_proxy = "socks5://me:password@[::1]:1080",
      no_proxy = "localhost",
      SSL_CERT_FILE = "",
    }
    local variables, proxies = loan.variables, loan.proxies
    assert.equal("https://a.invalid/feed@local/simple", variables.PIP_INDEX_URL)
    assert.equal("https://b.invalid/ https://c.invalid:8/", variables.PIP_EXTRA_INDEX_URL)
    assert.equal("https://d.invalid,https://e.invalid|direct", variables.GOPROXY)
    assert.equal("https://f.invalid", variables.CONDA_CHANNEL_ALIAS)
    assert.same({ "proxy.invalid:3128", "localhost" }, { proxies.https_proxy, proxies.no_proxy })
    assert.same({}, { variables.NPM_CONFIG_REGISTRY, proxies.http_proxy, proxies.all_proxy })
    assert.same({}, { variables.SSL_CERT_FILE, loan.certificates })
  end)

  it("has the certificates, without the key beside them", function()
    local certificate = "-----BEGIN CERTIFICATE-----\nQQ==\n-----END CERTIFICATE-----\n"
    local folder <close> = support.folder { bundle = certificate .. "-----BEGIN PRIVATE KEY-----" }
    local loan = lent { SSL_CERT_FILE = folder.path .. "/bundle" }
    assert.same({ certificate, "/ca.pem" }, { loan.certificates, loan.variables.PIP_CERT })
  end)
end)
