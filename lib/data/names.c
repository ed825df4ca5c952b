#include "data/names.h"

#include "base/random.h"
#include "data/excerpt.h"

#include <stdio.h>
#include <string.h>

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Passes over spaces, the apostrophe that guards a formula, and the '#' of a commented header. */
static const char *skip_decoration(const char *name)
{
    name += name[0] == '\'' && name[1] && strchr("=+-@\t\r", name[1]);
    name += name[0] == '#' && name[1];
    return name + strspn(name, " \t\r");
}

static bool loosely_equal(const char *a, const char *b)
{
    a = skip_decoration(a);
    b = skip_decoration(b);
    for (; *a && lower(*a) == lower(*b); a++)
        b++;
    return !a[strspn(a, " \t")] && !b[strspn(b, " \t")];
}

static bool equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static bool answers_to(const phorl_column *column, const char *name,
                       bool (*same)(const char *, const char *))
{
    for (const char *const *alias = column->aliases; alias && *alias; alias++)
        if (same(name, *alias))
            return true;
    return same(name, phorl_column_header(column));
}

/* With variables T and t, a column T must not stand in for a missing t. */
static bool is_spoken_for(const phorl_log_schema *schema, const char *name)
{
    for (int i = 0; i < schema->width; i++)
        if (phorl_column_is_read(&schema->columns[i]) &&
            schema->columns[i].role != PHORL_COLUMN_CONDITION &&
            answers_to(&schema->columns[i], name, equal))
            return true;
    return false;
}

phorl_likeness phorl_name_likeness(const phorl_log_schema *schema, const phorl_column *wanted,
                                   const char *name)
{
    if (!phorl_column_is_read(wanted) || !answers_to(wanted, name, loosely_equal))
        return PHORL_UNLIKE;
    if (answers_to(wanted, name, equal))
        return PHORL_EXACTLY;
    return is_spoken_for(schema, name) ? PHORL_UNLIKE : PHORL_LOOSELY;
}

enum { HOLES = 1 << 19 };

struct phorl_sieve {
    uint64_t open[HOLES / 64];
};

/* The same for names that are loosely equal. */
static size_t hole_for(const char *name)
{
    uint64_t hash = 1;
    for (name = skip_decoration(name); *name; name++)
        if (*name != ' ' && *name != '\t')
            hash = phorl_hash(hash, &(char){(char)lower(*name)}, 1);
    return (hash ^ hash >> 32) % HOLES;
}

static void open_hole(phorl_sieve *sieve, const char *name)
{
    size_t hole = hole_for(name);
    sieve->open[hole / 64] |= (uint64_t)1 << hole % 64;
}

const phorl_sieve *phorl_sieve_create(const phorl_log_schema *schema, phorl_arena *arena)
{
    phorl_sieve *sieve = PHORL_NEW(arena, phorl_sieve, 1);
    for (int i = 0; i < schema->width && sieve; i++) {
        const phorl_column *column = &schema->columns[i];
        if (!phorl_column_is_read(column))
            continue;
        open_hole(sieve, phorl_column_header(column));
        for (const char *const *alias = column->aliases; alias && *alias; alias++)
            open_hole(sieve, *alias);
    }
    return sieve;
}

bool phorl_sieve_passes(const phorl_sieve *sieve, const char *name)
{
    size_t hole = hole_for(name);
    return sieve->open[hole / 64] >> hole % 64 & 1;
}

/* A name that only adds to the wanted one, as a unit does, is nearer than any misspelling. */
void phorl_absence_offer(phorl_absence *absence, const char *name)
{
    phorl_suggestion *suggestion = &absence->suggestion;
    const char *wanted = suggestion->wrong = phorl_column_header(absence->wanted);
    size_t used = strlen(absence->listed), length = strlen(wanted);
    snprintf(absence->listed + used, sizeof absence->listed - used, "%s'%s'", used ? ", " : "",
             name);
    absence->garbled |= !phorl_is_utf8(name);
    if (is_spoken_for(absence->schema, name))
        return;
    if (strncasecmp(name, wanted, length) == 0 && name[length] && strchr(" ([", name[length]))
        *suggestion = (phorl_suggestion){wanted, .nearest = name};
    phorl_suggestion_offer(suggestion, name);
}

phorl_status phorl_refuse_absence(phorl_absence *absence, const char *kind, phorl_error *error)
{
    const char *wanted = phorl_column_header(absence->wanted);
    const char *reader = absence->wanted->role == PHORL_COLUMN_CONDITION
                             ? " (for log.keep, where text needs quotes)"
                             : "";
    char shown[sizeof absence->listed];
    if (absence->garbled)
        return PHORL_REFUSE(error,
                            "no %s '%s', and the line is not UTF-8 text; set log.encoding to "
                            "the file's character set, such as latin1 or utf-16",
                            kind, wanted);
    phorl_copy_printable(shown, sizeof shown, phorl_suggestion_hint(&absence->suggestion));
    if (*shown)
        return PHORL_REFUSE(error, "no %s '%s'%s%s", kind, wanted, reader, shown);
    phorl_copy_printable(shown, sizeof shown, absence->listed);
    return PHORL_REFUSE(error, "no %s '%s'%s among %s", kind, wanted, reader, shown);
}
