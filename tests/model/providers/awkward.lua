-- Replies that are hard to put back into a history, as one script that ends by doing runs.chore.
local lineup = require "model.providers.lineup"
local model = require "support.model"

local bash = lineup.bash

local GOES_ON = model.replies { reasoning = "Again.", calls = { bash "true" } }
local BROKEN = { name = "bash", arguments = '{"command": "ec' }

return {
  -- Each reply that may be taken for "I am done" has a repair turn to follow it.
  flags = { "--repairs=3", "--reasoning-effort=high" },
  script = {
    model.replies { reasoning = "Broken arguments.", calls = { BROKEN } },
    GOES_ON,
    model.replies { reasoning = "No name.", calls = { { name = "", arguments = "{}" } } },
    GOES_ON,
    model.calls("bash", "[]"),
    GOES_ON,
    model.calls("bash", ""),
    GOES_ON,
    model.replies { reasoning = "Only reasoning." },
    GOES_ON,
    model.replies { reasoning = "Cut off while I thi", finish_reason = "length" },
    model.replies { reasoning = "Hmm.", text = "Cut off while I sp", finish_reason = "length" },
    model.replies { reasoning = "Cut off.", calls = { BROKEN }, finish_reason = "length" },
    model.replies {
      reasoning = "Three at once, after blank text.",
      text = "\n\n",
      calls = { bash "echo one", { name = "other", arguments = "{}" }, bash "printf '\\377'" },
    },
    model.replies { reasoning = "Too early.", text = "Done." },
    model.replies { text = "Mending it.", calls = { bash "echo hello > /tmp/answer" } },
    model.says "Done.",
  },
}
