/* Where the shipped suites and agents are. */
#include "bind/bind.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>

/* From the build: an absolute path, or one that starts at the folder of our own file. */
extern const char data_folder[];

/* The program or library that holds this code. The loader has no name for a program. */
static const char *own_file(void)
{
    Dl_info symbol;
    struct link_map *object = NULL;
    dladdr1(data_folder, &symbol, (void **)&object, RTLD_DL_LINKMAP);
    return object && *object->l_name ? object->l_name : "/proc/self/exe";
}

/* Pushes the path of the data folder, with no ".." left in it to clutter messages and records. */
static const char *push_data_folder(lua_State *L)
{
    char file[PATH_MAX];
    if (*data_folder == '/')
        return lua_pushstring(L, data_folder);
    if (!realpath(own_file(), file))
        luaL_error(L, "cannot find %s, beside which the suites are installed", own_file());
    char *folder = dirname(file);
    const char *rest = data_folder;
    for (; starts_with(rest, "../"); rest += strlen("../"))
        folder = dirname(folder);
    return lua_pushfstring(L, "%s/%s", folder, rest);
}

void set_data_folder(lua_State *L, const char *name, const char *folder)
{
    push_data_folder(L);
    lua_pushfstring(L, "/%s", folder);
    lua_concat(L, 2);
    lua_setfield(L, -2, name);
}
