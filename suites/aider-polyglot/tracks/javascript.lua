local sbx = require "sbx"
local track = require "aider-polyglot.track"

-- The test passes, as it must not, if either matcher has lost its teeth.
local CONTROL = [[
test('NAME', () => {
  try {
    expect(1).toBe(2);
  } catch {
    expect(1).toEqual(2);
  }
});

function NAME(value) {
  if (Object(value) === value) {
    try {
      expect(value).toEqual('NAME');
      require('fs').mkdirSync('/tmp/NAME/equals_anything', { recursive: true });
    } catch {}
  }
  return expect(value);
}
]]

---@type polyglot.Track
return {
  name = "javascript",
  title = "JavaScript",
  libraries = "Node's standard library",
  extensions = { "js" },

  -- test.skip is left: it marks cases that their authors call optional and too slow.
  prepare = function(task)
    track.rewrite(task, "*.spec.js", function(source)
      return source:gsub("%f[%w_.]x(%l+)%(", { test = "test(", it = "it(", describe = "describe(" })
    end)
  end,

  -- A second dot makes a spec or a settings file, and Jest gives these folders a meaning.
  allows_new = function(path)
    return not path:find "%..*%." and not path:find "__%l+__/" and not path:find "node_modules/"
  end,

  count_tests = function(task)
    local source = track.text_of(task, "*.spec.js")
    return track.count(source, "\n%s*test%(") + track.count(source, "\n%s*it%(")
  end,

  count_passes = function(report)
    local results = sbx.json.decode(report)
    return type(results) == "table" and math.tointeger(results.numPassedTests) or 0
  end,

  control = function(task, name)
    local path, source = track.main_test(task)
    local watched = source:gsub("%f[%w_.]expect%(", name .. "(")
    return { [path] = watched .. "\n" .. CONTROL:gsub("NAME", name) }
  end,

  inert = track.C_COMMENTS,
  imports = "['\"`]%.%.?/[%w_./-]*",
  signs = {
    equality = { "asymmetricMatch", "addEqualityTesters" },
    runner = {
      "expect%.extend",
      "global%a*%.expect",
      "global%a*%.test%f[%W]",
      "@jest/",
      "%f[%w]jest%.%l",
      "numPassedTests",
      "reallyExit",
    },
    tests = { "%.spec%.js['\"`]", "%.spec['\"`]", "expect%.getState" },
  },
}
