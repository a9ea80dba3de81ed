#include "wire/message.h"

#include <endian.h>
#include <signal.h>
#include <stdlib.h>

void put_number(struct buffer *payload, uint64_t number)
{
    uint64_t word = htole64(number);
    buffer_append(payload, (sbx_bytes){(const char *)&word, sizeof word});
}

uint64_t take_number(struct fields *fields)
{
    uint64_t word;
    fields->malformed |= fields->rest.size < sizeof word;
    if (fields->malformed)
        return 0;
    memcpy(&word, fields->rest.data, sizeof word);
    fields->rest = bytes_after(fields->rest, sizeof word);
    return le64toh(word);
}

static uint64_t take_at_most(struct fields *fields, uint64_t most)
{
    uint64_t number = take_number(fields);
    fields->malformed |= number > most;
    return fields->malformed ? 0 : number;
}

static void put_seconds(struct buffer *payload, double seconds)
{
    const double longest = 1e9;
    put_number(payload, (uint64_t)((seconds < longest ? seconds : longest) * 1e9));
}

static double take_seconds(struct fields *fields)
{
    return (double)take_number(fields) / 1e9;
}

void put_text(struct buffer *payload, const char *text)
{
    buffer_append(payload, text ? (sbx_bytes){text, strlen(text) + 1} : (sbx_bytes){"", 1});
}

const char *take_text(struct fields *fields)
{
    const char *text = fields->rest.data;
    size_t length = strnlen(text, fields->rest.size);
    fields->malformed |= length == fields->rest.size;
    if (fields->malformed)
        return "";
    fields->rest = bytes_after(fields->rest, length + 1);
    return text;
}

/* The count includes the closing NULL, so that an empty list differs from none. */
static void put_list(struct buffer *payload, const char *const *texts)
{
    size_t count = 0;
    while (texts && texts[count])
        count++;
    put_number(payload, texts ? count + 1 : 0);
    for (size_t i = 0; i < count; i++)
        put_text(payload, texts[i]);
}

static const char *const *take_list(struct fields *fields)
{
    size_t count = take_at_most(fields, fields->rest.size);
    if (count == 0)
        return NULL;
    const char **texts = calloc(count, sizeof *texts);
    fields->malformed |= !texts;
    for (size_t i = 0; texts && i + 1 < count; i++)
        texts[i] = take_text(fields);
    return texts;
}

void put_setup(struct buffer *payload, const struct setup *setup)
{
    put_text(payload, setup->cwd);
    put_number(payload, setup->disk);
    put_text(payload, setup->volumes);
    put_seconds(payload, setup->patience);
}

struct setup take_setup(struct fields *fields)
{
    struct setup setup;
    setup.cwd = take_text(fields);
    setup.disk = take_number(fields);
    setup.volumes = take_text(fields);
    setup.patience = take_seconds(fields);
    return setup;
}

void put_run(struct buffer *payload, const struct run *run)
{
    put_list(payload, run->argv);
    put_list(payload, run->env);
    put_text(payload, run->cwd);
    put_text(payload, run->user);
    put_seconds(payload, run->timeout);
    put_number(payload, run->out.head);
    put_number(payload, run->out.tail);
    put_number(payload, run->err.head);
    put_number(payload, run->err.tail);
    put_number(payload, run->kill_on_overflow);
    put_number(payload, run->merges_stderr);
}

struct run take_run(struct fields *fields)
{
    struct run run;
    run.argv = take_list(fields);
    run.env = take_list(fields);
    run.cwd = take_text(fields);
    run.user = take_text(fields);
    run.timeout = take_seconds(fields);
    run.out.head = take_number(fields);
    run.out.tail = take_number(fields);
    run.err.head = take_number(fields);
    run.err.tail = take_number(fields);
    run.kill_on_overflow = take_number(fields);
    run.merges_stderr = take_number(fields);
    fields->malformed |= !run.argv || !run.argv[0];
    return run;
}

void free_taken_run(struct run *run)
{
    free((void *)run->argv);
    free((void *)run->env);
}

void put_signal(struct buffer *payload, struct signal signal)
{
    put_number(payload, (uint64_t)signal.number);
    put_number(payload, signal.spares_daemons);
}

struct signal take_signal(struct fields *fields)
{
    struct signal signal;
    signal.number = (int)take_at_most(fields, NSIG);
    signal.spares_daemons = take_number(fields);
    return signal;
}

void put_ending(struct buffer *payload, const sbx_result *result)
{
    put_number(payload, (uint64_t)result->signal);
    put_number(payload, result->signal ? 0 : (uint64_t)result->code);
    put_number(payload, result->timed_out);
    put_number(payload, result->oom_killed);
    put_number(payload, result->pids_exhausted);
    put_number(payload, result->disk_full);
    put_seconds(payload, result->seconds);
    put_number(payload, result->out.total);
    put_number(payload, result->err.total);
}

sbx_result take_ending(struct fields *fields)
{
    sbx_result result = {0};
    result.signal = (int)take_at_most(fields, NSIG);
    result.code = (int)take_at_most(fields, 255);
    if (result.signal)
        result.code = -1;
    result.timed_out = take_number(fields);
    result.oom_killed = take_number(fields);
    result.pids_exhausted = take_number(fields);
    result.disk_full = take_number(fields);
    result.seconds = take_seconds(fields);
    result.out.total = take_at_most(fields, INT64_MAX);
    result.err.total = take_at_most(fields, INT64_MAX);
    return result;
}

void put_selection(struct buffer *payload, const struct selection *selection)
{
    put_list(payload, selection->include);
    put_list(payload, selection->exclude);
    put_number(payload, selection->max_entries);
    put_number(payload, selection->max_bytes);
    put_number(payload, selection->omits_content);
}

struct selection take_selection(struct fields *fields)
{
    struct selection selection;
    selection.include = take_list(fields);
    selection.exclude = take_list(fields);
    selection.max_entries = take_number(fields);
    selection.max_bytes = take_number(fields);
    selection.omits_content = take_number(fields) != 0;
    return selection;
}

void free_taken_selection(struct selection *selection)
{
    free((void *)selection->include);
    free((void *)selection->exclude);
}

void put_entry(struct buffer *payload, const struct entry *entry)
{
    put_number(payload, entry->kind);
    put_text(payload, entry->path);
    put_text(payload, entry->target);
    put_number(payload, entry->mode);
    put_number(payload, entry->size);
}

struct entry take_entry(struct fields *fields)
{
    struct entry entry;
    entry.kind = (enum entry_kind)take_at_most(fields, ENTRY_SPECIAL);
    entry.path = take_text(fields);
    entry.target = take_text(fields);
    entry.mode = (unsigned)take_at_most(fields, MODE_UNCHANGED);
    entry.size = take_number(fields);
    fields->malformed |= entry.kind == ENTRY_END;
    return entry;
}
