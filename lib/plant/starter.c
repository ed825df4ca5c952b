/* A plant file from a log alone: one to start from, or a dataset's black box. */
#include "plant/plant.h"

#include "data/decimal.h"
#include "data/excerpt.h"
#include "data/sketch.h"
#include "expr/parse.h"
#include "plant/document.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_STEM = 48 };

typedef struct writer {
    phorl_arena arena;
    phorl_sketch sketch;
    const char *const *overrides;
    bool is_dataset;
    FILE *stream;
    json_t *names; /* those taken */
} writer;

/* The number of bytes in a character that YAML takes for a line break, or will not take at all. */
static int unprintable(const unsigned char *at, unsigned *code)
{
    bool separator = at[0] == 0xe2 && at[1] == 0x80 && (at[2] == 0xa8 || at[2] == 0xa9);
    bool control = at[0] == 0xc2 && at[1] < 0xa0;
    bool unassigned = at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe;
    *code = separator || unassigned ? (separator ? 0x2028U : 0xfffeU) + (at[2] & 1) : at[control];
    return separator || unassigned ? 3 : control ? 2 : at[0] < ' ' || at[0] == 0x7f;
}

static void write_quoted(FILE *stream, const char *text)
{
    putc('"', stream);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        unsigned code = 0;
        int size = unprintable(at, &code);
        if (size > 0)
            fprintf(stream, "\\u%04x", code);
        else
            fprintf(stream, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        at += PHORL_MAX(size, 1);
    }
    putc('"', stream);
}

/* The plant file's own reader knows which names are reserved. */
static bool is_free(const writer *to, const char *name)
{
    char text[PHORL_MAX_NAME + 32];
    phorl_plant *plant = NULL;
    snprintf(text, sizeof text, "states: [%s]", name);
    bool allowed =
        !json_object_get(to->names, name) &&
        (strpbrk(name, "0123456789") || phorl_plant_parse(text, NULL, &plant, NULL) == PHORL_OK);
    phorl_plant_free(plant);
    return allowed;
}

static const char *choose_name(writer *to, const char *header, size_t length)
{
    char name[PHORL_MAX_NAME + 1] = "";
    size_t used = 0;
    for (const char *at = header; at < header + length && used < LONGEST_STEM; at++) {
        bool letter = isascii(*at) && isalnum(*at);
        if (used == 0 && phorl_is_digit(*at))
            name[used++] = 'x';
        if (letter || (used > 0 && name[used - 1] != '_'))
            name[used++] = letter ? *at : '_';
    }
    used -= used > 0 && name[used - 1] == '_';
    name[used] = used ? '\0' : 'x';
    const char *chosen = phorl_arena_text(&to->arena, "%s", phorl_is_name(header) ? header : name);
    for (int copy = 2; chosen && !is_free(to, chosen); copy++)
        chosen = phorl_arena_text(&to->arena, "%s_%d", name, copy);
    json_object_set_new(to->names, chosen, json_null());
    return chosen ? chosen : "";
}

/* From "Flow [l/h]" or "Temp, degC", or else from the row of units. It shortens `length`. */
static const char *split_unit(writer *to, const phorl_sketched *column, size_t *length)
{
    size_t stem = strcspn(column->header, "[(,");
    bool has_own = stem > 0 && column->header[stem];
    const char *unit = has_own ? column->header + stem : column->unit ? column->unit : "";
    *length = has_own ? stem : strlen(column->header);
    unit += strspn(unit, "[(, ");
    size_t size = strlen(unit);
    while (size > 0 && strchr("[(]) ", unit[size - 1]))
        size--;
    return size > 0 ? phorl_arena_text(&to->arena, "%.*s", (int)size, unit) : NULL;
}

static void write_variable(writer *to, const phorl_sketched *column)
{
    size_t length = 0;
    const char *unit = split_unit(to, column, &length),
               *name = choose_name(to, column->header, length);
    fprintf(to->stream, "  %s%s: {", column->doubt ? "# " : "", name);
    bool renamed = strcmp(name, column->header) != 0 && phorl_is_utf8(column->header);
    if (renamed) {
        fputs("column: ", to->stream);
        write_quoted(to->stream, column->header);
    }
    if (unit && phorl_is_utf8(unit)) {
        fputs(renamed ? ", unit: " : "unit: ", to->stream);
        write_quoted(to->stream, unit);
    }
    fprintf(to->stream, "}%s%s\n", column->doubt ? "  # " : "", column->doubt ? column->doubt : "");
}

static void write_variables(writer *to, bool actions)
{
    for (int doubted = 0; doubted < 2; doubted++)
        for (int i = 0; i < to->sketch.count; i++) {
            const phorl_sketched *column = &to->sketch.columns[i];
            if (column->is_action == actions && (column->doubt != NULL) == doubted)
                write_variable(to, column);
        }
}

/* A logger's spacing is meant to be a round number. */
static double round_spacing(double seconds)
{
    static const double round_ones[] = {1, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 8, 10};
    double unit = seconds > 3500 ? 3600 : seconds > 58 ? 60 : 1, amount = seconds / unit;
    double decade = pow(10, floor(log10(amount)));
    for (int i = 0; i < PHORL_COUNT(round_ones); i++)
        if (fabs(round_ones[i] * decade - amount) < 0.02 * amount)
            return round_ones[i] * decade * unit;
    decade = pow(10, floor(log10(seconds)) - 2);
    return round(seconds / decade) * decade;
}

static void write_duration(FILE *stream, const char *key, double seconds)
{
    double unit = fmod(seconds, 3600) == 0 ? 3600 : fmod(seconds, 60) == 0 ? 60 : 1;
    char amount[PHORL_DECIMAL_SIZE];
    phorl_decimal_format_rounded(seconds / unit, amount);
    fprintf(stream, "%s: %s %s\n", key, amount, unit == 1 ? "s" : unit == 60 ? "min" : "h");
}

/* The value of an override with this key, or NULL. */
static const char *given_for(const writer *to, const char *key)
{
    const char *value = NULL;
    for (const char *const *at = to->overrides; at && *at; at++)
        if (strncmp(*at, key, strlen(key)) == 0 && (*at)[strlen(key)] == '=')
            value = *at + strlen(key) + 1;
    return value;
}

static void write_sample_time(const writer *to)
{
    const char *given = given_for(to, "sample_time");
    double spacing = to->sketch.spacing;
    if (given)
        fprintf(to->stream, "sample_time: %s\n", given);
    else if (spacing > 0 && isfinite(spacing))
        write_duration(to->stream, "sample_time",
                       to->is_dataset ? spacing : round_spacing(spacing));
    else
        fputs("# sample_time: 1 s  # the log has no times, so each row is one sample\n",
              to->stream);
}

static void write_settings(writer *to)
{
    const char *heading = "\nlog:\n";
    for (const phorl_setting *setting = phorl_log_setting_table; setting->name; setting++) {
        const char *key = phorl_arena_text(&to->arena, "log.%s", setting->name);
        const char *given = key ? given_for(to, key) : NULL, *found = NULL;
        if (setting->type == PHORL_SETTING_TEXT)
            memcpy((void *)&found, (const char *)&to->sketch.settings + setting->offset,
                   sizeof found);
        if (!given && !found)
            continue;
        fprintf(to->stream, "%s  %s: %s", heading, setting->name, given ? given : "");
        if (!given)
            write_quoted(to->stream, found);
        putc('\n', to->stream);
        heading = "";
    }
    if (to->sketch.longest_step > 0 && !given_for(to, "log.max_gap")) {
        fprintf(to->stream, "%s  # An empty cell is taken to mean no change.\n", heading);
        write_duration(to->stream, "  max_gap", round_spacing(20 * to->sketch.longest_step));
    }
}

static void write_plant(writer *to, const char *path)
{
    const char *slash = strrchr(path, '/'), *file = slash && slash[1] ? slash + 1 : path;
    char name[LONGEST_STEM];
    phorl_copy_printable(name, sizeof name, file);
    name[*name ? 1 + strcspn(name + 1, "./") : 0] = '\0';
    fputs("name: ", to->stream);
    write_quoted(to->stream, name);
    putc('\n', to->stream);
    write_sample_time(to);
    fputs("\nstates:  # what the model predicts\n", to->stream);
    write_variables(to, false);
    fputs(to->is_dataset ? "actions:\n"
                         : "actions:  # move here the lines of what the controller sets\n",
          to->stream);
    write_variables(to, true);
    fputs("inputs:  # move here what acts on the plant, but is not yours to set\n"
          "setpoints:  # move here any targets\n\n",
          to->stream);
    fputs(to->sketch.has_reward
              ? "reward: logged\n"
              : "# reward: -(next(level) - 1.5)^2  # write what to maximise at each step\n",
          to->stream);
    write_settings(to);
}

static phorl_status read_overrides(writer *to, phorl_error *error)
{
    phorl_item *root = NULL;
    PHORL_TRY(phorl_document_parse("log:", "--set", &to->arena, &root, error));
    for (const char *const *at = to->overrides; at && *at; at++) {
        if (strncmp(*at, "log.", 4) != 0 && strncmp(*at, "sample_time=", 12) != 0)
            return PHORL_REFUSE(error,
                                "--set %s: a starter takes only sample_time and log settings", *at);
        PHORL_TRY(phorl_document_override(root, *at, &to->arena, error));
    }
    PHORL_EACH (entry, phorl_item_find(root, "log"))
        PHORL_TRY(phorl_settings_assign(phorl_log_setting_table, &to->sketch.settings,
                                        entry->key->text, entry->text, &to->arena, error));
    return PHORL_OK;
}

static phorl_status write_starter(writer *to, const char *path, int threads, char **text,
                                  phorl_error *error)
{
    PHORL_TRY(read_overrides(to, error));
    PHORL_TRY(to->is_dataset ? phorl_sketch_dataset(path, &to->arena, &to->sketch, error)
                             : phorl_sketch_csv(path, threads, &to->arena, &to->sketch, error));
    size_t size = 0;
    if (!to->names || !(to->stream = open_memstream(text, &size)))
        return PHORL_OUT_OF_MEMORY(error);
    write_plant(to, path);
    bool failed = ferror(to->stream) || to->arena.failed;
    return fclose(to->stream) != 0 || failed ? PHORL_OUT_OF_MEMORY(error) : PHORL_OK;
}

phorl_status phorl_plant_starter(const char *log, const char *const *overrides,
                                 const phorl_options *options, char **text, phorl_error *error)
{
    writer to = {
        .overrides = overrides, .is_dataset = phorl_is_dataset(log), .names = json_object()};
    *text = NULL;
    phorl_status status = write_starter(&to, log, options ? options->threads : 0, text, error);
    if (status != PHORL_OK) {
        free(*text);
        *text = NULL;
    }
    json_decref(to.names);
    phorl_arena_free(&to.arena);
    return status;
}
