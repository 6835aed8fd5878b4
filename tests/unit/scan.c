// The scan is PTX, so replay can run it.
#include "scout/scan.h"
#include "tests/support/host.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 1 << 14, SPOILED = 7776 };

static const uint64_t VARIABLES = 0x100000000000, VARIABLE_BYTES = 4 << 20;
static uint32_t words[WORDS];

static void fill_with_floats(void)
{
    uint64_t seed = 1;
    for (unsigned i = 0; i < WORDS; i++)
        words[i] = 0x3f000000 | ((uint32_t)seeded_next(&seed) & 0x80ffffff);
}

static void fill_with_halves(void)
{
    uint64_t seed = 1;
    for (unsigned i = 0; i < WORDS; i++)
        words[i] = 0x38003800 | ((uint32_t)seeded_next(&seed) & 0x87ff87ff);
}

// What the scan after a launch answers when nothing was there before. Places become indices of words, plus one.
static struct scan_answer scan_words(void)
{
    struct host host;
    struct replay replay;
    struct scan_answer answer = {0};
    char *text = scan_write();
    host_open(&host, text,
              &(struct gpu_launch){.kernel = SCAN_NAME,
                                   .blocks = 2,
                                   .threads = SCAN_BLOCK,
                                   .input = words,
                                   .input_size = sizeof words,
                                   .output_size = sizeof answer});
    const char *variables[] = {"tags", "claims", "digests"};
    for (uint64_t i = 0, base = VARIABLES; i < COUNT_OF(variables); i++, base += VARIABLE_BYTES) {
        snapshot_put_symbol(host.snapshot, variables[i], base);
        snapshot_put_allocation(host.snapshot, (struct allocation){base, VARIABLE_BYTES, false});
        for (uint64_t page = 0; page < (i ? PAGE_BYTES : VARIABLE_BYTES); page += PAGE_BYTES)
            snapshot_put_before(host.snapshot, base + page, (uint8_t[PAGE_BYTES]){0});
    }
    struct scan_orders orders = {host.addresses[1], 1, SCAN_EVERY_PATTERN, true,
                                 .ranges = {{host.addresses[0], host.addresses[0] + sizeof words}}};
    host.launch.parameters = (const uint8_t *)&orders;
    host.launch.parameters_size = sizeof orders;
    struct replay_request request = host_request(&host);
    replay_run(&request, &replay);
    cr_assert_eq(replay.ending, ENDING_FINISHED, "%s", replay.problem);
    host_output(&host, &replay, &answer);
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        answer.places[i] = answer.places[i] ? (answer.places[i] - host.addresses[0]) / sizeof *words + 1 : 0;
    replay_release(&replay);
    host_close(&host);
    free(text);
    return answer;
}

Test(scan, finds_each_pattern_among_its_type)
{
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++) {
        unsigned size = type_size(scan_patterns[i].type);
        for (unsigned offset = 0; offset < SCAN_VECTOR; offset += size) {
            (size == sizeof(uint16_t) ? fill_with_halves : fill_with_floats)();
            memcpy((uint8_t *)&words[SPOILED] + offset, &scan_patterns[i].bits, size);
            cr_expect_eq(scan_words().places[i], SPOILED + 1, "pattern %u at byte %u", i, offset);
        }
    }
}

Test(scan, takes_no_low_half_of_a_float_for_an_infinity)
{
    fill_with_floats();
    for (unsigned i = 0; i < WORDS; i += 97)
        words[i] = (words[i] & 0xffff0000) | (i % 2 ? 0x7c00 : 0x7f80);
    struct scan_answer answer = scan_words();
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        cr_expect_eq(answer.places[i], 0, "pattern %u", i);
}

Test(scan, the_narrow_nans_are_those_of_16_bits)
{
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        cr_expect_eq(SCAN_NARROW_NANS >> i & 1, type_bits(scan_patterns[i].type) == 16 && scan_class(i) == SCAN_NAN);
}
