// There is no tolerance: in each recorded launch that is exact, one output bit is flipped, and has to be caught.
#include "check/kinds.h"
#include "engine/session.h"
#include "event/snapshot_parts.h"
#include "ieee/number.h"
#include "tests/support/recorded.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>
#include <string.h>

enum { FEWEST_LAUNCHES = 200, FEWEST_BOUNDED = 6, TOP_EXPONENT_BIT = 0x40 };

static uint64_t words_uncompared; // in the latest launch that was judged

static bool has_verdict(const struct record *record, enum verdict verdict, bool *raced)
{
    struct session *session = session_create((struct session_options){.all_launches = true, .threads = 1});
    session_launch(session, &record->launch, record->snapshot);
    const struct results *results = session_results(session);
    bool has = results->kernels.items[0]->verdicts[verdict], reported = verdict != VERDICT_DIVERGED;
    words_uncompared = results->kernels.items[0]->words_uncompared;
    LIST_EACH(finding, results->findings) {
        reported |= (*finding)->kind == &wrong_result;
        *raced |= (*finding)->kind == &race;
    }
    session_free(session);
    return has && reported;
}

static bool was_trimmed_away(struct snapshot *snapshot, uint64_t page, unsigned at)
{
    byte_set byte = {0};
    byte_set_add(byte, at, 1);
    return snapshot_lacks_results(snapshot, page, byte);
}

// A byte that the GPU changed, whatever the replay thinks it stored. Which NaN a GPU gives is partly open, so a word
// that may be one is left alone.
static uint8_t *choose_output(struct snapshot *snapshot, uint64_t *seed, bool top_byte)
{
    uint8_t *chosen = NULL;
    uint64_t seen = 0;
    TABLE_EACH(entry, snapshot->after) {
        const uint8_t *before = snapshot_before(snapshot, entry->key), *after = snapshot_after(snapshot, entry->key);
        for (unsigned at = 0; before && after && at < PAGE_BYTES; at++) {
            uint16_t halves[4];
            memcpy(halves, after + at - at % sizeof halves, sizeof halves);
            bool nan = false;
            for (unsigned i = at % sizeof halves / 2; i < COUNT_OF(halves); i++)
                nan |= number_classify(TYPE_BF16, halves[i]) == NUMBER_NAN || halves[i] == 0x7e00;
            if (before[at] != after[at] && !nan && (!top_byte || at % sizeof(float) == sizeof(float) - 1) &&
                !was_trimmed_away(snapshot, entry->key, at) && seeded_next(seed) % ++seen == 0)
                chosen = (uint8_t *)after + at;
        }
    }
    return chosen;
}

struct flips {
    uint64_t seed;
    unsigned count;
};

static void flip(const char *path, const struct record *record, void *context)
{
    struct flips *flips = context;
    bool raced = false;
    uint8_t *output = choose_output(record->snapshot, &flips->seed, false);
    if (!output || !has_verdict(record, VERDICT_EXACT, &raced) || raced)
        return;
    *output ^= (uint8_t)(1U << seeded_below(&flips->seed, 8));
    cr_expect(has_verdict(record, VERDICT_DIVERGED, &raced), "%s in %s", record->launch.kernel, path);
    flips->count++;
}

Test(flipped_bits, are_caught)
{
    struct flips flips = {.seed = 1};
    each_recorded_launch(flip, &flips);
    cr_log_info("flipped a bit in %u launches", flips.count);
    cr_assert_geq(flips.count, FEWEST_LAUNCHES);
}

// A bounded launch may leave a word uncompared, but has to count it.
static void flip_exponent(const char *path, const struct record *record, void *context)
{
    struct flips *flips = context;
    bool raced = false;
    uint8_t *output = choose_output(record->snapshot, &flips->seed, true);
    if (!output || !has_verdict(record, VERDICT_BOUNDED, &raced) || raced)
        return;
    *output ^= TOP_EXPONENT_BIT;
    bool caught = has_verdict(record, VERDICT_DIVERGED, &raced);
    cr_expect(caught || words_uncompared, "%s in %s", record->launch.kernel, path);
    flips->count += caught;
}

Test(flipped_bits, in_an_exponent_are_caught_in_bounded_launches)
{
    struct flips flips = {.seed = 1};
    each_recorded_launch(flip_exponent, &flips);
    cr_log_info("caught a flip in %u launches", flips.count);
    cr_assert_geq(flips.count, FEWEST_BOUNDED);
}
