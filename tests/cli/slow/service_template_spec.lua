-- The suite that `sbx-lua new --template service` writes. Its image installs packages.
local Desk = require "support.desk"
local support = require "support"

local contains = support.assert_contains

describe("the service template", function()
  local desk

  setup(function()
    desk = Desk.new()
    contains(
      desk:expect(0, { "new", "proxy", "--template", "service" }).stdout,
      "--task whole-site"
    )
  end)

  teardown(function()
    desk:__close()
  end)

  local function by_hand(script)
    return desk:expect(0, { "shell", "proxy.lua", "--task=whole-site" }, { stdin = script }).stdout
  end

  it("passes the check", function()
    contains(desk:expect(0, { "check", "proxy.lua" }).stdout, "proxy passes the check: 2 tasks")
  end)

  it("can be solved from inside, and only by a proxy that is nginx", function()
    local site = "server { listen 80; location / { proxy_pass http://app:8080; } }"
    local solution = ("echo '%s' >/etc/nginx/sites-enabled/default; service nginx start"):format(
      site
    )
    contains(by_hand(solution), "whole-site: pass")
    contains(by_hand "service nginx start", "(wrong_page)")
    contains(by_hand "busybox httpd -p 80", "(not_nginx)")
  end)
end)
