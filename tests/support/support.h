/* What every suite shares. A suite defines add_tests; main is here. */
#ifndef PHORL_TESTS_SUPPORT_H
#define PHORL_TESTS_SUPPORT_H

#include "base/arena.h"

#include <check.h>
#include <math.h>
#include <string.h>

void add_tests(TCase *tests);

/* Both are fresh for each test. */
extern phorl_arena test_arena;
extern phorl_error test_error;

/* A path in a folder that is removed after the test. */
const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const char *text);

/* `size` may be NULL. */
const char *file_text(const char *path, size_t *size);

/* These take names in the scratch folder. Two folders must hold the same files, hidden ones too. */
bool same_bytes(const char *name, const char *other_name);
void assert_same_files(const char *folder, const char *other_folder);

/* Makes writes past `bytes` fail as they would on a full disk; 0 lifts the limit. */
void limit_file_size(size_t bytes);

/* Calls `release` after the test, the latest first. */
void free_later(void (*release)(void *), void *object);

/* A measured log under PHORL_TEST_DATA. If that is unset, says so and returns NULL. */
const char *measured_log(const char *name);

#define ASSERT_OK(call) ck_assert_msg((call) == PHORL_OK, "%s: %s", #call, test_error.message)

#define ASSERT_FAILS(call, status, words) assert_fails(call, status, words, __FILE__, __LINE__)
#define ASSERT_REFUSED(call, words) ASSERT_FAILS(call, PHORL_BAD_INPUT, words)
void assert_fails(phorl_status actual, phorl_status expected, const char *words, const char *file,
                  int line);

#define ASSERT_HOLDS(text, words)                                                                  \
    ck_assert_msg(strstr(text, words), "\"%s\" is not in \"%.600s\"", words, text)

/* Unlike Check's own assertions this costs nothing when it passes, so it suits loops. */
#define ASSERT_NEAR(actual, expected, tolerance)                                                   \
    assert_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)
void assert_near(double actual, double expected, double tolerance, const char *what,
                 const char *file, int line);

#endif
