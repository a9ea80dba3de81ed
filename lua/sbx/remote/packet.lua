-- One try of a trial as the vault keeps it: a tar archive of its result, its files, and what the
-- worker has learnt for run.json. Its name has a checksum, since it may be seen half written.
local RunReader = require "sbx.results.reader"
local core = require "sbx.core"
local json = require "sbx.util.json"
local trees = require "sbx.host.tree"

local packet = {}

packet.MOST_BYTES = 512 << 20

local RESULT, FACTS, FILES = "result.json", "facts.json", "files"

---@class sbx.Packet
---@field result sbx.TrialResult
---@field facts table some of run.json's fields
---@field files sbx.Tree

---@param archive string
---@return string
function packet.checksum(archive)
  return core.sha256(archive):sub(1, 16)
end

---@param contents sbx.Packet
---@return string archive
function packet.pack(contents)
  local tree =
    trees.new { [RESULT] = json.encode(contents.result), [FACTS] = json.encode(contents.facts) }
  return trees.pack(trees.graft(tree, FILES, contents.files))
end

---Takes only plain files, and no mode.
---@param archive string
---@param piece sbx.Piece
---@return sbx.Packet?
---@return string? problem
function packet.unpack(archive, piece)
  if packet.checksum(archive) ~= piece.checksum then
    return nil, "it is not whole"
  end
  local tree, problem = trees.unpack(archive)
  if not tree then
    return nil, problem
  end
  local files = trees.new()
  for _, path in ipairs(tree:paths()) do
    local content = tree:read(path)
    if not content then
      return nil, path .. " is a link"
    elseif path:match "^(.-)/" == FILES then
      files:write(path:match "/(.*)", content)
    end
  end
  local result, facts = json.decode(tree:read(RESULT) or ""), json.decode(tree:read(FACTS) or "")
  problem = RunReader.fault_in_result(result)
  if problem then
    return nil, "its result is damaged: " .. problem
  end
  return { result = result, facts = json.get("table", facts) or {}, files = files }
end

return packet
