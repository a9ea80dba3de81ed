-- A suite for run-suite.c, which supplies the module "numbers".
local numbers = require "numbers"
local sbx = require "sbx"

return sbx.suite {
  name = "primes",
  image = { from = "debian:bookworm-20250520-slim" },

  tasks = function()
    return { { id = "six-digits" } }
  end,

  run = function(_, trial)
    local box <close> = trial:workspace()
    return trial:solve(box, {
      prompt = "Write a prime number of six digits to /tmp/prime.",
      reference = function()
        box:exec "seq 100000 100100 | factor | awk 'NF == 2 { print $2; exit }' >/tmp/prime"
      end,
      submit = function()
        return box:read "/tmp/prime" or ""
      end,
    })
  end,

  grade = function(_, answer)
    local digits = answer:match "^%s*([1-9]%d%d%d%d%d)%s*$"
    return { score = digits and numbers.is_prime(digits) and 1 or 0 }
  end,
}
