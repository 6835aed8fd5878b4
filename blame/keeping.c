// What the capture of a launch needs of its memory, and what follows when a replay needs more than a capture has.
#include "blame/trial.h"

// A replay's cost is counted a little ahead of its work.
enum { BUDGET_MARGIN = 1 << 16 };

static bool has_half_atomics(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code)
        if (instruction->op == OP_ATOMIC && instruction->space <= SPACE_GLOBAL && type_size(instruction->type) == 2)
            return true;
    return false;
}

// Machine code does a 16-bit atomic by swapping the whole 32-bit word, so the GPU reads and stores the other half too.
static void keep_other_halves(struct snapshot *snapshot, uint64_t address, const struct page *page)
{
    const uint64_t low_halves = 0x3333333333333333;
    byte_set others;
    for (unsigned word = 0; word < BYTE_SET_WORDS; word++) {
        uint64_t written = page->written[word];
        others[word] = ((written & low_halves) << 2 | (written >> 2 & low_halves)) & ~written;
    }
    snapshot_keep(snapshot, MOMENT_BEFORE, address, others);
    snapshot_keep(snapshot, MOMENT_AFTER, address, others);
}

void keep_launch(struct trial *trial, bool first_reads_kept)
{
    const struct replay *first = &trial->all.replay;
    bool swaps_words = first->used_atomics && has_half_atomics(trial->kernel);
    TABLE_EACH(entry, first->written.pages) {
        snapshot_keep(trial->snapshot, MOMENT_AFTER, entry->key, ((const struct page *)entry->value)->written);
        if (swaps_words && !is_invented_address(entry->key))
            keep_other_halves(trial->snapshot, entry->key, entry->value);
    }
    if (first_reads_kept || !trial->all.count)
        return;
    struct replay replay;
    struct replay_request request = trial_request(trial, &trial->all);
    request.budget = first->ending == ENDING_BUDGET ? first->cost : first->cost + BUDGET_MARGIN;
    request.keeps_reads = true;
    request.effort = NULL; // the findings must not depend on whether there is a capture
    replay_run(&request, &replay);
    replay_release(&replay);
}

bool keep_unshared_stores(const struct trial *trial, const struct replay *one, const struct replay *other)
{
    bool known = true;
    TABLE_EACH(entry, one->written.pages) {
        const struct page *page = entry->value, *theirs = table_get(&other->written.pages, entry->key);
        byte_set unshared;
        uint64_t any = 0;
        for (unsigned word = 0; word < BYTE_SET_WORDS; word++)
            any |= unshared[word] = page->written[word] & ~(theirs ? theirs->written[word] : 0);
        if (any && !is_invented_address(entry->key)) {
            known &= snapshot_keep(trial->snapshot, MOMENT_BEFORE, entry->key, unshared);
            known &= snapshot_keep(trial->snapshot, MOMENT_AFTER, entry->key, unshared);
        }
    }
    return known;
}

bool lacks_results(const struct trial *trial, const struct replay *replay)
{
    if (!snapshot_is_trimmed(trial->snapshot))
        return false;
    TABLE_EACH(entry, replay->written.pages)
        if (!is_invented_address(entry->key) &&
            snapshot_lacks_results(trial->snapshot, entry->key, ((const struct page *)entry->value)->written))
            return true;
    return false;
}
