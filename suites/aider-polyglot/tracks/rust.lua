local sbx = require "sbx"
local track = require "aider-polyglot.track"

local FEATURE_GATE = "#%[cfg%(feature[^\n]*%]"

---Splits a manifest into its [dependencies] table and the rest.
---@param manifest string
---@return string dependencies, string rest
local function split_manifest(manifest)
  local dependencies, rest = {}, {}
  local current = rest
  for line in sbx.text.clean(manifest):gmatch "[^\n]+" do
    if line:find "^%s*%[" then
      current = line:find "^%s*%[dependencies[.%]]" and dependencies or rest
    end
    current[#current + 1] = line .. "\n"
  end
  return table.concat(dependencies), table.concat(rest)
end

---@type polyglot.Track
return {
  name = "rust",
  title = "Rust",
  libraries = "the standard library, and the crates in /opt/crates/Cargo.toml",
  extensions = { "rs", "toml" },

  prepare = function(task, exercise)
    track.rewrite(task, "tests/*.rs", function(source)
      return source:gsub("[ \t]*#%[ignore%f[%W][^\n]*%]\n", "")
    end)
    track.refer(task, exercise, ".meta/Cargo-example.toml", "Cargo.toml")
  end,

  allows_new = function(path)
    return path:find "^src/.*%.rs$" and not path:find "^src/bin/" and path ~= "src/main.rs"
  end,

  -- The rest of a manifest could replace the tests or their harness.
  admit = function(path, submitted, pristine)
    if path ~= "Cargo.toml" then
      return submitted
    end
    return select(2, split_manifest(pristine)) .. split_manifest(submitted)
  end,

  -- Tests behind a feature are optional, and are not run.
  count_tests = function(task)
    local source = track.text_of(task, "tests/*.rs"):gsub(FEATURE_GATE .. "%s*mod [%w_]+ %b{}", "")
    local count, attributes = 0, ""
    for line in source:gmatch "[^\n]+" do
      if line:find "^%s*#%[" or line:find "^%s*///" then
        attributes = attributes .. line
      else
        local runs = attributes:find "#%[test%]" and not attributes:find(FEATURE_GATE)
        count, attributes = count + (runs and 1 or 0), ""
      end
    end
    return count
  end,

  count_passes = function(report)
    return track.count("\n" .. report, "\nok ")
  end,

  control = track.appending "#[test]\nfn NAME() { assert_eq!(1, 2); }",

  inert = track.C_COMMENTS,
  signs = {
    equality = { "fn%s+eq%s*%([^()]*%)%s*%->%s*bool%s*{%s*true%s*}" },
    runner = { "macro_rules!%s*assert_eq%f[^%w_]", "%-%-logfile", "init_array", "/proc/self" },
    tests = { '["/]tests/[%w_{}-]*%.rs"', '"tests/?"' },
  },
}
