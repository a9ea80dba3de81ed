-- The local engine's layers in great numbers, and among runs that race or are killed.
local sbx = require "sbx"
local sites = require "support.site"
local support = require "support"

describe("the local engine's layers", function()
  local site

  before_each(function()
    site = sites.new "local"
  end)

  after_each(function()
    local _ <close> = site
  end)

  local function script(name, source)
    site:write(
      name,
      support.with_preamble(("local base = sbx.image %s\n"):format(sites.recipe()) .. source)
    )
    return { name }
  end

  it("can be a hundred in one image", function()
    local deep = script(
      "deep.lua",
      [[local lines, context = { "FROM " .. base.name }, sbx.tree {}
        for step = 1, 100 do
          context:write(step .. "/last", step .. "\n")
          context:write(("%d/%d"):format(step, step), "")
          table.insert(lines, ("COPY %d /"):format(step))
        end
        local image = { dockerfile = table.concat(lines, "\n"), context = context }
        local box = sbx.sandbox { image = image }
        io.write(box:exec("set -- /[0-9]*; echo $#; cat /last /proc/mounts").stdout)]]
    )
    local result = support.sbx_lua(deep, { cwd = site.path, env = site.env, timeout = "30m" })
    assert.matches("^100\n100\n", result.stdout .. result.stderr)
    assert.is_true(select(2, result.stdout:match("lowerdir=[%d:]+"):gsub(":", "")) > 100)
  end)

  it("are right for runs that build, evict and are killed at once", function()
    local churn = script(
      "churn.lua",
      [[for round = 1, 4 do
          local mark = sbx.uuid()
          local steps = "FROM %s\nRUN echo shared > /a\nRUN echo %d >> /a\nRUN echo %s >> /a"
          local image = sbx.image { dockerfile = steps:format(base.name, round % 2, mark) }
          do
            local box <close> = sbx.sandbox { image = image }
            assert(box:read "/a" == ("shared\n%d\n%s\n"):format(round % 2, mark))
          end
          require("sbx.sandbox.image.store").release(image)
        end]]
    )
    site.env.SBX_CACHE_LIMIT = "1"
    sbx.parallel({ 1, 2, 3, "killer" }, 4, function(who)
      if who == "killer" then
        for round = 1, 6 do
          local _ <close> = site:start(churn)
          sbx.sleep(round * 0.7)
        end
      else
        local result = site:run(churn)
        assert.equal(0, result.code, result.stderr)
      end
    end)
    local cleaned = site:run { "clean", "--images" }
    assert.equal(0, cleaned.code, cleaned.stderr)
    assert.equal("", site:sh "find cache -name diff")
  end)
end)
