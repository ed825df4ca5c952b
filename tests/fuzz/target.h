/* A fuzz target. libFuzzer drives it in scripts/fuzz, and replay.c in the test suite. */
#ifndef PHORL_TESTS_FUZZ_TARGET_H
#define PHORL_TESTS_FUZZ_TARGET_H

#include "run/run.h"

#include <stdio.h>
#include <stdlib.h>

/* The target defines these. The input ends with an extra NUL, and may be changed. */
void prepare_target(void);
bool accepts(char *input, size_t size);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s fails; the last message is \"%s\"\n", __FILE__,     \
                            __LINE__, #condition, fuzz_error.message),                             \
                    abort()))

/* target.c */

extern phorl_arena fuzz_arena; /* freed after each input */
extern phorl_error fuzz_error;
extern const phorl_options one_thread;

/* Whether the status is PHORL_OK. A failure must come with its message. */
bool succeeds(phorl_status status);

/* Feeds the text's lines to the run's controller, as `act` does, and checks each answer. */
void act_on(const phorl_run *run, char *text);

/* The path of one of two files in memory, which holds these bytes until it is used again. */
const char *file_holding(int which, const char *bytes, size_t size);

/* libFuzzer's entry points. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
