#include "base/path.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(path.text, sizeof path.text, format, arguments) >= sizeof path.text)
        *path.text = '\0';
    va_end(arguments);
    return path;
}

struct path path_read(const char *path)
{
    scoped_buffer struct buffer text = {0};
    sbx_error missing;
    file_read(path, KIB, &text, &missing);
    return path_of("%s", buffer_text(&text));
}

bool path_write(const char *path, sbx_bytes content, sbx_error *error)
{
    scoped_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return (fd >= 0 && file_write_all(fd, content)) || fail_errno(error, "cannot write %s", path);
}

const char *listing_next(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!equal(entry->d_name, ".") && !equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

void listing_close(DIR **listing)
{
    if (*listing)
        closedir(*listing);
    *listing = NULL;
}
