// The containers, against plain arrays.
#include "base/ranges.h"
#include "base/table.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>

enum { BYTES = 200, STEPS = 5000, COLOURS = 4 };

struct coloured {
    struct range range;
    unsigned colour;
};

static bool alike(const void *first, const void *second)
{
    return ((const struct coloured *)first)->colour == ((const struct coloured *)second)->colour;
}

static bool is_not(const void *record, const void *colour)
{
    return ((const struct coloured *)record)->colour != *(const unsigned *)colour;
}

// `base` puts the ranges at the lowest addresses, or at the highest.
static void follow_plain_array(uint64_t base)
{
    struct ranges ranges = {0};
    unsigned plain[BYTES + 1] = {0};
    for (uint64_t step = 0, seed = base; step < STEPS; step++) {
        unsigned start = seeded_below(&seed, BYTES), colour = seeded_below(&seed, COLOURS), runs = 0, listed = 0,
                 end = start + seeded_below(&seed, MIN(BYTES - start, step % 7 ? 6 : BYTES) + 1);
        if (colour)
            ranges_put(&ranges, &(struct coloured){{base + start, base + end, NULL}, colour}, sizeof(struct coloured),
                       alike);
        else
            ranges_clear(&ranges, base + start, base + end);
        if (step % 100 == 0)
            ranges_keep(&ranges, is_not, &colour);
        for (unsigned at = 0; at < BYTES; at++) {
            plain[at] = at >= start && at < end ? colour : plain[at];
            plain[at] = step % 100 == 0 && plain[at] == colour ? 0 : plain[at];
            const struct coloured *found = ranges_at(&ranges, base + at);
            cr_assert_eq(found ? found->colour : 0, plain[at], "step %lu, byte %u", step, at);
            runs += plain[at] && (!at || plain[at - 1] != plain[at]);
        }
        RANGES_IN(const struct coloured, each, ranges, base, base + BYTES)
            listed += !each->range.next || each->range.end <= each->range.next->start;
        cr_assert(ranges.count == runs && listed == runs, "step %lu", step);
    }
    ranges_release(&ranges);
}

Test(ranges, hold_what_was_put_last_and_join_their_like)
{
    follow_plain_array(0);
    follow_plain_array(UINT64_MAX - BYTES);
}

Test(ranges, a_table_keeps_its_other_keys_when_one_is_removed)
{
    struct table table = {0};
    bool present[BYTES] = {0};
    for (uint64_t step = 0, seed = 1; step < STEPS; step++) {
        unsigned key = seeded_below(&seed, BYTES);
        present[key] = seeded_below(&seed, 2);
        if (present[key])
            *table_at(&table, key) = &present[key];
        else
            table_remove(&table, key);
        for (unsigned each = 0; each < BYTES; each++)
            cr_assert_eq(table_get(&table, each), present[each] ? &present[each] : NULL);
    }
    table_release(&table);
}
