/* A small plant's schema, and ways to read and compare its logs. */
#ifndef PHORL_TESTS_DATA_LOGS_H
#define PHORL_TESTS_DATA_LOGS_H

#include "support/support.h"

#include "base/random.h"
#include "data/log.h"

enum { LEVEL, HIDDEN, VALVE, FLOW, TARGET, ELAPSED, REWARD, WIDTH };

/* Sampled every 10 s with a dt of 0.5. It requires the headers level and valve; flow, target and
 * reward are optional. Tests may change both. */
extern phorl_column tank_columns[WIDTH];
extern phorl_log_schema tank;

/* Gives each test a fresh schema, and frees its logs afterwards. */
void use_tank(TCase *tests);

/* Destroys the log when the test ends. */
phorl_log *kept(phorl_log *log);

phorl_status try_path(const char *path);
phorl_status try_text(const char *text);
phorl_log *read_path(const char *path);
phorl_log *read_text(const char *text);

/* Makes `tank` the schema of a plant file. */
void use_plant(const char *text);

/* Reads each text as a file of its own, up to a NULL. */
phorl_status try_files(const char *const *texts, phorl_log **log);
phorl_log *read_files(const char *const *texts);

/* Every row that was read or added is kept, merged, or dropped for one reason. */
void assert_balanced(const phorl_log *log);

/* No transition has a bad value. */
void assert_sound(const phorl_log *log);

/* Such as "0+3 3+2 | 5+4!": first row and rows, a bar between episodes, and ! for a terminal. */
const char *segments_of(const phorl_log *log);

/* Such as "1 2.5 nan". */
const char *column_of(const phorl_log *log, int column);

/* The count and first line, such as "2@5", of the dropped entry that has `words`; "" if none. */
const char *dropped(const phorl_log *log, const char *words);

long counted(const phorl_log *log, const char *key);

/* Awkward doubles in episodes, with gaps and bad cells. */
phorl_log *random_log(uint64_t seed, size_t rows);

/* Every transition, with its values, episode and place in it, and whether it is terminal. */
void assert_same_transitions(const phorl_log *a, const phorl_log *b);

const char *file_bytes(const char *path, size_t *size);

int files_in_scratch(void);

#endif
