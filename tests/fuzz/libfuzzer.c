/* libFuzzer's entry points. The last argument is the corpus folder, which gets the examples. */
#include "fuzz.h"

#include "base/file.h"

#include <fcntl.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int corpus = -1;

void fuzz_example(sbx_bytes input)
{
    static int count;
    /* Given a file, libFuzzer only runs it again. */
    if (corpus < 0)
        return;
    char name[32];
    snprintf(name, sizeof name, "example-%d", ++count);
    scoped_fd int file = openat(corpus, name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    require(file_write_all(file, input));
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    corpus = open((*argv)[*argc - 1], O_PATH | O_DIRECTORY);
    fuzz_start();
    close_fd(&corpus);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((sbx_bytes){(const char *)data, size});
    return 0;
}
