#include "data/lines.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

/* A line of the greatest length is always in the buffer whole. A converted block fits too. */
enum {
    BLOCK = PHORL_LONGEST_LINE / 4,
    CAPACITY = 5 * PHORL_LONGEST_LINE,
    MOST_LINES_IN_A_CELL = 100
};

static phorl_status open_converter(phorl_lines *lines, phorl_error *error)
{
    lines->converter = iconv_open("UTF-8", lines->encoding);
    if ((intptr_t)lines->converter == -1)
        return PHORL_REFUSE(error, "log.encoding: '%s' is not a character set that iconv knows",
                            lines->encoding);
    return PHORL_OK;
}

phorl_status phorl_lines_open(phorl_lines *lines, const char *path, const char *encoding,
                              phorl_arena *arena, phorl_error *error)
{
    *lines = (phorl_lines){.path = path, .encoding = encoding};
    lines->buffer = lines->at = lines->end = PHORL_NEW(arena, char, CAPACITY + 1 + PHORL_PADDING);
    lines->raw = PHORL_NEW(arena, char, encoding ? BLOCK : 0);
    PHORL_CHECK_MEMORY(arena, error);
    lines->stream = fopen(path, "rb");
    if (!lines->stream)
        return PHORL_REFUSE(error, "cannot read %s: %s", path, strerror(errno));
    phorl_status status = encoding ? open_converter(lines, error) : PHORL_OK;
    if (status != PHORL_OK)
        fclose(lines->stream);
    return status;
}

static size_t count_line_ends(const char *from, const char *to)
{
    size_t count = 0;
    for (; from < to; from++)
        count += *from == '\n' || (*from == '\r' && from[1] != '\n');
    return count;
}

static phorl_status convert_block(phorl_lines *lines, size_t room, phorl_error *error)
{
    char *raw = lines->raw;
    size_t left = lines->raw_size;
    left += fread(raw + left, 1, BLOCK - left, lines->stream);
    bool stopped = iconv(lines->converter, &raw, &left, &lines->end, &room) == (size_t)-1;
    if (stopped && errno == EILSEQ)
        return PHORL_REFUSE(error, "%s:%zu: the text is not %s, which log.encoding names",
                            lines->path, lines->passed + count_line_ends(lines->at, lines->end) + 1,
                            lines->encoding);
    lines->exhausted = feof(lines->stream) && !(stopped && errno == E2BIG);
    memmove(lines->raw, raw, left);
    lines->raw_size = left;
    return PHORL_OK;
}

/* A NUL would end its cell early and leave half a number. This byte spoils the cell instead. */
static void spoil_nuls(char *from, const char *to)
{
    while ((from = memchr(from, '\0', (size_t)(to - from))))
        *from++ = '\xff';
}

/* Other kinds of table, by their first bytes. */
static phorl_status check_kind(const phorl_lines *lines, phorl_error *error)
{
    static const char *const kinds[][2] = {{"PK\x03\x04", "a spreadsheet or a zip archive"},
                                           {"\xd0\xcf\x11\xe0", "a spreadsheet"},
                                           {"\x1f\x8b\x08", "compressed with gzip"},
                                           {"PAR1\x15", "stored as Parquet"},
                                           {"ARROW1\xff", "stored as Arrow"}};
    for (int i = 0; i < PHORL_COUNT(kinds); i++)
        if (strncmp(lines->at, kinds[i][0], strlen(kinds[i][0])) == 0)
            return PHORL_REFUSE(error, "%s is %s; save it as CSV", lines->path, kinds[i][1]);
    return PHORL_OK;
}

static phorl_status refill(phorl_lines *lines, phorl_error *error)
{
    size_t kept = (size_t)(lines->end - lines->at), room = CAPACITY - kept;
    lines->offset = phorl_lines_place(lines);
    lines->at = memmove(lines->buffer, lines->at, kept);
    lines->end = lines->at + kept;
    if (lines->encoding) {
        PHORL_TRY(convert_block(lines, room, error));
    } else {
        lines->end += fread(lines->end, 1, room, lines->stream);
        lines->exhausted = feof(lines->stream);
    }
    if (ferror(lines->stream))
        return PHORL_REFUSE(error, "cannot read %s: %s", lines->path, strerror(errno));
    spoil_nuls(lines->at + kept, lines->end);
    *lines->end = '\0';
    return lines->passed == 0 ? check_kind(lines, error) : PHORL_OK;
}

static bool opens_cell(const char *line, const char *quote)
{
    while (quote > line && quote[-1] == ' ')
        quote--;
    return quote == line || strchr(",;\t", quote[-1]) || (quote - line == 3 && *line == '\xef');
}

/* The quote that closes a cell, or NULL. A stray quote must not swallow the lines after it. */
static char *find_closing_quote(char *quote)
{
    for (int ends = 0; ends < 2 * MOST_LINES_IN_A_CELL;) {
        quote += 1 + strcspn(quote + 1, "\"\r\n");
        if (*quote == '\0')
            break;
        if (*quote != '"')
            ends++;
        else if (quote[1] == '"')
            quote++;
        else
            return strchr(",;\t\r\n", quote[1 + strspn(quote + 1, " ")]) ? quote : NULL;
    }
    return NULL;
}

static char *find_line_end(char *line, size_t *inner_ends)
{
    char *at = line + strcspn(line, "\"\r\n");
    while (*at == '"') {
        char *closing = opens_cell(line, at) ? find_closing_quote(at) : NULL;
        if (closing) {
            *inner_ends += count_line_ends(at, closing);
            at = closing;
        }
        at += 1 + strcspn(at + 1, "\"\r\n");
    }
    return at;
}

phorl_status phorl_lines_top_up(phorl_lines *lines, phorl_error *error)
{
    while (!lines->exhausted && lines->end - lines->at < PHORL_LONGEST_LINE + 2)
        PHORL_TRY(refill(lines, error));
    return PHORL_OK;
}

phorl_status phorl_lines_next(phorl_lines *lines, phorl_line *line, phorl_error *error)
{
    PHORL_TRY(phorl_lines_top_up(lines, error));
    *line = (phorl_line){0};
    if (lines->at == lines->end)
        return PHORL_OK;
    lines->number = ++lines->passed;
    char *end = find_line_end(lines->at, &lines->passed);
    *line = (phorl_line){lines->at, (size_t)(end - lines->at), lines->number};
    if (line->length > PHORL_LONGEST_LINE)
        return PHORL_REFUSE(error, "%s:%zu: the line is longer than the limit of %d bytes",
                            lines->path, line->number, PHORL_LONGEST_LINE);
    if (lines->passed > PHORL_MOST_LINES)
        return PHORL_REFUSE(error, "%s has more lines than the limit of %d", lines->path,
                            PHORL_MOST_LINES);
    lines->at = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    return PHORL_OK;
}

bool phorl_lines_rewind(phorl_lines *lines)
{
    lines->number = lines->passed = lines->offset = lines->raw_size = 0;
    lines->at = lines->end = lines->buffer;
    lines->exhausted = false;
    if (lines->encoding)
        iconv(lines->converter, NULL, NULL, NULL, NULL);
    return fseek(lines->stream, 0, SEEK_SET) == 0;
}

void phorl_lines_close(phorl_lines *lines)
{
    if (lines->encoding)
        iconv_close(lines->converter);
    fclose(lines->stream);
}
