-- The official ways to read tests' statuses from a log. Their quirks stay, since the lists of tests
-- were made with them. A line may be megabytes long, so no pattern here backtracks far.

---Given where statuses go, it returns what reads the next line.
---@alias swe.Parser fun(statuses: swe.Statuses): fun(line: string)

local STATUSES = { "PASSED", "FAILED", "SKIPPED", "ERROR", "XFAIL" }

-- What Python takes for white space, beyond Lua's %s.
local ODD_SPACES = {
  "[\28-\31]",
  "\xC2[\x85\xA0]",
  "\xE1\x9A\x80",
  "\xE2\x80[\x80-\x8A\xA8\xA9\xAF]",
  "\xE2\x81\x9F",
  "\xE3\x80\x80",
}

---@param text string
---@return string text of the same length
local function with_plain_spaces(text)
  if text:find "[\28-\31\xC2\xE1-\xE3]" then
    for _, pattern in ipairs(ODD_SPACES) do
      text = text:gsub(pattern, function(space)
        return (" "):rep(#space)
      end)
    end
  end
  return text
end

---@param text string
---@return string
local function trim(text)
  local plain = with_plain_spaces(text)
  local first = plain:find "%S"
  return first and text:sub(first, plain:match "^.*()%S") or ""
end

---@param text string
---@return string? first
---@return string? second
local function two_words(text)
  local next_word = with_plain_spaces(text):gmatch "%S+"
  return next_word(), next_word()
end

local function contains(text, part)
  return text:find(part, 1, true) ~= nil
end

local function starts_with(text, part)
  return text:sub(1, #part) == part
end

local function ends_with(text, part)
  return text:sub(-#part) == part
end

---What comes before the first `part`, or else all.
local function before(text, part)
  return text:sub(1, (text:find(part, 1, true) or 0) - 1)
end

---@param line string
---@param has fun(line: string, status: string): boolean
---@return boolean
local function has_status(line, has)
  for _, status in ipairs(STATUSES) do
    if has(line, status) then
      return true
    end
  end
  return false
end

-- pytest

---As in "SKIPPED [2] test_a.py:10: no network".
local function counts_skips(status, word)
  return status == "SKIPPED" and word:find "^%[%d+%]$"
end

---@param line string
---@return string? name
---@return string? status
local function read_summary(line)
  if not has_status(line, starts_with) then
    return nil
  elseif starts_with(line, "FAILED") then
    line = line:gsub(" %- ", " ")
  end
  local status, name = two_words(line)
  if name and not counts_skips(status, name) then
    return name, status
  end
end

---@type swe.Parser
local function pytest(statuses)
  return function(line)
    statuses:set(read_summary(line))
  end
end

---@type swe.Parser
local function matplotlib(statuses)
  return function(line)
    line = line:gsub("MouseButton%.LEFT", "1"):gsub("MouseButton%.RIGHT", "3")
    statuses:set(read_summary(line))
  end
end

---A parameter that is a path differs from run to run, but for its last part.
---@param name string
---@return string
local function without_folders(name)
  local open, close = name:find("[", 1, true), name:match "^.*()%]"
  if not (open and close and open < close) then
    return name
  end
  local parameter = name:sub(open + 1, close - 1)
  if parameter:find "^/" and not parameter:find "^//" and not contains(parameter, "*") then
    parameter = parameter:match "^.*(/.*)"
  end
  return name:sub(1, open) .. parameter .. "]"
end

---@type swe.Parser
local function pytest_options(statuses)
  return function(line)
    local name, status = read_summary(line)
    statuses:set(name and without_folders(name), status)
  end
end

---@param text string
---@return string
local function single_spaced(text)
  return (with_plain_spaces(trim(text)):gsub("%s+", " "))
end

---@type swe.Parser
local function pytest_v2(statuses)
  return function(line)
    line = line:gsub("%[%d+m", ""):gsub("[\1-\31]", "")
    if has_status(line, starts_with) then
      if starts_with(line, "FAILED") then
        line = before(line, " - ")
      end
      local status, name = single_spaced(line):match "^(%S+) (.+)"
      if name and not counts_skips(status, before(name, " ")) then
        statuses:set(name, status)
      end
    elseif has_status(line, ends_with) then
      statuses:set(single_spaced(line):match "^(.+) (.+)")
    end
  end
end

---@type swe.Parser
local function seaborn(statuses)
  return function(line)
    if starts_with(line, "FAILED") then
      statuses:set(select(2, two_words(line)), "FAILED")
    elseif contains(line, " PASSED ") then
      local name, status = two_words(line)
      if status == "PASSED" then
        statuses:set(name, status)
      end
    elseif starts_with(line, "PASSED") then
      statuses:set(select(2, two_words(line)), "PASSED")
    end
  end
end

-- SymPy

local SYMPY_ENDINGS = { ok = "PASSED", F = "FAILED", E = "ERROR" }

---@type swe.Parser
local function sympy(statuses)
  return function(line)
    -- This is meant for "___ a.py:test_b ___", and gives way to any other status.
    if contains(line, ".py:") and contains(line, " ") then
      local banner = line:match("^ (.*) ", line:find " ")
      if banner and contains(banner, ".py:") and not statuses.by_name[banner] then
        statuses:set(banner, "FAILED")
      end
    end
    if contains(line, "test_") then
      line = trim(line)
      local status = SYMPY_ENDINGS[line:match "^test_.* (.*)"]
      if status then
        statuses:set((two_words(line)), status)
      end
    end
  end
end

-- Django

local VERSION_TEST = "--version is equivalent to version"
local MIGRATION = "Applying sites.0002_alter_domain_unique...test_no_migrations"
local PASSING_ENDINGS = { " ... ok", " ... OK", " ...  OK" }
local FAILURES = { { "FAIL", "FAILED" }, { "ERROR", "ERROR" } }

-- Each of these messages can come between a test's name and its "ok".
local DOTS = "()%s%.%.%.%s"
local INSTALLED = DOTS .. "Testing against Django installed in ()"
local SERVER_ERROR = DOTS .. "Internal Server Error: /()"
local NO_ISSUES = DOTS .. "System check identified no issues %(0 silenced%)$"

---Passes, for good, the tests whose "ok" has a line of its own after one of those messages.
---@type swe.Parser
local function django_messages(statuses)
  local second_last, last, installing, waiting = "", "", nil, {}

  ---@return string? name
  ---@return string rest of the line
  local function split_at(pattern, line, words)
    if not contains(line, words) then
      return nil, line
    end
    -- Either space beside the dots may be a line break.
    local text = second_last .. "\n" .. last .. "\n" .. line
    local dots, rest = text:match(pattern, math.max(#text - #line - #"\n...", 1))
    if not dots then
      return nil, line
    end
    return ("\n" .. text:sub(1, dots - 1)):match "^.*\n(.*)", rest and text:sub(rest) or ""
  end

  return function(line)
    if line == "ok" then
      for message, name in pairs(waiting) do
        statuses:settle(name, "PASSED")
        if message == INSTALLED then
          installing = nil
        end
      end
    end

    local rest = line
    if not installing then
      installing, rest = split_at(INSTALLED, line, "Testing against")
    end
    waiting[INSTALLED] = ends_with(rest, " silenced).") and installing or nil
    local name, path = split_at(SERVER_ERROR, line, "Internal Server")
    waiting[SERVER_ERROR] = ends_with(path, "/") and name or nil
    waiting[NO_ISSUES] = split_at(NO_ISSUES, line, "System check")
    second_last, last = last, line
  end
end

---@type swe.Parser
local function django(statuses)
  local read_messages, latest = django_messages(statuses), nil
  return function(line)
    read_messages(line)
    line = trim(line)
    if contains(line, VERSION_TEST) then
      statuses:set(VERSION_TEST, "PASSED")
    end
    if contains(line, " ... ") then
      latest = before(line, " ... ")
    end
    for _, ending in ipairs(PASSING_ENDINGS) do
      if ends_with(line, ending) then
        if starts_with(line, MIGRATION) then
          line = line:match "%.%.%.(.*)"
        end
        statuses:set(line:sub(1, -#ending - 1), "PASSED")
      end
    end
    if contains(line, " ... skipped") then
      statuses:set(before(line, " ... skipped"), "SKIPPED")
    end
    for _, failure in ipairs(FAILURES) do
      local word, status = failure[1], failure[2]
      if contains(line, word) then
        if ends_with(line, " ... " .. word) then
          statuses:set(before(line, " ... " .. word), status)
        end
        if starts_with(line, word .. ":") then
          statuses:set(select(2, two_words(line)), status)
        end
      end
    end
    if starts_with(line, "ok") then
      statuses:set(latest, "PASSED")
    end
  end
end

---By a row's `log_parser`.
---@type table<string, swe.Parser>
return {
  parse_log_astroid = pytest,
  parse_log_astropy = pytest_v2,
  parse_log_django = django,
  parse_log_flask = pytest,
  parse_log_marshmallow = pytest,
  parse_log_matplotlib = matplotlib,
  parse_log_pvlib = pytest,
  parse_log_pydicom = pytest_options,
  parse_log_pylint = pytest_options,
  parse_log_pytest = pytest,
  parse_log_pytest_options = pytest_options,
  parse_log_pytest_v2 = pytest_v2,
  parse_log_pyvista = pytest,
  parse_log_requests = pytest_options,
  parse_log_scikit = pytest_v2,
  parse_log_seaborn = seaborn,
  parse_log_sphinx = pytest_v2,
  parse_log_sqlfluff = pytest,
  parse_log_sympy = sympy,
  parse_log_xarray = pytest,
}
