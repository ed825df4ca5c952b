#include "plant/document.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum { MAX_ITEMS = 200000, MAX_KEYS = 4096, MAX_ANCHORS = 256 };

/* An alias counts as a copy of what it stands for. */
typedef struct extent {
    size_t items, bytes;
} extent;

/* libyaml's events are used, not its documents, so that limits apply while it reads. */
typedef struct builder {
    yaml_parser_t parser;
    yaml_event_t event;
    phorl_arena *arena;
    phorl_error *error;
    const char *origin, *source;
    extent read;
    int anchor_count;
    struct {
        const char *name;
        const phorl_item *item;
        extent size;
    } anchors[MAX_ANCHORS];
} builder;

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static const char *find_in_source(const phorl_item *item)
{
    const char *at = item->source;
    for (int line = 0; *at && line < item->line; at++)
        line += *at == '\n';
    for (int column = 0; *at && column < item->column;)
        column += starts_character(*++at);
    return at;
}

/* Moves the item's place over the source from `at` to `end`. */
static void move_place(phorl_item *place, const char *at, const char *end)
{
    for (; at < end; at++) {
        place->line += *at == '\n';
        place->column = *at == '\n' ? 0 : place->column + starts_character(*at);
    }
}

/* YAML folds white space and drops quotes and escapes, so each other character of the text is
 * looked for in turn. */
static void follow_text(phorl_item *place, size_t offset)
{
    const char *start = find_in_source(place), *at = start;
    at += *at == '|' || *at == '>' ? strcspn(at, "\n") : *at == '"' || *at == '\'';
    for (size_t i = 0; at && i <= offset && place->text[i]; i++)
        if (!isspace((unsigned char)place->text[i]) && (at = strchr(at, place->text[i])))
            at += i < offset;
    if (at)
        move_place(place, start, at);
}

void phorl_item_locate(const phorl_item *item, size_t offset, phorl_error *error)
{
    phorl_item place = *item;
    if (!item->source) {
        phorl_error_prefix(error, "%s: ", item->origin);
        return;
    }
    if (*item->text)
        follow_text(&place, offset);
    phorl_error_prefix(error, "%s:%d:%d: ", item->origin, place.line + 1, place.column + 1);
}

static phorl_item *find_entry(const phorl_item *map, const char *key)
{
    phorl_item *entry = map && map->kind == PHORL_ITEM_MAP ? map->first : NULL;
    while (entry && strcmp(entry->key->text, key) != 0)
        entry = entry->next;
    return entry;
}

const phorl_item *phorl_item_find(const phorl_item *map, const char *key)
{
    const phorl_item *entry = find_entry(map, key);
    return entry && entry->kind != PHORL_ITEM_EMPTY ? entry : NULL;
}

static phorl_item item_at(const builder *b, yaml_mark_t mark)
{
    return (phorl_item){.text = "",
                        .origin = b->origin,
                        .source = b->source,
                        .line = (int)mark.line,
                        .column = (int)mark.column};
}

/* libyaml names the rule that was broken; this says what people usually meant. */
static const char *hint_for(const yaml_parser_t *parser)
{
    if (parser->context && strstr(parser->context, "flow"))
        return "; inside {...} and [...], an expression with commas or brackets needs quotes";
    if (strstr(parser->problem, "cannot start any token") || strstr(parser->problem, "tab"))
        return "; indent with spaces, and put a text such as \"%\" in quotes";
    if (strstr(parser->problem, "sequence entries"))
        return "; write a leading minus with no space after it";
    if (strstr(parser->problem, "':'") || strstr(parser->problem, "mapping values"))
        return "; check the indentation, and that a space follows the ':' of each key";
    return "";
}

static phorl_status next_event(builder *b)
{
    yaml_event_delete(&b->event);
    if (yaml_parser_parse(&b->parser, &b->event))
        return PHORL_OK;
    if (b->parser.error == YAML_MEMORY_ERROR)
        return PHORL_OUT_OF_MEMORY(b->error);
    phorl_item place = item_at(b, b->parser.problem_mark);
    if (b->parser.error != YAML_READER_ERROR)
        return PHORL_REFUSE_AT(&place, b->error, "not valid YAML: %s%s", b->parser.problem,
                               hint_for(&b->parser));
    if (b->source)
        move_place(&place, b->source, b->source + b->parser.problem_offset);
    return PHORL_REFUSE_AT(&place, b->error, "%s; save the file as UTF-8 text", b->parser.problem);
}

static bool means_nothing(const char *text)
{
    return !*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0;
}

static bool has_open_parenthesis(const char *text)
{
    int open = 0;
    for (; *text; text++)
        open += (*text == '(') - (*text == ')');
    return open > 0;
}

static phorl_status build_text(builder *b, phorl_item *item, bool inside_inline)
{
    const char *text = (const char *)b->event.data.scalar.value;
    bool plain = b->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (b->event.data.scalar.tag)
        return PHORL_REFUSE_AT(item, b->error,
                               "YAML drops a leading '!' as a tag; write `not`, or use quotes");
    b->read.bytes += b->event.data.scalar.length;
    if (plain && means_nothing(text)) {
        item->kind = PHORL_ITEM_EMPTY;
        return PHORL_OK;
    }
    if (plain && inside_inline && has_open_parenthesis(text))
        return PHORL_REFUSE_AT(item, b->error,
                               "inside {...} and [...], YAML splits an expression at its commas, "
                               "which left '%s'; put the whole expression in quotes",
                               text);
    item->text = phorl_arena_text(b->arena, "%s", text);
    PHORL_CHECK_MEMORY(b->arena, b->error);
    return PHORL_OK;
}

/* `lines` has the line of each of the map's keys so far. */
static phorl_status add_key(const builder *b, const phorl_item *map, const phorl_item *key,
                            json_t *lines)
{
    if (key->kind != PHORL_ITEM_TEXT)
        return PHORL_REFUSE_AT(key, b->error, "a key must be a name");
    if (map->count == MAX_KEYS)
        return PHORL_REFUSE_AT(key, b->error, "a section has at most %d keys", MAX_KEYS);
    const json_t *earlier = json_object_get(lines, key->text);
    if (earlier)
        return PHORL_REFUSE_AT(key, b->error, "'%s' is given twice; the first is on line %d",
                               key->text, (int)json_integer_value(earlier));
    return json_object_set_new_nocheck(lines, key->text, json_integer(key->line + 1)) == 0
               ? PHORL_OK
               : PHORL_OUT_OF_MEMORY(b->error);
}

static phorl_status build(builder *b, int depth, bool inside_inline, phorl_item **built);

static phorl_status build_children(builder *b, int depth, phorl_item *parent, json_t *lines)
{
    for (phorl_item **link = &parent->first;; link = &(*link)->next, parent->count++) {
        PHORL_TRY(next_event(b));
        if (b->event.type == YAML_MAPPING_END_EVENT || b->event.type == YAML_SEQUENCE_END_EVENT)
            return PHORL_OK;
        phorl_item *key = NULL;
        if (parent->kind == PHORL_ITEM_MAP) {
            PHORL_TRY(build(b, depth + 1, parent->inline_style, &key));
            PHORL_TRY(add_key(b, parent, key, lines));
            PHORL_TRY(next_event(b));
        }
        PHORL_TRY(build(b, depth + 1, parent->inline_style, link));
        (*link)->key = key;
    }
}

static phorl_status build_alias(builder *b, phorl_item *item)
{
    const char *name = (const char *)b->event.data.alias.anchor;
    for (int i = b->anchor_count - 1; i >= 0; i--)
        if (strcmp(b->anchors[i].name, name) == 0) {
            *item = *b->anchors[i].item;
            item->next = NULL;
            b->read.items += b->anchors[i].size.items;
            b->read.bytes += b->anchors[i].size.bytes;
            return PHORL_OK;
        }
    return PHORL_REFUSE_AT(item, b->error, "no anchor is named '%s'", name);
}

static phorl_status build_content(builder *b, int depth, bool inside_inline, phorl_item *item)
{
    const yaml_event_t *event = &b->event;
    if (event->type == YAML_ALIAS_EVENT)
        return build_alias(b, item);
    if (event->type == YAML_SCALAR_EVENT)
        return build_text(b, item, inside_inline);
    bool map = event->type == YAML_MAPPING_START_EVENT;
    item->kind = map ? PHORL_ITEM_MAP : PHORL_ITEM_LIST;
    item->inline_style = map ? event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE
                             : event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    json_t *lines = map ? json_object() : NULL;
    phorl_status status = build_children(b, depth, item, lines);
    json_decref(lines);
    return status;
}

static phorl_status add_anchor(builder *b, const char *name, const phorl_item *item, extent before)
{
    if (b->anchor_count == MAX_ANCHORS)
        return PHORL_REFUSE_AT(item, b->error, "a file has at most %d anchors", MAX_ANCHORS);
    b->anchors[b->anchor_count].name = name;
    b->anchors[b->anchor_count].item = item;
    b->anchors[b->anchor_count++].size =
        (extent){b->read.items - before.items, b->read.bytes - before.bytes};
    return PHORL_OK;
}

/* Builds the item that starts at the current event. */
static phorl_status build(builder *b, int depth, bool inside_inline, phorl_item **built)
{
    /* Every kind of event that has an anchor has it first. */
    const yaml_char_t *label =
        b->event.type == YAML_ALIAS_EVENT ? NULL : b->event.data.scalar.anchor;
    const char *anchor = label ? phorl_arena_text(b->arena, "%s", (const char *)label) : NULL;
    phorl_item *item = *built = PHORL_NEW(b->arena, phorl_item, 1);
    PHORL_CHECK_MEMORY(b->arena, b->error);
    *item = item_at(b, b->event.start_mark);
    extent before = b->read;
    b->read.items++;
    if (depth > PHORL_MAX_DOCUMENT_DEPTH)
        return PHORL_REFUSE_AT(item, b->error, "the file nests deeper than the limit of %d",
                               PHORL_MAX_DOCUMENT_DEPTH);
    PHORL_TRY(build_content(b, depth, inside_inline, item));
    if (b->read.items > MAX_ITEMS || b->read.bytes > PHORL_MAX_DOCUMENT_BYTES)
        return PHORL_REFUSE_AT(item, b->error, "the file passes the limit of %d items or %d bytes",
                               MAX_ITEMS, PHORL_MAX_DOCUMENT_BYTES);
    return anchor ? add_anchor(b, anchor, item, before) : PHORL_OK;
}

static phorl_status build_document(builder *b, phorl_item **root)
{
    PHORL_TRY(next_event(b));
    PHORL_TRY(next_event(b));
    if (b->event.type != YAML_DOCUMENT_START_EVENT)
        return PHORL_REFUSE(b->error, "%s is empty", b->origin);
    PHORL_TRY(next_event(b));
    PHORL_TRY(build(b, 0, false, root));
    PHORL_TRY(next_event(b));
    PHORL_TRY(next_event(b));
    phorl_item place = item_at(b, b->event.start_mark);
    if (b->event.type != YAML_STREAM_END_EVENT)
        return PHORL_REFUSE_AT(&place, b->error, "a second YAML document starts here");
    return PHORL_OK;
}

static phorl_status parse(builder *b, const char *text, phorl_item **root)
{
    if (strlen(text) > PHORL_MAX_DOCUMENT_BYTES)
        return PHORL_REFUSE(b->error, "%s passes the limit of %d bytes", b->origin,
                            PHORL_MAX_DOCUMENT_BYTES);
    if (!yaml_parser_initialize(&b->parser))
        return PHORL_OUT_OF_MEMORY(b->error);
    yaml_parser_set_input_string(&b->parser, (const unsigned char *)text, strlen(text));
    phorl_status status = build_document(b, root);
    yaml_event_delete(&b->event);
    yaml_parser_delete(&b->parser);
    return status;
}

phorl_status phorl_document_parse(const char *text, const char *name, phorl_arena *arena,
                                  phorl_item **root, phorl_error *error)
{
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3; /* a byte-order mark takes up no column */
    builder b = {.arena = arena, .error = error, .origin = name, .source = text};
    return parse(&b, text, root);
}

phorl_status phorl_item_assign(phorl_item *item, const char *yaml, const char *origin,
                               phorl_arena *arena, phorl_error *error)
{
    builder b = {.arena = arena, .error = error, .origin = origin};
    phorl_item *value = NULL;
    PHORL_TRY(parse(&b, yaml, &value));
    value->key = item->key;
    value->next = item->next;
    *item = *value;
    return PHORL_OK;
}

/* Copies the map's entries, which an alias may share, and returns the link after the last. */
static phorl_item **unshare(phorl_item *map, phorl_arena *arena)
{
    phorl_item **link = &map->first;
    for (; *link; link = &(*link)->next)
        if (!(*link = phorl_arena_copy(arena, *link, 1, sizeof **link)))
            return NULL;
    return link;
}

static phorl_item *enter(phorl_item *map, const char *key, const char *origin, phorl_arena *arena)
{
    phorl_item **end = unshare(map, arena);
    phorl_item *fresh = PHORL_NEW(arena, phorl_item, 2);
    const char *name = phorl_arena_text(arena, "%s", key);
    if (arena->failed || !end)
        return NULL;
    map->kind = PHORL_ITEM_MAP;
    phorl_item *entry = find_entry(map, key);
    if (entry)
        return entry;
    fresh[1] = (phorl_item){.kind = PHORL_ITEM_TEXT, .text = name, .origin = origin};
    fresh[0] = (phorl_item){.kind = PHORL_ITEM_MAP, .text = "", .key = &fresh[1], .origin = origin};
    map->count++;
    return *end = fresh;
}

phorl_item *phorl_item_enter(phorl_item *map, const char *key, phorl_arena *arena)
{
    return enter(map, key, map->origin, arena);
}

phorl_status phorl_document_override(phorl_item *root, const char *assignment, phorl_arena *arena,
                                     phorl_error *error)
{
    const char *origin = phorl_arena_text(arena, "--set %s", assignment);
    char *path = phorl_arena_text(arena, "%s", assignment);
    PHORL_CHECK_MEMORY(arena, error);
    char *value = strchr(path, '=');
    if (!value || value == path || !value[1])
        return PHORL_REFUSE(error, "%s: write key=value, as in model.members=7", origin);
    *value++ = '\0';
    phorl_item *item = root;
    for (int depth = 0; path; depth++) {
        if ((item->kind != PHORL_ITEM_MAP && item->kind != PHORL_ITEM_EMPTY) ||
            depth == PHORL_MAX_DOCUMENT_DEPTH)
            return PHORL_REFUSE(error, "%s: there is no section that could hold '%s'", origin,
                                path);
        if (!(item = enter(item, strsep(&path, "."), origin, arena)))
            return PHORL_OUT_OF_MEMORY(error);
    }
    return phorl_item_assign(item, value, origin, arena, error);
}

/* Returns the node's number, or 0 if memory runs out. */
static int add_node(yaml_document_t *document, const phorl_item *item)
{
    if (item->kind == PHORL_ITEM_TEXT || item->kind == PHORL_ITEM_EMPTY) {
        const char *text = item->kind == PHORL_ITEM_EMPTY ? "~" : item->text;
        bool misread =
            item->kind == PHORL_ITEM_TEXT && (means_nothing(text) || has_open_parenthesis(text));
        return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                        misread ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                : YAML_ANY_SCALAR_STYLE);
    }
    int node = item->kind == PHORL_ITEM_LIST
                   ? yaml_document_add_sequence(document, NULL, YAML_FLOW_SEQUENCE_STYLE)
                   : yaml_document_add_mapping(document, NULL,
                                               item->inline_style ? YAML_FLOW_MAPPING_STYLE
                                                                  : YAML_BLOCK_MAPPING_STYLE);
    PHORL_EACH (child, item) {
        int key = child->key ? add_node(document, child->key) : -1;
        int value = add_node(document, child);
        if (!node || !key || !value ||
            !(child->key ? yaml_document_append_mapping_pair(document, node, key, value)
                         : yaml_document_append_sequence_item(document, node, value)))
            return 0;
    }
    return node;
}

phorl_status phorl_document_write(const phorl_item *root, phorl_arena *arena, const char **text,
                                  phorl_error *error)
{
    unsigned char *buffer = PHORL_NEW(arena, unsigned char, PHORL_MAX_DOCUMENT_BYTES + 1);
    yaml_emitter_t emitter;
    yaml_document_t document;
    if (!buffer || !yaml_emitter_initialize(&emitter))
        return PHORL_OUT_OF_MEMORY(error);
    size_t size = 0;
    yaml_emitter_set_output_string(&emitter, buffer, PHORL_MAX_DOCUMENT_BYTES, &size);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, 100);
    bool written = yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1);
    written = written && add_node(&document, root) && yaml_emitter_dump(&emitter, &document);
    yaml_document_delete(&document);
    yaml_emitter_delete(&emitter);
    *text = (const char *)buffer;
    if (!written)
        return PHORL_REFUSE(error, "%s, with its tables, is not UTF-8 text of at most %d bytes",
                            root->origin, PHORL_MAX_DOCUMENT_BYTES);
    return PHORL_OK;
}
