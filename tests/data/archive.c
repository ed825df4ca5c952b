/* The files of a run folder. */
#include "logs.h"

#include "base/file.h"
#include "data/archive.h"

#include <hdf5.h>
#include <string.h>
#include <unistd.h>

typedef struct model {
    float weights[3];
    double scale[2];
    uint64_t seed;
    int members;
    const char *name, *note;
    phorl_log *log;
} model;

static model example(void)
{
    return (model){{0.25F, -3, INFINITY}, {1e-300, 7.5}, UINT64_MAX - 1, 5, "t\u00e4nk", "",
                   random_log(1, 12)};
}

static phorl_status move_model(const char *path, bool saving, model *m)
{
    phorl_archive *archive = NULL;
    PHORL_TRY((saving ? phorl_archive_create : phorl_archive_open)(path, "model", 2, &archive,
                                                                   &test_error));
    phorl_archive_array(archive, "net/0/weights", PHORL_ELEMENT_FLOAT, 3, m->weights);
    phorl_archive_array(archive, "net/scale", PHORL_ELEMENT_DOUBLE, 2, m->scale);
    phorl_archive_array(archive, "seed", PHORL_ELEMENT_UINT64, 1, &m->seed);
    phorl_archive_array(archive, "nothing", PHORL_ELEMENT_INT, 0, NULL);
    phorl_archive_integer(archive, "members", 2, 9, &m->members);
    phorl_archive_text(archive, "name", &test_arena, &m->name);
    phorl_archive_text(archive, "note", &test_arena, &m->note);
    phorl_archive_log(archive, "log", WIDTH, &m->log);
    return phorl_archive_close(archive, &test_error);
}

static const char *saved(const char *name, model *m)
{
    ASSERT_OK(move_model(scratch_path(name), true, m));
    return scratch_path(name);
}

static bool same_model(const model *a, const model *b)
{
    size_t size = a->log->rows * WIDTH * sizeof(double);
    return a->weights[0] == b->weights[0] && a->weights[1] == b->weights[1] &&
           a->weights[2] == b->weights[2] && a->scale[0] == b->scale[0] &&
           a->scale[1] == b->scale[1] && a->seed == b->seed && a->members == b->members &&
           strcmp(a->name, b->name) == 0 && strcmp(a->note, b->note) == 0 &&
           a->log->rows == b->log->rows && memcmp(a->log->values, b->log->values, size) == 0 &&
           memcmp(a->log->present, b->log->present, WIDTH) == 0 &&
           strcmp(segments_of(a->log), segments_of(b->log)) == 0 &&
           json_equal(a->log->account, b->log->account);
}

START_TEST(what_is_saved_is_loaded)
{
    model original = example(), loaded = {0};
    original.log = random_log(2, 12000);
    ASSERT_OK(move_model(saved("m.h5", &original), false, &loaded));
    ck_assert(same_model(&original, &loaded));
    assert_same_transitions(original.log, kept(loaded.log));
}
END_TEST

START_TEST(nothing_in_the_file_tells_the_time)
{
    model original = example();
    const char *first = saved("a.h5", &original);
    sleep(1);
    size_t size = 0, other_size = 0;
    const char *a = file_bytes(first, &size),
               *b = file_bytes(saved("b.h5", &original), &other_size);
    ck_assert(size == other_size && memcmp(a, b, size) == 0);
}
END_TEST

START_TEST(another_kind_or_a_newer_version_is_refused)
{
    model original = example();
    const char *path = saved("m.h5", &original);
    phorl_archive *archive = NULL;
    ASSERT_REFUSED(phorl_archive_open(path, "policy", 2, &archive, &test_error),
                   "is a model file, not a policy file");
    ASSERT_REFUSED(phorl_archive_open(path, "model", 1, &archive, &test_error), "format version 2");
    ASSERT_REFUSED(move_model(scratch_file("t.h5", "text"), false, &original), "not an HDF5 file");
    ASSERT_REFUSED(move_model(scratch_path("none.h5"), false, &original), "No such file");
}
END_TEST

static phorl_archive *opened(const char *path)
{
    phorl_archive *archive = NULL;
    ASSERT_OK(phorl_archive_open(path, "model", 3, &archive, &test_error));
    return archive;
}

START_TEST(the_first_failure_sticks)
{
    model m = example();
    const char *path = saved("m.h5", &m);
    phorl_archive *archive = opened(path);
    phorl_archive_array(archive, "net/0/weights", PHORL_ELEMENT_FLOAT, 2, m.weights);
    phorl_archive_integer(archive, "members", 3, 9, &m.members);
    phorl_archive_text(archive, "name", &test_arena, &m.name);
    phorl_archive_reject(archive, "later");
    ck_assert(phorl_archive_failed(archive) && m.members == 3 && !*m.name);
    ASSERT_REFUSED(phorl_archive_close(archive, &test_error), "'net/0/weights' has the wrong size");
    phorl_archive_integer(archive = opened(path), "members", 6, 9, &m.members);
    ASSERT_REFUSED(phorl_archive_close(archive, &test_error), "'members' is out of range");
    phorl_archive_integer(archive = opened(path), "absent", 6, 9, &m.members);
    ASSERT_REFUSED(phorl_archive_close(archive, &test_error), "has no 'absent'");
    phorl_archive_log(archive = opened(path), "log", WIDTH + 1, &m.log);
    ASSERT_REFUSED(phorl_archive_close(archive, &test_error), "'log' has the wrong width");
    ck_assert_ptr_null(m.log);
}
END_TEST

START_TEST(a_failed_save_leaves_the_old_file)
{
    model original = example(), changed = original, loaded = {0};
    const char *path = saved("m.h5", &original);
    changed.scale[1] = NAN;
    ASSERT_FAILS(move_model(path, true, &changed), PHORL_FAILED, "'net/scale' holds NaN");
    changed = original;
    changed.log = random_log(3, 5000);
    for (size_t room = 1; room < 280000; room += 20011) {
        limit_file_size(room);
        phorl_status status = move_model(path, true, &changed);
        limit_file_size(0);
        ASSERT_FAILS(status, PHORL_FAILED, "cannot write");
    }
    ck_assert_int_eq(files_in_scratch(), 1);
    ck_assert_int_eq(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET), 0);
    ASSERT_OK(move_model(path, false, &loaded));
    kept(loaded.log);
    ck_assert(same_model(&original, &loaded));
}
END_TEST

/* Cut short, with a bit flipped, and with a stretch of zeros. */
START_TEST(a_damaged_file_never_loads)
{
    model original = example();
    size_t size = 0;
    const char *bytes = file_bytes(saved("m.h5", &original), &size), *path = scratch_path("d.h5");
    char *copy = PHORL_NEW(&test_arena, char, size);
    for (size_t at = (size - 1) % 23; at < size; at += 23) {
        memcpy(copy, bytes, size);
        if (_i == 1)
            copy[at] ^= (char)(1 << at % 7);
        if (_i == 2)
            memset(copy + at, 0, PHORL_MIN(80, size - at));
        if (_i > 0 && memcmp(copy, bytes, size) == 0)
            continue;
        FILE *stream = fopen(path, "w");
        fwrite(copy, 1, _i == 0 ? at : size, stream);
        fclose(stream);
        model loaded = {0};
        ASSERT_REFUSED(move_model(path, false, &loaded), "damaged");
    }
}
END_TEST

static herr_t count_report(hid_t stack, void *count)
{
    (void)stack;
    ++*(int *)count;
    return 0;
}

START_TEST(the_hosts_error_handler_is_spared_and_kept)
{
    int reports = 0;
    H5Eset_auto2(H5E_DEFAULT, count_report, &reports);
    model m = example();
    phorl_archive *archive = opened(saved("m.h5", &m));
    phorl_archive_integer(archive, "absent", 0, 1, &m.members);
    ck_assert_int_eq(reports, 0);
    H5Dclose(-1);
    ck_assert_int_eq(reports, 1);
    ASSERT_REFUSED(phorl_archive_close(archive, &test_error), "absent");
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_test(tests, what_is_saved_is_loaded);
    tcase_add_test(tests, nothing_in_the_file_tells_the_time);
    tcase_add_test(tests, another_kind_or_a_newer_version_is_refused);
    tcase_add_test(tests, the_first_failure_sticks);
    tcase_add_test(tests, a_failed_save_leaves_the_old_file);
    tcase_add_loop_test(tests, a_damaged_file_never_loads, 0, 3);
    tcase_add_test(tests, the_hosts_error_handler_is_spared_and_kept);
}
