#include "support/support.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/settings.h"
#include "base/statistics.h"
#include "base/text.h"

#include <dlfcn.h>
#include <gsl/gsl_blas.h>
#include <string.h>
#include <unistd.h>

START_TEST(gsl_multiplies_with_openblas)
{
    double values[] = {3, -4}, product = 0;
    gsl_vector_view vector = gsl_vector_view_array(values, 2);
    gsl_blas_ddot(&vector.vector, &vector.vector, &product);
    ASSERT_NEAR(product, 25, 0);
    Dl_info found;
    ck_assert(dladdr(dlsym(RTLD_DEFAULT, "cblas_dgemm"), &found));
    ck_assert_msg(strstr(found.dli_fname, "openblas"), "CBLAS comes from %s", found.dli_fname);
}
END_TEST

START_TEST(arena_aligns_and_remembers_failure)
{
    for (size_t size = 0; size < 200; size += 37)
        ck_assert_uint_eq((uintptr_t)PHORL_NEW(&test_arena, char, size) % 64, 0);
    ck_assert(!test_arena.failed);
    ck_assert_ptr_null(PHORL_NEW(&test_arena, double, SIZE_MAX / 4));
    ck_assert_ptr_nonnull(PHORL_NEW(&test_arena, double, 3));
    ck_assert(test_arena.failed);
}
END_TEST

START_TEST(neighbouring_streams_are_independent_normals)
{
    phorl_random a = phorl_random_stream(7, "test", 2), b = phorl_random_stream(7, "test", 3);
    phorl_tally draws = {0}, products = {0};
    for (int i = 0; i < 40000; i++) {
        double draw = phorl_random_normal(&a);
        phorl_tally_add(&draws, draw);
        phorl_tally_add(&products, draw * phorl_random_normal(&b));
    }
    ASSERT_NEAR(draws.mean, 0, 0.02);
    ASSERT_NEAR(phorl_tally_sd(&draws), 1, 0.02);
    ASSERT_NEAR(products.mean, 0, 0.02);
}
END_TEST

static bool count_turn(void *context, int chain, int worker)
{
    (void)worker;
    int *turns = context;
    return ++turns[chain] < 100 * (chain + 1);
}

START_TEST(chains_run_to_their_ends)
{
    int turns[5] = {0};
    phorl_parallel_chains(_i, 5, count_turn, turns);
    for (int chain = 0; chain < 5; chain++)
        ck_assert_int_eq(turns[chain], 100 * (chain + 1));
}
END_TEST

START_TEST(failed_draft_leaves_the_old_file)
{
    const char *path = scratch_file("deep/folder/file.txt", "old");
    phorl_draft draft;
    ASSERT_OK(phorl_draft_open(&draft, path, &test_error));
    fputs("new", draft.stream);
    ck_assert_int_eq(phorl_draft_finish(&draft, PHORL_FAILED, &test_error), PHORL_FAILED);
    ck_assert_int_ne(access(draft.temporary, F_OK), 0);
    char *text = NULL;
    size_t size = 0;
    ASSERT_OK(phorl_file_read(path, 3, &test_arena, &text, &size, &test_error));
    ck_assert_str_eq(text, "old");
    ASSERT_REFUSED(phorl_file_read(path, 2, &test_arena, &text, &size, &test_error), "limit");
}
END_TEST

typedef struct example {
    int members;
    phorl_widths hidden;
} example;

static const phorl_setting example_table[] = {
    {"members", PHORL_SETTING_INTEGER, offsetof(example, members), "auto", .low = 2, .high = 9},
    {"hidden", PHORL_SETTING_WIDTHS, offsetof(example, hidden), "7,5", .low = 1, .high = 99},
    {0},
};

static phorl_status assign(example *settings, const char *name, const char *value)
{
    return phorl_settings_assign(example_table, settings, name, value, &test_arena, &test_error);
}

START_TEST(settings_are_checked)
{
    example settings = {0};
    ASSERT_OK(phorl_settings_reset(example_table, &settings, &test_arena, &test_error));
    ck_assert_int_eq(settings.members, PHORL_AUTO);
    ck_assert_int_eq(settings.hidden.count, 2);
    ck_assert_int_eq(settings.hidden.width[1], 5);
    ASSERT_REFUSED(assign(&settings, "members", "2.5"), "whole number from 2 to 9");
    ASSERT_REFUSED(assign(&settings, "hidden", "7,"), "layer widths");
    ASSERT_REFUSED(assign(&settings, "memebrs", "3"), "did you mean 'members'?");
}
END_TEST

START_TEST(quantiles_and_units)
{
    double values[] = {9, 2, 7, 4, 5};
    ASSERT_NEAR(phorl_quantile(values, 5, 0.5), 5, 0);
    ASSERT_NEAR(phorl_quantile(values, 5, 1), 9, 0);
    ASSERT_NEAR(phorl_unit_seconds("Min"), 60, 0);
    ASSERT_NEAR(phorl_unit_seconds("m"), 0, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, gsl_multiplies_with_openblas);
    tcase_add_test(tests, arena_aligns_and_remembers_failure);
    tcase_add_test(tests, neighbouring_streams_are_independent_normals);
    tcase_add_loop_test(tests, chains_run_to_their_ends, 1, 4);
    tcase_add_test(tests, failed_draft_leaves_the_old_file);
    tcase_add_test(tests, settings_are_checked);
    tcase_add_test(tests, quantiles_and_units);
}
