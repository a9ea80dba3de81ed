-- The public API. Every module that is not named here is private, and may change.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local images = require "sbx.sandbox.image"
local json = require "sbx.util.json"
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
  fs = require "sbx.host.fs",
  host = require "sbx.host.exec",
  ---@class sbx.http
  http = { request = require("sbx.host.http").request },
  ---@class sbx.json
  json = { encode = json.encode, decode = json.decode, array = json.array, null = json.null },
  png = require "sbx.host.png",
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
