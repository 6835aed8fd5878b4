#include "check/catch.h"
#include "blame/specials/specials.h"

#include <string.h>

static bool is_test(const struct kernel *kernel, uint32_t site)
{
    const struct instruction *instruction = &kernel->code.items[site];
    return (instruction->flags & FLAG_EXPLICIT_TEST || instruction->op == OP_TEST_CLASS) && !in_routine(kernel, site);
}

bool may_test_values(const struct kernel *kernel)
{
    for (uint32_t site = 0; site < kernel->code.count; site++)
        if (is_test(kernel, site))
            return true;
    return false;
}

static bool tested_a_special(const struct trial *trial)
{
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        if (trial->all.replay.events[site] & EVENT_SPECIAL && is_test(trial->kernel, site))
            return true;
    return false;
}

static bool stores_truth_values(const struct kernel *kernel)
{
    LIST_EACH(store, kernel->code)
        if (store->op == OP_STORE && store->space <= SPACE_GLOBAL && type_bits(store->type) == 8)
            return true;
    return false;
}

// A word that lies alone behind an argument, and that the launch stored.
static struct test_answer find_answer(const struct trial *trial)
{
    EACH_ARGUMENT(word, trial->launch) {
        const struct page *page = table_get(&trial->all.replay.written.pages, page_of(word));
        unsigned at = offset_in_page(word);
        uint64_t bits = 0;
        if (page && word % sizeof(uint32_t) == 0 && page_is_written(page, at) &&
            (at + sizeof bits >= PAGE_BYTES || !page_is_written(page, at + sizeof bits)) &&
            read_replayed(trial, &trial->all.replay, word, sizeof(uint32_t), &bits) &&
            !is_special((struct value){TYPE_F32, bits}))
            return (struct test_answer){true, (uint32_t)word_at, (uint32_t)bits};
    }
    return (struct test_answer){0};
}

bool looks_like_a_test(const struct trial *trial)
{
    return tested_a_special(trial) &&
           (find_answer(trial).known || (stores_truth_values(trial->kernel) && !stores_specials(trial)));
}

// A guard inside a computation only picks another number. A test tells: it stores truth values, or a flag.
void search_for_catch(struct trial *trial)
{
    if (!trial->map->holdings.count || !tested_a_special(trial) ||
        !map_handed(trial->map, trial->launch, ~0U, NULL).trail)
        return;
    struct test_answer answer = find_answer(trial);
    trial->caught = (answer.known || stores_truth_values(trial->kernel)) && specials_of(trial)->failed_finite_test;
    // A word that a failed test clears is as it would be had nothing been stored yet.
    if (trial->caught && answer.failure)
        trial->subject->answer = answer;
}

static uint64_t address_of_answer(const struct trial *trial)
{
    struct test_answer answer = trial->subject->answer;
    uint64_t address = 0;
    if (answer.known && answer.argument + sizeof address <= trial->launch->parameters_size)
        memcpy(&address, trial->launch->parameters + answer.argument, sizeof address);
    return may_be_address(address) && address % sizeof answer.failure == 0 ? address : 0;
}

uint64_t page_of_answer(const struct trial *trial)
{
    return page_of(address_of_answer(trial));
}

void read_answer(struct trial *trial)
{
    uint64_t address = address_of_answer(trial);
    const uint8_t *page = address ? snapshot_after(trial->snapshot, page_of(address)) : NULL;
    uint32_t failure = trial->subject->answer.failure;
    byte_set word = {0};
    byte_set_add(word, address ? offset_in_page(address) : 0, sizeof failure);
    if (page && memcmp(page + offset_in_page(address), &failure, sizeof failure) == 0)
        trial->caught |= snapshot_keep(trial->snapshot, MOMENT_AFTER, page_of(address), word);
}
