#include "blame/changes.h"

#include "ieee/format.h"
#include "replay/shadow/observer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SLIGHT_ULPS = 4, SLIGHT_PARTS = 1000 }; // up to one part in so many

bool has_changed(enum type type, uint64_t a, uint64_t b)
{
    if (!type_is_float(type) || format_is_infinite(type, a) || format_is_infinite(type, b))
        return type_truncate(type, a ^ b);
    if (format_is_nan(type, a) || format_is_nan(type, b))
        return format_is_nan(type, a) != format_is_nan(type, b);
    if (format_magnitude(type, a) < format_unit(type) && format_magnitude(type, b) < format_unit(type))
        return false;
    double first = number_value(type, a), second = number_value(type, b);
    int64_t orders[] = {format_order(type, a), format_order(type, b)};
    uint64_t ulps = (uint64_t)MAX(orders[0], orders[1]) - (uint64_t)MIN(orders[0], orders[1]);
    return ulps > SLIGHT_ULPS && fabs(first - second) * SLIGHT_PARTS > fmax(fabs(first), fabs(second));
}

bool changes_class(const struct change *change)
{
    enum type type = change->gpu.type;
    return !type_is_float(type) || !format_is_finite(type, change->gpu.bits);
}

static const uint8_t *bytes_left_by(const struct trial *trial, const struct replay *replay, uint64_t address)
{
    const struct page *page = table_get(&replay->written.pages, address);
    return page ? page->bytes : snapshot_before(trial->snapshot, address);
}

static void list_differing(struct trial *trial, const struct replay *first, const struct replay *second,
                           struct table *pages)
{
    TABLE_EACH(entry, first->written.pages) {
        const uint8_t *other = is_invented_address(entry->key) ? NULL : bytes_left_by(trial, second, entry->key);
        if (!other || !memcmp(((const struct page *)entry->value)->bytes, other, PAGE_BYTES) ||
            table_get(pages, entry->key))
            continue;
        if (pages->entries.count == trial->budgets.changed_pages) {
            trial_limit(trial, "more outputs moved than were counted");
            return;
        }
        *table_at(pages, entry->key) = pages;
    }
}

// Where the GPU's order was another one, a word still counts if it is not the reference's either.
static bool settle_with_gpu(const struct trial *trial, const struct scope *scope, struct change *change)
{
    enum type type = change->gpu.type;
    uint64_t actual;
    if (!read_actual(trial, change->address, type_size(type), &actual) || actual == change->gpu.bits)
        return true;
    bool agrees = !has_changed(type, actual, change->gpu.bits);
    change->gpu.bits = actual;
    return agrees || (scope == &trial->all && trial->whole && has_changed(type, actual, change->reference.bits));
}

enum type usual_format(const struct kernel *kernel)
{
    enum type usual = TYPE_NONE;
    for (size_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *store = &kernel->code.items[site];
        enum type format = kernel->sites.items[site].format;
        if ((store->op != OP_STORE && store->op != OP_ATOMIC) || store->space > SPACE_GLOBAL || type_bits(format) < 8)
            continue;
        if (usual && usual != format)
            return TYPE_U32;
        usual = format;
    }
    return usual ? usual : TYPE_U32;
}

static void compare_page(struct trial *trial, const struct scope *scope, const struct replay *attributed,
                         const struct replay *experiment, uint64_t address, struct changes *changes)
{
    const uint8_t *compiled = bytes_left_by(trial, &scope->replay, address),
                  *other = bytes_left_by(trial, experiment, address);
    const struct page *own = table_get(&scope->replay.written.pages, address),
                      *theirs = table_get(&experiment->written.pages, address);
    enum type usual = usual_format(trial->kernel);
    for (unsigned offset = 0; offset < PAGE_BYTES; offset++) {
        bool stored = (own && page_is_written(own, offset)) || (theirs && page_is_written(theirs, offset));
        if (compiled[offset] == other[offset] || !stored)
            continue;
        struct writer writer = writer_at(attributed, address + offset);
        enum type type = writer.site == NO_SITE ? usual : format_written_by(trial, writer);
        unsigned size = type_size(type), start = offset - offset % size;
        struct change change = {address + start, {type, 0}, {type, 0}, writer, false};
        memcpy(&change.gpu.bits, compiled + start, size);
        memcpy(&change.reference.bits, other + start, size);
        change.slight = !has_changed(type, change.gpu.bits, change.reference.bits);
        const struct mark *explained = marks_at(&trial->marks, change.address);
        if ((!explained || (explained->slight && !change.slight)) && settle_with_gpu(trial, scope, &change))
            LIST_ADD(changes->words, change);
        offset = start + size - 1;
    }
}

static uint64_t digest_of_prints(const struct replay *replay)
{
    uint64_t digest = 0;
    LIST_EACH(print, replay->prints)
        digest += hash_text(print->text);
    return digest;
}

struct changes changes_between(struct trial *trial, const struct scope *scope, const struct replay *experiment)
{
    bool known = experiment->ending || (keep_unshared_stores(trial, experiment, &scope->replay) &&
                                        keep_unshared_stores(trial, &scope->replay, experiment));
    if (!known || (experiment->lacks_input && !scope->replay.lacks_input)) {
        trial_limit(trial,
                    "an experiment needs bytes that the capture does not hold, so its event may not be harmless");
        return (struct changes){0};
    }
    struct changes changes = {.diverted = experiment->ending == ENDING_NO_MEMORY || experiment->ending == ENDING_FAULT};
    if (experiment->ending && !changes.diverted)
        trial_limit(trial, "an experiment did not finish, so its event may not be harmless");
    if (experiment->ending)
        return changes;
    changes.printed = !trial->print_explained && digest_of_prints(&scope->replay) != digest_of_prints(experiment);
    struct table pages = {0};
    list_differing(trial, &scope->replay, experiment, &pages);
    list_differing(trial, experiment, &scope->replay, &pages);
    if (pages.entries.count) {
        struct replay attributed;
        trial_attribute(trial, scope, &pages, &attributed);
        TABLE_EACH(entry, pages)
            compare_page(trial, scope, &attributed, experiment, entry->key, &changes);
        replay_release(&attributed);
    }
    table_release(&pages);
    return changes;
}

struct changes changes_observed(struct trial *trial, const struct scope *scope, struct observer *observer)
{
    struct replay replay;
    struct replay_request request = trial_request(trial, scope);
    request.observer = observer;
    observer->steps_left = MIN(observer->steps_left, trial->budgets.experiment_steps);
    replay_run(&request, &replay);
    struct changes changes = changes_between(trial, scope, &replay);
    replay_release(&replay);
    return changes;
}

void changes_keep(struct changes *changes, bool (*counts)(const struct change *))
{
    size_t count = 0;
    LIST_EACH(change, changes->words)
        if (counts(change))
            changes->words.items[count++] = *change;
    changes->words.count = count;
}

void changes_weigh(struct changes *changes, bool (*counts)(const struct change *))
{
    LIST_EACH(change, changes->words)
        change->slight |= !counts(change);
}

const struct change *changes_first(const struct changes *changes)
{
    LIST_EACH(change, changes->words)
        if (!change->slight)
            return change;
    return NULL;
}

bool changes_matter(const struct changes *changes)
{
    return changes->printed || changes->diverted || changes->harmful || changes_first(changes);
}

void changes_release(struct changes *changes)
{
    free(changes->words.items);
    *changes = (struct changes){0};
}
