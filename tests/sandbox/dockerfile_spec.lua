local dockerfile = require "sbx.sandbox.image.dockerfile"

local function with_images_replaced(source, args)
  local instructions = dockerfile.parse(source)
  dockerfile.replace_images(instructions, args or {}, function(name)
    return "<" .. name .. ">"
  end)
  return dockerfile.render(instructions)
end

describe("a Dockerfile", function()
  it("has its bases found through arguments, flags and continued lines", function()
    local source = [[
ARG TAG="1" NAME
ARG BASE=debian:${TAG}
from --platform=linux/amd64 \
  # a comment
  $BASE AS First
ARG TAG=ignored
FROM ${NAME:-fallback}:$TAG
COPY --chown=1 --from=tools:2 /a /b
]]
    local expected = [[
ARG TAG="1" NAME
ARG BASE=debian:${TAG}
FROM --platform=linux/amd64   <debian:9> AS First
ARG TAG=ignored
FROM <fallback:9>
COPY --chown=1 --from=<tools:2> /a /b
]]
    assert.equal(expected, with_images_replaced(source, { TAG = "9" }))
  end)

  it("keeps its own stages, scratch, and what stands in a here-document", function()
    local source = [[
# syntax=docker/dockerfile:1
FROM scratch AS Base
FROM base
COPY --from=0 /a /b
RUN python3 <<'END'

from os import path
END
]]
    assert.equal(source, with_images_replaced(source))
  end)

  it("needs BuildKit only for BuildKit's syntax", function()
    for source, needed in pairs {
      ["# syntax=docker/dockerfile:1\nFROM a"] = true,
      ["RUN --mount=type=cache,target=/c true"] = true,
      ["COPY --link a b"] = true,
      ["COPY --chown=1 --chmod=755 a b"] = true,
      ["COPY <<END /file\ntext\nEND"] = true,
      ["RUN tool --mount=x --network=y"] = false,
      ["RUN echo $((1<<SHIFT))"] = false,
      ["FROM a\n# syntax=too/late"] = false,
    } do
      assert.equal(needed, dockerfile.needs_buildkit(dockerfile.parse(source)), source)
    end
  end)
end)
