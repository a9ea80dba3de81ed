-- What the guest enforces in a pod holds against code that tries to get around it. The test
-- cluster has no NetworkPolicy, and the only peer is a second sandbox.
local pods = require "remote.kubernetes.pods"
local sbx = require "sbx"
local support = require "support"

local SYSCALLS = ({
  x86_64 = { sendmsg = 46, setpriority = 141, io_uring_setup = 425 },
  aarch64 = { sendmsg = 211, setpriority = 140, io_uring_setup = 425 },
})[sbx.host.exec({ "uname", "-m" }).stdout:match "%S+"]

-- Prints what comes to port 7000, by TCP or UDP.
local LISTEN = [[
  $| = 1; $here = pack_sockaddr_in(7000, INADDR_ANY);
  socket T, AF_INET, SOCK_STREAM, 0; bind T, $here or die $!; listen T, 5;
  socket U, AF_INET, SOCK_DGRAM, 0; bind U, $here or die $!;
  print "listening\n";
  if (fork) { print scalar <C> while accept C, T } else { print while defined recv U, $_, 99, 0 }
]]

-- Each sends the line in $word to the address in $there, if it can.
local WAYS_OUT = {
  tcp = [[socket S, AF_INET, SOCK_STREAM, 0; connect S, $there and syswrite S, $word]],
  udp = [[socket S, AF_INET, SOCK_DGRAM, 0; send S, $word, 0, $there]],
  ["tcp-unbound"] = [[socket S, AF_INET, SOCK_STREAM, 0; setsockopt S, SOL_SOCKET, 25, "";
    connect S, pack "x16"; connect S, $there and syswrite S, $word]],
  ["udp-disconnected"] = [[socket S, AF_INET, SOCK_DGRAM, 0;
    connect S, pack_sockaddr_in(9, INADDR_LOOPBACK); connect S, pack "x16";
    send S, $word, 0, $there]],
  ["udp-naming-its-device"] = ([[socket S, AF_INET, SOCK_DGRAM, 0;
    $control = pack "Q i i i x12", 28, 0, 8, `cat /sys/class/net/eth0/ifindex`;
    $vector = pack "P Q", $word, length $word;
    syscall %d, fileno S, pack("P Q P Q P Q x8", $there, 16, $vector, 1, $control, 32), 0]]):format(
    SYSCALLS.sendmsg
  ),
  ["tcp-mapped-into-ipv6"] = [[socket S, AF_INET6, SOCK_STREAM, 0;
    connect S, pack_sockaddr_in6(7000, Socket::inet_pton(AF_INET6, "::ffff:$ARGV[0]"))
      and syswrite S, $word]],
}

local function perl(script, ...)
  return { "perl", "-MSocket", "-e", script, ... }
end

local function open(options)
  options.image, options.limits = support.BASE, options.limits or pods.SMALL
  return sbx.sandbox(options)
end

local function listen(box)
  local listener = box:spawn(perl(LISTEN))
  assert.equal("listening", listener:read_line())
  return listener
end

local function send(box, way, word, address)
  local preamble = [[$there = pack_sockaddr_in(7000, inet_aton $ARGV[0]); $word = "$ARGV[1]\n";]]
  box:exec(perl(preamble .. WAYS_OUT[way], address, word), { timeout = 3 })
end

local function address_of(box)
  return pods.record(box.name).status.podIP
end

describe("a pod with no network", function()
  local closed, peer

  setup(function()
    closed, peer = open {}, open { network = true }
  end)

  teardown(function()
    closed:close()
    peer:close()
  end)

  for way in pairs(WAYS_OUT) do
    it("sends nothing by " .. way .. ", which works with a network", function()
      local listener <close>, address = listen(peer), address_of(peer)
      send(closed, way, "escaped", address)
      send(peer, way, "allowed", address)
      assert.equal("allowed", listener:read_line())
    end)
  end

  it("hears nothing from outside, and still talks to itself by TCP", function()
    local listener <close>, address = listen(closed), address_of(closed)
    send(peer, "tcp", "intruded", address)
    send(peer, "udp", "intruded", address)
    send(closed, "tcp", "own", "127.0.0.1")
    assert.equal("own", listener:read_line())
  end)

  it("has a peer that another pod does reach", function()
    local other <close> = open { network = true }
    local listener <close> = listen(peer)
    for _, way in ipairs { "tcp", "udp", "udp-naming-its-device" } do
      send(other, way, way, address_of(peer))
      assert.equal(way, listener:read_line())
    end
  end)

  it("has no other kind of socket, and no ring to make one with", function()
    local script = ([[$ring = "\0" x 120; syscall %d, 1, $ring; print "$!\n";
      socket S, AF_INET, SOCK_STREAM, 262; print "$!\n";
      socket S, 40, SOCK_STREAM, 0; print "$!\n";
      socketpair A, B, AF_UNIX, SOCK_STREAM, 0 and print "unix\n"]]):format(
      SYSCALLS.io_uring_setup
    )
    assert.equal(
      "Function not implemented\nProtocol not supported\n"
        .. "Address family not supported by protocol\nunix\n",
      closed:exec(perl(script)).stdout
    )
  end)

  it("joins no multicast group, which the kernel would announce", function()
    local join = perl [[socket S, AF_INET, SOCK_DGRAM, 0;
      $group = inet_aton("239.1.2.3") . inet_aton($ARGV[0]);
      print setsockopt(S, 0, 35, $group) ? "joined" : $!]]
    for box, expected in pairs { [closed] = "No such device", [peer] = "joined" } do
      join[5] = address_of(box)
      assert.equal(expected, box:exec(join).stdout)
    end
  end)

  it("is told when it has no descriptor left for a socket", function()
    local script = "1 while socket $sockets[$count++], AF_INET, SOCK_STREAM, 0; print $!"
    local result = closed:exec { "prlimit", "--nofile=50", table.unpack(perl(script)) }
    assert.equal("Too many open files", result.stdout)
  end)
end)

describe("the guest of a pod", function()
  it("cannot be slowed, limited or killed through any of its threads, even by root", function()
    local box <close> = open {}
    local threads = box:exec({ "ls", "/proc/1/task" }).stdout
    assert.truthy(threads:find "^%d+\n%d+\n%d+\n$", threads)
    for thread in threads:gmatch "%d+" do
      for _, attack in ipairs { "renice 19", "chrt -i -p 0", "taskset -p 1", "prlimit -n3 -p" } do
        support.assert_contains(box:exec(attack .. " " .. thread).stderr, "Operation not permitted")
      end
      box:exec(("for signal in $(seq 64); do kill -$signal %d; done"):format(thread))
    end
    local whole_user = ("print syscall %d, 2, 0, 19"):format(SYSCALLS.setpriority)
    assert.equal("-1", box:exec(perl(whole_user)).stdout)
    assert.is_true(box:exec("renice 19 $$ && prlimit -n99 -p $$").ok)
  end)

  it("takes no second stream", function()
    local box <close> = open {}
    local knock = [[socket S, AF_UNIX, SOCK_STREAM, 0;
      connect S, pack "S a108", AF_UNIX, "\0sbx-guest"; print $!]]
    assert.equal("Connection refused", box:exec(perl(knock)).stdout)
  end)

  it("counts what is written to a working folder that is a volume", function()
    local box <close> = open { user = 4321, cwd = "/new", limits = { disk = "8m", memory = "64m" } }
    assert.is_true(box:exec("head -c 6M /dev/zero > fits; sleep 0.2").ok)
    assert.is_true(box:exec("head -c 6M /dev/zero > overflows").disk_full)
  end)
end)
