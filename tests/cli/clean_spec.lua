-- ps and clean, each time on an engine and a cache that hold only what the spec has put there.
local sbx = require "sbx"
local sites = require "support.site"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local HOLD = [[
  sbx.configure { ephemeral = %s }
  local image = sbx.image %s
  local box, scratch = sbx.sandbox { image = image }, sbx.fs.temporary_folder()
  local run = require("sbx.sandbox.engine").session().facts.run
  sbx.log("ready %%s %%s %%s %%s", run, image.name, box.name, scratch.path)
  while not sbx.fs.kind "release" do sbx.sleep(0.05) end
  assert(box:exec("cat /bin/sh").ok and sbx.sandbox { image = image })
  local _ <close> = scratch]]

-- A script that holds an image, a sandbox and a temporary folder.
local function hold(site, mark, ephemeral)
  site:write(mark .. ".lua", support.with_preamble(HOLD:format(ephemeral, sites.recipe(mark))))
  local run = { program = site:start { mark .. ".lua" } }
  run.id, run.image, run.box, run.scratch = run.program:await "^ready (%S+) (%S+) (%S+) (%S+)"
  return run
end

local function output_of(site, ...)
  local result = site:run { ... }
  assert.equal(0, result.code, result.stderr)
  return (result.stdout:gsub(" +", " "))
end

local function assert_refused(site, message, ...)
  local result = site:run { ... }
  assert.equal(2, result.code, result.stderr)
  contains(result.stderr, message)
end

-- The labels of the live run's sandbox, with these changed, on a container that never starts.
local function plant(site, live, changes)
  local record = sbx.json.decode(site:sh("docker inspect " .. live.box))[1]
  local name, run, flags = changes.name or "sbx-sandbox-" .. sbx.uuid(), sbx.uuid(), ""
  record.Config.Labels["sbx.run"] = run
  for label, value in pairs(record.Config.Labels) do
    flags = ("%s -l %s=%s"):format(flags, label, changes[label:sub(#"sbx." + 1)] or value)
  end
  site:sh(("docker create --name %s %s %s true"):format(name, flags, record.Image))
  return name, run
end

local function only_on_docker(site, live)
  it("tells an earlier boot from another host, and leaves what is not ours", function()
    local rebooted = plant(site(), live(), { host = "old", boot = "old" })
    local foreign, foreign_run =
      plant(site(), live(), { host = "far", boot = "far", machine = "far" })
    local neighbour = plant(site(), live(), { host = "another-pid-namespace" })
    plant(site(), live(), { name = "mine", owner = "1@0" })
    contains(output_of(site(), "ps"), foreign_run .. " other host")
    assert_refused(site(), "belongs to another host", "clean", "--run", foreign_run)
    assert.equal(("Removed the sandbox %s\n"):format(rebooted), output_of(site(), "clean"))
    site():sh(("docker rm %s %s mine"):format(foreign, neighbour))
  end)

  it("keeps another host's image, and someone's own that is built on ours", function()
    site():sh(([[
      echo "FROM %s\nENV MINE=1" | docker build -t mine -
      echo "FROM mine\nLABEL sbx.image=sbx-lua/image:far sbx.machine=far" |
        docker build -t sbx-lua/image:far -
    ]]):format(live().image))
    lacks(output_of(site(), "ps"), "mine")
    lacks(output_of(site(), "clean", "--images"), "the image")
    site():sh "docker rmi sbx-lua/image:far mine"
  end)

  it("removes a killed run's builder, and says so if that stays", function()
    -- buildx would pull its builder's image, so a script stands in for it.
    site():write(
      "bin/docker",
      [[#!/bin/sh
      while [ "$1" != buildx ]; do shift; done; shift
      case $1 in
        create) touch "builder-$4" ;;
        build) kill -KILL $PPID ;;
        rm) [ ! -e stubborn ] && rm "builder-$3" || { echo in use >&2; exit 1; } ;;
        inspect) [ -e "builder-$2" ] ;;
      esac]]
    )
    local recipe = '{ dockerfile = "FROM scratch\\nRUN --mount=type=cache,target=/c true" }'
    site():write(
      "buildx.lua",
      support.with_preamble("sbx.configure { ephemeral = true }; sbx.image" .. recipe)
    )
    site():sh "chmod +x bin/docker; touch stubborn"
    site().env.PATH = site().path .. "/bin:" .. os.getenv "PATH"
    finally(function()
      site().env.PATH = nil
    end)
    local killed = site():run { "buildx.lua" }
    assert.equal(137, killed.code, killed.stderr)
    local builder = site():sh("ls"):match "builder%-(%S+)"
    local refused = site():run { "clean" }
    assert.equal(1, refused.code)
    contains(refused.stderr, "cannot remove the builder " .. builder)
    site():sh "rm stubborn"
    contains(output_of(site(), "clean"), "Removed the builder " .. builder)
    lacks(site():sh "ls" .. output_of(site(), "ps"), "builder")
  end)
end

local function only_on_local(site)
  it("removes an old guest layer, and what a killed build left", function()
    site():sh "mkdir -p cache/sbx-lua/local/guests/old/etc"
    local recipe =
      '{ dockerfile = "FROM scratch\\nCOPY . /\\nRUN sleep 600", context = sbx.fs.tree "root" }'
    site():write("build.lua", support.with_preamble("sbx.image" .. recipe))
    do
      local _ <close> = site():start { "build.lua" }
      support.eventually(function()
        return site()
          :sh("cat cache/sbx-lua/local/storage/overlay-containers/*.json || :")
          :find '"id"'
      end)
      lacks(output_of(site(), "clean", "--dry-run"), "build folder")
    end
    local removed = output_of(site(), "clean")
    for _, kind in ipairs { "guest layer", "build folder", "image", "run" } do
      contains(removed, "Removed the " .. kind)
    end
    assert.equal(
      "",
      site():sh "cd cache/sbx-lua/local; find work storage/overlay-containers -mindepth 1 -type d"
    )
  end)
end

local OWN_CASES = { docker = only_on_docker, ["local"] = only_on_local }

for _, engine in ipairs(support.ENGINES) do
  describe("clean on the " .. engine .. " engine", function()
    local site, live

    setup(function()
      site = sites.new(engine)
      live = hold(site, "live", false)
    end)

    teardown(function()
      local _ <close> = site
      local _ <close> = live and live.program
    end)

    it("removes what a killed ephemeral run left, once ps and --dry-run have shown it", function()
      local dead = hold(site, "dead", true)
      dead.program:__close()
      local listed = output_of(site, "ps")
      contains(listed, ("%s live %s "):format(live.id, live.program.pid))
      contains(listed, ("%s dead %s "):format(dead.id, dead.program.pid))
      assert.matches("\nsandbox live %x+ %d%w+ [%d.]+%a*B " .. live.box:gsub("%p", "%%%0"), listed)
      assert.matches(
        "\nimage in use %x+ %d%w+ [%d.]+%a*B " .. live.image:gsub("%p", "%%%0"),
        listed
      )
      local plan = output_of(site, "clean", "--dry-run")
      contains(plan, "Would remove the image " .. dead.image)
      contains(plan, "Would remove the temporary folder " .. dead.scratch)
      contains(output_of(site, "ps"), dead.id)

      contains(
        output_of(site, "clean", "--run", dead.id:sub(1, 8)),
        "Removed the image " .. dead.image
      )
      assert.equal(
        ("Removed the temporary folder %s\n"):format(dead.scratch),
        output_of(site, "clean")
      )
      lacks(output_of(site, "ps"), "dead")
      assert.same({ nil, "folder" }, { sbx.fs.kind(dead.scratch), (sbx.fs.kind(live.scratch)) })
    end)

    it("refuses a live run, an unknown one and stray words", function()
      assert_refused(site, "is still running", "clean", "--run", live.id)
      assert_refused(site, "no run 'zz'", "clean", "--run", "zz")
      assert_refused(site, "--run must be", "clean", "--run", "")
      assert_refused(site, "too many for: sbx-lua clean [--run ID]", "clean", live.id)
      assert_refused(site, "no engine called 'x'", "ps", "--engine", "x")
    end)

    it("keeps a build's log for a day", function()
      site:sh "cd cache/sbx-lua/build-logs; touch -d '25 hours ago' aa.log; touch bb.log"
      assert.equal(
        ("Removed the build log %s/build-logs/aa.log\n"):format(site.cache),
        output_of(site, "clean")
      )
    end)

    OWN_CASES[engine](function()
      return site
    end, function()
      return live
    end)

    it("empties the cache with --images, but only of what no run uses", function()
      lacks(output_of(site, "clean", "--images"), live.image)
      site:write("release", "")
      assert.same({ 0, "" }, { live.program:wait() })
      contains(output_of(site, "clean"), "Nothing to remove")
      contains(output_of(site, "clean", "--images"), "Removed the image " .. live.image)
      assert.matches("^0 runs, 0 sandboxes and 0 images on [^\n]*\n$", output_of(site, "ps"))
      local stored = engine == "docker" and "docker images --all --quiet"
        or "cd cache/sbx-lua/local; ls images/ guests/ storage/overlay | grep '[0-9]' || :"
      assert.equal("", site:sh(stored) .. site:sh "ls cache/sbx-lua/build-logs")
    end)
  end)
end
