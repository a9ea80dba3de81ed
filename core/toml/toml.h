/* toml++, which is C++, behind an interface for C. */
#pragma once

#include <sbx.h>

#ifdef __cplusplus
extern "C" {
#endif

enum toml_kind {
    TOML_TABLE,
    TOML_ARRAY,
    TOML_TEXT, /* dates and times too, as RFC 3339 writes them */
    TOML_INTEGER,
    TOML_FLOAT,
    TOML_BOOLEAN,
};

struct toml_value {
    enum toml_kind kind;
    unsigned line;
    sbx_bytes text;
    int64_t integer; /* or the boolean */
    double real;
    const void *container;
};

struct toml_fault {
    unsigned line;
    char message[256];
};

/* The root table, or NULL. It takes stack in proportion to the parts of a dotted key. */
struct toml_value *toml_parse(sbx_bytes text, struct toml_fault *fault);
void toml_free(struct toml_value *root);

/* `key` is empty in an array. `visit` may leave by longjmp. */
typedef void toml_visitor(void *context, sbx_bytes key, const struct toml_value *member);
void toml_visit(const struct toml_value *container, toml_visitor *visit, void *context);

#ifdef __cplusplus
}
#endif
