-- A repository's files before and after one commit.
local git = require "patcheval.git"
local sbx = require "sbx"

local history = {}

-- Projects often keep their tests out of `git archive`, or have it change line ends.
local AS_COMMITTED = "* -export-ignore -export-subst -text -eol -ident -working-tree-encoding\n"

---@param clone string
---@param commit string
---@return sbx.Tree
local function files_at(clone, commit)
  assert(git.run(clone, { "-c", "tar.umask=022", "archive", "--output=files.tar", commit }))
  return assert(sbx.archive.unpack(assert(sbx.fs.read(clone .. "/files.tar"))))
end

---@param repository string a path or a URL
---@param revision string
---@return string commit
---@return sbx.Tree before
---@return sbx.Tree after
function history.around(repository, revision)
  local clone <close> = sbx.fs.temporary_folder()
  local shown = sbx.text.without_passwords(repository)
  -- With the user's own settings, which may hold the way to log in.
  local cloned = sbx.host.exec(
    { "git", "clone", "--quiet", "--mirror", "--", repository, clone.path },
    { unset = git.REPOSITORY_VARIABLES, timeout = "1h" }
  )
  if not cloned.ok then
    sbx.usage_error("cannot clone %s: %s", shown, cloned.stderr:match("[^\n]*"))
  end
  sbx.fs.write(clone.path .. "/info/attributes", AS_COMMITTED)

  local function find(name)
    local found = git.run(clone.path, { "rev-parse", "--verify", "--end-of-options", name })
    return found and found:match("%x+")
  end
  local commit = find(revision .. "^{commit}")
    or sbx.usage_error("%s has no commit '%s'", shown, revision)
  local parent = find(commit .. "^") or sbx.usage_error("'%s' has no parent in %s", revision, shown)
  return commit, files_at(clone.path, parent), files_at(clone.path, commit)
end

return history
