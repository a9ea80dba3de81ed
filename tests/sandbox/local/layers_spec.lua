-- A sandbox on a stack of layers sees just what the build's last step saw.
local sbx = require "sbx"
local support = require "support"

sbx.configure { engine = "local" }

local SETXATTR, GETXATTR = 188, 191
if require("sbx.core").machine() == "aarch64" then
  SETXATTR, GETXATTR = 5, 8
end

local PERL = [[perl -e '($f, $n, $v) = (q(/t/tool), q(security.capability), pack q(V5), %s); %s']]
local GRANT =
  PERL:format("0x2000001, 1 << 10", ("exit syscall %d, $f, $n, $v, 20, 0"):format(SETXATTR))
local SHOW =
  PERL:format("0", ("syscall %d, $f, $n, $v, 20; print unpack q(x4V), $v"):format(GETXATTR))

local STEPS = ([[
WORKDIR /t
RUN mkdir -p emptied/deep gone to-file && touch emptied/old emptied/deep/old gone/a file to-folder
RUN rm -r * && mkdir emptied to-folder && touch emptied/second to-file
RUN touch emptied/third && echo a > one && ln one two && chown 1234:5678 one && chmod 4750 one
RUN cp /bin/true /t/tool && %s
USER 7:8
WORKDIR /t/first
USER 0
WORKDIR /t/last
]]):format(GRANT)

local LISTING = [[
emptied d 755 0:0
emptied/second f 644 0:0
emptied/third f 644 0:0
first d 755 7:8
last d 755 0:0
one f 4750 1234:5678
to-file f 644 0:0
to-folder d 755 0:0
tool f 755 0:0
two f 4750 1234:5678
]]

describe("a local image of several layers", function()
  local function check(box)
    local listing = box:exec "find /t -mindepth 1 -printf '%P %y %m %U:%G\\n' | LC_ALL=C sort"
    assert.equal(LISTING, listing.stdout)
    assert.is_true(box:exec("[ /t/one -ef /t/two ]").ok)
    assert.equal("1024", box:exec(SHOW).stdout)
  end

  it("keeps deletions, replaced folders, owners, hard links and capabilities", function()
    local image = sbx.image { dockerfile = ("FROM %s\n%s"):format(support.BASE.from, STEPS) }
    for _, capabilities in ipairs { "none", "container" } do
      local box <close> = sbx.sandbox { image = image, capabilities = capabilities }
      check(box)
    end
  end)

  it("keeps a replaced folder's files when an image on top adds to it", function()
    local parent = sbx.image { dockerfile = ("FROM %s\n%s"):format(support.BASE.from, STEPS) }
    sbx.sandbox({ image = parent }):close()
    local child = ("FROM %s\nRUN touch /t/emptied/third"):format(parent.name)
    local box <close> = sbx.sandbox { image = { dockerfile = child } }
    check(box)
  end)
end)

describe("a local snapshot", function()
  local function open(image)
    return sbx.sandbox { image = image, capabilities = "container", user = "root" }
  end

  it("keeps capabilities, / and /etc, and folders of any depth", function()
    local box <close> = open(support.BASE)
    local descend = "perl -e 'for (1..3000) { mkdir q(d); chdir q(d) } %s'"
    assert.is_true(box:exec("mkdir /t && cp /bin/true /t/tool && " .. GRANT).ok)
    assert.is_true(box:exec("cd /t && " .. descend:format "symlink q(end), q(l)").ok)
    assert.is_true(box:exec("chown 7:8 / /etc; chmod 751 / /etc; touch -d @1.5 / /etc").ok)
    local snapshot <close> = box:snapshot()
    local copy <close> = open(snapshot)
    assert.equal("1024", copy:exec(SHOW).stdout)
    assert.equal("end", copy:exec("cd /t && " .. descend:format "print readlink q(l)").stdout)
    assert.equal(("7:8 751 1.5\n"):rep(2), copy:exec("stat -c '%u:%g %a %.1Y' / /etc").stdout)
  end)
end)
