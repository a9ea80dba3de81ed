-- Requests that are too large to hold.
local model = require "support.model"
local probe = require "model.gateway.probe"
local support = require "support"

describe("the gateway", function()
  it("refuses oversized and endless requests in bounded memory", function()
    local endpoint <close> = model.serve { model.says "Hi." }
    local script = [[
      path=/v1/chat/completions
      endless_body() {
        head_of POST $path 'Transfer-Encoding: chunked'
        perl -e 'print "10000\r\n", " " x 65536, "\r\n" while 1'
      }
      padded() {
        head_of POST $path "Content-Length: $1"
        perl -e 'printf "%-*s", $ARGV[0], q({"model":"scripted"})' "$1"
      }
      { printf 'GET /'; tr '\0' x < /dev/zero; } | call endless_line
      { printf 'GET / HTTP/1.1\r\n'; yes $'X: y\r'; } | call endless_headers
      head_of POST $path 'Content-Length: 99999999999' | call announced
      padded $((16 << 20)) | call at_the_limit
      padded $(((16 << 20) + 1)) | call past_the_limit
      post many_values $path "$(perl -e 'print q({"model":"scripted","x":[), "{}," x 4e6, "0]}"')"
      post many_members $path "$(perl -e 'print q({"model":"scripted"), q(,"x":0) x 1000, "}"')"
      for n in {1..20}; do endless_body | call endless_body_$n > /tmp/$n.out & done
      wait
      cat /tmp/*.out
      ask sound && solve]]
    -- A sanitizer keeps freed memory aside, so this measures the plain build.
    local program = support.PLAIN_BUILD .. "/sbx-lua"
    local run <close> = probe.run(endpoint, { a = script }, {}, { program = program })
    local expected = {
      endless_line = 431,
      endless_headers = 431,
      announced = 413,
      at_the_limit = 200,
      past_the_limit = 413,
      many_values = 413,
      many_members = 413,
      sound = 200,
    }
    for n = 1, 20 do
      expected["endless_body_" .. n] = 413
    end
    assert.same(expected, run:statuses "a")
    local peak = run:result().details.host_peak_bytes
    assert(peak < 20 * (16 << 20) * 0.75, ("the host grew to %d MiB"):format(peak >> 20))
  end)
end)
