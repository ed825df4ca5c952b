/* A text file, a line at a time, in constant memory.
 *
 * libcsv is not used: it lets one stray quote swallow the rest of a file, and its byte-by-byte
 * parser alone takes most of the time that a whole read takes here. */
#ifndef PHORL_DATA_LINES_H
#define PHORL_DATA_LINES_H

#include "base/arena.h"

#include <iconv.h>
#include <stdio.h>

/* A fuzzer's inputs are short, and reach the ends only of small buffers. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { PHORL_LONGEST_LINE = 1 << 8 };
#else
enum { PHORL_LONGEST_LINE = 1 << 20 };
#endif
enum { PHORL_MOST_LINES = 1000000000 };

/* So many bytes can be read past the end of any line. */
enum { PHORL_PADDING = 32 };

typedef struct phorl_lines {
    const char *path;
    size_t number; /* of the line last given out, from 1 */
    size_t passed; /* line ends before `at` */
    size_t offset; /* bytes of text before the buffer */
    FILE *stream;
    char *buffer, *at, *end; /* the text from `at` to `end` is still to come; a NUL follows it */
    bool exhausted;          /* the buffer holds the end of the file */
    const char *encoding;
    iconv_t converter;
    char *raw; /* bytes that wait for the converter */
    size_t raw_size;
} phorl_lines;

/* `encoding` is NULL for UTF-8. After a failure there is nothing to close. */
phorl_status phorl_lines_open(phorl_lines *lines, const char *path, const char *encoding,
                              phorl_arena *arena, phorl_error *error);

typedef struct phorl_line {
    const char *text; /* NULL at the end of the file */
    size_t length, number;
} phorl_line;

/* LF, CRLF and CR end a line, except inside a quoted cell that closes properly. The text lasts
 * until the next call. */
phorl_status phorl_lines_next(phorl_lines *lines, phorl_line *line, phorl_error *error);

/* Reads on until the buffer holds the next line whole. */
phorl_status phorl_lines_top_up(phorl_lines *lines, phorl_error *error);

/* The bytes of text before the next line. */
static inline size_t phorl_lines_place(const phorl_lines *lines)
{
    return lines->offset + (size_t)(lines->at - lines->buffer);
}

/* Passes over whole lines that the caller has read from the buffer. */
static inline void phorl_lines_skip(phorl_lines *lines, size_t bytes, size_t count)
{
    lines->at += bytes;
    lines->passed += count;
    lines->number = count > 0 ? lines->passed : lines->number;
}

/* False if the file is a pipe. */
bool phorl_lines_rewind(phorl_lines *lines);

void phorl_lines_close(phorl_lines *lines);

#endif
