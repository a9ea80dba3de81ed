-- The user's kubectl, and so their kubeconfig's context and namespace.
local errors = require "sbx.util.errors"
local host = require "sbx.host.exec"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local kubectl = {}

local NOT_STARTED = 127

---@param format string
---@return any never
function kubectl.fail(format, ...)
  error(errors.new("remote", "infrastructure", format:format(...)))
end

---@return any never
function kubectl.refuse_missing()
  return errors.usage "--on kubernetes needs kubectl, which is not on PATH"
end

---@param arguments string[]
---@param options? sbx.HostOptions
---@return string? stdout
---@return string? complaint
function kubectl.try(arguments, options)
  local result, message = errors.returning(errors.of_outside, function()
    return host.exec({ "kubectl", table.unpack(arguments) }, options)
  end)
  if not result then
    return nil, message
  elseif result.ok then
    return result.stdout
  elseif result.code == NOT_STARTED and arguments[1] ~= "exec" then
    kubectl.refuse_missing()
  end
  -- Its own log says the same, several times over.
  local said = ("\n" .. result.stderr)
    :gsub("\n[EW]%d%d%d%d [^\n]*", "")
    :gsub("\nWarning: [^\n]*", "")
  return nil, text.line(said, 2000)
end

---@param arguments string[]
---@param options? sbx.HostOptions
---@return string stdout
function kubectl.run(arguments, options)
  local output, complaint = kubectl.try(arguments, options)
  return output or kubectl.fail("kubectl %s: %s", arguments[1], complaint)
end

---Manifests go by stdin, and unlike `apply` this keeps no copy of them in an annotation.
---@param manifest table
---@param ... string more flags
---@return string? uid
---@return string? complaint
function kubectl.create(manifest, ...)
  local arguments = { "create", "--filename=-", "--output=jsonpath={.metadata.uid}", ... }
  return kubectl.try(arguments, { stdin = json.encode(manifest) })
end

---Returns once they are gone, if they were there.
---@param ... string what to delete
function kubectl.delete(...)
  kubectl.run { "delete", "--ignore-not-found", "--timeout=5m", ... }
end

---Some fields of each object, since whole ones would soon be too much to read.
---@param arguments string[] what to get
---@param fields table<any, string> JSONPaths by name
---@return table<any, string>[] rows with "" for what an object lacks
function kubectl.rows(arguments, fields)
  local names, template = text.sorted_keys(fields), {}
  for position, name in ipairs(names) do
    template[position] = ('{%s}{"\\x1f"}'):format(fields[name])
  end
  local output = ('--output=jsonpath={range .items[*]}%s{"\\x1e"}{end}'):format(
    table.concat(template)
  )
  local rows = {}
  for line in kubectl.run({ "get", output, table.unpack(arguments) }):gmatch "(.-)\x1e" do
    local row, values = {}, line:gmatch "(.-)\x1f"
    for _, name in ipairs(names) do
      row[name] = values()
    end
    rows[#rows + 1] = row
  end
  return rows
end

---@return string context
---@return string namespace
function kubectl.place()
  local fields = "--output=jsonpath={.current-context} {.contexts[0].context.namespace}"
  local output, complaint = kubectl.try { "config", "view", "--minify", fields }
  if not output then
    errors.usage("kubectl has no cluster to use: %s", complaint)
  end
  local context, namespace = assert(output):match "^(.*) (%S*)$"
  return context, namespace ~= "" and namespace or "default"
end

return kubectl
