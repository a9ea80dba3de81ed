local Dockerfile = require "sbx.sandbox.image.dockerfile"
local stages = require "sbx.sandbox.image.stages"
local support = require "support"
local words = require "sbx.sandbox.image.words"

local function with_images_replaced(source, args)
  local file = Dockerfile.parse(source)
  stages.resolve(file, args or {}, function(name)
    return { name = "<" .. name .. ">" }
  end)
  return file:render()
end

describe("a Dockerfile", function()
  it("changes only where it names an image", function()
    local source = [[
ARG TAG="1" NAME V=1
ARG BASE=debian:${TAG}
from --platform=linux/amd64 \
  # a comment

  $BASE AS first
ARG TAG=ignored
FROM ${NAME:-fallback}:$TAG AS second
COPY --chown=1   --from="tools:2" /a /b
FROM debian:bookworm${V:+-slim}
RUN --mount=type=bind,from=data,target=/d --mount=from=first,target=/e echo from=other
COPY --from=SECOND /a /b]]
    local expected = [[
ARG TAG="1" NAME V=1
ARG BASE=debian:${TAG}
from --platform=linux/amd64 \
  # a comment

  <debian:9> AS first
ARG TAG=ignored
FROM <fallback:9> AS second
COPY --chown=1   --from=<tools:2> /a /b
FROM <debian:bookworm-slim>
RUN --mount=type=bind,from=<data>,target=/d --mount=from=first,target=/e echo from=other
COPY --from=second /a /b]]
    assert.equal(expected, (with_images_replaced(source, { TAG = "9" })))
  end)

  it("keeps its own stages, scratch, and what stands in a here-document", function()
    local source =
      "# syntax=docker/dockerfile:1\nFROM scratch AS base\nFROM base\nCOPY --from=0 a b\n"
    for word, ending in pairs {
      ["<<END-OF-FILE"] = "END-OF-FILE",
      ["<<'a.b c'"] = "a.b c",
      ['<<-"END"'] = "\t\tEND",
      ["<<E\\ND"] = "END",
      ["3<<42"] = "42",
      ["<< END"] = "END",
    } do
      source = ("%sRUN cat %s \\\n -\n\nfrom os import path \\\n %s\n%s\n"):format(
        source,
        word,
        ending,
        ending
      )
    end
    assert.equal(source, (with_images_replaced(source)))
  end)

  it("has no here-document where the shell alone sees <<", function()
    for _, line in ipairs {
      "RUN echo $((1<<END)) $(( 1 <<2 ))",
      "RUN echo '<<END' \"<<END\" \\<<END <<<END",
      'RUN ["cat", " <<END "]',
      "CMD cat <<END",
    } do
      assert.equal(2, #Dockerfile.parse(line .. "\nFROM a").instructions, line)
    end
  end)

  it("has no base pulled for a stage that nothing needs", function()
    local source =
      "FROM a AS arm\nRUN <<E\nx\nE\nFROM b AS linux\nFROM $TARGETOS\nCOPY --from=1 x y"
    local edited, origins = with_images_replaced(source)
    support.assert_lacks(edited, "<a>")
    support.assert_contains(edited, "\nFROM <b> AS linux\nFROM linux\nCOPY --from=1 x y")
    assert.same({ 5, 6, 7 }, { table.unpack(origins, #origins - 2) })
  end)

  it("is refused with the line of its mistake", function()
    for source, expected in pairs {
      ["FROM a\n\nRUN cat <<END\nFROM b"] = "line 3 of the Dockerfile: no line ends",
      ["FROM a\nRUN x\n  && y"] = "line 3 of the Dockerfile: '&&' is no instruction",
      ["ARG BASE\nFROM $BASE"] = "line 2 of the Dockerfile: $BASE names no image",
      ["FROM ${BASE:?required}"] = "BASE: required",
      ["FROM a:${V"] = "${V… is no expansion",
      ["FROM a\rRUN b\r"] = "end in CR alone",
      ["FROM a b"] = "FROM takes an image",
      ["FROM a AS own\nCOPY --from=own x y"] = "the stage own must come before",
      ["# escape=x\nFROM a"] = "the escape character must be",
      ["\xFF\xFEF\0R\0O\0M\0"] = "save it as UTF-8",
    } do
      support.assert_contains(support.raised(with_images_replaced, source), expected)
    end
  end)
end)

describe("a Dockerfile's word", function()
  it("is expanded as BuildKit does it", function()
    local values = { A = "ab.ab/c", EMPTY = "" }
    for word, expected in pairs {
      ["$A-${A}_$UNSET$"] = "ab.ab/c-ab.ab/c_$",
      ["${EMPTY:-x},${EMPTY-x},${UNSET-x}"] = "x,,x",
      ["${EMPTY:+x},${EMPTY+x},${UNSET+x},${A:+x}"] = ",x,,x",
      ["${UNSET:-${EMPTY:-'}'}}${EMPTY?}"] = "}",
      ["${A#*b},${A##*b},${A%b*},${A%%b*}"] = ".ab/c,/c,ab.a,a",
      ["${A/a?/%},${A//a/},${A/\\//-}"] = "%.ab/c,b.b/c,ab.ab-c",
      [ [['$A' "$A \$A \a 'b'" \$A]] ] = [[$A ab.ab/c $A \a 'b' $A]],
      [words.quote [[it's "$A" \]]] = [[it's "$A" \]],
    } do
      assert.equal(expected, words.expand(word, "\\", values), word)
    end
  end)
end)
