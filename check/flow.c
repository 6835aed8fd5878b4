// Follows marked values through a launch: replays it with their reference values in their place, and marks what moves.
#include "check/blame.h"
#include "check/checks.h"
#include "ieee/format.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FOLLOWED_FINDINGS = 16, ARRAY_ALIGNMENT = 256 };

static bool is_input(const struct trial *trial, const struct mark *mark)
{
    return mark->reference.type && mark_holds(mark, trial->snapshot);
}

static bool is_overwritten(const struct trial *trial, const struct mark *mark)
{
    const struct page *page = table_get(&trial->all.replay.written.pages, page_of(mark->address));
    return page && page_is_written(page, offset_in_page(mark->address));
}

// The rule behind a finding holds in later launches too: they would flush the subnormal again, or start a second stage
// of the reduction from the same value. With no record, only the inputs change.
static void replay_as_reference(struct trial *trial, const struct record *record, const struct memory *inputs,
                                struct replay *replay)
{
    struct replay_request request = trial_request(trial, &trial->all);
    request.inputs = inputs;
    if (record && record->finding.kind == KIND_REDUCTION_IDENTITY) {
        replay_with_true_identity(trial, record->start, request, replay);
        return;
    }
    uint16_t *meanings = record && record->finding.kind == KIND_FLUSH_TO_ZERO
                             ? allocate(trial->kernel->code.count, sizeof *meanings)
                             : NULL;
    for (size_t site = 0; meanings && site < trial->kernel->code.count; site++)
        meanings[site] = MEANING_SUBNORMALS;
    request.meanings = meanings;
    replay_run(&request, replay);
    free(meanings);
}

// What that rule changes without the marked values is this launch's own fault.
static bool needs_inputs(struct trial *trial, const struct record *record, const struct replay *with_inputs)
{
    struct replay without;
    replay_as_reference(trial, record, NULL, &without);
    keep_unshared_stores(trial, with_inputs, &without);
    bool differs = without.ending != with_inputs->ending || with_inputs->prints.count;
    TABLE_EACH(entry, with_inputs->written.pages) {
        const struct page *page = entry->value, *other = table_get(&without.written.pages, entry->key);
        for (unsigned offset = 0; offset < PAGE_BYTES && !differs; offset++)
            differs = page_is_written(page, offset) && (!other || other->bytes[offset] != page->bytes[offset]);
    }
    replay_release(&without);
    return differs;
}

static void put_reference(const struct trial *trial, struct memory *inputs, const struct mark *mark, uint64_t address)
{
    struct page *page = table_get(&inputs->pages, page_of(address));
    page = page ? page : memory_add(inputs, page_of(address), snapshot_before(trial->snapshot, page_of(address)));
    memcpy(page->bytes + offset_in_page(address), &mark->reference.bits, type_size(mark->gpu.type));
}

// Where only some partial results of a reduction were looked into, the others that hold its starting value are taken
// to have come about in the same way.
static void put_for_equals(const struct trial *trial, struct memory *inputs, struct mark mark,
                           struct allocation allocation)
{
    uint64_t end = allocation.base + MIN(allocation.size, (uint64_t)MAX_MARKED_PAGES * PAGE_BYTES);
    const uint8_t *page = NULL;
    for (mark.address = allocation.base; mark.address < end && mark.address % type_size(mark.gpu.type) == 0;
         mark.address += type_size(mark.gpu.type)) {
        page = offset_in_page(mark.address) && mark.address != allocation.base
                   ? page
                   : snapshot_before(trial->snapshot, page_of(mark.address));
        // Not mark_holds(), since only those that the replay goes on to read matter.
        if (page && !memcmp(page + offset_in_page(mark.address), &mark.gpu.bits, type_size(mark.gpu.type)))
            put_reference(trial, inputs, &mark, mark.address);
    }
}

// Following a reduction is slow, and most launches only overwrite its results. A later stage would let an infinity win.
static bool may_be_later_stage(struct trial *trial, const struct record *record)
{
    struct memory inputs = {0};
    MARKS_EACH(mark, trial->session->marks) {
        if (record_of(mark->trail) != record || !is_input(trial, mark))
            continue;
        if (!type_is_float(mark->gpu.type) || record->start.in_integers) {
            memory_release(&inputs);
            return true;
        }
        struct mark winner = *mark;
        winner.reference.bits =
            format_beyond(mark->gpu.type) | (record->start.lowest ? format_sign(mark->gpu.type) : 0);
        put_reference(trial, &inputs, &winner, mark->address);
    }
    struct replay replay;
    replay_as_reference(trial, NULL, &inputs, &replay);
    struct changes changes = changes_between(trial, &trial->all, &replay);
    bool moved = replay.ending || changes.words.count || changes_matter(&changes);
    changes_release(&changes);
    replay_release(&replay);
    memory_release(&inputs);
    return moved;
}

static void follow_finding(struct trial *trial, struct record *record)
{
    struct memory inputs = {0};
    const struct trail *trail = NULL;
    bool still_there = false;
    MARKS_EACH(mark, trial->session->marks) {
        if (record_of(mark->trail) != record || !is_input(trial, mark))
            continue;
        const struct region *region = region_at(trial->session, mark->address);
        if (!trail && region && record->partly_marked && mark->gpu.bits == record->start.value.bits)
            put_for_equals(trial, &inputs, *mark, region->allocation);
        put_reference(trial, &inputs, mark, mark->address);
        trail = !trail || mark->trail->event > trail->event ? mark->trail : trail;
        still_there = still_there || (region && launch_points_into(trial->launch, region->allocation));
    }
    struct replay replay;
    bool reduces = record->finding.kind == KIND_REDUCTION_IDENTITY;
    bool by_its_rule = !reduces || trial->all.replay.cost <= COSTLY_TO_FOLLOW || may_be_later_stage(trial, record);
    replay_as_reference(trial, by_its_rule ? record : NULL, &inputs, &replay);
    struct changes changes = changes_between(trial, &trial->all, &replay);
    if ((changes.words.count || changes_matter(&changes)) && by_its_rule &&
        (reduces || record->finding.kind == KIND_FLUSH_TO_ZERO) && !needs_inputs(trial, record, &replay))
        changes_release(&changes);
    if ((record->finding.kind == KIND_CONTRACTION || record->finding.kind == KIND_APPROXIMATION) &&
        record->finding.severity == SEVERITY_NOTE)
        changes_weigh(&changes, changes_class);
    const struct change *first = changes_first(&changes);
    if (changes.words.count || changes_matter(&changes))
        blame_earlier(trial,
                      trail_at(trial, trail, first ? first->writer.site : NO_SITE,
                               first ? first->gpu : (struct value){0}, "passed on"),
                      &changes);
    if (reduces && still_there && trial->whole && !replay.ending)
        record->washed_out = !changes_matter(&changes) && (record->washed_out || trail->event == record->latest_event);
    changes_release(&changes);
    replay_release(&replay);
    memory_release(&inputs);
}

void follow_marks(struct trial *trial)
{
    struct table records = {0};
    MARKS_EACH(mark, trial->session->marks) {
        struct record *record = record_of(mark->trail);
        if (record && records.entries.count < MAX_FOLLOWED_FINDINGS && !table_get(&records, record->finding.number) &&
            is_input(trial, mark))
            *table_at(&records, record->finding.number) = record;
    }
    TABLE_EACH(entry, records)
        follow_finding(trial, entry->value);
    table_release(&records);
}

static bool is_left_alone(const struct mark *mark, const void *trial)
{
    return !is_overwritten(trial, mark);
}

static bool stores_into(const struct memory *written, const struct transfer *upload)
{
    uint64_t end = destination_end(upload);
    TABLE_EACH(entry, written->pages)
        for (uint64_t at = MAX(entry->key, upload->destination); at < MIN(entry->key + PAGE_BYTES, end); at++)
            if (page_is_written(entry->value, offset_in_page(at)))
                return true;
    return false;
}

// Any NaN in a region that a gap has left unmarked is taken for its finding's. Those that this launch stored, and that
// the search for specials did not trace to it, are the program's own.
static void mark_fresh_specials(struct trial *trial)
{
    const struct trail *trail = NULL;
    TABLE_EACH(entry, trial->all.replay.written.pages) {
        const struct region *region = region_at(trial->session, entry->key);
        const struct page *page = entry->value;
        for (unsigned at = 0; region && region->unmarked && type_is_float(region->type) && at < PAGE_BYTES;
             at += type_size(region->type)) {
            struct value value = {region->type, 0};
            memcpy(&value.bits, page->bytes + at, type_size(value.type));
            if (format_is_finite(value.type, value.bits) || !page_is_written(page, at) ||
                marks_at(&trial->marks, entry->key + at))
                continue;
            trail =
                trail ? trail
                      : trail_at(trial, NULL, NO_SITE, value, "the kernel stored %s as plain bits", show(trial, value));
            marks_add(&trial->marks, (struct mark){entry->key + at, value, .trail = trail});
        }
    }
}

void leave_marks(struct trial *trial)
{
    struct session *session = trial->session;
    if (session->regions.count && !trial->marks_missing)
        mark_fresh_specials(trial);
    if (trial->changed.count)
        trial->subject->changed = trial->changed;
    for (uint64_t i = 0; i < MIN(session->upload_count, REMEMBERED_UPLOADS); i++)
        session->uploads[i].overwritten =
            session->uploads[i].overwritten || stores_into(&trial->all.replay.written, &session->uploads[i].transfer);
    marks_keep(&session->marks, is_left_alone, trial);
    marks_keep(&session->starts, is_left_alone, trial);
    MARKS_EACH(start, trial->starts)
        if (!marks_at(&trial->marks, start->address))
            marks_add(&session->starts, *start);
    keep_marks(trial);
}

static bool is_unread(const struct mark *mark, const void *unused)
{
    (void)unused;
    return record_of(mark->trail) && !record_of(mark->trail)->finding.read_by.name;
}

static bool is_on_pages(const struct mark *mark, const void *pages)
{
    return table_get(pages, page_of(mark->address));
}

// A new finding's marks must not be crowded out. Those that have reached the host go first, then the latest of the
// rest.
static void make_room(struct session *session, const struct marks *fresh)
{
    size_t room = MAX_MARKED_PAGES - MIN(fresh->pages.entries.count, MAX_MARKED_PAGES / 2);
    if (session->marks.pages.entries.count > room)
        marks_keep(&session->marks, is_unread, NULL);
    if (session->marks.pages.entries.count <= room)
        return;
    struct table kept = {0};
    TABLE_EACH(entry, session->marks.pages) {
        struct region *region =
            (struct region *)region_at(session, ((struct marked_page *)entry->value)->marks.items->address);
        if (kept.entries.count < room)
            *table_at(&kept, entry->key) = session;
        else if (region)
            region->unmarked |= is_recognisable(region);
    }
    marks_keep(&session->marks, is_on_pages, &kept);
    table_release(&kept);
}

void keep_marks(struct trial *trial)
{
    struct session *session = trial->session;
    struct region region = {0};
    const struct mark *previous = NULL;
    make_room(session, &trial->marks);
    MARKS_EACH(mark, trial->marks) {
        bool is_near = previous && previous->address / ARRAY_ALIGNMENT == mark->address / ARRAY_ALIGNMENT;
        mark->array = is_near ? previous->array : array_start(trial->launch, mark->address);
        previous = mark;
        marks_add(&session->marks, *mark);
        if (mark->address - region.allocation.base < region.allocation.size && mark->trail == region.trail)
            continue;
        region = (struct region){.trail = mark->trail,
                                 .type = mark->gpu.type,
                                 .unmarked = !mark->reference.type && record_of(mark->trail) &&
                                             (!trial->whole || trial->marks_missing)};
        if (snapshot_allocation(trial->snapshot, mark->address, &region.allocation))
            note_region(session, region);
    }
    prune_regions(session);
}
