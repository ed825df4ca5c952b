#include "data/split.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_EPISODES = 10, MOST_BLOCKS = 5, SHORTEST_BLOCK = 10 };

/* A run of transitions, numbered through the whole log. */
typedef struct span {
    size_t first, count;
} span;

typedef struct selection {
    size_t total, target; /* transitions in the log, and wanted on the held side */
    phorl_random random;
    size_t count;
    span *spans; /* held out, in order */
} selection;

static size_t list_episodes(const phorl_log *log, span *episodes)
{
    size_t count = 0, first = 0, episode = 0;
    for (size_t i = 0; i < log->segment_count; i++) {
        const phorl_segment *segment = &log->segments[i];
        if (segment->rows < 2)
            continue;
        if (count == 0 || segment->episode != episode)
            episodes[count++] = (span){first, 0};
        episode = segment->episode;
        episodes[count - 1].count += segment->rows - 1;
        first += segment->rows - 1;
    }
    return count;
}

static bool are_many_and_comparable(const span *episodes, size_t count, size_t total)
{
    for (size_t i = 0; i < count; i++)
        if (episodes[i].count > total / 4)
            return false;
    return count >= FEWEST_EPISODES;
}

static int compare_spans(const void *a, const void *b)
{
    size_t left = ((const span *)a)->first, right = ((const span *)b)->first;
    return (left > right) - (left < right);
}

/* Goes through the episodes in random order, and takes those that bring the target nearer. */
static void hold_episodes(const phorl_log *log, selection *held)
{
    span *episodes = held->spans;
    size_t count = list_episodes(log, episodes), taken = 0;
    if (!are_many_and_comparable(episodes, count, held->total))
        return;
    for (size_t i = 0; i < count; i++) {
        size_t drawn = i + phorl_random_below(&held->random, count - i);
        span episode = episodes[drawn];
        episodes[drawn] = episodes[i];
        bool nearer = taken == 0 || 2 * taken + episode.count <= 2 * held->target;
        if (nearer && taken + episode.count <= PHORL_MIN(held->total - 1, PHORL_MOST_HELD)) {
            held->spans[held->count++] = episode;
            taken += episode.count;
        }
    }
    qsort(held->spans, held->count, sizeof(span), compare_spans);
}

/* One block at a random place in each equal part of the log. */
static void hold_blocks(selection *held)
{
    size_t blocks = PHORL_MIN(PHORL_MAX(held->target / SHORTEST_BLOCK, 1), MOST_BLOCKS);
    size_t kept = held->total - held->target;
    for (size_t i = 0; i < blocks; i++) {
        size_t held_before = held->target * i / blocks;
        size_t offset = phorl_random_below(&held->random, kept / blocks + 1);
        held->spans[held->count++] = (span){held_before + kept * i / blocks + offset,
                                            held->target * (i + 1) / blocks - held_before};
    }
}

/* Cuts `count` transitions off the front of a segment. */
static phorl_segment take_piece(phorl_segment *rest, size_t count)
{
    phorl_segment piece = *rest;
    piece.rows = count + 1;
    piece.terminal = rest->terminal && piece.rows == rest->rows;
    rest->first += count;
    rest->start += count;
    rest->rows -= count;
    return piece;
}

static void cut_segments(const phorl_log *log, const selection *held, phorl_split *split)
{
    size_t at = 0, passed = 0;
    for (size_t i = 0; i < log->segment_count; i++)
        for (phorl_segment rest = log->segments[i]; rest.rows > 1;) {
            span next = passed < held->count ? held->spans[passed] : (span){held->total, 0};
            bool inside = at >= next.first;
            size_t boundary = inside ? next.first + next.count : next.first;
            size_t count = PHORL_MIN(rest.rows - 1, boundary - at);
            if (inside)
                split->held[split->held_count++] = take_piece(&rest, count);
            else
                split->train[split->train_count++] = take_piece(&rest, count);
            at += count;
            passed += inside && at == boundary;
        }
}

phorl_status phorl_log_split(const phorl_log *log, double held_share, uint64_t seed,
                             phorl_arena *arena, phorl_split *split, phorl_error *error)
{
    selection held = {.total = phorl_log_transitions(log),
                      .random = phorl_random_stream(seed, "split", 0)};
    if (!(held_share > 0 && held_share < 1))
        return PHORL_REFUSE(error, "the held-out share must lie between 0 and 1, not %g",
                            held_share);
    if (held.total < 2)
        return PHORL_REFUSE(error, "holding data out takes two transitions, and the log has %zu",
                            held.total);
    size_t share = (size_t)fmax(1, round(held_share * (double)held.total));
    held.target = PHORL_MIN(share, PHORL_MIN(held.total - 1, PHORL_MOST_HELD));
    size_t most = log->segment_count + MOST_BLOCKS;
    held.spans = PHORL_NEW(arena, span, most);
    *split = (phorl_split){.train = PHORL_NEW(arena, phorl_segment, most),
                           .held = PHORL_NEW(arena, phorl_segment, most)};
    PHORL_CHECK_MEMORY(arena, error);
    hold_episodes(log, &held);
    if (held.count == 0)
        hold_blocks(&held);
    cut_segments(log, &held, split);
    return PHORL_OK;
}
