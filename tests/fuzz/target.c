#include "target.h"

#include "run/filter.h"

#include <sys/mman.h>
#include <unistd.h>

phorl_arena fuzz_arena;
phorl_error fuzz_error;
const phorl_options one_thread = {.threads = 1};

bool succeeds(phorl_status status)
{
    REQUIRE(status == PHORL_OK || (fuzz_error.status == status && *fuzz_error.message));
    return status == PHORL_OK;
}

static void check_answer(const phorl_filter *filter)
{
    const phorl_plant *plant = filter->plant;
    PHORL_FOR_SPAN (column, plant->actions) {
        const phorl_quantity *action = &plant->quantities[column];
        double move = filter->action[column - plant->actions.first];
        REQUIRE(isfinite(move));
        REQUIRE(!action->has_range || (move >= action->low && move <= action->high));
    }
    REQUIRE(filter->known || *filter->reason);
}

void act_on(const phorl_run *run, char *text)
{
    phorl_filter filter;
    if (succeeds(phorl_filter_open(&filter, run, &fuzz_error)) &&
        succeeds(phorl_filter_header(&filter, strsep(&text, "\n"), &fuzz_error)))
        while (text)
            if (phorl_filter_row(&filter, strsep(&text, "\n")))
                check_answer(&filter);
    phorl_filter_close(&filter);
}

const char *file_holding(int which, const char *bytes, size_t size)
{
    static int files[2];
    int file = files[which] = files[which] ? files[which] : memfd_create("input", 0);
    REQUIRE(ftruncate(file, 0) == 0 && pwrite(file, bytes, size, 0) == (ssize_t)size);
    return phorl_arena_text(&fuzz_arena, "/proc/self/fd/%d", file);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer fixes the signature */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    phorl_init();
    prepare_target();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *input = PHORL_NEW(&fuzz_arena, char, size + 1);
    fuzz_error = (phorl_error){0};
    accepts(memcpy(input, bytes, size), size);
    phorl_arena_free(&fuzz_arena);
    return 0;
}
