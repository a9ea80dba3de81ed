-- The HTML report, in headless Chromium.
local made = require "report.made"
local sbx = require "sbx"
local support = require "support"

local MARKUP = '</script><img src=x onerror="ran=1"><script>ran=1</script><!-- {{script}}'

-- Makes the page of the run in a folder, and gives what the steps evaluate to. The page may ask
-- for nothing but itself, and may raise nothing.
local function browse(folder, steps)
  made.report(folder, { ".", "--out=page.html" })
  local url = "file://" .. folder.path .. "/page.html"
  for _, step in ipairs(steps) do
    step.open = step.open and url .. step.open
  end
  local program = { "python3", "-B", "tests/report/slow/browser.py" }
  local result = sbx.host.exec(program, { stdin = sbx.json.encode(steps), timeout = 600 })
  local seen = assert(sbx.json.decode(result.stdout), result.stderr)
  assert.same({}, seen.problems)
  assert.is_true(#seen.requests > 0)
  for _, request in ipairs(seen.requests) do
    assert.equal(url, request)
  end
  return seen.values
end

local function texts(selector)
  return {
    evaluate = ("[...document.querySelectorAll('%s')].map(e => e.textContent)"):format(selector),
  }
end

local function choose(name, value)
  local source = [[
    document.forms[0].%s.value = "%s";
    document.forms[0].dispatchEvent(new Event("input"))]]
  return { evaluate = source:format(name, value) }
end

local TASKS = texts "#grid tbody th"

local function small_run()
  local folder = support.folder()
  local failure = {
    score = 0,
    group = "go",
    reason = "tests_failed",
    details = {
      checkpoints = { { id = "built", passed = true }, { id = "merged", passed = false } },
    },
    files = {
      ["trajectory.json"] = made.trajectory("Mend it.", { { "make", "1 failed" } }),
      ["start.tar"] = sbx.archive.pack(sbx.tree { code = "old\n" }),
      ["submission-1.tar"] = sbx.archive.pack(sbx.tree { code = "new\n" }),
      ["grader.log"] = "expected 4",
      ["front-1.png"] = sbx.png.encode { width = 3, height = 2, pixels = ("rgb"):rep(6) },
    },
  }
  made.run(folder.path, {
    large = {
      a = { { score = 1, group = "go" } },
      b = { { score = 1, group = "c", metered = false } },
      c = { "error" },
      d = { 0.5 },
    },
    small = { a = { failure }, b = { { score = 1, group = "c" } }, c = { 0 } },
  })
  return folder
end

describe("the page", function()
  it("draws each score and interval where they belong, and filters the grid", function()
    local folder <close> = small_run()
    local values = browse(folder, {
      { open = "" },
      {
        evaluate = [[[...document.querySelectorAll(".track")].map((track) => {
          const [whole, range, point] = [track, ...track.children]
            .map((e) => e.getBoundingClientRect());
          return [range.left, point.left + point.width / 2, range.right]
            .map((x) => (x - whole.left) / whole.width);
        })]],
      },
      { click = "#by-group" },
      texts "#chart .name",
      choose("show", "differing"),
      TASKS,
      choose("show", "flagged"),
      TASKS,
      choose("show", "unscored"),
      TASKS,
      choose("show", "all"),
      choose("group", "c"),
      TASKS,
      choose("group", ""),
      { click = "[name=words]" },
      { type = "TESTS_f" },
      TASKS,
      { click = "[name=figures]" },
      { evaluate = "document.body.innerText" },
    })
    for position, row in ipairs(made.json(folder, { "." }).rows) do
      for mark, share in ipairs { row.interval.low, row.score, row.interval.high } do
        assert.near(share, values[1][position][mark], 0.005)
      end
    end
    assert.same({ "large", "go", "c", "small", "go", "c" }, values[2])
    local filtered = { values[4], values[6], values[8], values[11], values[13] }
    assert.same({ { "a" }, { "b" }, { "c", "d" }, { "b" }, { "a" } }, filtered)
    support.assert_contains(values[14], "small does worse than large on a.")
  end)

  it("opens a trial with its picture, checkpoints, trajectory, diff and log", function()
    local folder <close> = small_run()
    local values = browse(folder, {
      { open = "" },
      { click = "#grid .fail" },
      {
        evaluate = [[const picture = document.images[0];
          picture.decode().then(() => [picture.naturalWidth, picture.naturalHeight])]],
      },
      texts "#parts .removed",
      { click = "[name=trajectory]" },
      texts "#parts pre",
      { click = "[name=submission]" },
      texts "#parts .removed, #parts .added",
      { click = "[name=grader]" },
      texts "#parts pre",
      { key = "ArrowRight" },
      texts "#trial-title",
      { key = "Escape" },
      { evaluate = "document.querySelector('dialog').open" },
      { open = "#trial=2" },
      texts "dialog[open] .badge",
    })
    assert.same({
      { 3, 2 },
      { "✗ merged\n" },
      { "Mend it.", "make", "1 failed" },
      { "-old\n", "+new\n" },
      { "expected 4" },
      { "b" },
      false,
      { "error" },
    }, values)
  end)

  it("shows markup from models and tasks as text", function()
    local folder <close> = support.folder()
    local files = { ["trajectory.json"] = made.trajectory(MARKUP, { { MARKUP, MARKUP } }) }
    local result =
      { score = 0, reason = MARKUP, group = MARKUP, details = { [MARKUP] = MARKUP }, files = files }
    made.run(folder.path, { [MARKUP] = { [MARKUP] = { result } } })
    local inert = { evaluate = "[document.images.length, window.ran === undefined]" }
    local values = browse(folder, {
      { open = "#trial=0" },
      inert,
      TASKS,
      { click = "[name=trajectory]" },
      texts "#parts pre",
      inert,
    })
    assert.same({ { 0, true }, { MARKUP }, { MARKUP, MARKUP, MARKUP }, { 0, true } }, values)
  end)

  it("has readable contrast in light and dark, and fits a phone", function()
    local folder <close> = small_run()
    local look = {
      evaluate = [[(() => {
      const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((v) => v / 255)
        .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
        .reduce((sum, v, at) => sum + v * [0.2126, 0.7152, 0.0722][at], 0.05);
      const ground = (e) => {
        const colour = getComputedStyle(e).backgroundColor;
        return colour.startsWith("rgba") ? ground(e.parentElement) : light(colour);
      };
      const ratios = [...document.querySelectorAll("main *, dialog *")]
        .filter((e) => e.firstChild?.nodeType === Node.TEXT_NODE)
        .map((e) => light(getComputedStyle(e).color) / ground(e));
      const contrast = Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
      const width = document.documentElement.scrollWidth;
      return { ground: ground(document.body), contrast, width };
    })()]],
    }
    local values = browse(
      folder,
      { { open = "#trial=4" }, look, { open = "#trial=4", scheme = "dark", width = 380 }, look }
    )
    assert.is_true(values[1].ground > 0.9 and values[2].ground < 0.1)
    assert.is_true(values[1].contrast >= 4.5 and values[2].contrast >= 4.5, sbx.json.encode(values))
    assert.equal(380, values[2].width)
  end)

  it("holds 5,000 trials, and draws the grid a page at a time", function()
    local folder <close> = support.folder()
    local scores = { m = {}, n = {} }
    for name, tasks in pairs(scores) do
      for task = 1, 2500 do
        local files = { ["grader.log"] = ("log of %s %d"):format(name, task) }
        tasks[("t%04d"):format(task)] = { { score = task % 2, files = files } }
      end
    end
    made.run(folder.path, scores)
    local marks = { evaluate = "document.querySelectorAll('#grid button').length" }
    local values = browse(folder, {
      { open = "" },
      marks,
      { click = "#more" },
      marks,
      { click = "[name=words]" },
      { type = "t2500" },
      { click = "#grid td:last-child button" },
      { click = "[name=grader]" },
      texts "#parts pre",
    })
    assert.same({ 1500, 3000, { "log of n 2500" } }, values)
  end)
end)
