// The guest's runs of bytes, against a plain array.
#include "interpose/byte_runs.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>

enum { BYTES = 300, LONGEST = 12, ROUNDS = 40 };

static void change(struct byte_runs *runs, struct byte_run plain[BYTES], uint64_t *seed)
{
    uint64_t start = seeded_next(seed) % (BYTES - LONGEST);
    struct byte_run run = {start, start + 1 + seeded_next(seed) % LONGEST};
    bool puts = seeded_next(seed) % 3;
    (puts ? runs_put : runs_clear)(runs, run);
    for (uint64_t at = 0; at < BYTES; at++) {
        if (puts && run.start <= at && at < run.end)
            plain[at] = run;
        else if (plain[at].start < run.end && run.start < plain[at].end)
            plain[at] = (struct byte_run){0};
    }
}

Test(byte_runs, an_answer_follows_all_earlier_changes)
{
    static struct byte_runs runs = BYTE_RUNS_START;
    struct byte_run plain[BYTES] = {0};
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        // Up to three times as many as can wait.
        for (uint64_t step = 0; step <= round * round; step++)
            change(&runs, plain, &seed);
        for (uint64_t at = 0; at < BYTES; at++) {
            struct byte_run found = runs_at(&runs, at);
            cr_assert(found.start == plain[at].start && found.end == plain[at].end, "round %lu, byte %lu", round, at);
        }
    }
}
