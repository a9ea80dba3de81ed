-- The endpoint, its key and its models, checked as a run checks them.
local config_file = require "sbx.cli.config"
local discovery = require "sbx.model.discovery"
local errors = require "sbx.util.errors"
local models = require "sbx.run.models"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local NAMES_SHOWN = 300

---@param given table
---@param name string
---@return sbx.Finding
local function examine_model(given, name)
  local model = models.named(name, config_file.load().models[name], given, {})
  discovery.examine(model)
  local fact = ("%s serves %s, on the %s API"):format(model.endpoint:address(), name, model.api)
  return { level = "ok", subject = "endpoint", fact = fact }
end

---@param given table
---@return sbx.Finding
local function examine_list(given)
  local endpoint = models.endpoint(given, {}, {})
  local address = endpoint:address()
  local listed, response = endpoint:list_models()
  if listed then
    local names = text.line(table.concat(text.sorted_keys(listed), ", "), NAMES_SHOWN)
    local fact = ("%s lists %s"):format(endpoint:address(), next(listed) and names or "no model")
    return { level = "ok", subject = "endpoint", fact = fact }
  elseif response.status == 401 or response.status == 403 then
    errors.usage("%s", endpoint:describe_refusal(response.status, response.body))
  end
  return {
    level = "warn",
    subject = "endpoint",
    fact = ("%s answers HTTP %d, with no list of models"):format(address, response.status),
    mend = "check the URL, and give --model to try a request for one token",
  }
end

---@type sbx.Examination
return function(given, report)
  if not (given.base_url or validate.name(os.getenv "OPENAI_BASE_URL") or given.model[1]) then
    local mend = "to score a model, give --base-url or set OPENAI_BASE_URL"
    return report { level = "note", subject = "endpoint", fact = "none is named", mend = mend }
  end
  for position = 1, math.max(#given.model, 1) do
    local name = given.model[position]
    local finding, problem = errors.returning(errors.of_usage, function()
      return name and examine_model(given, name) or examine_list(given)
    end)
    local mend = "correct --base-url, --model or the key"
    report(finding or { level = "FAIL", subject = "endpoint", fact = problem, mend = mend })
  end
end
