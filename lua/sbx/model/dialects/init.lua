-- The APIs that models are called through, and what the runtime has to know of each.

---One message of a request's history.
---@class sbx.Said
---@field role "system"|"user"|"assistant"|"tool"
---@field text string
---@field call_id? string what a tool's result answers

---Whatever these are given comes from outside, and may have any shape.
---@class sbx.Dialect
---@field route string
---@field history fun(body: table): sbx.Said[]
---@field runs_locally fun(tool: any): boolean as against on the provider's machines
---@field pin fun(body: table, field: string, value: any) sets one, named as in chat completions
---@field add_event fun(draft: sbx.Draft, event: table) of a stream, or a whole reply

return {
  chat = require "sbx.model.dialects.chat",
  messages = require "sbx.model.dialects.messages",
  responses = require "sbx.model.dialects.responses",
}
