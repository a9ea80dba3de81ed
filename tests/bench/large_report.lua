-- Times the report of a made-up run of 5,000 trials, and its page in headless Chromium.
package.path = "tests/?.lua;tests/?/init.lua;" .. package.path
local made = require "report.made"
local sbx = require "sbx"
local support = require "support"

local TASKS, MODELS, COMMANDS = 1250, { "a", "b", "c", "d" }, 15

local TIMED = [[(() => {
  const start = performance.now();
  %s;
  document.body.offsetHeight;
  return performance.now() - start;
})()]]

local commands, scores = {}, {}
for step = 1, COMMANDS do
  commands[step] = { "make test", ("a line of the tests' output\n"):rep(70) }
end
local files = { ["trajectory.json"] = made.trajectory("Mend it.", commands) }
for _, model in ipairs(MODELS) do
  scores[model] = {}
  for task = 1, TASKS do
    scores[model]["task-" .. task] = { { score = math.random(0, 1), files = files } }
  end
end
local folder <close> = support.folder()
made.run(folder.path, scores)

for _, name in ipairs { "report.txt", "report.html" } do
  local timed = 'TIMEFORMAT="%U s user, %S s system"; time "$@" 2>/dev/null'
  local report = { support.PROGRAM, "report", ".", "--out", name }
  local result = sbx.host.exec(
    { "bash", "-c", timed, "-", table.unpack(report) },
    { cwd = folder.path }
  )
  io.write(
    ("%s, %d bytes: %s"):format(name, #sbx.fs.read(folder.path .. "/" .. name), result.stderr)
  )
end

local steps = {
  { open = "file://" .. folder.path .. "/report.html" },
  { evaluate = "performance.getEntriesByName('first-contentful-paint')[0].startTime" },
  { evaluate = "performance.getEntriesByType('navigation')[0].domComplete" },
  { evaluate = TIMED:format "filters.words.value = '1'; drawGrid()" },
  { evaluate = TIMED:format "openTrial(4000)" },
}
local browser = { "python3", "-B", "tests/report/slow/browser.py" }
local seen = sbx.json.decode(sbx.host.exec(browser, { stdin = sbx.json.encode(steps) }).stdout)
local figures = "first paint %.0f ms, all loaded %.0f ms, filter %.0f ms, open a trial %.0f ms"
print(figures:format(table.unpack(seen.values)))
