-- Files from the web, kept in the user's cache. A download that is cut off goes on from there.
local sbx = require "sbx"

local download = {}

---@class patcheval.Download
---@field url string
---@field title string what the user knows it as
---@field sha256? string without it, what the URL gives must never change
---@field headers? table<string, string>

local MAX_FILE = 1 << 30 -- all that sbx.fs.read takes
local SECONDS_BETWEEN_REPORTS = 3
local PARTIAL_CONTENT, BAD_RANGE = 206, 416

---@param title string
---@return fun(done: integer, total?: integer)
local function progress(title)
  local reported = sbx.now()
  return function(done, total)
    if sbx.now() - reported >= SECONDS_BETWEEN_REPORTS then
      reported = sbx.now()
      local whole = total and (" of %.1f"):format(total / 2 ^ 20) or ""
      sbx.log("Downloading %s: %.1f%s MiB", title, done / 2 ^ 20, whole)
    end
  end
end

---Adds to the file whatever it still lacks.
---@param wanted patcheval.Download
---@param path string
---@return string? problem
local function complete(wanted, path)
  local file <close> = assert(io.open(path, "ab"))
  file:setvbuf("no")
  local had = assert(file:seek("end"))
  local headers = { Range = had > 0 and ("bytes=%d-"):format(had) or nil }
  for name, value in pairs(wanted.headers or {}) do
    headers[name] = value
  end

  local report, received = progress(wanted.title), 0
  local response, problem = sbx.http.request {
    url = wanted.url,
    headers = headers,
    follow_redirects = true,
    timeout = "12h",
    idle_timeout = "2m",
    on_data = function(chunk, head)
      if had > 0 and head.status ~= PARTIAL_CONTENT then
        assert(io.open(path, "wb")):close()
        had = 0
      end
      received = received + #chunk
      local length = tonumber(head.headers["content-length"] or "")
      if had + math.max(received, length or 0) > MAX_FILE then
        sbx.fs.remove(path)
        sbx.usage_error("cannot download %s: it is over %d GiB", wanted.title, MAX_FILE >> 30)
      end
      assert(file:write(chunk))
      report(had + received, length and had + length)
    end,
  }
  if not response then
    return problem .. "; run again to go on from there"
  end
  local was_whole = had > 0 and response.status == BAD_RANGE
  if response.status // 100 ~= 2 and not was_whole then
    return ("the server answers %d"):format(response.status)
  end
end

---@param wanted patcheval.Download
---@param path string
---@return string? problem
local function verify(wanted, path)
  local found = sbx.sha256(assert(sbx.fs.read(path)))
  if found ~= (wanted.sha256 or found) then
    sbx.fs.remove(path)
    return ("its checksum is %s, not %s"):format(found, wanted.sha256)
  end
end

---@param wanted patcheval.Download
---@return string? bytes
---@return string? problem
function download.read(wanted)
  local name, problem = wanted.sha256 or ("url-" .. sbx.sha256(wanted.url)), nil
  local cached, folder = pcall(sbx.fs.cached, "downloads/" .. name, function(partial)
    sbx.log("Downloading %s", wanted.title)
    problem = complete(wanted, partial .. "/content") or verify(wanted, partial .. "/content")
    assert(not problem)
  end)
  if problem then
    return nil, ("cannot download %s: %s"):format(wanted.title, problem)
  elseif not cached then
    error(folder, 0)
  end
  return sbx.fs.read(folder .. "/content")
end

return download
