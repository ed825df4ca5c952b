#include "support.h"

#include "base/file.h"

#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

phorl_arena test_arena;
phorl_error test_error;
static char *scratch_folder;

static struct chore {
    void (*release)(void *);
    void *object;
    struct chore *earlier;
} * chores;

bool same_bytes(const char *name, const char *other_name)
{
    size_t size = 0, other_size = 0;
    const char *bytes = file_text(scratch_path(name), &size);
    const char *other = file_text(scratch_path(other_name), &other_size);
    return size > 0 && size == other_size && memcmp(bytes, other, size) == 0;
}

void assert_same_files(const char *folder, const char *other_folder)
{
    const char *line = phorl_arena_text(&test_arena, "diff -rq '%s' '%s'", scratch_path(folder),
                                        scratch_path(other_folder));
    ck_assert_msg(system(line) == 0, "%s and %s differ", folder, other_folder);
}

void limit_file_size(size_t bytes)
{
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

void free_later(void (*release)(void *), void *object)
{
    chores =
        phorl_arena_copy(&test_arena, &(struct chore){release, object, chores}, 1, sizeof *chores);
    ck_assert_ptr_nonnull(chores);
}

const char *scratch_path(const char *name)
{
    if (!scratch_folder) {
        scratch_folder = phorl_arena_text(&test_arena, "%s/phorl-test-XXXXXX", P_tmpdir);
        ck_assert_ptr_nonnull(mkdtemp(scratch_folder));
    }
    return phorl_arena_text(&test_arena, "%s/%s", scratch_folder, name);
}

const char *scratch_file(const char *name, const char *text)
{
    const char *path = scratch_path(name);
    ASSERT_OK(phorl_file_write(path, text, strlen(text), &test_error));
    return path;
}

const char *file_text(const char *path, size_t *size)
{
    char *text = NULL;
    size_t unused = 0;
    ASSERT_OK(
        phorl_file_read(path, 1 << 22, &test_arena, &text, size ? size : &unused, &test_error));
    return text;
}

const char *measured_log(const char *name)
{
    const char *folder = getenv("PHORL_TEST_DATA");
    if (folder)
        return phorl_arena_text(&test_arena, "%s/%s", folder, name);
    fprintf(stderr, "skipped %s: PHORL_TEST_DATA is not set\n", tcase_name());
    return NULL;
}

void assert_fails(phorl_status actual, phorl_status expected, const char *words, const char *file,
                  int line)
{
    ck_assert_msg(actual == expected && strstr(test_error.message, words),
                  "%s:%d: expected status %d and \"%s\", got %d and \"%s\"", file, line, expected,
                  words, actual, actual == PHORL_OK ? "" : test_error.message);
}

void assert_near(double actual, double expected, double tolerance, const char *what,
                 const char *file, int line)
{
    if (!(fabs(actual - expected) <= tolerance))
        ck_abort_msg("%s:%d: %s is %.12g, not within %g of %.12g", file, line, what, actual,
                     tolerance, expected);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void clean_up(void)
{
    for (; chores; chores = chores->earlier)
        chores->release(chores->object);
    if (scratch_folder)
        nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    scratch_folder = NULL;
    phorl_arena_free(&test_arena);
    test_error = (phorl_error){0};
}

int main(int argc, char **argv)
{
    (void)argc;
    phorl_init();
    TCase *tests = tcase_create("tests");
    tcase_add_checked_fixture(tests, NULL, clean_up);
    tcase_set_timeout(tests, 300);
    add_tests(tests);
    Suite *suite = suite_create(basename(argv[0]));
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures > 0;
}
