#include "guest/accounts.h"

#include "base/file.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_FILE_SIZE (4 * MIB)
#define MAX_HISTORY_SIZE MIB

#define scoped_stream __attribute__((cleanup(close_stream)))

struct table {
    const char *path;
    struct buffer current;
    struct buffer history; /* every version that was read, one after another */
};

static struct table users = {"/etc/passwd"};
static struct table groups = {"/etc/group"};
static bool history_has_gaps;

static void read_table(struct table *table)
{
    scoped_buffer struct buffer previous = table->current;
    table->current = (struct buffer){0};
    sbx_error counts_as_empty;
    if (!file_read(table->path, MAX_FILE_SIZE, &table->current, &counts_as_empty))
        buffer_free(&table->current);
    const char *text = buffer_text(&table->current);
    if (equal(text, buffer_text(&previous)))
        return;
    history_has_gaps |= buffer_size(&table->history) + strlen(text) > MAX_HISTORY_SIZE;
    if (!history_has_gaps)
        buffer_printf(&table->history, "%s\n", text);
}

void accounts_read(void)
{
    read_table(&users);
    read_table(&groups);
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
static bool find_user(const struct buffer *text, struct buffer *name, struct account *account)
{
    bool is_number = read_id(buffer_text(name), &account->uid);
    scoped_stream FILE *stream = open_stream(text);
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

static bool find_group(const struct buffer *text, const char *name, gid_t *gid)
{
    if (read_id(name, gid))
        return true;
    scoped_stream FILE *stream = open_stream(text);
    for (const struct group *entry; stream && (entry = fgetgrent(stream));) {
        *gid = entry->gr_gid;
        if (equal(entry->gr_name, name))
            return true;
    }
    return false;
}

static void add_memberships(const struct buffer *text, const char *name, struct account *account)
{
    scoped_stream FILE *stream = open_stream(text);
    for (const struct group *entry; stream && (entry = fgetgrent(stream));)
        for (char *const *member = entry->gr_mem; member && *member; member++)
            if (equal(*member, name) && account->group_count < MAX_GROUPS)
                account->groups[account->group_count++] = entry->gr_gid;
}

/* As in Docker, a group that is named takes the place of all the user's own. */
static bool find(const struct buffer *user_text, const struct buffer *group_text, const char *user,
                 struct account *account)
{
    *account = (struct account){.home = "/"};
    size_t length = strcspn(user, ":");
    const char *group = user + length + (user[length] == ':');
    scoped_buffer struct buffer name = {0};
    buffer_append(&name, length ? (sbx_bytes){user, length} : bytes_of("0"));
    if (!find_user(user_text, &name, account) ||
        (*group && !find_group(group_text, group, &account->gid)))
        return false;
    account->groups[account->group_count++] = account->gid;
    if (!*group)
        add_memberships(group_text, buffer_text(&name), account);
    return true;
}

bool account_find(const char *user, struct account *account)
{
    return find(&users.current, &groups.current, user, account);
}

bool account_existed(const char *user)
{
    struct account account;
    return history_has_gaps || find(&users.history, &groups.history, user, &account);
}
