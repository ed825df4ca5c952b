/* Datasets in D4RL's flat layout. */
#include "foreign.h"

#include <string.h>

enum { STEPS = 6, PRIVATE_FILTER = 300 };

static const double observations[STEPS] = {1, 2, 10, 11, 20, 25};
static const double next[STEPS] = {2, 3, 11, 12, 21, 26};
static const double actions[STEPS] = {0.5, 1.5, 2.5, 3.5, 4.5, 5.5};
static const double terminals[STEPS] = {0, 1, 0, 1, 0, 0}, timeouts[STEPS] = {0, 0, 0, 1, 0, 0};

static void put_flags(hid_t file, const char *name, const double *values)
{
    int8_t flags[STEPS];
    for (int i = 0; i < STEPS; i++)
        flags[i] = (int8_t)values[i];
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    put_with(file, name, type, (hsize_t[]){STEPS, 0}, gzip(1), type, flags);
    H5Tclose(type);
}

/* Everything that is required, but the observations. */
static hid_t start_dataset(void)
{
    hid_t file = new_file();
    put(file, "actions", STEPS, 1, actions);
    put(file, "rewards", STEPS, 0, next);
    put_flags(file, "terminals", terminals);
    return file;
}

START_TEST(next_observations_end_the_segments)
{
    hid_t file = start_dataset();
    put(file, "observations", STEPS, 1, observations);
    put(file, "next_observations", STEPS, 1, next);
    put(file, "timeouts", STEPS, 1, timeouts);
    const phorl_log *log = read_path(finish(file));
    ck_assert_str_eq(segments_of(log), "0+3! | 3+3 | 6+2 8+2");
    ck_assert_str_eq(column_of(log, LEVEL), "1 2 3 10 11 12 20 21 25 26");
    ck_assert_str_eq(column_of(log, VALVE), "0.5 1.5 1.5 2.5 3.5 3.5 4.5 4.5 5.5 5.5");
    ck_assert_str_eq(column_of(log, REWARD), "2 3 3 11 12 12 21 21 26 26");
    ck_assert_str_eq(dropped(log, "differs"), "1@6");
    ck_assert(!log->present[TARGET]);
}
END_TEST

START_TEST(without_them_an_episodes_last_step_is_lost)
{
    hid_t file = start_dataset();
    put(file, "observations", STEPS, 1, observations);
    tank_columns[REWARD].need = PHORL_COLUMN_UNREAD;
    const phorl_log *log = read_path(finish(file));
    ck_assert_str_eq(segments_of(log), "0+2 | 2+2 | 4+2");
    ck_assert_str_eq(column_of(log, REWARD), "0 0 0 0 0 0");
    ck_assert_str_eq(dropped(log, "last step"), "3@2");
}
END_TEST

START_TEST(unnamed_columns_go_by_order)
{
    hid_t file = start_dataset();
    put(file, "observations", STEPS, 3,
        (double[]){1, 2, 3, 4, 5, 6, 1, 2, 3, 4, INFINITY, 6, 1, 2, 3, 7, 8, 9});
    const phorl_log *log = read_path(finish(file));
    ck_assert_str_eq(column_of(log, FLOW), "2 5 2 nan 2 8");
    ck_assert_str_eq(column_of(log, TARGET), "3 6 3 6 3 9");
    ck_assert_str_eq(segments_of(log), "0+2 | 2+1 | 4+2");
    tank_columns[HIDDEN].need = PHORL_COLUMN_REQUIRED;
    ASSERT_REFUSED(try_path(scratch_path("set.h5")),
                   "'observations' has 3 columns, but the plant has 4: h, w, q, sp");
}
END_TEST

static const char *written(const phorl_log *log, const char *name, int threads)
{
    ASSERT_OK(phorl_log_write_hdf5(&tank, log, NULL, scratch_path(name), threads, &test_error));
    return scratch_path(name);
}

START_TEST(a_written_log_reads_back_the_same)
{
    const phorl_log *log = random_log((uint64_t)_i, _i ? 500 : 30000);
    const phorl_log *again = read_path(written(log, "a.h5", 1));
    assert_same_transitions(log, again);
    size_t size = 0, other_size = 0;
    const char *a = file_bytes(scratch_path("a.h5"), &size);
    const char *b = file_bytes(written(again, "b.h5", 3), &other_size);
    ck_assert(size == other_size && memcmp(a, b, size) == 0);
}
END_TEST

/* HDF5 checks each chunk's checksum as it reads. */
START_TEST(a_log_of_many_chunks_reads_back_the_same)
{
    enum { ROWS = 400002 };
    double *counts = PHORL_NEW(&test_arena, double, ROWS);
    for (int row = 0; row < ROWS; row++)
        counts[row] = row / 7.0;
    const double *columns[WIDTH] = {counts, NULL, counts, counts, counts, NULL, counts};
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_from_columns(&tank, columns, NULL, ROWS, &log, &test_error));
    const phorl_log *again = read_path(written(kept(log), "a.h5", 2));
    ck_assert_str_eq(segments_of(again), "0+400002");
    size_t differences = 0;
    for (int i = 0; i < (ROWS - 1) * WIDTH; i++)
        differences += log->values[i] != again->values[i];
    ck_assert_uint_eq(differences, 0);
}
END_TEST

static void assert_stored(hid_t file, const char *name, const double *expected, size_t count)
{
    double values[16] = {0};
    hid_t set = H5Dopen2(file, name, H5P_DEFAULT), space = H5Dget_space(set);
    ck_assert_int_eq(H5Sget_simple_extent_npoints(space), count);
    H5Dread(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
    for (size_t i = 0; i < count; i++)
        ASSERT_NEAR(values[i], expected[i], 0);
    H5Sclose(space);
    H5Dclose(set);
}

START_TEST(the_layout_is_a_row_per_transition)
{
    phorl_log *log = read_text("time,target,level,valve,reward\n0,9,1,4,7\n10,8,2,5,6\n"
                               "20,7,3,6,5\n50,6,4,7,4\n60,5,5,8,3\n");
    log->segments[1].terminal = true;
    hid_t file = H5Fopen(written(log, "a.h5", 1), H5F_ACC_RDONLY, H5P_DEFAULT);
    assert_stored(file, "observations", (double[]){1, 9, 2, 8, 4, 6}, 6);
    assert_stored(file, "next_observations", (double[]){2, 8, 3, 7, 5, 5}, 6);
    assert_stored(file, "actions", (double[]){4, 5, 7}, 3);
    assert_stored(file, "rewards", (double[]){7, 6, 4}, 3);
    assert_stored(file, "terminals", (double[]){0, 0, 1}, 3);
    assert_stored(file, "timeouts", (double[]){0, 1, 0}, 3);
    H5Fclose(file);
}
END_TEST

START_TEST(named_columns_go_by_name)
{
    const char *path = written(read_text("level,valve,flow,target\n1,2,3,4\n5,6,7,8\n"), "a.h5", 1);
    tank_columns[LEVEL].name = "q";
    tank_columns[FLOW].name = "h";
    tank_columns[TARGET].name = "other";
    const phorl_log *log = read_path(path);
    ck_assert_str_eq(column_of(log, LEVEL), "3 7");
    ck_assert_str_eq(column_of(log, FLOW), "1 5");
    ck_assert(!log->present[TARGET]);
    tank_columns[VALVE].name = "u2";
    ASSERT_REFUSED(try_path(path), "'actions' has no variable 'u2'; did you mean 'u'?");
    tank.sample_seconds = 20;
    ASSERT_REFUSED(try_path(path), "sampled every 10 s, but sample_time is 20 s");
}
END_TEST

START_TEST(what_is_missing_is_named)
{
    static const char *const cases[][2] = {{"obs", "has no 'observations' and no episodes"},
                                           {"observations", "has no 'actions'"},
                                           {"observations/x", "must be an array, but is a group"}};
    hid_t file = new_file();
    put(file, cases[_i][0], STEPS, 1, observations);
    ASSERT_REFUSED(try_path(finish(file)), cases[_i][1]);
}
END_TEST

START_TEST(old_d3rlpy_marks_every_end)
{
    hid_t file = start_dataset();
    put(file, "observations", STEPS, 1, observations);
    put_flags(file, "episode_terminals", (double[]){0, 1, 0, 1, 1, 1});
    ck_assert_str_eq(segments_of(read_path(finish(file))), "0+2 | 2+2 | 4+1 | 5+1");
}
END_TEST

START_TEST(lab_values_are_stored_beside_the_observations)
{
    tank_columns[HIDDEN].need = PHORL_COLUMN_SPARSE;
    const phorl_log *log = read_text("level,wall,valve,reward\n1,,1,0\n2,7,1,0\n3,,1,0\n4,8,1,0\n");
    hid_t file = H5Fopen(written(log, "a.h5", 1), H5F_ACC_RDONLY, H5P_DEFAULT);
    assert_stored(file, "observations", (double[]){1, 2, 3}, 3);
    H5Fclose(file);
    ck_assert_str_eq(column_of(read_path(scratch_path("a.h5")), HIDDEN), "nan 7 nan 8");
}
END_TEST

START_TEST(sizes_are_checked_before_reading)
{
    static const struct {
        hsize_t rows;
        const char *words;
    } cases[] = {{STEPS + 1, "'actions' is 6 by 1, but should be 7 by 1"},
                 {1000000000, "more than a file of this size can hold"},
                 {1000000000000, "more than the limit"}};
    hid_t file = start_dataset();
    put(file, "observations", cases[_i].rows, 1, NULL);
    ASSERT_REFUSED(try_path(finish(file)), cases[_i].words);
}
END_TEST

START_TEST(other_files_are_not_followed)
{
    const char *other = written(random_log(1, 3), "other.h5", 1);
    hid_t file = start_dataset(), creation = H5Pcreate(H5P_DATASET_CREATE);
    hsize_t shape[] = {STEPS, 1};
    hid_t space = H5Screate_simple(2, shape, NULL);
    if (_i == 0)
        H5Lcreate_external(other, "actions", file, "observations", H5P_DEFAULT, H5P_DEFAULT);
    else if (_i == 1)
        H5Pset_external(creation, other, 0, 1000);
    else
        H5Pset_virtual(creation, space, other, "actions", space);
    if (_i > 0)
        put_with(file, "observations", H5T_NATIVE_DOUBLE, shape, creation, 0, NULL);
    H5Sclose(space);
    ASSERT_REFUSED(try_path(finish(file)), "'observations' is an external link or is stored in");
}
END_TEST

static size_t pass_through(unsigned flags, size_t count, const unsigned values[], size_t size,
                           size_t *room, void **bytes) // NOLINT(readability-non-const-parameter)
{
    (void)flags, (void)count, (void)values, (void)room, (void)bytes;
    return size;
}

START_TEST(a_missing_filter_is_named)
{
    H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, PRIVATE_FILTER, 1, 1, "squash", NULL, NULL,
                                pass_through});
    hid_t file = start_dataset(), creation = gzip(2);
    H5Pset_filter(creation, PRIVATE_FILTER, 0, 0, NULL);
    put_with(file, "observations", H5T_NATIVE_DOUBLE, (hsize_t[]){STEPS, 1}, creation,
             H5T_NATIVE_DOUBLE, observations);
    const char *path = finish(file);
    H5Zunregister(PRIVATE_FILTER);
    ASSERT_REFUSED(try_path(path), "'observations' needs the filter 'squash' (300)");
}
END_TEST

START_TEST(a_full_disk_leaves_nothing)
{
    const phorl_log *log = random_log(4, 4000);
    for (size_t room = 1; room < 260000; room += 30011) {
        limit_file_size(room);
        phorl_status status =
            phorl_log_write_hdf5(&tank, log, NULL, scratch_path("a.h5"), 0, &test_error);
        phorl_status csv_status = phorl_log_write_csv(&tank, log, scratch_path("a.csv"), NULL);
        limit_file_size(0);
        ASSERT_FAILS(status, PHORL_FAILED, "cannot write");
        ck_assert_int_eq(csv_status, PHORL_FAILED);
    }
    ck_assert_int_eq(files_in_scratch(), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_test(tests, next_observations_end_the_segments);
    tcase_add_test(tests, without_them_an_episodes_last_step_is_lost);
    tcase_add_test(tests, unnamed_columns_go_by_order);
    tcase_add_loop_test(tests, a_written_log_reads_back_the_same, 0, 4);
    tcase_add_test(tests, a_log_of_many_chunks_reads_back_the_same);
    tcase_add_test(tests, the_layout_is_a_row_per_transition);
    tcase_add_test(tests, named_columns_go_by_name);
    tcase_add_loop_test(tests, what_is_missing_is_named, 0, 3);
    tcase_add_test(tests, old_d3rlpy_marks_every_end);
    tcase_add_test(tests, lab_values_are_stored_beside_the_observations);
    tcase_add_loop_test(tests, sizes_are_checked_before_reading, 0, 3);
    tcase_add_loop_test(tests, other_files_are_not_followed, 0, 3);
    tcase_add_test(tests, a_missing_filter_is_named);
    tcase_add_test(tests, a_full_disk_leaves_nothing);
}
