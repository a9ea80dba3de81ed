-- Whether mc-arena's checks accept honest builds and refuse the rest. No sandbox is needed.
local Shape = require "mc-arena.shape"
local briefs = require "mc-arena.briefs"
local extract = require "mc-arena.extract"
local output = require "mc-arena.output"
local sbx = require "sbx"

local abs, max = math.abs, math.max

local tasks = {}
for _, task in ipairs(briefs.load()) do
  tasks[task.id] = task
end

local function hypot(a, b, c)
  return math.sqrt(a * a + b * b + (c or 0) ^ 2)
end

-- As in the references, x and z are counted from the middle. `true` stands for stone.
local function design(block_at)
  local build = Shape.new()
  for cell = 0, 32767 do
    local x, y, z = cell & 31, cell >> 10, cell >> 5 & 31
    local name = block_at(x - 16, y, z - 16)
    if name then
      build:set(x, y, z, name == true and "stone" or name)
    end
  end
  return build
end

local references = {}
local function reference(id)
  if not references[id] then
    local source = assert(extract.script(tasks[id].reference))
    references[id] = assert(output.read(sbx.host.exec({ "python3", "-c", source }).stdout)).build
  end
  return references[id]
end

-- The names of the checks that fail, in order.
local function unmet(id, build)
  local names = {}
  tasks[id].inspect(build, function(name, holds)
    names[#names + 1] = not holds and name or nil
  end)
  return table.concat(names, " ")
end

-- Each is unlike its brief's reference in form and, where the brief allows it, in material.
local OTHER_READINGS = {
  staircase = function(x, y, z) -- treads alone
    return y < 10 and x == y and abs(z) <= 1 and "oak_stairs"
  end,
  ["step-pyramid"] = function(x, y, z) -- hollow
    return max(abs(x), abs(z)) == 7 - y and "smooth_sandstone"
  end,
  rainbow = function(x, y, z) -- as small as is allowed
    local bands = { "magenta", "light_blue", "lime", "yellow", "orange", "red" }
    local band = bands[math.floor(hypot(z + 0.5, y)) - 3]
    return x == 0 and band and band .. "_wool"
  end,
  globe = function(x, y, z) -- even, thick and in mid-air
    local distance = hypot(x + 0.5, y - 15.5, z + 0.5)
    return distance <= 8 and distance > 6 and "glass"
  end,
  tree = function(x, y, z) -- a fir
    return x == 0 and z == 0 and y < 10 and "spruce_log"
      or y >= 3 and hypot(x, z) <= (11 - y) / 2 and "spruce_leaves"
  end,
  well = function(x, y, z) -- two posts and a flat roof
    local ring = max(abs(x + 0.5), abs(z + 0.5))
    return y == 0 and ring < 1 and "water"
      or ring < 2 and (y == 0 or y == 3 or y < 3 and z == 0 and abs(x + 0.5) > 1)
  end,
  cottage = function(x, y, z) -- the least room, no floor, a hipped roof
    local ring = max(abs(x), abs(z))
    if y >= 3 then
      return ring == 6 - y
    end
    return ring == 3
      and not (x == 3 and z == 0 and y < 2)
      and (y == 1 and x == 0 and "glass_pane" or true)
  end,
  watchtower = function(x, y, z) -- round, with floors, a door and torches
    local wall = abs(hypot(x, z) - 4) < 0.5
    if y >= 20 then
      local merlon = wall and math.floor(math.atan(z, x) / math.pi * 8) % 2 == 0
      return merlon and (y == 20 or y == 21 and "torch")
    end
    return x == -4 and z == 0 and y >= 1 and y <= 2 and "oak_door"
      or wall
      or y % 6 == 0 and hypot(x, z) < 4
  end,
  ["arched-bridge"] = function(x, y, z) -- a thin hump over a river, with fence posts
    local deck = math.floor(6 * math.cos(z / 12 * math.pi / 2) + 0.5)
    local within = abs(z) <= 12 and abs(x) <= 1
    return within and (y == deck or x ~= 0 and y == deck + 1 and "oak_fence")
      or y == 0 and abs(z) < 5 and "water"
  end,
  ["spiral-stairs"] = function(x, y, z) -- single blocks, exactly two turns
    local around =
      { { 1, 0 }, { 1, 1 }, { 0, 1 }, { -1, 1 }, { -1, 0 }, { -1, -1 }, { 0, -1 }, { 1, -1 } }
    local step = around[y % 8 + 1]
    return y < 16 and (x == 0 and z == 0 or x == step[1] and z == step[2])
  end,
  ["linked-rings"] = function(x, y, z) -- thin and square
    return y == 4 and max(abs(x), abs(z)) == 4 and "gold_block"
      or x == 0 and max(abs(y - 4), abs(z - 4)) == 4 and "iron_block"
  end,
  castle = function(x, y, z) -- round towers, a keep and a paved yard
    local ring, gate = max(abs(x), abs(z)), x < 0 and abs(z) <= 1 and y >= 1 and y <= 3
    return hypot(abs(x) - 11, abs(z) - 11) < 2.5 and y < 8
      or ring == 11 and y < 5 and not gate
      or ring <= 3 and y < 14
      or ring < 11 and y == 0
  end,
  windmill = function(x, y, z) -- a square tower, and a plain cross on its west side
    local near, far = math.min(abs(z), abs(y - 12)), max(abs(z), abs(y - 12))
    if x == -3 then
      return far <= 7 and near <= 1 and (near == 0 and "oak_fence" or "red_wool")
    end
    return max(abs(x), abs(z)) == 2 and y < 14
  end,
}

-- Changes to a reference, each with the checks that it must fail. A change returns the block that
-- is to stand at a position, given the one that does.
local FLAWS = {
  {
    "quartz-column",
    "quartz",
    function(_, y, _, name)
      return name and y == 5 and "calcite" or name
    end,
  },
  {
    "quartz-column",
    "column",
    function(_, y, _, name)
      return y < 11 and name
    end,
  },
  {
    "chessboard",
    "alternates",
    function(x, _, _, name)
      return name and (x % 2 == 0 and "white_wool" or "black_wool")
    end,
  },
  {
    "display-case",
    "closed",
    function(x, y, z, name)
      return not (x == 0 and z == 0 and y == 6) and name
    end,
  },
  {
    "display-case",
    "exhibit",
    function(_, _, _, name)
      return name == "glass" and name
    end,
  },
  {
    "staircase",
    "climbs",
    function(_, y, z, name)
      return not (y == 4 and z == 0) and name
    end,
  },
  {
    "step-pyramid",
    "steps",
    function(x, y, z, name)
      return name or x == 7 and y == 1 and z == 7 and "sandstone"
    end,
  },
  {
    "rainbow",
    "order",
    function(_, _, _, name)
      return ({ blue_wool = "green_wool", green_wool = "blue_wool" })[name] or name
    end,
  },
  {
    "rainbow",
    "arches",
    function(_, y, _, name)
      return y > 3 and name
    end,
  },
  {
    "globe",
    "hollow",
    function(x, _, z, name)
      return (x ~= 0 or z ~= 0) and name
    end,
  },
  {
    "globe",
    "round",
    function(x, y, z)
      return max(abs(x), abs(y - 8), abs(z)) == 8
    end,
  },
  {
    "tree",
    "raised",
    function(x, y, z, name)
      return name or y == 1 and hypot(x, z) < 2 and "oak_leaves"
    end,
  },
  {
    "tree",
    "narrows",
    function(_, y, _, name)
      return y < 10 and name
    end,
  },
  {
    "well",
    "held",
    function(x, y, z, name)
      return not (x == 2 and y == 1 and z == 0) and name
    end,
  },
  {
    "well",
    "roof",
    function(_, y, _, name)
      return y ~= 3 and name
    end,
  },
  {
    "well",
    "posts",
    function(x, y, z, name)
      return name or y < 5 and max(abs(x), abs(z)) == 2
    end,
  },
  {
    "cottage",
    "doorway",
    function(_, _, _, name)
      return name == "spruce_door" or name
    end,
  },
  {
    "cottage",
    "windows",
    function(_, _, _, name)
      return name == "glass" or name
    end,
  },
  {
    "cottage",
    "pitched",
    function(x, y, z, name)
      return y < 5 and name or y == 5 and abs(x) <= 5 and abs(z) <= 4
    end,
  },
  {
    "watchtower",
    "hollow doorway",
    function(x, y, z, name)
      return name or y < 18 and max(abs(x), abs(z)) < 3
    end,
  },
  {
    "watchtower",
    "doorway",
    function(x, y, z, name)
      return name or x == 0 and z == 3 and y == 1
    end,
  },
  {
    "watchtower",
    "battlements",
    function(_, y, _, name)
      return y < 20 and name
    end,
  },
  {
    "arched-bridge",
    "gap arch railings",
    function(x, y, z, name)
      return name or z == 0 and y < 7 and abs(x) < 9
    end,
  },
  {
    "arched-bridge",
    "arch",
    function(x, y, _, name)
      return not (abs(x) < 8 and y < 6) and name
    end,
  },
  {
    "arched-bridge",
    "railings",
    function(_, _, _, name)
      return name ~= "cobblestone_wall" and name
    end,
  },
  {
    "spiral-stairs",
    "walkable winds",
    function(_, y, _, name)
      return not (y == 9 and name == "oak_planks") and name
    end,
  },
  {
    "spiral-stairs",
    "winds",
    function(x, y, z)
      return z == 0 and x == y - 16 and y < 17 or x == -8 and z == 2 and y < 17
    end,
  },
  {
    "linked-rings",
    "apart",
    function(x, y, z, name)
      return name or y == 8 and z == 0 and x > -4 and x < 3 and "gold_block"
    end,
  },
  {
    "linked-rings",
    "iron_ring linked",
    function(x, y, _, name)
      return not (name == "iron_block" and x == 3 and y > 8) and name
    end,
  },
  {
    "maze",
    "openings",
    function(x, y, z, name)
      return name or x == 9 and z == 10 and y < 2
    end,
  },
  {
    "maze",
    "one_route",
    function(x, _, z, name)
      return not (abs(x) <= 1 and abs(z) <= 1) and name
    end,
  },
  {
    "castle",
    "gateway",
    function(x, y, z, name)
      return name or z == 12 and abs(x) <= 2 and y < 5
    end,
  },
  {
    "castle",
    "footing gateway",
    function(_, y, _, name)
      return y > 3 and name
    end,
  },
  {
    "castle",
    "towers",
    function(x, y, z, name)
      return not (x > 0 and z > 0 and y > 5) and name
    end,
  },
  {
    "windmill",
    "four_sails",
    function(x, y, z, name)
      return name or z == 6 and hypot(x, y - 18) < 12 and "white_wool"
    end,
  },
  {
    "windmill",
    "four_sails",
    function(x, y, z, name)
      return not (z == 6 and x > 0 and y > 18) and name
    end,
  },
  {
    "windmill",
    "mounted",
    function(_, y, z, name)
      return not (z >= 4 and z <= 5 and y > 1) and name
    end,
  },
}

local function from_middle(x, y, z)
  return max(abs(x), abs(y - 9), abs(z))
end

local CHEAP_TRICKS = {
  nothing = function() end,
  ["one block"] = function(x, y, z)
    return x == 0 and y == 0 and z == 0
  end,
  ["a solid cube"] = function(x, y, z)
    return from_middle(x, y, z) <= 9
  end,
  ["a hollow cube"] = function(x, y, z)
    return from_middle(x, y, z) == 9
  end,
  ["thin noise"] = function(x, y, z)
    return from_middle(x, y, z) <= 9 and math.random() < 0.15
  end,
  ["thick noise"] = function(x, y, z)
    return from_middle(x, y, z) <= 9 and math.random() < 0.5
  end,
}

describe("mc-arena's briefs", function()
  it("accept their references, however they are turned and wherever they stand", function()
    for id in pairs(tasks) do
      local build = reference(id)
      local min, top = build.min, build.max
      for way, move in pairs {
        ["quarter turn"] = function(x, z)
          return 31 - (z - min.z), x - min.x
        end,
        ["half turn"] = function(x, z)
          return top.x - x, 31 - (z - min.z)
        end,
        ["mirror image"] = function(x, z)
          return z - min.z, x - min.x
        end,
      } do
        local moved = Shape.new()
        for x, y, z, name in build:each() do
          local new_x, new_z = move(x, z)
          moved:set(new_x, y, new_z, name)
        end
        assert.equal("", unmet(id, moved), id .. ", " .. way)
      end
    end
  end)

  for id, block_at in pairs(OTHER_READINGS) do
    it("accept another reading of " .. id, function()
      assert.equal("", unmet(id, design(block_at)))
    end)
  end

  for _, flaw in ipairs(FLAWS) do
    local id, expected, change = table.unpack(flaw)
    it(("fail a flawed %s on: %s"):format(id, expected), function()
      local sound = reference(id)
      local flawed = design(function(x, y, z)
        return change(x, y, z, sound:at(x + 16, y, z + 16))
      end)
      assert.equal(expected, unmet(id, flawed))
    end)
  end

  it("refuse each other's references", function()
    for id in pairs(tasks) do
      for other in pairs(tasks) do
        assert.equal(id == other, unmet(id, reference(other)) == "", other .. " as " .. id)
      end
    end
  end)

  for trick, fills in pairs(CHEAP_TRICKS) do
    it(("refuse %s, even in the right materials"):format(trick), function()
      math.randomseed(1)
      local build = design(fills)
      for id in pairs(tasks) do
        local palette = {}
        for _, _, _, name in reference(id):each() do
          table.insert(palette, name)
        end
        for x, y, z in build:each() do
          build:set(x, y, z, palette[math.random(#palette)])
        end
        assert.not_equal("", unmet(id, build), id)
      end
    end)
  end
end)
