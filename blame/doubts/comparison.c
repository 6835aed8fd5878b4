// What the replay stored and printed, against what the GPU did.
#include "blame/doubts/doubts.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Words beyond the list are still counted, and texts beyond theirs count as uncompared.
enum { WORD_BYTES = 4, MAX_LISTED_WORDS = 1 << 14, MAX_COMPARED_PRINTS = 4096 };

static unsigned stored_bytes(const struct page *page, unsigned offset)
{
    return page->written[offset / 64] >> offset % 64 & 0xf;
}

static uint64_t stored_words(const struct page *page)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < COUNT_OF(page->written); i++) {
        uint64_t bits = page->written[i] | page->written[i] >> 1;
        count += (uint64_t)__builtin_popcountll((bits | bits >> 2) & 0x1111111111111111);
    }
    return count;
}

static const struct atomic_sum *sum_at(const struct trial *trial, const struct replay *replay, uint64_t address)
{
    for (unsigned size = 2; size <= 8 && replay->sums.entries.count; size *= 2) {
        const struct atomic_sum *sum = table_get(&replay->sums, address - address % size);
        uint64_t bits;
        if (sum && type_size(sum->type) == size && read_replayed(trial, replay, sum->address, size, &bits) &&
            bits == sum->latest)
            return sum;
    }
    return NULL;
}

// (1 + unit)^count - 1 by squaring, without ever adding the 1 that would round the unit away.
static double compounded(double unit, uint64_t count)
{
    double share = 0;
    for (; count && share < 1; count /= 2, unit *= 2 + unit)
        share += count % 2 ? unit + share * unit : 0;
    return share;
}

// Higham, "Accuracy and Stability of Numerical Algorithms", 4.2: in any order, n terms are off by at most
// (1 + u)^n - 1 times the sum of their magnitudes. Each addition may also flush a subnormal.
static uint64_t *judge_sum(const struct trial *trial, const struct atomic_sum *sum, struct comparison *comparison)
{
    enum type type = sum->type;
    double share = compounded(ldexp(1, -1 - type_facts[type].fraction_bits), sum->terms);
    // The magnitudes were themselves added up with rounding.
    double terms = (double)sum->terms, magnitude = sum->magnitude * (1 + terms * DBL_EPSILON);
    double bound = share * magnitude + 2 * terms * number_value(type, number_smallest_normal(type));
    uint64_t actual;
    if (!trial->whole || !(share < 1) || !(magnitude + bound < number_value(type, number_largest(type, false))) ||
        !read_actual(trial, sum->address, type_size(type), &actual))
        return &comparison->uncompared;
    struct wide error = wide_subtract(wide_value(type, actual), sum->exact);
    return fabs(wide_double(&error)) <= bound ? &comparison->bounded : &comparison->differing;
}

// The count that a byte which differs goes to.
static uint64_t *judge_byte(const struct trial *trial, const struct replay *replay, const struct taint *taint,
                            uint64_t address, struct comparison *comparison)
{
    struct allocation allocation;
    if (!snapshot_allocation(trial->snapshot, address, &allocation))
        return &comparison->uncompared;
    const struct atomic_sum *sum = sum_at(trial, replay, address);
    uint64_t *count = sum ? judge_sum(trial, sum, comparison) : &comparison->differing;
    bool doubted = taint && taint_at(taint, address) & ~(tag)(sum ? DOUBT_SUM : 0);
    return doubted && count == &comparison->differing ? &comparison->uncompared : count;
}

static void compare_page(const struct trial *trial, const struct replay *replay, const struct taint *taint,
                         uint64_t address, struct comparison *comparison)
{
    const struct page *page = table_get(&replay->written.pages, address);
    const uint8_t *actual = snapshot_after(trial->snapshot, address);
    *(actual ? &comparison->equal : &comparison->uncompared) += stored_words(page);
    if (!actual || !memcmp(actual, page->bytes, PAGE_BYTES))
        return;
    for (unsigned word = 0; word < PAGE_BYTES; word += WORD_BYTES) {
        uint64_t *count = NULL;
        for (unsigned stored = stored_bytes(page, word), at = word; stored && count != &comparison->differing;
             stored >>= 1, at++) {
            if (!(stored & 1) || actual[at] == page->bytes[at])
                continue;
            count = judge_byte(trial, replay, taint, address + at, comparison);
            if (count == &comparison->differing && comparison->addresses.count < MAX_LISTED_WORDS)
                LIST_ADD(comparison->addresses, address + at);
        }
        if (count) {
            ++*count;
            comparison->equal--;
        }
    }
}

// Threads print in any order, and a NaN's sign is not fixed.
static void compare_prints(const struct trial *trial, const struct replay *replay, const struct taint *taint,
                           struct comparison *comparison)
{
    const struct outcome *outcome = &trial->outcome;
    size_t expected_size = 0;
    bool all = trial->whole && outcome->printed_known && !trial->map->latest_gap && !(taint && taint_steers(taint));
    LIST_EACH(print, replay->prints) {
        size_t size = strlen(print->text);
        expected_size += size;
        if (!outcome->printed_known || replay->prints.count > MAX_COMPARED_PRINTS || strcasestr(print->text, "nan") ||
            (taint && taint_covers_print(taint, print->where))) {
            comparison->uncompared++;
            all = false;
        } else if (size && !comparison->misprint &&
                   (!outcome->printed || !memmem(outcome->printed, outcome->printed_size, print->text, size))) {
            comparison->misprint = print;
        }
    }
    comparison->printed_more = all && outcome->printed_size > expected_size;
}

struct comparison compare_with_gpu(const struct trial *trial, const struct replay *replay, const struct taint *taint)
{
    struct comparison comparison = {0};
    uint64_t *pages = memory_addresses(&replay->written);
    for (size_t i = 0; i < replay->written.pages.entries.count; i++)
        compare_page(trial, replay, taint, pages[i], &comparison);
    free(pages);
    compare_prints(trial, replay, taint, &comparison);
    return comparison;
}

// The assembler may drop or merge an operation on a NaN, which changes its sign or lets an operand's tag through. It
// cannot invent a tag.
static bool may_be_same_nan(const struct trial *trial, const struct change *change)
{
    enum type type = change->gpu.type;
    if (!type_is_float(type) || number_classify(type, change->gpu.bits) != NUMBER_NAN ||
        number_classify(type, change->reference.bits) != NUMBER_NAN)
        return false;
    uint64_t nan_tag = number_nan_tag(type, change->gpu.bits);
    return !nan_tag || nan_tag == number_nan_tag(type, change->reference.bits) ||
           trial->all.replay.all_events & MEANING_KEEP_PAYLOAD;
}

struct changes mismatches_of(struct trial *trial, const struct comparison *comparison)
{
    struct changes changes = {0};
    struct table pages = {0};
    struct replay attributed = {0};
    LIST_EACH(address, comparison->addresses)
        *table_at(&pages, page_of(*address)) = &pages;
    if (pages.entries.count)
        trial_attribute(trial, &trial->all, &pages, &attributed);
    LIST_EACH(address, comparison->addresses) {
        struct writer writer = writer_at(&attributed, *address);
        enum type type = format_written_by(trial, writer);
        struct change change = {*address - *address % type_size(type), {type, 0}, {type, 0}, writer, false};
        read_actual(trial, change.address, type_size(type), &change.gpu.bits);
        read_replayed(trial, &trial->all.replay, change.address, type_size(type), &change.reference.bits);
        change.slight = may_be_same_nan(trial, &change);
        if (!changes.words.count || changes.words.items[changes.words.count - 1].address != change.address)
            LIST_ADD(changes.words, change);
    }
    replay_release(&attributed);
    table_release(&pages);
    return changes;
}

const struct scope *scope_of_mismatches(struct trial *trial, const struct comparison *comparison, uint64_t budget,
                                        struct scope *own)
{
    const struct scope *all = &trial->all;
    if (all->replay.cost <= budget || all->count == 1 || kernel_communicates(trial->kernel))
        return all;
    uint64_t wanted = MAX(budget / (all->replay.cost / all->count + 1), 1), count = 0;
    uint64_t *blocks = allocate(wanted, sizeof *blocks);
    if (comparison->misprint)
        blocks[count++] = comparison->misprint->where.block;
    struct changes mismatches = mismatches_of(trial, comparison);
    LIST_EACH(mismatch, mismatches.words)
        if (count < wanted && (!count || blocks[count - 1] != mismatch->writer.block))
            blocks[count++] = mismatch->writer.block;
    changes_release(&mismatches);
    scope_replay(trial, own, blocks, count, trial_request(trial, all).budget);
    return own->replay.ending || !count ? all : own;
}

void comparison_release(struct comparison *comparison)
{
    free(comparison->addresses.items);
    *comparison = (struct comparison){0};
}
