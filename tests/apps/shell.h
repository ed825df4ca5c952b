/* Running the program from a shell, in the scratch folder. */
#ifndef PHORL_TESTS_SHELL_H
#define PHORL_TESTS_SHELL_H

#include "../support/runs.h"

/* What the last command wrote to standard output and standard error. */
extern const char *output, *messages;

const char *shell_line(const char *arguments);
void expect(int status, const char *arguments);
void expect_failure(int status, const char *arguments, const char *words);
const json_t *json_of(const char *arguments);

#endif
