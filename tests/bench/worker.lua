-- A contestant's process. It gets ready and prints an empty list; then, for each line that it
-- reads, it takes a turn and prints a JSON list of samples: { seconds =, bytes = }.
-- A peer that refuses this machine prints its reason, as a JSON string.
local sbx = require "sbx"

local Worker = {}
Worker.__index = Worker

local function quote(word)
  return "'" .. word:gsub("'", "'\\''") .. "'"
end

function Worker.start(argv, entry)
  local folder, words = sbx.fs.temporary_folder(), {}
  local turns, log = folder.path .. "/turns", folder.path .. "/log"
  for position, word in ipairs(argv) do
    words[position] = quote(word)
  end
  assert(sbx.host.exec({ "mkfifo", turns }).ok)
  local command = ("exec %s <%s 2>%s"):format(table.concat(words, " "), quote(turns), quote(log))
  local worker = setmetatable({ entry = entry, folder = folder, log = log, samples = {} }, Worker)
  worker.replies = assert(io.popen(command))
  worker.turns = assert(io.open(turns, "w"))
  worker:take_samples()
  return worker
end

function Worker:take_samples()
  local samples = sbx.json.decode(self.replies:read "l" or "")
  if type(samples) == "string" then
    self.refusal = samples
  elseif samples then
    table.move(samples, 1, #samples, #self.samples + 1, self.samples)
  else
    self.failure = sbx.text.clip(assert(sbx.fs.read(self.log)), 2000)
  end
end

function Worker:take_turn()
  sbx.sleep(0) -- to hear of Ctrl-C
  if not self.failure and not self.refusal then
    self.turns:write "\n"
    self.turns:flush()
    self:take_samples()
  end
end

-- Each has inherited the earlier ones' pipes, so all are closed before any is waited for.
function Worker.stop_all(workers)
  for _, worker in ipairs(workers) do
    worker.turns:close()
  end
  for _, worker in ipairs(workers) do
    local _ <close> = worker.folder
    if not worker.replies:close() then
      worker.failure = worker.failure or sbx.text.clip(assert(sbx.fs.read(worker.log)), 2000)
    end
  end
end

return Worker
