/*
 * The Lua module sbx, for a program that has a Lua 5.4 state of its own.
 *
 * Link with `pkg-config --libs sbx-lua`, or CMake's sbx::lua. The library takes Lua itself from the
 * program. The state needs the standard libraries, and argparse on its package.path.
 */
#ifndef SBX_LUA_H
#define SBX_LUA_H

#include "sbx.h"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* Opens the module: luaL_requiref(L, "sbx", luaopen_sbx, 0). */
SBX_API int luaopen_sbx(struct lua_State *L);

/*
 * Does in this state what the sbx-lua program does with these arguments, and returns its exit
 * status. They end with a NULL, and do not include a program's name.
 *
 * It opens the module if need be, raises no Lua error, and leaves the stack as it was. It needs
 * three free slots there.
 */
SBX_API int sbx_lua_main(struct lua_State *L, const char *const *arguments);

#ifdef __cplusplus
}
#endif

#endif
