#include "data/plain.h"

#include "data/digits.h"

enum { EPISODE, DATE, BEFORE_MINUTES, AFTER_SECONDS };

/* False if the cell has another use already. */
static bool assign(phorl_plain *plain, int position, phorl_plain_cell cell)
{
    if (position == PHORL_NO_CELL)
        return true;
    bool unused = plain->cells[position].kind == PHORL_PLAIN_UNUSED;
    plain->cells[position] = cell;
    if (cell.kind != PHORL_PLAIN_BLANK)
        plain->fewest_cells = PHORL_MAX(plain->fewest_cells, position + 1);
    return unused;
}

/* A column's first empty cell is kept for the account. Without a time, a line of them is no row. */
static bool assign_values(phorl_plain *plain, const phorl_table *table)
{
    const phorl_csv *csv = plain->csv;
    bool apart = true, any = false;
    for (int i = 0; i < csv->schema->width; i++) {
        bool is_word = csv->schema->columns[i].texts != NULL;
        bool may_be_empty = table->time_header && table->losses[phorl_loss_of(i, 0)].cell.line;
        apart &= assign(
            plain, csv->positions[i],
            (phorl_plain_cell){is_word ? PHORL_PLAIN_WORD : PHORL_PLAIN_NUMBER, i, may_be_empty});
        any |= csv->positions[i] != PHORL_NO_CELL && !is_word;
    }
    if (!table->in_series)
        return apart && any;
    return apart && table->plain->width > PHORL_PLAIN_COLUMN &&
           assign(plain, csv->value,
                  (phorl_plain_cell){PHORL_PLAIN_NUMBER, .place = PHORL_PLAIN_READING}) &&
           assign(plain, csv->tag,
                  (phorl_plain_cell){PHORL_PLAIN_TAG, .place = PHORL_PLAIN_COLUMN});
}

bool phorl_plain_prepare(phorl_plain *plain, const phorl_table *table)
{
    const phorl_csv *csv = plain->csv;
    memset(plain->cells, 0, (size_t)csv->most_cells * sizeof *plain->cells);
    plain->fewest_cells = csv->fewest_cells;
    plain->mark = csv->separator != ',' && csv->numbers.mark == ',' ? ',' : '.';
    for (int ambiguous = 0; ambiguous < 2; ambiguous++)
        plain->expects[ambiguous] =
            phorl_numbers_expect(&csv->numbers, &(phorl_numeral){0, plain->mark, ambiguous});
    plain->expects_either = plain->expects[0] && plain->expects[1];
    bool knows_time = csv->time == PHORL_NO_CELL || csv->numeric_time || csv->dates.started;
    return knows_time && assign_values(plain, table) &&
           assign(plain, csv->time,
                  (phorl_plain_cell){.kind = csv->numeric_time ? PHORL_PLAIN_TIME
                                                               : PHORL_PLAIN_CLOCK}) &&
           assign(plain, csv->episode, (phorl_plain_cell){PHORL_PLAIN_LABEL, .place = EPISODE}) &&
           assign(plain, csv->date, (phorl_plain_cell){PHORL_PLAIN_LABEL, .place = DATE}) &&
           assign(plain, csv->end, (phorl_plain_cell){.kind = PHORL_PLAIN_BLANK});
}

/* Eight digits at most, with no branch on their number. Returns the place after them, or NULL. */
static inline const char *scan_short_number(const phorl_plain *plain, const char *at, double *value)
{
    static const double scales[2][8] = {{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7},
                                        {-1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}};
    size_t negative = *at == '-';
    const char *first = at + negative;
    uint64_t word = phorl_digits_load(first);
    size_t whole = phorl_digits_count(word), count = whole;
    if (whole == 0 || whole == 8)
        return NULL;
    at = first + whole;
    if (*at == plain->mark) {
        uint64_t after_mark = ~UINT64_C(0) << 8 * whole;
        word = (word & ~after_mark) | (phorl_digits_load(first + 1) & after_mark);
        count = phorl_digits_count(word);
        if (!plain->expects_either &&
            !plain->expects[count == whole + 3 && whole <= 3 && *first != '0'])
            return NULL;
        at = first + count + 1;
    }
    *value = phorl_digits_value(word, count) / scales[negative][count - whole];
    return at;
}

static const char *scan_number(const phorl_plain *plain, const char *at, char stop, double *value)
{
    phorl_numeral numeral;
    const char *after = phorl_decimal_scan_front(at, at + PHORL_PADDING, stop, &numeral);
    if (!after || isnan(numeral.value) || !phorl_numbers_expect(&plain->csv->numbers, &numeral))
        return NULL;
    *value = numeral.value;
    while (*after == ' ')
        after++;
    return after;
}

/* To the stop, a quote or a control character. */
static inline const char *skip_text(const char *at, char stop)
{
    const uint64_t ones = PHORL_EACH_BYTE;
    for (;; at += 8) {
        uint64_t word = phorl_bytes_load(at), stops = word ^ (ones * (unsigned char)stop),
                 quotes = word ^ (ones * '"');
        uint64_t found =
            ((stops - ones) | (quotes - ones) | (word - ones * ' ')) & ~word & (ones * 0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
}

/* Whether the piece is what it was on the line before. */
static inline bool repeats(phorl_context *context, int which, const char *start, const char *end)
{
    phorl_piece before = context->pieces[which];
    context->pieces[which] = (phorl_piece){start, end};
    return before.start && start && before.end - before.start == end - start &&
           memcmp(before.start, start, (size_t)(end - start)) == 0;
}

static bool read_clock(phorl_context *context, phorl_piece cell, double *time)
{
    const char *colon = memchr(cell.start, ':', (size_t)(cell.end - cell.start)), *rest = colon;
    *time = colon ? phorl_dates_scan_minutes(&rest, *cell.end) : NAN;
    if (isnan(*time)) {
        context->pieces[BEFORE_MINUTES] = (phorl_piece){0};
        return false;
    }
    bool same_hour = repeats(context, BEFORE_MINUTES, cell.start, colon + 1);
    return repeats(context, AFTER_SECONDS, rest, cell.end) && same_hour;
}

static bool read_text(const phorl_plain *plain, phorl_plain_cell use, phorl_piece cell,
                      phorl_context *context, double *values, double *time)
{
    switch (use.kind) {
    case PHORL_PLAIN_WORD:
        values[use.place] = phorl_place_among(plain->csv->schema->columns[use.place].texts,
                                              cell.start, (size_t)(cell.end - cell.start));
        return cell.end > cell.start && cell.start[0] != ' ' && cell.end[-1] != ' ';
    case PHORL_PLAIN_TAG:
        values[use.place] =
            phorl_tags_column(plain->tags, cell.start, (size_t)(cell.end - cell.start));
        return values[use.place] != PHORL_UNSETTLED_TAG;
    case PHORL_PLAIN_CLOCK:
        return read_clock(context, cell, time);
    case PHORL_PLAIN_LABEL:
        return repeats(context, use.place, cell.start, cell.end);
    default:
        return use.kind != PHORL_PLAIN_BLANK || cell.end == cell.start;
    }
}

/* Any cell. Returns the place after it, or NULL if it cannot be parsed here. Inline, it would take
 * the registers that the common ones need. */
__attribute__((noinline)) static const char *parse_cell(const phorl_plain *plain,
                                                        phorl_plain_cell use, const char *at,
                                                        phorl_context *context, double *values,
                                                        double *time, bool *is_plain)
{
    while (*at == ' ')
        at++;
    bool quoted = *at == '"';
    char stop = quoted ? '"' : plain->csv->separator;
    const char *start = at + quoted;
    if (use.kind == PHORL_PLAIN_NUMBER || use.kind == PHORL_PLAIN_TIME) {
        at = scan_number(plain, start, stop,
                         use.kind == PHORL_PLAIN_TIME ? time : &values[use.place]);
        if (!at && use.may_be_empty) {
            values[use.place] = phorl_flawed(PHORL_FLAW_EMPTY);
            at = start;
        }
    } else {
        at = skip_text(start, stop);
        if (use.kind != PHORL_PLAIN_UNUSED)
            *is_plain &= read_text(plain, use, (phorl_piece){start, at}, context, values, time);
    }
    return !at || (quoted && *at != '"') ? NULL : at + quoted;
}

/* Without a time to tell by, a line that starts with a word such as Total may be no row. */
static bool may_be_no_row(const phorl_csv *csv, const char *line)
{
    return phorl_csv_has_bom(line) ||
           (csv->time == PHORL_NO_CELL && strchr("tgsamTGSAM", line[strspn(line, " \"")]));
}

bool phorl_plain_parse(const phorl_plain *plain, const char **line, phorl_context *context,
                       double *values, double *time)
{
    const phorl_csv *csv = plain->csv;
    const char *at = may_be_no_row(csv, *line) ? NULL : *line;
    bool is_plain = context->known;
    const char separator = csv->separator;
    const phorl_plain_cell *use = plain->cells, *end = use + csv->most_cells;
    while (at && use < end) {
        const char *after = use->kind == PHORL_PLAIN_NUMBER
                                ? scan_short_number(plain, at, &values[use->place])
                            : use->kind == PHORL_PLAIN_UNUSED ? skip_text(at, separator)
                                                              : NULL;
        at = after && (*after == separator || *after == '\n' || *after == '\r')
                 ? after
                 : parse_cell(plain, *use, at, context, values, time, &is_plain);
        use++;
        if (!at || *at != separator)
            break;
        at++;
    }
    while (at && *at == separator)
        at++;
    at = at && *at == '\r' ? at + 1 : at;
    context->known = at && *at == '\n' && use - plain->cells >= plain->fewest_cells;
    *line = (context->known ? at : (const char *)rawmemchr(*line, '\n')) + 1;
    return is_plain && context->known;
}
