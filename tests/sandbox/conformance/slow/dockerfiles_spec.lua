-- Other people's Dockerfiles. What is expected here is what Docker 28 makes of them with BuildKit.
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

-- An image that was kept would be found by the next run, which would then test no builder. The
-- spec of buildx, which runs this one, removes its images by their label.
local LABEL = os.getenv "SBX_TEST_LABEL"
local FINAL_STAGE = ("\nFROM scratch\nLABEL test=%s\n"):format(LABEL or "building")
sbx.configure { ephemeral = not LABEL }

-- What the Dockerfile's stage "last" has in /out. Nothing else is kept, so the image is small.
local function built(steps, recipe)
  recipe = recipe or {}
  local source = steps:gsub("BASE", support.BASE.from)
    .. FINAL_STAGE
    .. "COPY --from=last /out /out"
  recipe.dockerfile, recipe.third_party = source, true
  local box <close> = sbx.sandbox { image = recipe }
  local files = {}
  for path, entry in pairs(box:export("/out").entries) do
    files[path] = entry.data
  end
  return files
end

describe("a Dockerfile", function()
  it("has here-documents of every form", function()
    local files = built [=[
FROM BASE AS last
ARG WORD=given
ENV SPACED="two words" DIR=/out
WORKDIR /out
COPY <<END-OF-FILE script.py
from os import path

# $WORD, ${SPACED}, ${UNSET:-"default"}, \$WORD and it's \\ done
END-OF-FILE
COPY --chown=7:8 <<-"one" <<'two' $DIR/pair/
	$WORD \
	one
	# kept
two
RUN cat <<A > a && cat <<-'B C' > b
$WORD \\
A
	$WORD `ls` \
	B C
RUN <<END
false
stat -c '%u:%g %a' pair/one > owner
END
SHELL ["/bin/bash", "-c"]
RUN <<END
echo ${BASH_VERSION:+bash} > shell
END
RUN chmod 777 .
USER nobody
RUN <<END
#!/usr/bin/perl -l
open OUT, ">perl"; print OUT "$ENV{WORD} $<";
END
RUN echo $((1<<2)) "<<END" > shifts; ls -A /tmp >> shifts
]=]
    assert.same({
      ["script.py"] = "from os import path\n\n"
        .. '# given, two words, "default", $WORD and it\'s \\ done\n',
      ["pair/one"] = "$WORD \\\n",
      ["pair/two"] = "\t# kept\n",
      a = "given \\\n",
      b = "$WORD `ls` \\\n",
      owner = "7:8 644\n",
      shell = "bash\n",
      perl = "given 65534\n",
      shifts = "4 <<END\n",
    }, files)
  end)

  it("has its arguments, its platform's, and those of the stage that it starts from", function()
    local files = built(
      [[
ARG V=1 EMPTY
ARG KIND=for-$TARGETOS
FROM example.invalid/unused AS unused
RUN false
FROM --platform=$BUILDPLATFORM BASE AS Parent-1
ARG INHERITED="a \$b" GIVEN=default
FROM parent${V:+-1}${EMPTY:+-wrong} AS last
ARG TARGETARCH
ARG TARGETPLATFORM TARGETOS=own KIND
RUN mkdir /out; \
# a comment

    echo "$INHERITED|$GIVEN|$V|$KIND|$TARGETOS|$BUILDARCH" > /out/seen; \
    [ "$TARGETARCH $TARGETPLATFORM" = "$(a=$(dpkg --print-architecture); echo $a linux/$a)" ]
COPY --from=1 /etc/debian_version /version
]],
      { args = { GIVEN = "given", UNDECLARED = "tolerated" } }
    )
    assert.same({ seen = "a $b|given||for-linux|own|\n" }, files)
  end)

  it("runs a here-document with the SHELL of its base", function()
    local source = 'FROM %s\nLABEL test=%s\nSHELL ["/bin/bash", "-c"]'
    local base = sbx.image { dockerfile = source:format(support.BASE.from, LABEL or "building") }
    local steps = "FROM %s AS last\nRUN <<END\nmkdir /out\n# a comment\necho $BASH > /out/seen\nEND"
    -- A cluster's registry holds images in the OCI format, which has no SHELL.
    local expected = support.ENGINE == "kubernetes" and "\n" or "/bin/bash\n"
    assert.same({ seen = expected }, built(steps:format(base.name)))
  end)

  it("has an ARG hide an earlier ENV, but only while it is built", function()
    local source = "FROM %s\nLABEL test=%s\nENV V=env\nARG V=arg\nRUN echo $V > /seen"
    local dockerfile = source:format(support.BASE.from, LABEL or "building")
    local box <close> = sbx.sandbox { image = { dockerfile = dockerfile, third_party = true } }
    assert.equal("arg\nenv\n", box:exec("cat /seen; echo $V").stdout)
  end)

  it("may end in the middle of a continued line", function()
    local box <close> = sbx.sandbox { image = { dockerfile = FINAL_STAGE .. "WORKDIR /out \\\n" } }
    assert.same({}, box:export("/out"):paths())
  end)

  it("may choose its escape character", function()
    local files = built [[
# check=skip=all
# escape=`
FROM BASE `
  AS last
RUN mkdir /out; `
  printf '%s\n' 'C:\dir' > /out/seen; echo \
RUN <<END
echo `echo quoted` >> /out/seen; : `:`
END
]]
    assert.same({ seen = "C:\\dir\nquoted\n" }, files)
  end)

  it("keeps what is written under a VOLUME, and gives a new WORKDIR to its USER", function()
    local files = built [[
FROM BASE AS last
VOLUME /data
RUN mkdir -p /data /out; echo kept > /data/file; chmod 777 /out
USER nobody
WORKDIR /new/folder
RUN cat /data/file > /out/seen; stat -c %U /new . >> /out/seen
]]
    assert.same({ seen = "kept\nnobody\nnobody\n" }, files)
  end)
end)

describe("a build behind an index with a password", function()
  it("is lent it if the recipe is the script's own, or the user says so", function()
    local steps = [[
RUN mkdir /out; env | grep -c sesame > /out/plain; echo "$PIP_INDEX_URL $https_proxy" > /out/urls
SHELL ["/usr/bin/perl", "-e"]
RUN open OUT, ">/out/perl"; print OUT $ENV{PIP_INDEX_URL}
RUN <<END
open OUT, ">/out/heredoc"; print OUT $ENV{PIP_INDEX_URL}
END]]
    local source = [[
      sbx.configure { ephemeral = not os.getenv "SBX_TEST_LABEL", lend_passwords = %s }
      local box = sbx.sandbox { image = { dockerfile = %q, third_party = %s } }
      io.write(box:read "/out/urls", box:read "/out/perl", " ", box:read "/out/heredoc")
      io.write(box:read "/out/plain" == "0\n" and " none" or " some")]]
    local function seen(is_third_party, lends)
      local dockerfile = ("FROM %s\nENV CASE=%s\n%s%sCOPY --from=0 /out /out"):format(
        support.BASE.from,
        sbx.uuid(),
        steps,
        FINAL_STAGE
      )
      local env = {
        PIP_INDEX_URL = "https://me:sesame@index.invalid/simple",
        https_proxy = "http://me:sesame@proxy.invalid:3128",
        no_proxy = "*",
        NO_PROXY = "*",
      }
      local result = support.script(source:format(lends, dockerfile, is_third_party), { env = env })
      assert(result.ok, result.stderr)
      return result.stdout
    end
    local public = "https://index.invalid/simple http://proxy.invalid:3128\n"
      .. "https://index.invalid/simple https://index.invalid/simple"
    assert.equal(public .. " none", seen(true, false))
    local private = public:gsub("://", "://me:sesame@") .. " some"
    assert.equal(private, seen(true, true))
    assert.equal(private, seen(false, false))
  end)

  local function build_with_passwords(steps)
    local source = [[
      sbx.configure { ephemeral = not os.getenv "SBX_TEST_LABEL" }
      io.write(sbx.sandbox({ image = { dockerfile = %q } }):exec("cat /seen; env").stdout)]]
    local dockerfile = ("FROM %s\nLABEL test=%s\n%s"):format(
      support.BASE.from,
      LABEL or "building",
      steps
    )
    local env = {
      PIP_INDEX_URL = "https://me:sesame@index.invalid",
      https_proxy = "http://me:sesame@proxy.invalid",
      no_proxy = "*",
      NO_PROXY = "*",
    }
    return support.script(source:format(dockerfile), { env = env })
  end

  it("lets neither ARG nor ENV keep it, and leaves the image's own index alone", function()
    local result = build_with_passwords [[
ARG https_proxy
ENV https_proxy=$https_proxy PIP_INDEX_URL=https://own.invalid
RUN echo $https_proxy $PIP_INDEX_URL | tr a-z A-Z > /seen]]
    contains(result.stdout, "HTTP://ME:SESAME@PROXY.INVALID HTTPS://OWN.INVALID\n")
    contains(result.stdout, "https_proxy=http://proxy.invalid\n")
    support.assert_lacks(result.stdout, "sesame")
  end)

  it("is refused if it would record the variable that carries it", function()
    local result = build_with_passwords "ARG FTP_PROXY\nRUN true"
    contains(result.stderr, "line 3 of the Dockerfile: FTP_PROXY carries your passwords")
  end)
end)
