-- A machine of a spec's own: its engine, cache folder and TMPDIR hold nothing of the developer's.
local sbx = require "sbx"
local support = require "support"

local site = {}

-- The programs of site.RECIPE's image, with their libraries.
local COPY_PROGRAMS = [[
  for name in sh cat sleep tail; do
    program=$(readlink -f "/bin/$name")
    install -D "$program" "root/bin/$name"
    for library in $(ldd "$program" | grep -o '/[^ ]*'); do
      install -D "$library" "root$library"
    done
  done
  mkdir -m 1777 root/tmp]]

-- The namespaces keep it from the network and the sockets of any other daemon.
local KEEP_DAEMON = [[
  mount -t tmpfs run /run && echo '{}' > /run/daemon.json || exit
  until [ -e "$0/stop" ]; do
    PATH=$PATH:/usr/sbin dockerd --config-file /run/daemon.json --host "unix://$0/docker.sock" \
      --data-root "$0/data" --pidfile "$0/pid" --group "$2" --bridge none --iptables=false \
      --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/$1" >> "$0/log" 2>&1 &
    while kill -0 $! && kill -0 "$3"; do sleep 0.1; done 2> /dev/null
    kill $! 2> /dev/null && touch "$0/stop"
    wait
    rm -f "$0/pid"
  done
  find /sys/fs/cgroup -depth -type d \( -name "$1" -o -path "*/$1/*" \) -delete 2> /dev/null]]

-- Lua source of a recipe for a small image, for a script in a site. `mark` makes it differ.
function site.recipe(mark)
  local dockerfile = ("FROM scratch\nCOPY . /\nENV MARK=%s\n"):format(mark or "plain")
  return ('{ dockerfile = %q, context = sbx.fs.tree "root" }'):format(dockerfile)
end

local function shell(script, options)
  local result = sbx.host.exec({ "sh", "-ec", script }, options)
  return assert(result.ok and result.stdout, result.stderr)
end

local function as_root(argv)
  return shell "id -u" == "0\n" and argv or { "sudo", "--non-interactive", table.unpack(argv) }
end

local function run_as_root(...)
  local result = sbx.host.exec(as_root { ... })
  assert(result.ok, result.stderr)
end

local Site = {}
Site.__index = Site

local function start_daemon(self)
  self.home, self.cgroup = support.folder(), "sbx-test-" .. sbx.uuid()
  self.env.DOCKER_HOST = ("unix://%s/docker.sock"):format(self.home.path)
  local group, spec = shell("id -gn"):match "%S+", sbx.fs.read("/proc/self/stat"):match "%d+"
  local keeper = { "sh", "-c", KEEP_DAEMON, self.home.path, self.cgroup, group, spec }
  self.keeper = support.background(as_root { "unshare", "--net", "--mount", table.unpack(keeper) })
  self:await_daemon()
end

-- For a <close> variable. With `disk`, a size, its folder is a file system that small.
function site.new(engine, disk)
  local folder = support.folder()
  local path = assert(sbx.fs.real_path(folder.path))
  local self = setmetatable({ engine = engine, folder = folder, path = path }, Site)
  if disk then
    local owner = shell 'printf "uid=%s,gid=%s" "$(id -u)" "$(id -g)"'
    run_as_root("mount", "-t", "tmpfs", "-o", ("size=%s,%s"):format(disk, owner), "small", path)
    self.is_mounted = true
  end
  self.cache = path .. "/cache/sbx-lua"
  self.env = {
    SBX_ENGINE = engine,
    XDG_CACHE_HOME = path .. "/cache",
    TMPDIR = path .. "/tmp",
    DOCKER_CONFIG = path .. "/docker",
    DOCKER_HOST = "unix://" .. path .. "/none",
    SSL_CERT_FILE = "",
  }
  shell("mkdir tmp docker; echo {} > docker/config.json\n" .. COPY_PROGRAMS, { cwd = path })
  if engine == "docker" then
    start_daemon(self)
  end
  return self
end

function Site:await_daemon()
  support.eventually(function()
    return sbx.host.exec({ "docker", "version" }, { env = self.env }).ok
  end, 120)
end

function Site:daemon_pid()
  local pid = sbx.host.exec(as_root { "cat", self.home.path .. "/pid" }).stdout
  return pid:match "%d+"
end

function Site:restart_daemon()
  local old = self:daemon_pid()
  run_as_root("sh", "-c", 'kill "$0"', old)
  support.eventually(function()
    return (self:daemon_pid() or old) ~= old
  end, 120)
  self:await_daemon()
end

-- What a shell script prints, run in the site's folder and with its variables.
function Site:sh(script)
  return shell(script, { cwd = self.path, env = self.env })
end

function Site:write(name, content)
  sbx.fs.write(self.path .. "/" .. name, content)
end

function Site:run(arguments)
  return support.sbx_lua(arguments, { cwd = self.path, env = self.env })
end

function Site:start(arguments)
  local argv = { support.PROGRAM, table.unpack(arguments) }
  return support.background(argv, { cwd = self.path, env = self.env })
end

function Site:__close()
  local _ <close> = self.folder
  local _ <close> = self.home
  if self.keeper then
    sbx.fs.write(self.home.path .. "/stop", "")
    run_as_root("sh", "-c", 'kill "$0"', self:daemon_pid())
    self.keeper:wait()
    run_as_root("rm", "-rf", self.home.path)
  end
  -- Images' files may belong to subordinate ids.
  run_as_root(
    table.unpack(self.is_mounted and { "umount", self.path } or { "rm", "-rf", self.path })
  )
end

return site
