-- sbx-lua report RUN...: scores and compares runs. It changes and locks none of them.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local flags = require "sbx.cli.flags"
local fs = require "sbx.host.fs"
local harbor = require "sbx.report.harbor"
local reports = require "sbx.report"
local validate = require "sbx.util.validate"

---@alias sbx.ReportFormat fun(report: sbx.Report, options: sbx.ReportOptions, write: function)

local FORMAT_OF_ENDING =
  { txt = "table", json = "json", csv = "csv", md = "markdown", html = "html", htm = "html" }

local COMMAND = {
  usage = "report RUN... [flags]",
  description = "Scores runs, and compares their models on the tasks that they have in common.",
  most_words = math.huge,
  needs_word = "name a run folder, as in: sbx-lua report runs/NAME",
  {
    "--format NAME",
    "table, json, csv, markdown, html or harbor. Default: by the ending of --out, or table.",
    validate.one_of { "table", "json", "csv", "markdown", "html", "harbor" },
  },
  { "-o --out FILE", "Write it there, and not to stdout. For harbor, a new folder." },
  { "--task GLOB", "Only these tasks. For one task, the table tells each trial.", repeats = true },
  { "--model NAME", "Only this model.", repeats = true },
  { "--attempt N", "Only this attempt at each task.", validate.integer(1) },
  { "--baseline NAME", "The model that the others are compared with. Default: the first." },
  { "--trials", "List every trial." },
  { "--full", "Shorten no list, and no log but to fit a page." },
  { "--max-size SIZE", "Of a page; trials are shortened to fit. Default: 64m.", validate.size },
}

local DEFAULT_SIZE = 64 << 20

---The reader, such as head, has had enough.
local BROKEN_PIPE = 32

---@param given table
---@return sbx.ReportFormat
local function choose_format(given)
  local ending = given.out and given.out:lower():match "%.(%w+)$"
  local name = given.format or FORMAT_OF_ENDING[ending or "txt"]
  if not name then
    errors.usage("no format ends in .%s; name one with --format", ending)
  end
  return (require("sbx.report.formats." .. name))
end

---@param path string
local function check_destination(path)
  local folder, name = path:match "^(.-)([^/]*)$"
  local is_of_a_run = name == "run.json" or name == "results.jsonl" or name == "summary.json"
  if name == "" or fs.kind(path) == "folder" then
    errors.usage("%s is a folder; give --out a file", path)
  elseif is_of_a_run and fs.kind(folder .. "run.json") then
    errors.usage("%s belongs to a run; give --out another file", path)
  end
end

---@param path? string
local function check_job_folder(path)
  path = path or errors.usage "--format harbor writes a folder; name it, as in: --out jobs/NAME"
  local names = fs.list(path)
  if fs.kind(path) and (not names or names[1]) then
    errors.usage("%s already exists; give --out a new or empty folder", path)
  end
end

---@param document string
---@param path? string
local function deliver(document, path)
  local written, problem, code
  if path then
    written, problem = core.write_file(path, document, {})
  else
    io.stdout:setvbuf "no"
    written, problem, code = io.stdout:write(document)
  end
  if not written and code ~= BROKEN_PIPE then
    errors.usage("cannot write the report: %s", problem)
  end
end

return flags.command(COMMAND, function(given)
  if given.format == "harbor" then
    check_job_folder(given.out)
    harbor.write(reports.of(given, given), given.out)
    return 0
  elseif given.out then
    check_destination(given.out)
  end
  given.max_size = given.max_size or DEFAULT_SIZE
  local format, pieces = choose_format(given), {}
  format(reports.of(given, given), given, function(piece)
    pieces[#pieces + 1] = piece
    concurrent.sleep(0) -- hears Ctrl-C
  end)

  deliver(table.concat(pieces), given.out)
  return 0
end)
