/* libyaml's events. sbx.data.yaml makes values of them. */
#include "bind/bind.h"

#include <stdlib.h>
#include <yaml.h>

struct events {
    yaml_parser_t parser;
    yaml_event_t latest;
    sbx_bytes text;
};

static const struct handle_kind events_kind;

static int return_problem(lua_State *L, const struct events *events)
{
    const yaml_parser_t *parser = &events->parser;
    const char *problem = parser->problem ? parser->problem : "not enough memory";
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t at = 0; at < smaller(parser->problem_offset, events->text.size); at++)
            line += events->text.data[at] == '\n';
    } else if (parser->context) {
        problem = lua_pushfstring(L, "%s, %s from line %I", problem, parser->context,
                                  (lua_Integer)parser->context_mark.line + 1);
    }
    return return_fault(L, problem, line);
}

static void set_name(lua_State *L, const char *field, const yaml_char_t *name)
{
    if (name)
        set_bytes(L, field, bytes_of((const char *)name));
}

static int next_event(lua_State *L)
{
    static const char *const kinds[] = {
        [YAML_NO_EVENT] = "end",           [YAML_STREAM_START_EVENT] = "stream",
        [YAML_STREAM_END_EVENT] = "end",   [YAML_DOCUMENT_START_EVENT] = "document",
        [YAML_DOCUMENT_END_EVENT] = "end", [YAML_ALIAS_EVENT] = "alias",
        [YAML_SCALAR_EVENT] = "scalar",    [YAML_SEQUENCE_START_EVENT] = "sequence",
        [YAML_SEQUENCE_END_EVENT] = "end", [YAML_MAPPING_START_EVENT] = "mapping",
        [YAML_MAPPING_END_EVENT] = "end",
    };
    struct events *events = handle_check(L, 1, &events_kind);
    yaml_event_t *event = &events->latest;
    yaml_event_delete(event);
    if (!yaml_parser_parse(&events->parser, event))
        return return_problem(L, events);

    lua_createtable(L, 0, 4);
    set_bytes(L, "kind", bytes_of(kinds[event->type]));
    set_integer(L, "line", event->start_mark.line + 1);
    if (event->type == YAML_ALIAS_EVENT) {
        set_name(L, "anchor", event->data.alias.anchor);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        set_name(L, "anchor", event->data.sequence_start.anchor);
        set_name(L, "tag", event->data.sequence_start.tag);
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        set_name(L, "anchor", event->data.mapping_start.anchor);
        set_name(L, "tag", event->data.mapping_start.tag);
    } else if (event->type == YAML_SCALAR_EVENT) {
        set_name(L, "anchor", event->data.scalar.anchor);
        set_name(L, "tag", event->data.scalar.tag);
        set_bytes(L, "text",
                  (sbx_bytes){(const char *)event->data.scalar.value, event->data.scalar.length});
        set_flag(L, "plain", event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE);
    }
    return 1;
}

static void free_events(void *object)
{
    struct events *events = object;
    yaml_event_delete(&events->latest);
    yaml_parser_delete(&events->parser);
    free(events);
}

static const struct handle_kind events_kind = {
    "sbx.yaml",
    free_events,
    (const luaL_Reg[]){{"next", next_event}, {0}},
};

static int yaml_events(lua_State *L)
{
    sbx_bytes text = check_bytes(L, 1);
    void **object = handle_push(L, &events_kind, 1, 0);
    struct events *events = *object = calloc(1, sizeof *events);
    if (!events || !yaml_parser_initialize(&events->parser))
        return luaL_error(L, "not enough memory");
    events->text = text;
    yaml_parser_set_input_string(&events->parser, (const yaml_char_t *)text.data, text.size);
    return 1;
}

const luaL_Reg yaml_functions[] = {{"yaml_events", yaml_events}, {0}};
