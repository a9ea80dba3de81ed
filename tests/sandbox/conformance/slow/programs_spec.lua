-- The programs that a system's administrator runs, in a sandbox with a container's capabilities.
local sbx = require "sbx"
local support = require "support"

describe("a sandbox with a container's capabilities", function()
  local box

  local function output(command, user)
    local result = box:exec(command, { user = user })
    assert(result.ok, result.stdout .. result.stderr)
    return (result.stdout:gsub("\n$", "")), result.stderr
  end

  local function count_others()
    return tonumber((output "set -- /proc/[0-9]*; echo $#")) - 2
  end

  setup(function()
    box = sbx.sandbox {
      image = { dockerfile = "tests/sandbox/conformance/slow/programs/Dockerfile" },
      capabilities = "container",
      limits = { disk = "1g" },
      env = { DEBIAN_FRONTEND = "noninteractive" },
    }
    output [[apt-get install --yes --no-install-recommends --no-download \
      cron curl nginx-light openssh-client openssh-server postgresql sudo]]
    output "useradd --create-home --shell /bin/bash --groups sudo --password '*' deploy"
    assert(box:write("/etc/sudoers.d/deploy", "%sudo ALL=(ALL) NOPASSWD: ALL\n"))
  end)

  teardown(function()
    box:close()
  end)

  after_each(function()
    box:kill_all()
    assert.equal(0, count_others())
  end)

  it("lets apt fetch as its own user", function()
    assert(box:write("/srv/apt/Packages", ""))
    assert(box:write("/srv/apt.list", "deb [trusted=yes] copy:/srv/apt ./\n"))
    local _, complaints = output [[apt-get update --no-list-cleanup \
      -o Dir::Etc::SourceList=/srv/apt.list -o Dir::Etc::SourceParts=-]]
    assert.equal("", complaints)
  end)

  it("runs su and sudo, with no complaint", function()
    assert.same({ "deploy /home/deploy", "" }, { output "su - deploy -c 'echo $(id -un) $PWD'" })
    assert.same({ "root", "" }, { output("sudo id -un", "deploy") })
    assert.same({ "postgres", "" }, { output("sudo --login --user postgres id -un", "deploy") })
  end)

  it("keeps the time-out and the limit on a file's size through sudo", function()
    assert.equal(tostring(1 << 30), (output("sudo prlimit --fsize --noheadings -o HARD", "deploy")))
    local result = box:exec("sudo --background setsid sleep 600; sudo sleep 600", {
      user = "deploy",
      timeout = 2,
    })
    assert.is_true(result.timed_out, result.stderr)
    assert.equal(0, count_others())
  end)

  it("runs a user's cron job", function()
    output(
      "echo '@reboot id -un > /tmp/cron.new; mv /tmp/cron.new /tmp/cron' | crontab -",
      "deploy"
    )
    output "service cron start"
    local written = support.eventually(function()
      return box:read "/tmp/cron"
    end)
    assert.equal("deploy\n", written)
  end)

  it("lets a user log in over ssh, with a terminal", function()
    output "service ssh start"
    output(
      "ssh-keygen -q -N '' -f ~/.ssh/id_rsa && cp ~/.ssh/id_rsa.pub ~/.ssh/authorized_keys",
      "deploy"
    )
    local login = "ssh -tt -o StrictHostKeyChecking=no localhost 'stat -c %U $(tty)'"
    assert.equal("deploy\r", (output(login, "deploy")))
  end)

  it("serves a page with nginx, which stands still while the sandbox is paused", function()
    assert(box:write("/var/www/html/index.html", "served"))
    output "service nginx start"
    assert.equal("served", (output "curl --silent --fail http://localhost/"))
    box:pause()
    local CURL_TIMED_OUT = 28
    assert.equal(CURL_TIMED_OUT, box:exec("curl --max-time 1 http://localhost/").code)
    box:resume()
    assert.equal("served", (output "curl --silent --fail http://localhost/"))
  end)

  it("runs PostgreSQL", function()
    output "service postgresql start"
    assert.equal("42", (output({ "psql", "-Atc", "select 6 * 7" }, "postgres")))
  end)
end)
