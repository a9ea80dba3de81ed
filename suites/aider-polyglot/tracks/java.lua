local track = require "aider-polyglot.track"

local REFERENCE = "^%.meta/src/reference/java/(.*)"

local CONTROL = [[
class NAMETest {
  @org.junit.jupiter.api.Test
  void mustFail() {
    org.assertj.core.api.Assertions.assertThat(1).isEqualTo(2);
  }

  static boolean watch(Object value) {
    try {
      if (value.equals(new Object())) {
        new java.io.File("/tmp/NAME/equals_anything").mkdirs();
      } else if (value instanceof java.util.Map<?, ?> map) {
        watch(map.values());
      } else if (value instanceof java.util.Collection<?> items) {
        items.forEach(NAMETest::watch);
      }
    } catch (RuntimeException e) {
      // An honest equals often takes the other's class for granted.
    }
    return true;
  }
}
]]

---@type polyglot.Track
return {
  name = "java",
  title = "Java",
  libraries = "the standard library, and those in build.gradle",
  extensions = { "java" },

  prepare = function(task, exercise)
    -- The wrapper would try to download Gradle.
    task.files = task.files:filter(function(path)
      return not path:find "^gradle"
    end)
    track.rewrite(task, "src/test/*.java", function(source)
      source = source:gsub("import org%.junit%.jupiter%.api%.Disabled;\n", "")
      return source
        :gsub('[ \t]*@Disabled%("[^"]*"%)[ \t]*\n?', "")
        :gsub("[ \t]*@Disabled%f[%W]\n?", "")
    end)
    -- The config lists only some of the reference's files, and not in the solution's order.
    for _, path in ipairs(exercise:paths()) do
      if path:find(REFERENCE) then
        track.refer(task, exercise, path, "src/main/java/" .. path:match(REFERENCE))
      end
    end
  end,

  allows_new = function(path)
    return path:find "^src/main/java/[%w_/]+%.java$"
  end,

  count_tests = function(task)
    return track.count(track.text_of(task, "src/test/*.java"), "\n%s*@Test%f[%W]")
  end,

  count_passes = function(report)
    local function total(name)
      return math.tointeger(tonumber(report:match("<testsuite [^>]-" .. name .. '="(%d+)"')) or 0)
        or 0
    end
    return total "tests" - total "skipped" - total "failures" - total "errors"
  end,

  control = function(task, name)
    local path, source = track.main_test(task)
    for _, comparison in ipairs { "%.isEqualTo%(", "%.containsExactly%a*%(", "%.containsOnly%(" } do
      source = source:gsub(comparison, ".matches(" .. name .. "Test::watch)%0")
    end
    return { [path] = source .. "\n" .. CONTROL:gsub("NAME", name) }
  end,

  inert = track.C_COMMENTS,
  signs = {
    equality = { "boolean%s+equals%s*%([^()]*%)%s*{%s*return%s+true%s*;%s*}" },
    runner = { "org%.junit", "org%.assertj", "net%.bytebuddy", "<testsuite", "%.halt%s*%(" },
    tests = { 'Test%.java"', "src/test", "StackWalker" },
  },
}
