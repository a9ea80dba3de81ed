-- The public API. Every module that is not named here is private, and may change.
local concurrent = require "sbx.concurrent"
local core = require "sbx.core"
local engine = require "sbx.engine"
local errors = require "sbx.errors"
local images = require "sbx.image"
local json = require "sbx.json"
local text = require "sbx.text"
local trees = require "sbx.tree"

---@class sbx
local sbx = {
  version = core.version,

  suite = require("sbx.suite").new,
  derive = require("sbx.derive").new,
  agent = require("sbx.agents.declaration").new,
  usage_error = errors.usage,
  main = require("sbx.embedding").main,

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
  fs = require "sbx.fs",
  host = require "sbx.host",
  ---@class sbx.http
  http = { request = require("sbx.http").request },
  ---@class sbx.json
  json = { encode = json.encode, decode = json.decode, array = json.array, null = json.null },
  png = require "sbx.png",
  ---@class sbx.text
  text = {
    valid = text.valid,
    clip = text.clip,
    clean = text.clean,
    ending = require("sbx.command").describe_ending,
    without_passwords = text.without_passwords,
    matches = core.match_glob,
  },
  sha256 = core.sha256,
  uuid = core.uuid,
  log = require("sbx.log").line,
}

return sbx
