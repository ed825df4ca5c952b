/* Replays a fuzz target's seeds. Those named refused-* must be, and the rest must be accepted. */
#include "../support/support.h"
#include "target.h"

#include <glob.h>

START_TEST(the_seeds_are_handled)
{
    glob_t seeds;
    ck_assert_int_eq(glob(SEEDS "/*", 0, NULL, &seeds), 0);
    prepare_target();
    for (char **path = seeds.gl_pathv; *path; path++) {
        size_t size = 0;
        char *input = (char *)file_text(*path, &size);
        fuzz_error = (phorl_error){0};
        ck_assert_msg(accepts(input, size) == !strstr(*path, "/refused-"), "%s: %s", *path,
                      fuzz_error.message);
        phorl_arena_free(&fuzz_arena);
    }
    globfree(&seeds);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_seeds_are_handled);
}
