/* Variations on the line, and their diagnoses. */
#ifndef PHORL_TESTS_DIAGNOSE_CASES_H
#define PHORL_TESTS_DIAGNOSE_CASES_H

#include "../support/runs.h"

#define LINE "0.8 * x + 0.5 * u"

/* A plant with the line's variables, and this next state. */
const char *line_with(const char *next);

/* Makes a process of a plant with the line's variables. `dither` may go on with a hold. */
const char *operated(const char *plant, const char *noise, const char *move, const char *dither);

const json_t *diagnosis_of(const phorl_plant *plant, const phorl_log *log, const phorl_log *test,
                           int threads);
const json_t *diagnosed(const char *plant, const char *process, size_t rows, uint64_t seed);

const char *text_at(const json_t *json, const char *path);

/* Every hint's text, each followed by a full stop. */
const char *hints_of(const json_t *diagnosis);

#endif
