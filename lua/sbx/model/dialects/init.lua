-- The APIs that models are called through, and what the runtime has to know of each.

---One message of a request's history.
---@class sbx.Said
---@field role "system"|"user"|"assistant"|"tool"
---@field text string
---@field call_id? string what a tool's result answers

---@class sbx.Tool
---@field name string
---@field description? string
---@field parameters? table a JSON schema

---@alias sbx.ToolResult { id: string, output: string }

---`history`, `runs_locally`, `pin` and `add_event` are given what comes from outside, in any shape.
---The rest write requests of our own.
---@class sbx.Dialect
---@field name sbx.Api
---@field route string
---@field history_field string
---@field max_tokens_field string
---@field history fun(body: table): sbx.Said[]
---@field runs_locally fun(tool: any): boolean as against on the provider's machines
---@field pin fun(body: table, field: string, value: any) sets one, named as in chat completions
---@field add_event fun(partial: sbx.PartialReply, event: table) of a stream, or a whole reply
---@field open fun(model: sbx.Model, system?: string, tools?: sbx.Tool[]): table a request's fields
---@field message fun(role: "user"|"assistant", content: string): table
---@field results fun(results: sbx.ToolResult[]): table[]
---@field echo fun(reply: sbx.Reply): table[] the reply as it came, but fit for a strict server
---@field mark? fun(message: table): table a copy that asks for all up to it to be cached

---@type table<sbx.Api, sbx.Dialect>
return {
  chat = require "sbx.model.dialects.chat",
  messages = require "sbx.model.dialects.messages",
  responses = require "sbx.model.dialects.responses",
}
