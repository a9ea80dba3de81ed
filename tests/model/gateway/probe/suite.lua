-- Each task's prompt is a bash script, from the JSON file in --data. It passes by calling `solve`.
local sbx = require "sbx"

local function own_status(field)
  return tonumber(assert(sbx.fs.read "/proc/self/status"):match("\n" .. field .. ":%s*(%d+)"))
end

return sbx.suite {
  name = "probe",
  image = { from = "debian:bookworm-20250520-slim" },
  answer_keys = { "teachers%-copy" },
  options = { decoy = { help = "A value to plant in the sandbox's environment.", default = "" } },

  tasks = function(options)
    return sbx.json.decode(assert(sbx.fs.read(options.data)))
  end,

  run = function(task, trial)
    local env = { BASH_ENV = "/probe/tools.sh", TASK = task.id, DECOY = trial.options.decoy }
    local box <close> = trial:workspace { env = env }
    box:upload(sbx.fs.beside ".", "/probe", { include = { "call.pl", "tools.sh" } })
    trial:save("whereabouts.json", sbx.json.encode { host = own_status "Pid", sandbox = box.name })
    return trial:solve(box, {
      prompt = task.script,
      reference = function()
        box:exec { "bash", "-c", "solve" }
      end,
      submit = function()
        return box:read "/tmp/answer" or ""
      end,
    })
  end,

  grade = function(_, answer)
    local details = { host_peak_bytes = own_status "VmHWM" * 1024 }
    return { score = answer == "hello\n" and 1 or 0, feedback = "solve", details = details }
  end,
}
