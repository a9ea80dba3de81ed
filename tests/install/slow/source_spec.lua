local prefix = require "install.prefix"
local support = require "support"

-- A clone of the checkout's files as they stand, committed or not, by way of a git URL.
local CLONE = [[
  git init --quiet --bare origin.git
  git --git-dir=origin.git --work-tree="$1" add --all
  git --git-dir=origin.git --work-tree="$1" -c user.name=test -c user.email=test@example.com \
    commit --quiet --message test
  git clone --quiet "file://$PWD/origin.git" clone
  export CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
]]

describe("an installation from a clone that is then deleted", function()
  it("works by CMake", function()
    local installed <close> = prefix.new "prefix"
    installed:shell(CLONE .. [[
      cmake -S clone -B clone/build
      cmake --build clone/build
      cmake --install clone/build --prefix prefix
      rm -rf clone origin.git]], support.ROOT)
    installed:assert_runs_patcheval()
    installed:assert_serves_stock_lua()
  end)

  it("works by LuaRocks, which can remove it again", function()
    local installed <close> = prefix.new "tree"
    -- The system's argparse stands in for the rock, so that no server is asked.
    installed.env.LUAROCKS_CONFIG_5_4 = installed.scratch .. "/config.lua"
    installed:shell(CLONE .. [[
      echo 'rocks_provided = { argparse = "0.7.1-1" }; rocks_servers = {}' >config.lua
      (cd clone && luarocks --lua-version 5.4 --tree "$OLDPWD/tree" make)
      rm -rf clone origin.git]], support.ROOT)
    installed:assert_runs_patcheval()
    installed:assert_serves_stock_lua()

    installed:shell 'luarocks --lua-version 5.4 --tree "$PWD/tree" remove sbx-lua'
    assert.equal("", installed:shell "find tree -name '*sbx*'")
  end)
end)
