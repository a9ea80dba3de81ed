-- The bundled tasks. Each folder of sample/ has issue.md, project/, hidden/ and fix.patch.
local patches = require "patcheval.patch"
local sbx = require "sbx"
local writer = require "patcheval.writer"

local sample = {}

local FOLDER = sbx.fs.beside "sample"
local PLAIN_MODE = tonumber("644", 8)

---Only the contents are taken, so that the umask of a checkout changes no checksum.
---@param folder string
---@return sbx.Tree
local function read_files(folder)
  local saved = assert(sbx.fs.tree(folder, { exclude = { "*__pycache__", ".*" } }))
  local files = sbx.tree()
  for _, path in ipairs(saved:paths()) do
    files:write(path, assert(saved:read(path)), PLAIN_MODE)
  end
  return files
end

---@param id string
---@return patcheval.Draft
function sample.draft(id)
  local folder = FOLDER .. "/" .. id
  local source, hidden = read_files(folder .. "/project"), read_files(folder .. "/hidden")
  local title, body = writer.split_issue(assert(sbx.fs.read(folder .. "/issue.md")))
  return {
    source = source,
    hidden = assert(patches.between(source, source:overlay(hidden))),
    reference = assert(sbx.fs.read(folder .. "/fix.patch")),
    record = {
      id = id,
      repository = "sample/" .. id,
      issue_title = title,
      issue_body = body,
      runtime_recipe = {
        schema_version = 1,
        base_image = "debian:bookworm-20250520-slim",
        sync_command = { "uv", "sync", "--frozen", "--no-install-project" },
        environment = { "UV_OFFLINE=1" },
      },
      fail_to_pass_command = { "python", "-m", "pytest", "-q", table.unpack(hidden:paths()) },
      regression_command = { "python", "-m", "pytest", "-q" },
      protected_globs = { "uv.lock" },
      timeout_s = 120,
    },
  }
end

---@return sbx.Tree files of a dataset in the public format
function sample.pack()
  local files = sbx.tree()
  for _, id in ipairs(assert(sbx.fs.list(FOLDER))) do
    writer.add(files, "sample", sample.draft(id))
  end
  return files
end

return sample
