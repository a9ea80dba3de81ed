/* Writing examples of the frames between host and guest. */
#pragma once

#include "fuzz.h"

#include "wire/frame.h"
#include "wire/message.h"

static struct buffer example;

/* What is put here goes out with the next frame. */
static struct buffer payload;

static void add_frame(uint32_t channel, enum frame_type type)
{
    frame_put(&example, &(struct frame){channel, type, buffer_bytes(&payload)});
    buffer_clear(&payload);
}

static void add_data(uint32_t channel, enum frame_type type, const char *data)
{
    buffer_append(&payload, bytes_of(data));
    add_frame(channel, type);
}

static void add_tree(uint32_t channel)
{
    static const struct entry entries[] = {
        {.kind = ENTRY_FOLDER, .path = "", .mode = 0755},
        {.kind = ENTRY_FOLDER, .path = "folder", .mode = 0755},
        {.kind = ENTRY_LINK, .path = "link", .target = "../folder"},
        {.kind = ENTRY_FILE, .path = "folder/file", .mode = 0644, .size = 4},
    };
    for (size_t i = 0; i < COUNT(entries); i++) {
        put_entry(&payload, &entries[i]);
        add_frame(channel, FRAME_ENTRY);
    }
    add_data(channel, FRAME_DATA, "text");
    add_frame(channel, FRAME_DONE);
}

static void end_example(void)
{
    fuzz_example(buffer_bytes(&example));
    buffer_clear(&example);
}
