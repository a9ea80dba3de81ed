#include "tree/libarchive.h"

#include <dlfcn.h>
#include <pthread.h>

#define LIBRARY "libarchive.so.13"

struct libarchive libarchive;

static bool is_loaded;

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    is_loaded = library != NULL;
#define FIND(name) is_loaded = is_loaded && (libarchive.name = dlsym(library, "archive_" #name));
    LIBARCHIVE_FUNCTIONS(FIND)
}

bool libarchive_load(sbx_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded || fail(error, SBX_SYSTEM, "cannot load " LIBRARY "; install libarchive");
}
