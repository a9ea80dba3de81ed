-- Server-sent events, from the lines of a response.

---An iterator over each event's data, and its text as it was sent. A block of comments has "" for
---its data. A body with no events in it is given whole, as some servers never stream.
---@param next_line fun(): string|false
---@return fun(): string?, string?
return function(next_line)
  local streaming, ended = false, false
  return function()
    local data, lines = {}, {}
    while not ended do
      local line = next_line()
      ended = not line
      line = (line or ""):gsub("\r$", "")
      data[#data + 1] = line:match("^data: ?(.*)")
      lines[#lines + 1] = line
      streaming = streaming or #data > 0
      if streaming and line == "" and #lines > 1 then
        return table.concat(data, "\n"), table.concat(lines, "\n") .. "\n"
      elseif ended and not streaming then
        local whole = table.concat(lines, "\n", 1, #lines - 1)
        return whole, whole
      end
    end
  end
end
