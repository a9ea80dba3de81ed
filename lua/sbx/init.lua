-- The public API. Whatever is not named here is private, and may change.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local data = require "sbx.data"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local images = require "sbx.sandbox.image"
local json = require "sbx.util.json"
local reply_text = require "sbx.model.reply_text"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

---@class sbx
local sbx = {
  version = core.version,

  suite = require("sbx.suite").new,
  derive = require("sbx.suite.derive").new,
  agent = require("sbx.agent.declaration").new,
  usage_error = errors.usage,
  main = require("sbx.cli.embedding").main,

  configure = engine.configure,
  close = engine.close,
  image = images.obtain,
  sandbox = require("sbx.sandbox").open,

  parallel = concurrent.parallel,
  sleep = concurrent.sleep,
  now = core.now,

  tree = trees.new,
  ---@class sbx.archive
  archive = { pack = trees.pack, unpack = trees.unpack },
  ---@class sbx.data
  data = { source = data.source, read = data.read, records = data.records },
  ---@class sbx.fs
  fs = {
    kind = fs.kind,
    real_path = fs.real_path,
    read = fs.read,
    list = fs.list,
    tree = fs.tree,
    write = fs.write,
    make_folder = fs.make_folder,
    remove = fs.remove,
    temporary_folder = fs.temporary_folder,
    cached = fs.cached,
    beside = fs.beside,
  },
  ---@class sbx.host
  host = { exec = require("sbx.host.exec").exec },
  ---@class sbx.http
  http = { request = require("sbx.host.http").request },
  ---@class sbx.json
  json = { encode = json.encode, decode = json.decode, array = json.array, null = json.null },
  ---@class sbx.png
  png = { encode = require("sbx.host.png").encode },
  ---@class sbx.reply
  reply = {
    without_thoughts = reply_text.without_thoughts,
    blocks = reply_text.blocks,
    files = require("sbx.model.reply_files").read,
  },
  ---@class sbx.text
  text = {
    valid = text.valid,
    clip = text.clip,
    clean = text.clean,
    ending = require("sbx.sandbox.command").describe_ending,
    without_passwords = text.without_passwords,
    matches = core.match_glob,
  },
  sha256 = core.sha256,
  uuid = core.uuid,
  log = require("sbx.util.log").line,
}

return sbx
