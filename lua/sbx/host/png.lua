-- Pictures, for suites that show what a model made.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local png = {}

---@class sbx.Picture
---@field width integer
---@field height integer
---@field pixels string a byte each of red, green and blue, in rows from the top left

local SIDE = validate.integer(1, 16384)
local PICTURE = { width = SIDE, height = SIDE, pixels = validate.string }

---@param given sbx.Picture
---@return string file
function png.encode(given)
  local picture = validate.fields(given, PICTURE, "sbx.png.encode")
  for _, required in ipairs { "width", "height", "pixels" } do
    validate.value(picture[required], PICTURE[required], "sbx.png.encode: " .. required)
  end
  local size = picture.width * picture.height * 3
  if #picture.pixels ~= size then
    errors.misuse(
      "sbx.png.encode: %d by %d RGB pixels take %d bytes, not %d",
      picture.width,
      picture.height,
      size,
      #picture.pixels
    )
  end
  return errors.must(core.encode_png(picture))
end

return png
