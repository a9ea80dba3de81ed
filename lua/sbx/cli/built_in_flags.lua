-- The flags that every suite has, in the groups that --help shows.
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local providers = require "sbx.model.providers"
local validate = require "sbx.util.validate"

---@class sbx.Flag
---@field [1] string its names, and then what its value is called if it takes one
---@field [2] string help
---@field [3]? sbx.Rule
---@field default? any
---@field repeats? boolean
---@field is_withheld? boolean by a command that has no use for it

local count = validate.integer(1)
local tool_mode = validate.one_of { "native", "fenced" }
local repairs = validate.integer(0, 1000)
local limit = limits.OF_SUITE

local shard = validate.rule("I/N, with I from 1 to N", function(value)
  local index, shards = value:match("^(%d+)/(%d+)$")
  index, shards = count(index), count(shards)
  return index and shards and index <= shards and { index = index, count = shards }
end)

local mapping = validate.rule("FROM=TO, two images' names", function(value)
  local from, to = value:match("^([^=]+)=([^=]+)$")
  return from and { from = from, to = to }
end)

local price = validate.rule("[MODEL=]IN,OUT[,CACHED[,CACHE_WRITE]], in dollars", function(value)
  local model, list = value:match("^(.+)=(.*)$")
  local words = {}
  for word in ((list or value) .. ","):gmatch("(.-),") do
    words[#words + 1] = word
  end
  local rates = #words >= 2 and #words <= 4 and validate.list(validate.number(0, 1e6))(words)
  return rates
    and {
      model = model,
      input = rates[1],
      output = rates[2],
      cached = rates[3],
      cache_write = rates[4],
    }
end)

---Whatever is not in this form may be the header's value, which no message may quote.
---@type sbx.Rule
local function header(value)
  local name, variable = value:match "^([%w_-]+)=([%a_][%w_]*)$"
  if not name then
    errors.usage "--header takes NAME=VARIABLE: a header, and the variable that holds its value"
  end
  return { name = name, variable = variable }
end

local json_object = validate.rule("a JSON object", function(value)
  local object = value:find("^%s*{") and json.decode(value)
  -- 1e999 can be read, but not written again.
  return pcall(json.encode, object) and object
end)

---@type { title: string, of_agents?: boolean, of_judges?: boolean, [integer]: sbx.Flag }[]
return {
  {
    title = "Tasks",
    { "--task GLOB", "Only tasks whose id matches.", repeats = true },
    { "--limit N", "Only the first N tasks.", count },
    { "--shard I/N", "Only every Nth task, from the Ith.", shard },
    { "--list", "Print the chosen tasks' ids, and stop." },
    { "--data SOURCE", "Where the suite's data is." },
    { "--seed N", "For suites that generate tasks.", validate.integer(0, 1 << 53), default = 0 },
    { "--attempts N", "Independent trials of each task.", validate.integer(1, 10000), default = 1 },
    { "--repairs N", "Further turns after a failed grade. Default: the suite's, or 0.", repairs },
  },
  {
    title = "Agent and model",
    of_agents = true,
    {
      "--agent NAME",
      "bash (the default with a model), oracle (without one), noop, claude-code, codex, "
        .. "mini-swe-agent, opencode, pi, command or FILE.lua. "
        .. "With --help, it adds the agent's own flags.",
    },
    { "--model NAME", "A model to score.", repeats = true },
    {
      "--api NAME",
      "chat, responses, messages, or auto to choose by the provider.",
      validate.one_of { "auto", "chat", "responses", "messages" },
      default = "auto",
    },
    { "--temperature T", "Sent with each request, if given.", validate.number(0, 100) },
    { "--top-p P", "Likewise.", validate.number(0, 1) },
    { "--reasoning-effort LEVEL", "Likewise." },
    { "--max-tokens N", "Likewise: the most tokens in one reply.", count },
    { "--extra-body JSON", "More fields for each request; null removes one.", json_object },
    { "--max-steps N", "The most model calls in a trial.", count, default = 100 },
    { "--max-trial-tokens N", "The most tokens in a trial, in and out.", count },
    { "--max-trial-cost DOLLARS", "The most that a trial may cost.", validate.number(1e-9, 1e9) },
    {
      "--max-repeats N",
      "End work that gets one output from one call N times in a row.",
      validate.integer(2),
    },
    { "--context-window N", "In tokens, where the endpoint does not tell.", count },
    {
      "--command-timeout TIME",
      "For each command of the agent.",
      validate.duration,
      default = 120,
    },
    {
      "--tool-mode MODE",
      "fenced suits models with no tool calls.",
      tool_mode,
      default = "native",
    },
  },
  {
    title = "Endpoint",
    of_agents = true,
    of_judges = true,
    { "--base-url URL", "Where the models are served; also OPENAI_BASE_URL." },
    {
      "--api-key-env NAME",
      "The variable that holds the key. Default: the provider's usual one, or OPENAI_API_KEY.",
    },
    {
      "--header NAME=VARIABLE",
      "Send this header, with that variable's value.",
      header,
      repeats = true,
    },
    {
      "--provider NAME",
      ("Who is behind a proxy: one of %s."):format(table.concat(providers.NAMES, ", ")),
      validate.one_of(providers.NAMES),
    },
    { "--judge-model NAME", "For a suite that has a model grade the work." },
    {
      "--price PRICES",
      "[MODEL=]IN,OUT[,CACHED[,CACHE_WRITE]]: dollars for a million tokens.",
      price,
      repeats = true,
    },
    { "--retries N", "Of a call that the provider fails.", validate.integer(0), default = 6 },
    {
      "--stall-timeout TIME",
      "The longest silence of the provider.",
      validate.duration,
      default = 600,
    },
  },
  {
    title = "For an agent with its own login",
    of_agents = true,
    { "--agent-env NAME", "Forward this variable to it.", repeats = true },
    { "--agent-home FOLDER", "Mount this folder of your home, writable.", repeats = true },
    { "--agent-workspace DIR", "Keep each trial's working folder under DIR." },
    { "--agent-network", "Turn its network on." },
  },
  {
    title = "Limits",
    { "--pids N", "Processes and threads in a sandbox.", limit.pids },
    { "--memory SIZE", "Such as 512m or 2G.", limit.memory },
    { "--cpus N", "Such as 2 or 0.5.", limit.cpus },
    { "--disk SIZE", "What a sandbox may write.", limit.disk },
    { "--time TIME", "The agent's clock, such as 90s or 10m.", limit.time },
    { "--show-config", "Print each limit and where it comes from, and stop." },
  },
  {
    title = "Running",
    { "-j --jobs N", "Trials at once. Default: what the engine has cores and memory for.", count },
    { "--out DIR", "The run folder. Default: a new one under runs/." },
    { "--resume DIR", "Go on with that run, as it was set up." },
    {
      "--trial-retries N",
      "Of a trial that the engine or this machine fails.",
      validate.integer(0, 100),
      default = 2,
    },
    {
      "--max-errors N",
      "Stop after this many errors in a row; 0 never does.",
      validate.integer(0),
      default = 8,
    },
    { "--engine NAME", "auto, docker, local or kubernetes; also SBX_ENGINE." },
    { "--registry HOST/PATH", "Where kubernetes keeps images; also SBX_REGISTRY." },
    { "--allow-unenforced", "Run even where a limit, or having no network, cannot hold." },
    { "--base-image FROM=TO", "Use TO wherever a recipe names FROM.", mapping, repeats = true },
    { "--ephemeral", "Keep none of the images that this run makes." },
    { "-h --help", "Print this, and stop." },
  },
}
