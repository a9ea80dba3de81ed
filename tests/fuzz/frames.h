/* Writing examples of the frames between host and guest. */
#pragma once

#include "fuzz.h"

#include "wire/frame.h"
#include "wire/message.h"

static struct buffer example;

/* What is put here goes out with the next frame. */
static struct buffer next_payload;

static void add_frame(uint32_t channel, enum frame_type type)
{
    frame_put(&example, &(struct frame){channel, type, buffer_bytes(&next_payload)});
    buffer_clear(&next_payload);
}

static void add_data(uint32_t channel, enum frame_type type, const char *data)
{
    buffer_append(&next_payload, bytes_of(data));
    add_frame(channel, type);
}

static void add_entry(uint32_t channel, struct entry entry)
{
    put_entry(&next_payload, &entry);
    add_frame(channel, FRAME_ENTRY);
}

static void add_tree(uint32_t channel)
{
    add_entry(channel, (struct entry){ENTRY_FOLDER, "", .mode = 0755});
    add_entry(channel, (struct entry){ENTRY_FOLDER, "folder", .mode = 0755});
    add_entry(channel, (struct entry){ENTRY_LINK, "link", .target = "../folder"});
    add_entry(channel, (struct entry){ENTRY_FILE, "folder/file", .mode = 0644, .size = 4});
    add_data(channel, FRAME_DATA, "text");
    add_frame(channel, FRAME_DONE);
}

static void end_example(void)
{
    fuzz_example(buffer_bytes(&example));
    buffer_clear(&example);
}
