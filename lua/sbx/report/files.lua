-- The files in a trial's folder, as parts for a person to read. Their names tell what they are.
local Trajectory = require "sbx.trial.trajectory"
local diff = require "sbx.report.diff"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"
local units = require "sbx.util.units"

local files = {}

local START = "start.tar"
local TRAJECTORIES = { ["trajectory.json"] = "trajectory", ["judge.json"] = "grader" }
local LARGEST = 64 << 20
local LARGEST_DIFFED = 1 << 20
local PNG = "\137PNG\r\n\26\n"

---A message in ATIF is a text, or a list of texts and pictures.
---@param content any
---@return string
local function message_text(content)
  local pieces = {}
  for position, piece in ipairs(json.get("table", content) or {}) do
    pieces[position] = json.get("string", piece, "text") or json.encode(piece)
  end
  return json.get("string", content) or table.concat(pieces, "\n")
end

---A lone argument, such as a command, reads best bare.
---@param call any
---@return string
local function arguments_of(call)
  local arguments, lines = json.get("table", call, "arguments") or {}, {}
  for name, value in pairs(arguments) do
    local shown = type(value) == "string" and value or json.encode(value)
    lines[#lines + 1] = next(arguments, (next(arguments))) and name .. ": " .. shown or shown
  end
  table.sort(lines)
  return json.get("string", call, "extra", "unparsed_arguments") or table.concat(lines, "\n")
end

---@param trajectory any as ATIF has it
---@return sbx.Part[]
local function conversation_parts(trajectory)
  local parts = {}
  for number, step in ipairs(json.get("table", trajectory, "steps") or {}) do
    local function add(kind, label, said)
      local title = ("step %d: %s"):format(number, label)
      if said ~= "" then
        table.insert(parts, { kind = kind, title = title, text = said })
      end
    end
    local source = json.get("string", step, "source") or "unknown"
    add("reasoning", "reasoning", json.get("string", step, "reasoning_content") or "")
    local message = message_text(json.get("table", step) and step.message)
    add(source == "agent" and "reply" or "prompt", source, message)
    for _, call in ipairs(json.get("table", step, "tool_calls") or {}) do
      local name = json.get("string", call, "function_name") or "a tool"
      add("call", "calls " .. name, (arguments_of(call):gsub("^$", "(no arguments)")))
    end
    for _, result in ipairs(json.get("table", step, "observation", "results") or {}) do
      add("output", "output", message_text(json.get("table", result) and result.content))
    end
  end
  return parts
end

---@param bytes string
---@return boolean
local function is_binary(bytes)
  return bytes:find("\0", 1, true) ~= nil
end

---@param entry? sbx.TreeEntry
---@return string
local function content_of(entry)
  return entry and (entry.data or entry.target and "a link to " .. entry.target .. "\n") or ""
end

---@param before sbx.Tree
---@param after sbx.Tree
---@return string
local function tree_diff(before, after)
  local changes, unshown = {}, {}
  for _, path in ipairs(before:overlay(after):paths()) do
    local was, is = before.entries[path], after.entries[path]
    local old, new, name = content_of(was), content_of(is), text.line(path, 400)
    if old ~= new or not was or not is then
      if is_binary(old) or is_binary(new) or #old + #new > LARGEST_DIFFED then
        local size = is and units.show_size(#new) or "removed"
        unshown[#unshown + 1] = ("Binary or large: %s (%s)\n"):format(name, size)
      else
        local from, to = was and "a/" .. name or "/dev/null", is and "b/" .. name or "/dev/null"
        changes[#changes + 1] = ("--- %s\n+++ %s\n"):format(from, to) .. diff.unified(old, new)
      end
    end
  end
  return table.concat(changes) .. table.concat(unshown)
end

---The trial's files, with those of its last regrading in place of their namesakes.
---@param slot sbx.Slot
---@return table<string, string> paths by name
function files.paths(slot)
  local paths = {}
  for _, folder in ipairs { slot.folder, json.get("string", slot.result, "regraded", "folder") } do
    local place = slot.run:locate(folder)
    for _, name in ipairs(place and fs.list(place) or {}) do
      local path = slot.run:locate(folder .. "/" .. name)
      paths[name] = path and fs.kind(path) == "file" and path or paths[name]
    end
  end
  if json.get("table", slot.result, "regraded") then
    paths["error.txt"] = nil -- the old grader's
  end
  return paths
end

---@param name string
---@param problem? string
---@return sbx.Part
local function unreadable(name, problem)
  return { kind = "note", title = name, text = "It cannot be read: " .. tostring(problem) }
end

---@param name string
---@param bytes string
---@param paths table<string, string>
---@return sbx.Part
local function tree_part(name, bytes, paths)
  local tree, problem = trees.unpack(bytes)
  if not tree then
    return unreadable(name, problem)
  end
  local turn = tonumber(name:match "^submission%-(%d+)%.tar$")
  local base = turn and (turn > 1 and ("submission-%d.tar"):format(turn - 1) or START)
  local before = paths[base] and trees.unpack(fs.read(paths[base], { max_bytes = LARGEST }) or "")
  local changes = tree_diff(before or trees.new(), tree)
  return {
    kind = changes == "" and "note" or "diff",
    title = before and ("%s, against %s"):format(name, base) or name,
    text = changes == "" and (before and "Nothing changed." or "It has no files.") or changes,
  }
end

---@param name string
---@param bytes string
---@param paths table<string, string>
---@return sbx.Part
local function file_part(name, bytes, paths)
  if name:find "%.tar$" then
    return tree_part(name, bytes, paths)
  elseif bytes:sub(1, #PNG) == PNG then
    return { kind = "picture", title = name, text = bytes, path = paths[name] }
  elseif bytes == "" or is_binary(bytes) then
    local what = bytes == "" and "It is empty." or "Binary, " .. units.show_size(#bytes)
    return { kind = "note", title = name, text = what }
  end
  local is_patch = name:find "%.patch$" or name:find "%.diff$"
  return { kind = is_patch and "diff" or "text", title = name, text = bytes }
end

---@param name string
---@param part sbx.Part
---@return sbx.Topic
local function topic_of(name, part)
  return part.kind == "picture" and "pictures"
    or name == "grader.log" and "grader"
    or (name:find "^submission%-" or part.kind == "diff") and "submission"
    or "files"
end

---@param name string
---@param paths table<string, string>
---@return boolean
local function is_shown_by_another(name, paths)
  local stem = name:match "^(submission%-%d+)%.txt$" or name:match "^(submission%-%d+)%.tar$"
  return name == START
    or name == "prompt.json" and paths["trajectory.json"] ~= nil
    or stem ~= nil and (paths[stem .. ".patch"] or paths[stem .. ".diff"]) ~= nil
end

---@param paths table<string, string>
---@return string[] names with turn 10 after turn 9
local function in_order(paths)
  local names, keys = text.sorted_keys(paths), {}
  for _, name in ipairs(names) do
    keys[name] = name:gsub("%d+", function(digits)
      return ("0"):rep(9 - #digits) .. digits
    end)
  end
  table.sort(names, function(one, other)
    return keys[one] < keys[other]
  end)
  return names
end

---@param slot sbx.Slot
---@param add fun(topic: sbx.Topic, part: sbx.Part)
function files.read(slot, add)
  local paths = files.paths(slot)
  for _, name in ipairs(in_order(paths)) do
    local bytes, problem = fs.read(paths[name], { max_bytes = LARGEST })
    local trajectory = bytes and TRAJECTORIES[name] and Trajectory.read(text.clean(bytes))
    if trajectory then
      for _, part in ipairs(conversation_parts(trajectory)) do
        part.title = name == "judge.json" and "the judge's " .. part.title or part.title
        add(TRAJECTORIES[name], part)
      end
    elseif not is_shown_by_another(name, paths) then
      local part = bytes and file_part(name, bytes, paths) or unreadable(name, problem)
      add(topic_of(name, part), part)
    end
  end
end

return files
