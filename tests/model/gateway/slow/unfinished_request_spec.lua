local model = require "support.model"
local probe = require "model.gateway.probe"

describe("a request that is never whole", function()
  it("is refused, though it keeps trickling in, and frees its place", function()
    local endpoint <close> = model.serve { model.says "Hi." }
    local run <close> = probe.run(endpoint, {
      a = [[
        trickle() { while printf x; do sleep 1; done; }
        start_body() { head_of POST /v1/responses 'Content-Length: 999'; }
        printf 'GET /v1/mod' | call silent_head > /tmp/1.out &
        { printf 'GET /'; trickle; } | call slow_head > /tmp/2.out &
        start_body | call silent_body > /tmp/3.out &
        { start_body; trickle; } | call slow_body > /tmp/4.out &
        wait
        cat /tmp/*.out
        ask sound && solve]],
    })
    assert.same(
      { silent_head = 408, slow_head = 408, silent_body = 408, slow_body = 408, sound = 200 },
      run:statuses "a"
    )
  end)
end)
