// Which outputs and blocks of a launch are worth searching for NaNs and infinities.
#include "blame/specials/specials.h"
#include "ieee/format.h"

#include <stdlib.h>
#include <string.h>

// The formats that the launch's NaNs and infinities can have, as a set.
static unsigned formats_in_play(const struct trial *trial)
{
    unsigned formats = 0;
    LIST_EACH(site, trial->kernel->sites)
        formats |= 1U << site->format;
    LIST_EACH(occurrence, trial->all.replay.occurrences)
        if (occurrence->events & EVENT_SPECIAL)
            formats |= 1U << instruction_at(trial, occurrence->where.site)->type;
    LIST_EACH(holding, trial->map->holdings)
        formats |= 1U << holding->type;
    return formats & (1U << TYPE_F16 | 1U << TYPE_BF16 | 1U << TYPE_F32 | 1U << TYPE_F64);
}

// The offset of the first such value at or after `offset`; PAGE_BYTES when there is none.
static unsigned next_special(const struct page *page, unsigned formats, unsigned offset)
{
    unsigned first = PAGE_BYTES;
    for (int each = TYPE_F16; each <= TYPE_F64; each++) {
        enum type type = (enum type)each;
        unsigned size = type_size(type);
        uint16_t exponent = (uint16_t)(format_beyond(type) >> (type_bits(type) - 16)), top;
        for (unsigned at = (offset + size - 1) / size * size; formats >> type & 1 && at < first; at += size) {
            memcpy(&top, page->bytes + at + size - sizeof top, sizeof top);
            first = (top & exponent) == exponent && page_is_written(page, at) ? at : first;
        }
    }
    return first;
}

bool stores_specials(const struct trial *trial)
{
    unsigned formats = formats_in_play(trial);
    TABLE_EACH(entry, trial->all.replay.written.pages)
        if (next_special(entry->value, formats, 0) < PAGE_BYTES)
            return true;
    return false;
}

static struct table pages_with_specials(const struct trial *trial)
{
    struct table pages = {0};
    unsigned formats = formats_in_play(trial);
    TABLE_EACH(entry, trial->all.replay.written.pages)
        if (pages.entries.count < trial->budgets.special_pages && next_special(entry->value, formats, 0) < PAGE_BYTES)
            *table_at(&pages, entry->key) = entry->value;
    return pages;
}

// A math function's NaN raises no event, nor does one that is only copied. A kernel of several formats has many bits
// that only look like one.
static void choose_writers(struct trial *trial, struct choice *choice)
{
    unsigned formats = formats_in_play(trial);
    struct table pages = pages_with_specials(trial);
    struct replay attributed = {0};
    if (pages.entries.count && choice->count < choice->room)
        trial_attribute(trial, &trial->all, &pages, &attributed);
    TABLE_EACH(entry, pages)
        for (unsigned at = next_special(entry->value, formats, 0); at < PAGE_BYTES && choice->count < choice->room;
             at = next_special(entry->value, formats, at + 1)) {
            struct writer writer = writer_at(&attributed, entry->key + at);
            enum type format = format_written_by(trial, writer);
            if (!type_is_float(format) || next_special(entry->value, 1U << format, at) == at)
                choice_add(choice, writer.block);
        }
    replay_release(&attributed);
    table_release(&pages);
}

const struct scope *scope_of_specials(struct trial *trial, struct scope *own)
{
    const struct scope *all = &trial->all;
    uint64_t room = MAX(trial->budgets.eventful_blocks / (all->replay.cost / all->count + 1), 1);
    if (all->count <= room || (all->replay.flagged.count <= room && all->replay.cost <= trial->budgets.focus))
        return all;
    struct choice choice = choose_eventful(trial, room);
    choose_writers(trial, &choice);
    if (!choice.count)
        choice_add(&choice, all->blocks ? *all->blocks : 0);
    scope_replay(trial, own, choice.blocks, choice.count, trial_request(trial, all).budget);
    return own->replay.ending ? trial_scope(trial, REACH_FOCUS, NULL) : own;
}
