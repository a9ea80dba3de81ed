-- One commit of a repository, kept in the user's cache.
local sbx = require "sbx"

local git = {}

-- Set when we are run from a git hook or alias, and would point git at that repository.
local INHERITED = { "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY" }

---@param url string
---@param commit string
---@return string folder
function git.fetch(url, commit)
  return sbx.fs.cached("datasets/" .. commit, function(folder)
    local shown = sbx.text.without_passwords(url)
    sbx.log("Fetching %s at %s", shown, commit:sub(1, 12))
    -- An interrupted git leaves lock files, and has nothing to resume.
    sbx.fs.remove(folder .. "/.git")
    for _, argv in ipairs {
      { "git", "init", "--quiet" },
      { "git", "fetch", "--quiet", "--depth=1", "--", url, commit },
      { "git", "-c", "core.autocrlf=false", "checkout", "--quiet", "--force", commit },
    } do
      local result = sbx.host.exec(
        argv,
        { cwd = folder, env = { GIT_TERMINAL_PROMPT = 0 }, unset = INHERITED, timeout = "30m" }
      )
      if not result.ok then
        local cause = result.stderr:match("[^\n]*")
        sbx.usage_error(
          "cannot fetch %s (%s); clone it, and name the clone with --data",
          shown,
          cause
        )
      end
    end
  end)
end

return git
