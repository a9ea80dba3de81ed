#include "guest/accounts.h"

#include "base/file.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_FILE_SIZE (4 * MIB)

#define scoped_stream __attribute__((cleanup(close_stream)))

static struct buffer users;
static struct buffer groups;

static void read_table(const char *path, struct buffer *text)
{
    sbx_error counts_as_empty;
    buffer_clear(text);
    if (!file_read(path, MAX_FILE_SIZE, text, &counts_as_empty))
        buffer_free(text);
}

void accounts_read(void)
{
    read_table("/etc/passwd", &users);
    read_table("/etc/group", &groups);
}

static FILE *open_stream(const struct buffer *text)
{
    return fmemopen((char *)buffer_text(text), strlen(buffer_text(text)), "r");
}

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* The highest number means "no change" to the kernel. */
static bool read_id(const char *word, unsigned *id)
{
    char *end;
    unsigned long long number = strtoull(word, &end, 10);
    *id = (unsigned)number;
    return isdigit((unsigned char)*word) && *end == '\0' && number < UINT_MAX;
}

/* A number needs no entry. If it has one, `name` becomes that entry's name. */
static bool find_user(struct buffer *name, struct account *account)
{
    bool is_number = read_id(buffer_text(name), &account->uid);
    scoped_stream FILE *stream = open_stream(&users);
    for (const struct passwd *entry; stream && (entry = fgetpwent(stream));) {
        if (is_number ? entry->pw_uid != account->uid : !equal(entry->pw_name, buffer_text(name)))
            continue;
        account->uid = entry->pw_uid;
        account->gid = entry->pw_gid;
        snprintf(account->home, sizeof account->home, "%s", entry->pw_dir ? entry->pw_dir : "/");
        buffer_clear(name);
        buffer_append(name, bytes_of(entry->pw_name));
        return true;
    }
    return is_number;
}

static bool find_group(const char *name, gid_t *gid)
{
    if (read_id(name, gid))
        return true;
    scoped_stream FILE *stream = open_stream(&groups);
    for (const struct group *entry; stream && (entry = fgetgrent(stream));) {
        *gid = entry->gr_gid;
        if (equal(entry->gr_name, name))
            return true;
    }
    return false;
}

static void add_memberships(const char *name, struct account *account)
{
    scoped_stream FILE *stream = open_stream(&groups);
    for (const struct group *entry; stream && (entry = fgetgrent(stream));)
        for (char *const *member = entry->gr_mem; member && *member; member++)
            if (equal(*member, name) && account->group_count < MAX_GROUPS)
                account->groups[account->group_count++] = entry->gr_gid;
}

/* As in Docker, a group that is named takes the place of all the user's own. */
bool account_find(const char *user, struct account *account)
{
    *account = (struct account){.home = "/"};
    size_t length = strcspn(user, ":");
    const char *group = user + length + (user[length] == ':');
    scoped_buffer struct buffer name = {0};
    buffer_append(&name, length ? (sbx_bytes){user, length} : bytes_of("0"));
    if (!find_user(&name, account) || (*group && !find_group(group, &account->gid)))
        return false;
    account->groups[account->group_count++] = account->gid;
    if (!*group)
        add_memberships(buffer_text(&name), account);
    return true;
}
