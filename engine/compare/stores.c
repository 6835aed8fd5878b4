#include "engine/compare/stores.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void add_pointers_as_landmarks(struct both_sides *both)
{
    const struct launch *other = &both->sides[1]->launch;
    EACH_ARGUMENT(word, &both->sides[0]->launch) {
        uint64_t partner = 0;
        struct allocation allocation;
        if (word_at + sizeof partner <= other->parameters_size)
            memcpy(&partner, other->parameters + word_at, sizeof partner);
        if (may_be_address(word) && may_be_address(partner) &&
            snapshot_allocation(both->sides[0]->trial.snapshot, word, &allocation))
            LIST_ADD(both->landmarks, (struct landmark){{word, partner}, allocation.base + allocation.size - word});
    }
}

static const struct landmark *landmark_at(const struct both_sides *both, uint64_t address)
{
    const struct landmark *best = NULL;
    LIST_EACH(each, both->landmarks)
        if (address - each->at[0] < each->size && (!best || each->at[0] > best->at[0]))
            best = each;
    return best;
}

uint64_t translate(const struct both_sides *both, uint64_t address)
{
    const struct landmark *landmark = landmark_at(both, address);
    return landmark ? address - landmark->at[0] + landmark->at[1] : 0;
}

// Bytes that both replays stored, as the two GPUs left them.
struct stretch {
    const struct landmark *landmark;
    uint64_t at[RUNS];
    const uint8_t *bytes[RUNS];
    unsigned size;
};

typedef LIST(struct stretch) stretch_list;

// Returns how many bytes from the address on it has dealt with, which is at most `size`.
static unsigned add_stretch(struct both_sides *both, uint64_t address, unsigned size, stretch_list *stretches)
{
    const struct landmark *landmark = landmark_at(both, address);
    LIST_EACH(next, both->landmarks)
        size = next->at[0] > address ? (unsigned)MIN(size, next->at[0] - address) : size;
    uint64_t other = translate(both, address);
    const struct page *page = other ? table_get(&both->sides[1]->trial.all.replay.written.pages, page_of(other)) : NULL;
    const uint8_t *left[RUNS] = {snapshot_after(both->sides[0]->trial.snapshot, page_of(address)),
                                 page ? snapshot_after(both->sides[1]->trial.snapshot, page_of(other)) : NULL};
    unsigned offset = offset_in_page(other);
    bool is_stored = page && page_is_written(page, offset);
    if (landmark)
        size = (unsigned)MIN(MIN(size, landmark->at[0] + landmark->size - address),
                             (page ? byte_set_next(page->written, offset, !is_stored) : PAGE_BYTES) - offset);
    if (is_stored && left[0] && left[1])
        LIST_ADD(
            *stretches,
            (struct stretch){landmark, {address, other}, {left[0] + offset_in_page(address), left[1] + offset}, size});
    else
        both->is_lopsided = true;
    return size;
}

static stretch_list find_stretches(struct both_sides *both)
{
    const struct memory *written = &both->sides[0]->trial.all.replay.written;
    uint64_t *pages = memory_addresses(written);
    stretch_list stretches = {0};
    for (size_t i = 0; i < written->pages.entries.count; i++) {
        const struct page *page = table_get(&written->pages, pages[i]);
        for (unsigned at = 0; (at = byte_set_next(page->written, at, true)) < PAGE_BYTES;)
            at += add_stretch(both, pages[i] + at, byte_set_next(page->written, at, false) - at, &stretches);
    }
    free(pages);
    return stretches;
}

static uint64_t bits_at(const struct stretch *stretch, unsigned run, unsigned offset, unsigned size)
{
    uint64_t bits = 0;
    memcpy(&bits, stretch->bytes[run] + offset, size);
    return bits;
}

static bool is_in_pointers(const struct both_sides *both, const struct stretch *stretch, unsigned offset)
{
    unsigned into = (unsigned)((stretch->at[0] + offset) % sizeof(uint64_t));
    if (into > offset || offset - into + sizeof(uint64_t) > stretch->size)
        return false;
    uint64_t pointer = bits_at(stretch, 0, offset - into, sizeof pointer);
    return may_be_address(pointer) && translate(both, pointer) == bits_at(stretch, 1, offset - into, sizeof pointer);
}

static const struct stretch *find_first(struct both_sides *both, const stretch_list *stretches)
{
    LIST_EACH(stretch, *stretches) {
        for (unsigned offset = memcmp(stretch->bytes[0], stretch->bytes[1], stretch->size) != 0 ? 0 : stretch->size;
             offset < stretch->size; offset++) {
            if (stretch->bytes[0][offset] == stretch->bytes[1][offset] || is_in_pointers(both, stretch, offset))
                continue;
            for (unsigned run = 0; run < RUNS; run++)
                both->first[run] = stretch->at[run] + offset;
            return stretch;
        }
    }
    return NULL;
}

static struct writer writer_of(const struct trial *trial, uint64_t address)
{
    struct table pages = {0};
    struct replay replay;
    *table_at(&pages, page_of(address)) = &pages;
    trial_attribute(trial, &trial->all, &pages, &replay);
    struct writer writer = writer_at(&replay, address);
    replay_release(&replay);
    table_release(&pages);
    return writer;
}

static void measure(struct both_sides *both, const stretch_list *stretches, const struct landmark *array,
                    enum type type)
{
    unsigned size = type_size(type);
    double distance = 0, norms[RUNS] = {0};
    LIST_EACH(stretch, *stretches) {
        for (unsigned offset = (unsigned)(-stretch->at[0] % size);
             stretch->landmark == array && offset + size <= stretch->size; offset += size) {
            uint64_t bits[RUNS] = {bits_at(stretch, 0, offset, size), bits_at(stretch, 1, offset, size)};
            both->elements++;
            both->differing += bits[0] != bits[1];
            double a = type_is_float(type) ? number_value(type, bits[0]) : 0,
                   b = type_is_float(type) ? number_value(type, bits[1]) : 0;
            if (isfinite(a) && isfinite(b)) {
                distance += (a - b) * (a - b);
                norms[0] += a * a;
                norms[1] += b * b;
            } else if (a != b && !(isnan(a) && isnan(b))) {
                distance = INFINITY;
            }
        }
    }
    both->gap = !type_is_float(type) ? NAN : distance == 0 ? 0 : sqrt(distance / fmax(norms[0], norms[1]));
}

static uint64_t bytes_stored_by(const struct replay *replay)
{
    uint64_t count = 0;
    TABLE_EACH(entry, replay->written.pages)
        count += byte_set_count(((const struct page *)entry->value)->written);
    return count;
}

void compare_stores(struct both_sides *both, enum type type)
{
    stretch_list stretches = find_stretches(both);
    LIST_EACH(stretch, stretches)
        both->compared_bytes += stretch->size;
    both->is_lopsided |= both->compared_bytes != bytes_stored_by(&both->sides[1]->trial.all.replay);
    const struct stretch *first = find_first(both, &stretches);
    uint64_t replayed[RUNS] = {0};
    for (unsigned run = 0; first && run < RUNS; run++) {
        const struct trial *trial = &both->sides[run]->trial;
        both->writers[run] = writer_of(trial, both->first[run]);
        type = type ? type : format_written_by(trial, both->writers[run]);
        both->first[run] -= both->first[run] % type_size(type);
        both->values[run].type = type;
        read_actual(trial, both->first[run], type_size(type), &both->values[run].bits);
        read_replayed(trial, &trial->all.replay, both->first[run], type_size(type), &replayed[run]);
    }
    both->replays_agree = first && replayed[0] == replayed[1];
    if (first)
        measure(both, &stretches, first->landmark, type);
    free(stretches.items);
}
