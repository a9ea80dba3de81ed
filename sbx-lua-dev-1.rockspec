-- For `luarocks make` in a checkout. docs/installing.md lists the C libraries that it needs.
rockspec_format = "3.0"
package = "sbx-lua"
version = "dev-1"
source = { url = "." }

description = {
  summary = "Runs coding agents in sandboxes and scores their work",
  detailed = "The module sbx, and the program sbx-lua with its suites and agents.",
  license = "Apache-2.0",
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5", "argparse >= 0.7" }

build = {
  type = "cmake",
  -- LuaRocks moves the program and the module out of the rock, so they are given absolute paths.
  variables = {
    CMAKE_INSTALL_PREFIX = "$(PREFIX)",
    CMAKE_INSTALL_DATADIR = "$(PREFIX)/share",
    CMAKE_INSTALL_DOCDIR = "$(PREFIX)/doc",
    CMAKE_INSTALL_LIBDIR = "$(PREFIX)/native",
    SBX_INSTALL_MODULEDIR = "$(LIBDIR)",
  },
}
