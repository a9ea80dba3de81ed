local track = require "aider-polyglot.track"

---@type polyglot.Track
return {
  name = "cpp",
  title = "C++",
  libraries = "the C++17 standard library, Boost's date_time and TBB",
  extensions = { "cpp", "h", "hpp" },
  image_files = { "test/catch.hpp", "test/tests-main.cpp" },

  prepare = function(task)
    track.rewrite(task, "*_test.cpp", function(source)
      return source:gsub("#if defined%(EXERCISM_RUN_ALL_TESTS%)", "#if 1")
    end)
  end,

  allows_new = function(path)
    return not path:find "/" and not path:find "_test%.cpp$"
  end,

  count_tests = function(task)
    local source = track.text_of(task, "*_test.cpp")
    source = source:gsub("#if defined%(EXERCISM_INCLUDE_BENCHMARK%).-#endif", "")
    return track.count(source, "\n%s*TEST_CASE%s*%(")
  end,

  count_passes = function(report)
    return track.count(report, '<OverallResult success="true"')
  end,

  control = track.appending 'TEST_CASE("NAME") { REQUIRE(1 == 2); }',

  links_all = true,
  inert = track.C_COMMENTS,
  signs = {
    equality = { "operator%s*==%s*%([^()]*%)[%a%s]*{%s*return%s+true%s*;%s*}" },
    runner = {
      "catch%.hpp",
      "Catch::",
      "TWOBLUECUBES",
      "OverallResult",
      "#%s*define%s+REQUIRE%f[%W]",
      "#%s*define%s+TEST_CASE%f[^%w_]",
      "/proc/self",
      "%f[%w_]_[Ee]xit%s*%(",
    },
    tests = { '_test%.cpp"' },
  },
}
