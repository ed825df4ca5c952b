/* Held-out splits. */
#include "logs.h"

#include "data/split.h"

#include <string.h>

static phorl_log *equal_episodes(size_t episodes, size_t rows)
{
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_allocate(1, episodes * rows, episodes, &log, &test_error));
    for (size_t i = 0; i < episodes; i++)
        log->segments[i] = (phorl_segment){.first = i * rows, .rows = rows, .episode = i};
    return kept(log);
}

static phorl_split split_of(const phorl_log *log, double share, uint64_t seed)
{
    phorl_split split;
    ASSERT_OK(phorl_log_split(log, share, seed, &test_arena, &split, &test_error));
    return split;
}

static size_t transitions_in(phorl_segment *pieces, size_t count)
{
    return phorl_log_transitions(&(phorl_log){.segments = pieces, .segment_count = count});
}

/* Adds `sign` times a figure that tells each transition's episode, time and ending apart. */
static void mark(const phorl_segment *pieces, size_t count, double sign, double *marks)
{
    for (const phorl_segment *piece = pieces; piece < pieces + count; piece++)
        for (size_t k = 0; k + 1 < piece->rows; k++)
            marks[piece->first + k] +=
                sign * ((double)(1 + piece->start + k + 10000 * piece->episode) +
                        (piece->terminal && k + 2 == piece->rows ? 0.5 : 0));
}

START_TEST(pieces_cover_each_transition_once)
{
    phorl_random random = phorl_random_stream((uint64_t)_i, "split", 1);
    const phorl_log *log = random_log((uint64_t)_i, 3 + (size_t)(_i * _i * _i) / 10);
    phorl_split split = split_of(log, 0.01 + 0.98 * phorl_random_uniform(&random), (uint64_t)_i);
    double *marks = PHORL_NEW(&test_arena, double, log->rows);
    mark(log->segments, log->segment_count, 1, marks);
    mark(split.train, split.train_count, -1, marks);
    mark(split.held, split.held_count, -1, marks);
    for (size_t row = 0; row < log->rows; row++)
        ASSERT_NEAR(marks[row], 0, 0);
    ck_assert_uint_gt(transitions_in(split.train, split.train_count), 0);
    ck_assert_uint_gt(transitions_in(split.held, split.held_count), 0);
}
END_TEST

START_TEST(many_episodes_are_held_out_whole)
{
    const phorl_log *log = equal_episodes(20, 51);
    phorl_split split = split_of(log, 0.2, 1), same = split_of(log, 0.2, 1);
    phorl_split other = split_of(log, 0.2, 2);
    ck_assert_uint_eq(split.held_count, 4);
    bool differs = false;
    for (size_t i = 0; i < split.held_count; i++) {
        ck_assert_uint_eq(split.held[i].rows, 51);
        ck_assert_uint_eq(split.held[i].first, same.held[i].first);
        differs |= split.held[i].first != other.held[i].first;
    }
    ck_assert(differs);
}
END_TEST

START_TEST(one_episode_gives_spread_blocks)
{
    phorl_split split = split_of(equal_episodes(1, 1001), 0.2, 3);
    ck_assert_uint_eq(split.held_count, 5);
    for (size_t i = 0; i < split.held_count; i++) {
        ck_assert_uint_eq(split.held[i].rows, 41);
        ck_assert_uint_eq(split.held[i].first / 200, i);
    }
}
END_TEST

START_TEST(the_held_side_is_capped)
{
    static const size_t episodes[] = {1, 12, 300};
    phorl_split split = split_of(equal_episodes(episodes[_i], 300000 / episodes[_i]), 0.2, 4);
    ASSERT_NEAR(transitions_in(split.held, split.held_count), PHORL_MOST_HELD - 500, 500);
}
END_TEST

START_TEST(too_little_is_refused)
{
    phorl_split split;
    ASSERT_REFUSED(phorl_log_split(equal_episodes(1, 2), 0.2, 1, &test_arena, &split, &test_error),
                   "the log has 1");
    ASSERT_REFUSED(phorl_log_split(equal_episodes(1, 9), 1, 1, &test_arena, &split, &test_error),
                   "between 0 and 1");
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_loop_test(tests, pieces_cover_each_transition_once, 0, 30);
    tcase_add_test(tests, many_episodes_are_held_out_whole);
    tcase_add_test(tests, one_episode_gives_spread_blocks);
    tcase_add_loop_test(tests, the_held_side_is_capped, 0, 3);
    tcase_add_test(tests, too_little_is_refused);
}
