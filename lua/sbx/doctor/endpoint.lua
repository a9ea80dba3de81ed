-- The endpoint, its key and its models, checked as a run checks them.
local check = require "sbx.check"
local errors = require "sbx.errors"
local models = require "sbx.cli.models"
local text = require "sbx.text"

local NAMES_SHOWN = 300

---@param given table
---@return sbx.Finding
local function examine(given)
  local endpoint = models.endpoint(given)
  local address, wanted = endpoint:address(), table.concat(given.model, ", ")
  if wanted ~= "" then
    endpoint:check(given.model)
    return { level = "ok", subject = "endpoint", fact = endpoint:address() .. " serves " .. wanted }
  end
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
  if not (given.base_url or check.name(os.getenv "OPENAI_BASE_URL") or given.model[1]) then
    local mend = "to score a model, give --base-url or set OPENAI_BASE_URL"
    return report { level = "note", subject = "endpoint", fact = "none is named", mend = mend }
  end
  local finding, problem = errors.returning(errors.of_usage, function()
    return examine(given)
  end)
  local mend = ("correct --base-url, --model or the key in %s"):format(given.api_key_env)
  report(finding or { level = "FAIL", subject = "endpoint", fact = problem, mend = mend })
end
