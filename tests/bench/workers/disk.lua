-- What images take of the disk on the local engine, in a cache that starts empty. The release runs
-- this too, so it uses only what is public.
local FOLDER, PROGRAM = arg[0]:match "^(.*)/", arg[-1]
local ROOT = PROGRAM:match "^(.*)/build/sbx%-lua$"
package.path = ("%s/?.lua;%s/suites/?.lua;%s"):format(FOLDER, ROOT, package.path)
local sbx = require "sbx"
local work = require "work"

local SMALL_IMAGES = 100

-- An image takes its full room only once a sandbox has used it.
local function use(image, command)
  local box <close> = sbx.sandbox { image = image }
  assert(box:exec(command).ok)
end

local makers = {}

function makers.base()
  use(work.IMAGE, "true")
end

function makers.patcheval_images()
  sbx.parallel(require("patcheval.data").load(), 2, function(task)
    use(require("patcheval.image").recipe(task), "test -d /opt/venv")
  end)
end

function makers.small_images()
  local dockerfile = ("FROM %s\nCOPY added /"):format(work.IMAGE.from)
  sbx.parallel(work.numbers(SMALL_IMAGES), 2, function(number)
    local context = sbx.tree { added = ("%09d\n"):format(number):rep(100000) }
    use({ dockerfile = dockerfile, context = context }, ("grep -q 0%d /added"):format(number))
  end)
end

-- An ordinary user's images have files of other ids.
local function size_of(folder)
  local argv = { "buildah", "unshare", "du", "--summarize", "--block-size=1", folder }
  local is_root = work.run { "id", "-u" } == "0\n"
  return tonumber(work.run({ table.unpack(argv, is_root and 3 or 1) }):match "%d+")
end

local function measure()
  local cache <close> = sbx.fs.temporary_folder()
  local options = { env = { XDG_CACHE_HOME = cache.path }, timeout = "2h" }
  local function make(what)
    work.run({ PROGRAM, arg[0], what, "make" }, options)
    return size_of(cache.path .. "/sbx-lua/local")
  end
  local base, all = make "base", make(arg[1])
  work.run({ PROGRAM, "clean", "--images" }, options)
  return { disk = all, base = base }
end

if arg[2] == "make" then
  makers[arg[1]]()
else
  work.serve(measure)
end
