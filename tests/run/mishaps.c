/* A save that is killed or runs out of room leaves the earlier run or the new one, whole. */
#include "../support/runs.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* These stand in for the C library's own, and so see every change to the names in a folder. */
static int changes_left = -1;

static void count_change(void)
{
    if (changes_left >= 0 && changes_left-- == 0)
        raise(SIGKILL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    count_change();
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlinkat(int folder, const char *name, int flags)
{
    count_change();
    return (int)syscall(SYS_unlinkat, folder, name, flags);
}

/* A killed program loses nothing that the system holds, so the disk need not be waited for. */
int fsync(int file)
{
    (void)file;
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

typedef enum replacement { BY_A_FIT, BY_TRAINING, OF_NOTHING, REPLACEMENTS } replacement;

typedef struct scene {
    phorl_run *old, *new;
    bool replace;
} scene;

static phorl_status save(const phorl_run *run, const char *name, bool replace)
{
    return phorl_run_save(run, scratch_path(name), replace, &test_error);
}

static void shell(const char *line)
{
    ck_assert_int_eq(system(TEXT("cd '%s' && %s", scratch_path(""), line)), 0);
}

static phorl_run *line_run(uint64_t seed)
{
    return fitted_to(LINE_PLANT, SET(QUICK_MODEL, QUICK_POLICY), csv_from(LINE_PROCESS, 100, seed));
}

/* Leaves the two runs in old/ and new/. */
static scene set_scene(replacement kind)
{
    scene s = {kind == OF_NOTHING ? NULL : trained(line_run(1)),
               line_run(kind == BY_TRAINING ? 1 : 2), kind == BY_A_FIT};
    if (kind != BY_A_FIT)
        ASSERT_OK(phorl_run_train(s.new, &(phorl_options){7, .threads = 1}, &test_error));
    shell("mkdir old");
    if (s.old)
        ASSERT_OK(save(s.old, "old", false));
    ASSERT_OK(save(s.new, "new", false));
    return s;
}

static bool is_killed_in_saving(const scene *s, int changes)
{
    pid_t child = fork();
    if (child == 0) {
        changes_left = changes;
        _exit((int)save(s->new, "run", s->replace));
    }
    int result = 0;
    ck_assert_int_eq(waitpid(child, &result, 0), child);
    ck_assert(WIFSIGNALED(result) ? WTERMSIG(result) == SIGKILL : WEXITSTATUS(result) == 0);
    return WIFSIGNALED(result);
}

/* Saving a copy reads every file of the run. */
static void assert_opens_as(const char *expected)
{
    ASSERT_OK(save(opened(scratch_path("run"), NULL), "copy", true));
    assert_same_files("copy", expected);
}

START_TEST(a_kill_at_any_step_leaves_one_whole_run)
{
    scene s = set_scene(_i);
    int changes = 0, after_commit = 0;
    for (; shell("rm -rf run && cp -R old run"), is_killed_in_saving(&s, changes); changes++) {
        bool committed = access(scratch_path("run/.phorl-incoming"), F_OK) == 0;
        after_commit += committed;
        if (committed || s.old)
            assert_opens_as(committed ? "new" : "old");
        ASSERT_OK(save(s.new, "run", s.replace));
        shell("rm -rf run/earlier");
        assert_same_files("run", "new");
    }
    ck_assert_int_ge(after_commit, 4);
    ck_assert_int_ge(changes - after_commit, 4);
}
END_TEST

START_TEST(running_out_of_room_harms_nothing)
{
    scene s = set_scene(_i);
    phorl_status status = PHORL_FAILED;
    int failures = -1;
    shell("cp -R old run");
    for (size_t bytes = 1; status != PHORL_OK; bytes += 35000, failures++) {
        assert_same_files("run", "old");
        limit_file_size(bytes);
        status = save(s.new, "run", s.replace);
        limit_file_size(0);
        if (status != PHORL_OK)
            ASSERT_FAILS(status, PHORL_FAILED, "File too large");
    }
    ck_assert_int_ge(failures, 3);
    assert_opens_as("new");
}
END_TEST

START_TEST(a_link_in_place_of_a_hidden_folder_is_not_followed)
{
    scratch_file("mine/notes", "mine");
    shell(TEXT("mkdir run && ln -s ../mine run/.phorl-%s", _i ? "draft" : "incoming"));
    ASSERT_FAILS(save(line_run(1), "run", false), PHORL_FAILED, "cannot write");
    ck_assert_str_eq(file_text(scratch_path("mine/notes"), NULL), "mine");
}
END_TEST

START_TEST(only_abandoned_drafts_are_removed)
{
    const char *path = scratch_path("data.csv");
    const char *abandoned = scratch_file("data.csv.12-3f.phorl-part", "half");
    const char *other = scratch_file("data.csv.12-3f.part", "mine");
    phorl_draft live;
    ASSERT_OK(phorl_draft_open(&live, path, &test_error));
    fputs("second", live.stream);
    ASSERT_OK(phorl_file_write(path, "first", 5, &test_error));
    ASSERT_OK(phorl_draft_finish(&live, PHORL_OK, &test_error));
    ck_assert_str_eq(file_text(path, NULL), "second");
    ck_assert_str_eq(file_text(other, NULL), "mine");
    ck_assert_int_ne(access(abandoned, F_OK), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_kill_at_any_step_leaves_one_whole_run, 0, REPLACEMENTS);
    tcase_add_loop_test(tests, running_out_of_room_harms_nothing, 0, REPLACEMENTS);
    tcase_add_loop_test(tests, a_link_in_place_of_a_hidden_folder_is_not_followed, 0, 2);
    tcase_add_test(tests, only_abandoned_drafts_are_removed);
}
