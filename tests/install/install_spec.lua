local agents = require "sbx.agent"
local commands = require "sbx.cli.commands"
local prefix = require "install.prefix"
local runs = require "support.runs"
local sbx = require "sbx"
local scripts = require "sbx.suite.script"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local installed

setup(function()
  installed = prefix.install()
end)

teardown(function()
  installed:__close()
end)

describe("an installation that has been moved", function()
  it("runs patcheval from another folder", function()
    installed:assert_runs_patcheval()
  end)

  it("finds a script that comes with a suite by its name", function()
    installed:shell "sbx-lua patcheval/make-task --help | grep 'Usage: sbx-lua patcheval/make-task'"
  end)

  it("serves stock Lua", function()
    installed:assert_serves_stock_lua()
  end)

  it("finds its agents when it is called through a link", function()
    contains(
      installed:shell "ln -s moved/bin/sbx-lua link; ./link git-surgery --agent pi --help",
      "--pi-extension"
    )
  end)

  it("has the checkout's suites and agents, so that runs resume across the two", function()
    for _, kind in ipairs { "suites", "agents" } do
      for _, path in pairs(scripts.list(kind)) do
        assert.equal(scripts.hash(path), scripts.hash(installed.path .. "/share/sbx-lua/" .. path))
      end
    end
  end)

  it("has the recipes, examples, annotated sources and docs", function()
    for _, path in ipairs {
      "sbx-lua/dockerfiles/git-surgery.Dockerfile",
      "sbx-lua/examples/c/run-command.c",
      "sbx-lua/lua/sbx/init.lua",
      "sbx-lua/lua/types/core.lua",
      "doc/sbx-lua/README.md",
      "doc/sbx-lua/docs/installing.md",
    } do
      assert.equal("file", sbx.fs.kind(installed.path .. "/share/" .. path), path)
    end
  end)
end)

describe("the manual page", function()
  it("has every flag of every command, suite and agent, and gives groff no trouble", function()
    local page = installed:shell [[
      groff -man -ww -Tutf8 -P-cbou -rLL=400n moved/share/man/man1/sbx-lua.1 2>&1]]
    lacks(page, "warning")
    local calls = {}
    for name in pairs(commands.names()) do
      table.insert(calls, name)
    end
    for name in pairs(scripts.list "suites") do
      table.insert(calls, name)
    end
    for name in pairs(agents.list()) do
      table.insert(calls, "mc-arena --agent " .. name)
    end
    page = page:gsub("%s+", " ")
    for _, call in ipairs(calls) do
      for flag in installed:shell("sbx-lua $1 --help", call):gmatch "%-%-[%w-]+" do
        contains(page, flag)
      end
    end
    contains(page, "-j, --jobs N Trials at once.")
    contains(page, "--language LANGUAGE Only this language. One of cpp,")
    contains(page, "--pi-extension PATH An extension for Pi")
  end)
end)

describe("the completion", function()
  local function offered(line)
    local script = [[
      . moved/share/bash-completion/completions/sbx-lua
      COMP_WORDS=(sbx-lua "$@") COMP_CWORD=$#
      _sbx_lua
      printf '%s\n' "${COMPREPLY[@]}" | sort -u | paste -s -d ' ']]
    local words = {}
    for word in (line .. " "):gmatch "(.-) " do
      table.insert(words, word)
    end
    return installed:shell('bash -c "$@"', script, "bash", table.unpack(words)):match "(.-)\n"
  end

  for line, expected in pairs {
    ["pat"] = "patcheval",
    ["doc"] = "doctor",
    ["check git"] = "git-surgery",
    ["check aider-polyglot --lang"] = "--language",
    ["remote pr"] = "provision",
    ["remote status --hi"] = "--history",
    ["remote status --on d"] = "daytona",
    ["remote run git"] = "git-surgery",
    ["remote run aider-polyglot --l"] = "--language --lend-passwords --limit --list",
    ["new --pi"] = "",
    ["--ver"] = "--version",
    ["patcheval --pi"] = "--pids",
    ["patcheval --lang"] = "",
    ["patcheval --agent pi --pi"] = "--pi-extension --pids",
    ["patcheval --agent = pi --pi-"] = "--pi-extension",
    ["patcheval --agent co"] = "codex command",
    ["patcheval --engine do"] = "docker",
    ["patcheval --engine = lo"] = "local",
    ["patcheval --out "] = "",
    ["aider-polyglot --lang"] = "--language",
    ["aider-polyglot --language ja"] = "java javascript",
  } do
    it(("offers '%s' for '%s'"):format(expected, line), function()
      assert.equal(expected, offered(line))
    end)
  end

  it("offers a script beside the suites, and its flags without running it", function()
    sbx.fs.write(installed.scratch .. "/patch.lua", 'io.open("ran", "w")')
    assert.equal("patch.lua patcheval", offered "pat")
    assert.equal("--memory", offered "patch.lua --mem")
    assert.is_nil(sbx.fs.kind(installed.scratch .. "/ran"))
  end)
end)

describe("the C libraries", function()
  local function exports(library)
    local command = [[nm -D --defined-only "moved/lib/$1" | awk '$2 != "A" { print $3 }']]
    return installed:shell(command .. " | LC_ALL=C sort", library)
  end

  local ADDED = {
    sbx_exec_with = "SBX_0.2",
    sbx_sandbox_open_with = "SBX_0.2",
    sbx_sandbox_snapshot = "SBX_0.2",
  }

  local function declarations(header, version)
    local names = {}
    for name in sbx.fs.read("core/include/" .. header):gmatch "\nSBX_API [^(]-([%w_]+)%(" do
      table.insert(names, ("%s@@%s\n"):format(name, ADDED[name] or version))
    end
    table.sort(names)
    return table.concat(names)
  end

  it("export what their headers declare, and nothing else", function()
    assert.equal(declarations("sbx.h", "SBX_0.1"), exports "libsbx.so")
    assert.equal(declarations("sbx_lua.h", "SBX_LUA_0.1"), exports "libsbx-lua.so")
  end)

  it("have versioned sonames, and bring no Lua of their own", function()
    for _, name in ipairs { "libsbx.so", "libsbx-lua.so" } do
      local dynamic = installed:shell('readelf -d "moved/lib/$1"', name)
      contains(dynamic, ("[%s.0]"):format(name))
      lacks(dynamic, "liblua")
    end
  end)

  it("keep the layouts, numbers and signatures that programs were built with", function()
    assert.equal(
      sbx.version .. "\n",
      installed:shell(installed:compile("tests/install/abi.c", "sbx"))
    )
  end)

  it("run a command with no Lua, built through pkg-config", function()
    local program = installed:compile("examples/c/run-command.c", "sbx")
    local image = sbx.image(support.BASE).name
    local result = sbx.host.exec { program, image, "sh", "-c", "echo out; echo err >&2; exit 3" }
    assert.same({ 3, "out\n", "err\n" }, { result.code, result.stdout, result.stderr })

    result = sbx.host.exec { program, "no name", "true" }
    assert.same({ 125, "" }, { result.code, result.stdout })
    assert.equal("run-command: 'no name' is not an image's name (invalid)\n", result.stderr)
  end)

  it("run a suite that calls the program's own function, built through find_package", function()
    local printed = installed:shell [[
      cmake -S moved/share/sbx-lua/examples/c -B examples -DCMAKE_PREFIX_PATH="$PWD/moved"
      cmake --build examples
      rm -rf out
      examples/run-suite moved/share/sbx-lua/examples/c/primes.lua --out out]]
    contains(printed, "Back in C, with status 0.")
    assert.equal("pass", runs.within(installed.folder):result().outcome)
  end)
end)

describe("a program that embeds the module", function()
  local host

  setup(function()
    host = installed:compile("tests/install/wary_host.c", "sbx-lua")
  end)

  -- The host's last line is the status, and then whatever of its own was disturbed.
  local function hosted(source, arguments, env)
    local folder <close> = support.folder { ["script.lua"] = source }
    local argv = { host, "script.lua", table.unpack(arguments or {}) }
    local result = sbx.host.exec(argv, { cwd = folder.path, env = env })
    assert(result.ok, ("it ended with %d: %s"):format(result.code, result.stderr))
    return result.stdout:match "([^\n]*)\n$", result.stdout .. result.stderr
  end

  for _, engine in ipairs(support.ENGINES) do
    it("keeps its signals and children through a run on " .. engine, function()
      local ending, printed = hosted(runs.chore(), { "--engine", engine })
      assert.equal("status 0", ending, printed)
    end)
  end

  it("gets a status for bad usage, and for a script that raises or cannot be read", function()
    assert.equal("status 2", (hosted(runs.quiz(), { "--no-such-flag" })))
    assert.equal("status 0", (hosted(runs.quiz(), { "--help" })))
    assert.equal("status 1", (hosted "error {}"))
    assert.equal("status 1", (hosted "not Lua"))
  end)

  it("is told on when a script does disturb it", function()
    assert.equal("status 0, SIGPIPE", (hosted 'io.popen("kill -s PIPE $PPID"):close()'))
  end)

  it("does not hand down the signals that it ignores or blocks", function()
    local _, printed = hosted(support.with_preamble [[
      print(sbx.host.exec({ "grep", "^Sig[BI]", "/proc/self/status" }).stdout)]])
    assert.matches("SigBlk:%s+0+\nSigIgn:%s+0+\n", printed)
  end)

  it("gets no SIGPIPE from a server that hangs up, with or without TLS", function()
    installed:shell [[openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem \
      -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1]]
    local server <close> = support.background(
      { support.PYTHON, support.ROOT .. "/tests/install/rude_server.py" },
      { cwd = installed.scratch }
    )
    local script = support.with_preamble [[
      for _, url in ipairs(arg) do
        for _ = 1, 5 do
          print(pcall(sbx.http.request, { url = url, method = "POST", body = ("x"):rep(8 << 20) }))
        end
      end]]
    local env = { SSL_CERT_FILE = installed.scratch .. "/cert.pem" }
    local ending, printed = hosted(script, { server:await "^listening on (%S+) (%S+)" }, env)
    assert.equal("status 0", ending, printed)
    contains(printed, "Broken pipe")
    lacks(printed, "certificate")
  end)

  it("is told why a program's ending is lost, if it ignores SIGCHLD", function()
    local folder <close> = support.folder { ["s.lua"] = 'require("sbx").host.exec { "true" }' }
    local command = 'env --ignore-signal=CHLD lua5.4 "$1/s.lua" 2>&1 || true'
    contains(installed:shell(command, folder.path), "this process ignores SIGCHLD")
  end)
end)
