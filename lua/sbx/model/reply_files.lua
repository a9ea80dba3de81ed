-- Decides which file each block of a reply is: by the name that it is given, or else by its looks.
local errors = require "sbx.util.errors"
local reply_text = require "sbx.model.reply_text"
local trees = require "sbx.host.tree"

local reply_files = {}

local LONGEST_LABEL = 500

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

---All that may stand beside a name in a label. With any other word, the line is prose.
local LABEL_WORDS = set_of [[file filename filepath name path title header source
  new updated modified corrected fixed final complete full]]
local DECLARING = set_of "class const def enum fn func function interface struct trait type"
---A new file of such a name shows how to use the answer, and may not compile beside it.
local SAMPLES = set_of "demo example main usage"
---What a language or an extension is also called.
local KINDS = {
  ["c++"] = "cpp",
  golang = "go",
  h = "cpp",
  hpp = "cpp",
  javascript = "js",
  python = "py",
  python3 = "py",
  rust = "rs",
  typescript = "ts",
}

---@param line string
---@return string[] names the words that could be paths
---@return boolean is_label whether it says nothing more
local function names_in(line)
  local names, is_label = {}, true
  for word in (#line > LONGEST_LABEL and "" or line):gsub("\\_", "_"):gmatch "[%w_./-]+" do
    local name = word:match "^(.*%w%.%a%w*)[._]*$"
    if name then
      table.insert(names, (name:gsub("^%./", "")))
    elseif word:find "%a" and not LABEL_WORDS[word:lower()] then
      is_label = false
    end
  end
  return names, is_label and #names == 1
end

---@param line string
---@return string?
local function label_of(line)
  local names, is_label = names_in(line)
  return is_label and names[1] or nil
end

---The path that a name stands for, though it has fewer folders or more.
---@param name string
---@param paths string[]
---@return string?
local function known_path(name, paths)
  local tail, found = "/" .. name:gsub("^path/to/", ""), nil
  for _, path in ipairs(paths) do
    local whole = "/" .. path
    if whole == tail then
      return path
    elseif whole:sub(-#tail) == tail or tail:sub(-#whole) == whole then
      found = found or path
    end
  end
  return found
end

---A name stands above the block, on its fence or on its first line.
---@param block sbx.Block
---@param paths string[]
---@return string? name
---@return string code without a line that only names it
local function name_of(block, paths)
  local outside = label_of(block.above) or names_in(block.info)[1]
  local first, rest = block.code:match "^([^\n]*)\n?(.*)"
  local inside = label_of(first)
  local is_comment = first:find "^%s*#" or first:find "^%s*//" or first:find "%*/%s*$"
  if not inside or first:find "/%*" and not is_comment then
    return outside, block.code
  elseif is_comment and not outside or not is_comment and known_path(inside, paths) then
    return outside or inside, rest
  end
  return outside, block.code
end

---@param code string
---@return table<string, true>
local function declared_in(code)
  local names = {}
  for keyword, position in code:gmatch "%f[%w_](%l+) +()" do
    local name = DECLARING[keyword] and code:match("^[%w_]+", position)
    if name then
      names[name] = true
    end
  end
  return names
end

---Whether code declares a name that the original declares, as a use of it would not.
---@param code string
---@param original string
---@return boolean
local function redeclares(code, original)
  local wanted = declared_in(original)
  for name in pairs(declared_in(code)) do
    if wanted[name] then
      return true
    end
  end
  return false
end

---@generic T
---@param list T[]
---@param test fun(item: T): any
---@return T[]
local function filter(list, test)
  local passed = {}
  for _, item in ipairs(list) do
    if test(item) then
      table.insert(passed, item)
    end
  end
  return passed
end

---Those that pass the test, or all if none does.
---@generic T
---@param list T[]
---@param test fun(item: T): any
---@return T[]
local function prefer(list, test)
  local passed = filter(list, test)
  return passed[1] and passed or list
end

---The files that a block with no name could be.
---@param block sbx.Block
---@param originals sbx.Tree
---@param paths string[]
---@return string[]
local function likely_paths(block, originals, paths)
  local kind, mentioned = KINDS[block.language] or block.language, {}
  for _, name in ipairs((names_in(block.above))) do
    mentioned[known_path(name, paths) or name] = true
  end
  local likely = filter(paths, function(path)
    local extension = path:match "[^.]*$"
    return kind == "" or kind == (KINDS[extension] or extension)
  end)
  likely = prefer(likely, function(path)
    return mentioned[path]
  end)
  return prefer(likely, function(path)
    return redeclares(block.code, originals:read(path) or "")
  end)
end

---A correction follows its draft, so the last stands, unless it is cut off.
---@param blocks sbx.Block[]
---@return sbx.Block
local function last_whole(blocks)
  blocks = prefer(blocks, function(block)
    return block.closed
  end)
  return blocks[#blocks]
end

---Tells the answer from examples of its use and from quotations of it.
---@param blocks sbx.Block[]
---@param original string
---@return sbx.Block
local function likeliest(blocks, original)
  local longest = 0
  blocks = prefer(blocks, function(block)
    return redeclares(block.code, original)
  end)
  blocks = prefer(blocks, function(block)
    return block.language ~= ""
  end)
  blocks = prefer(blocks, function(block)
    return not block.code:find " main%(" or redeclares(block.code, original)
  end)
  for _, block in ipairs(blocks) do
    longest = math.max(longest, #block.code)
  end
  return last_whole(filter(blocks, function(block)
    return 2 * #block.code >= longest
  end))
end

---Whether code is only some lines to put into the original.
---@param code string
---@param original string
---@return boolean
local function is_excerpt(code, original)
  return #code < #original
    and not code:find(original:match "%S[^\n]*" or "", 1, true)
    and not redeclares(code, original)
end

---@param name string
---@return boolean
local function can_be_new(name)
  local leaves_folder = ("/" .. name):find "/%.?%.?/"
  return not leaves_folder and not SAMPLES[name:match("([^/.]*)[^/]*$"):lower()]
end

---@param block sbx.Block
---@return boolean
local function holds_changes(block)
  return block.language == "diff" or ("\n" .. block.code):find "\n<<<<<<< SEARCH" ~= nil
end

---@alias sbx.Candidates table<string, sbx.Block[]> by path

---@param candidates sbx.Candidates
---@param path string
---@param block sbx.Block
local function add(candidates, path, block)
  candidates[path] = candidates[path] or {}
  table.insert(candidates[path], block)
end

---@param blocks sbx.Block[]
---@param originals sbx.Tree
---@return sbx.Candidates named
---@return sbx.Candidates unnamed
---@return string? problem
local function sort_out(blocks, originals)
  local paths, named, unnamed, problem = originals:paths(), {}, {}, nil
  local announced ---@type string? by a block that held only a name
  for _, block in ipairs(blocks) do
    local name, code = name_of(block, paths)
    name, announced, block.code = name or announced, nil, code
    local path = name and known_path(name, paths)
    if not code:find "%S" then
      announced = name
    elseif holds_changes(block) then
      problem = "a block holds changes, and not a whole file"
    elseif path or name and can_be_new(name) then
      add(named, path or name --[[@as string]], block)
    elseif not name then
      local likely = likely_paths(block, originals, paths)
      if likely[2] then
        problem = "a block does not say which file it is"
      elseif likely[1] then
        add(unnamed, likely[1], block)
      end
    end
  end
  return named, unnamed, problem
end

---The block of each file, by its name or else by its looks.
---@param blocks sbx.Block[]
---@param originals sbx.Tree
---@return table<string, sbx.Block>
---@return string? problem
local function choose(blocks, originals)
  local named, unnamed, problem = sort_out(blocks, originals)
  local chosen, excerpts = {}, {}
  for path, candidates in pairs(unnamed) do
    local original = originals:read(path) or ""
    local block = likeliest(candidates, original)
    local group = is_excerpt(block.code, original) and excerpts or chosen
    group[path] = block
  end
  for path, candidates in pairs(named) do
    local original = originals:read(path) or ""
    chosen[path] = last_whole(prefer(candidates, function(block)
      return block.closed and not is_excerpt(block.code, original)
    end))
  end
  return next(chosen) and chosen or excerpts, problem
end

---A reply may give the answer a name or a language of its own, such as solution.py.
---@param blocks sbx.Block[]
---@param originals sbx.Tree
---@return table<string, sbx.Block>
local function choose_by_declarations(blocks, originals)
  local candidates, chosen = {}, {}
  for _, block in ipairs(blocks) do
    local paths = filter(originals:paths(), function(path)
      return redeclares(block.code, originals:read(path) or "")
    end)
    if #paths == 1 and not holds_changes(block) then
      add(candidates, paths[1], block)
    end
  end
  for path, found in pairs(candidates) do
    chosen[path] = likeliest(found, originals:read(path) or "")
  end
  return chosen
end

---The whole files in a reply that was asked to rewrite `originals`. It may add others.
---@param reply string
---@param originals sbx.Tree
---@return sbx.Tree? files nil if it has none of the originals
---@return string? problem why not, or what may be missing from the files
function reply_files.read(reply, originals)
  if not trees.is(originals) then
    errors.misuse "sbx.reply.files takes a reply, and a tree of the files that it was to rewrite"
  end
  local blocks = reply_text.blocks(reply)
  if not blocks[1] then
    return nil, "it has no fenced block, outside its thinking"
  end
  local chosen, problem = choose(blocks, originals)
  local answered = filter(originals:paths(), function(path)
    return chosen[path]
  end)
  if not answered[1] then
    chosen = choose_by_declarations(blocks, originals)
  end
  if not next(chosen) then
    return nil, problem or "no block is one of the files that were asked for"
  end

  local files = trees.new()
  for path, block in pairs(chosen) do
    files:write(path, block.code)
    if not block.closed then
      problem = "a block has no closing fence"
    end
  end
  return files, problem
end

return reply_files
