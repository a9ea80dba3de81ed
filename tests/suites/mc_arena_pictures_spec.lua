local Shape = require "mc-arena.shape"
local keep = require "mc-arena.keep"
local render = require "mc-arena.render"
local sbx = require "sbx"

local function build_of(blocks)
  local build = Shape.new()
  for _, block in ipairs(blocks) do
    build:set(table.unpack(block))
  end
  return build
end

local function hue_of(red, green, blue)
  return red > 2 * green and red > 2 * blue and "red"
    or blue > 2 * red and blue > 2 * green and "blue"
end

-- Where a picture's red and blue pixels are on average, and how many each shade has.
local function patches(picture)
  local found = {}
  for at = 0, picture.width * picture.height - 1 do
    local red, green, blue = picture.pixels:byte(3 * at + 1, 3 * at + 3)
    local hue = hue_of(red, green, blue)
    if hue then
      local patch = found[hue] or { x = 0, y = 0, count = 0, shades = {} }
      found[hue], patch.count = patch, patch.count + 1
      patch.x = patch.x + (at % picture.width - patch.x) / patch.count
      patch.y = patch.y + (at // picture.width - patch.y) / patch.count
      patch.shades[red] = (patch.shades[red] or 0) + 1
    end
  end
  return found
end

describe("mc-arena's pictures", function()
  local encode = sbx.png.encode
  before_each(function()
    sbx.png.encode = function(picture)
      return picture
    end
  end)
  after_each(function()
    sbx.png.encode = encode
  end)

  it("put each block where it belongs, in its colour", function()
    local views = render.pictures(build_of { { 0, 0, 0, "red_wool" }, { 9, 6, 2, "blue_wool" } })
    for view, blue_is_higher in pairs { iso = true, side = true, top = false } do
      local found = patches(views[view])
      assert.is_true(found.blue.x > found.red.x, view)
      assert.equal(blue_is_higher, found.blue.y < found.red.y, view)
    end
  end)

  it("hide what is behind a block, but not what is behind glass", function()
    for view, ahead in pairs { iso = { 1, 1, 1 }, side = { 0, 0, 1 }, top = { 0, 1, 0 } } do
      local function seen(hidden, cover)
        local x, y, z = table.unpack(ahead)
        return render.pictures(build_of { { 0, 0, 0, hidden }, { x, y, z, cover } })[view].pixels
      end
      assert.is_true(seen("red_wool", "stone") == seen("blue_wool", "stone"), view)
      assert.is_true(seen("red_wool", "glass") ~= seen("blue_wool", "glass"), view)
    end
  end)

  it("light a cube's three faces differently", function()
    local red, faces = patches(render.pictures(build_of { { 5, 0, 5, "red_wool" } }).iso).red, 0
    for _, count in pairs(red.shades) do
      faces = faces + (count > red.count / 4 and 1 or 0)
    end
    assert.equal(3, faces)
  end)

  it("fit the whole volume", function()
    local corners = {}
    for corner = 0, 7 do
      corners[corner + 1] =
        { (corner & 1) * 31, (corner >> 1 & 1) * 31, (corner >> 2) * 31, "red_wool" }
    end
    local views = render.pictures(build_of(corners))
    assert.same({ 1920, 640 }, { views.views.width, views.views.height })
    for _, view in ipairs { "iso", "side", "top" } do
      local red = patches(views[view]).red
      assert.near(320, red.x, 8, view)
      assert.near(320, red.y, 8, view)
    end
  end)

  it("are skipped, with nothing raised, if they cannot be drawn", function()
    sbx.png.encode = error
    local saved, details = {}, {}
    local trial = {
      turn = 1,
      log = function() end,
      save = function(_, name)
        table.insert(saved, name)
      end,
    }
    keep.files(trial, "print()", build_of { { 0, 0, 0, "dirt" } }, details)
    assert.same({ render_status = "skipped", skip_reason = "render_error" }, details)
    assert.same({ "build-1.py", "blocks-1.json" }, saved)
  end)
end)
