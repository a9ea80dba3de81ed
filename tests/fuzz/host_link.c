/* The host's end of the stream. The first byte chooses a call, and the rest is the guest's answer.
 */
#include "../core/socket_engine.h"
#include "frames.h"

#include "base/file.h"
#include "sandbox/process.h"
#include "sandbox/tunnel.h"

/* Channels are numbered in order, and the set-up takes the first. */
#define CALL 2
#define CAP 16

static const sbx_command command = {
    .argv = (const char *[]){"true", NULL}, .max_stdout = CAP, .max_stderr = CAP};

static bool check_result(const sbx_result *result)
{
    if (!result)
        return false;
    require(result->out.kept.size <= CAP && result->err.kept.size <= CAP);
    require(result->signal ? result->code == -1 : result->code >= 0 && result->code <= 255);
    return true;
}

static bool exec(sbx_sandbox *sandbox)
{
    sbx_result *result = sbx_exec(sandbox, &command, &rig.error);
    bool ok = check_result(result);
    sbx_result_free(result);
    return ok;
}

static bool spawn(sbx_sandbox *sandbox)
{
    struct process *process =
        process_spawn(sandbox, &command, &(struct command_settings){0}, &rig.error);
    sbx_bytes line;
    for (int lines = 0; lines < 3; lines++)
        if (process_read_line(process, CAP, INFINITY, &line, &rig.error))
            require(line.size <= CAP && (!line.data || !memchr(line.data, '\n', line.size)));
    bool ok = check_result(process_wait(process, INFINITY, &rig.error));
    process_free(process);
    return ok;
}

static bool read_file(sbx_sandbox *sandbox)
{
    size_t size = 0;
    char *content = sbx_read(sandbox, "file", CAP, &size, &rig.error);
    bool ok = content;
    require(size <= CAP);
    free(content);
    return ok;
}

static bool write_file(sbx_sandbox *sandbox)
{
    static const char more_than_the_window[FLOW_WINDOW + FRAME_MAX_DATA + 1];
    const sbx_bytes content = {more_than_the_window, sizeof more_than_the_window};
    return sbx_write(sandbox, "file", content, &rig.error);
}

static bool stays_inside(const char *path)
{
    scoped_buffer struct buffer framed = {0};
    buffer_printf(&framed, "/%s/", path);
    return *path != '/' && !strstr(buffer_text(&framed), "/../");
}

static bool export_tree(sbx_sandbox *sandbox)
{
    const struct selection selection = {NULL, (const char *[]){"*.o", NULL}, 8, CAP};
    struct reader *reader = sandbox_reader(sandbox, "/", &selection, &rig.error);
    struct entry entry;
    size_t entries = 0;
    size_t bytes = 0;
    bool ok;
    while ((ok = reader_next(reader, &entry, &rig.error)) && entry.kind != ENTRY_END) {
        require(stays_inside(entry.path) && entry.mode <= 0777);
        entries += *entry.path != '\0';
        for (sbx_bytes chunk; reader_read(reader, &chunk, &rig.error) && chunk.size > 0;)
            bytes += chunk.size;
    }
    require(entries <= selection.max_entries && bytes <= selection.max_bytes);
    reader_free(reader);
    return ok;
}

static bool accept_connection(sbx_sandbox *sandbox)
{
    struct tunnel *tunnel = tunnel_accept(sandbox, 0, &rig.error);
    bool ok = tunnel && tunnel_write(tunnel, bytes_of("hello"), INFINITY, &rig.error);
    for (sbx_bytes chunk = bytes_of(""); ok && chunk.data;)
        ok = tunnel_read(tunnel, INFINITY, &chunk, &rig.error);
    tunnel_free(tunnel);
    return ok;
}

static bool listen_on_port(sbx_sandbox *sandbox)
{
    uint16_t port;
    return sandbox_listen(sandbox, 0, &port, &rig.error);
}

static bool (*const calls[])(sbx_sandbox *) = {
    exec, spawn, read_file, write_file, export_tree, accept_connection, listen_on_port};

static void add_output(uint32_t channel)
{
    add_data(channel, FRAME_DATA, "one\ntwo\n");
    add_data(channel, FRAME_STDERR, "oops");
    put_ending(&next_payload, &(sbx_result){.code = 3, .out.total = 8, .err.total = 4});
    add_frame(channel, FRAME_DONE);
}

static void add_too_much_output(uint32_t channel)
{
    add_data(channel, FRAME_STDERR, "more than the cap allows");
    add_output(channel);
}

static void add_credit_and_port(uint32_t channel)
{
    put_number(&next_payload, FLOW_WINDOW / 2);
    add_frame(channel, FRAME_CREDIT);
    put_number(&next_payload, 8080);
    add_frame(channel, FRAME_DONE);
}

static void add_failure(uint32_t channel)
{
    add_data(channel, FRAME_DATA, "part");
    put_number(&next_payload, SBX_NOT_FOUND);
    put_text(&next_payload, "it is gone");
    add_frame(channel, FRAME_FAILED);
}

void fuzz_start(void)
{
    void (*const answers[])(uint32_t) = {add_output, add_too_much_output, add_tree,
                                         add_credit_and_port, add_failure};
    for (size_t call = 0; call < COUNT(calls); call++) {
        for (size_t answer = 0; answer < COUNT(answers); answer++) {
            buffer_append(&example, (sbx_bytes){&(char){(char)call}, 1});
            answers[answer](CALL);
            end_example();
        }
    }
}

void fuzz_one(sbx_bytes input)
{
    size_t call = take_choice(&input, COUNT(calls));
    rig_set_up(NULL);
    scoped_buffer struct buffer ready = {0};
    frame_put(&ready, &(struct frame){1, FRAME_DONE, bytes_of("")});
    require(file_write_all(rig.guest_end, buffer_bytes(&ready)));
    sbx_sandbox *sandbox = sbx_sandbox_open(&rig.image, &(sbx_sandbox_options){0}, &rig.error);
    require(sandbox);

    require(file_write_all(rig.guest_end, input) && shutdown(rig.guest_end, SHUT_WR) == 0);
    /* Whatever a guest says, the blame falls on the sandbox's content or the sandbox is lost. */
    require(calls[call](sandbox) || rig.error.blame == SBX_BLAME_MODEL ||
            rig.error.code == SBX_SANDBOX_LOST);
    sbx_sandbox_free(sandbox);
    rig_tear_down(NULL);
}
