local text = require "sbx.util.text"

describe("text", function()
  it("cannot steer a terminal once it is printable", function()
    assert.equal(
      "\\x1b[2J\\x0d\\x9b\\x07\tok\n\u{FFFD}",
      text.printable "\27[2J\r\u{9B}\a\tok\r\n\x9B"
    )
  end)

  it("has a replacement for each byte that is not UTF-8, and for no other", function()
    local bytes = "a\xFF\x80\xC0ä\xE2\x82b\xED\xA0\x80\u{1F3A8}\xF0"
    assert.equal("a???ä??b???\u{1F3A8}?", (text.valid(bytes):gsub("\u{FFFD}", "?")))
  end)

  it("cannot reorder or break a line either, though any script may stand in it", function()
    assert.equal(
      "\\u061c\\u200e\\u200f\\u2028\\u202a\\u202e\\u2066\\u2069",
      text.printable "\u{61C}\u{200E}\u{200F}\u{2028}\u{202A}\u{202E}\u{2066}\u{2069}"
    )
    local words = "سلام שלום 日本 … \u{1F469}\u{200D}\u{1F3A8}"
    assert.equal(words, text.printable(words))
  end)

  it("is cut to a line between characters", function()
    assert.equal("äö ü", text.line("  äö\n\tü ", 4))
    assert.equal("äöü…", text.line("äöüäöü", 4))
  end)

  it("is clipped to its start and its end, with a count of the rest", function()
    assert.equal("0123456789", text.clip("0123456789", 10))
    assert.equal("012\n[… 5 bytes left out …]\n89", text.clip("0123456789", 5))
    assert.equal("01\n[… 996 bytes left out …]\n89", text.clip("0189", 100, 1000))
  end)
end)
