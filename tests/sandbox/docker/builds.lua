-- Dockerfiles that no earlier test has built, each marked so that its images can be removed.
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

local builds = {}

function builds.renew_label()
  builds.label = "test=" .. sbx.uuid()
end

function builds.images()
  return docker.run("images", "--all", "--quiet", "--filter", "label=" .. builds.label)
end

function builds.remove_images()
  docker.remove_images(builds.label)
end

function builds.dockerfile(rest)
  return ("FROM %s\nLABEL %s\n%s\n"):format(support.BASE.from, builds.label, rest or "")
end

-- Lua source that builds one as `image`.
function builds.script(rest, before, after)
  local source = "%s local image = sbx.image { dockerfile = %q } %s"
  return source:format(before or "", builds.dockerfile(rest), after or "")
end

return builds
