// What copies, frees and unfollowed launches do to marked memory, and when a marked value reaches the host.
#include "check/state.h"
#include "ieee/number.h"
#include "scout/scan.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_REGIONS = 256, MAX_SCANNED_BYTES = 1 << 26 };

static bool contains(struct allocation allocation, uint64_t address)
{
    return address - allocation.base < allocation.size;
}

static uint64_t argument_at(const struct launch *launch, size_t index)
{
    uint64_t word;
    memcpy(&word, launch->parameters + index * sizeof word, sizeof word);
    return word;
}

#define EACH_ARGUMENT(index, launch) \
    for (size_t index = 0; (index) < (launch)->parameters_size / sizeof(uint64_t); (index)++)

bool launch_points_into(const struct launch *launch, struct allocation allocation)
{
    EACH_ARGUMENT(index, launch)
        if (contains(allocation, argument_at(launch, index)))
            return true;
    return false;
}

void ask_about_arguments(const struct launch *launch, struct snapshot *snapshot, bool with_pages)
{
    struct allocation allocation;
    EACH_ARGUMENT(index, launch)
        if (may_be_address(argument_at(launch, index)) &&
            snapshot_probe(snapshot, argument_at(launch, index), &allocation) && with_pages)
            snapshot_prefetch(snapshot, page_of(argument_at(launch, index)));
}

const struct region *region_at(const struct session *session, uint64_t address)
{
    LIST_EACH(region, session->regions)
        if (contains(region->allocation, address))
            return region;
    return NULL;
}

void note_region(struct session *session, struct region region)
{
    struct region *known = (struct region *)region_at(session, region.allocation.base);
    if (!known && session->regions.count < MAX_REGIONS)
        LIST_ADD(session->regions, region);
    if (!known)
        return;
    region.unmarked |= known->unmarked;
    if (is_open(region.trail) || !is_open(known->trail))
        *known = region;
    known->unmarked = region.unmarked;
}

static bool holds_marks(const struct session *session, struct allocation allocation)
{
    MARKS_NEAR(mark, session->marks, allocation.base, allocation.base + allocation.size)
        if (contains(allocation, mark->address))
            return true;
    return false;
}

void prune_regions(struct session *session)
{
    size_t count = 0;
    LIST_EACH(region, session->regions)
        if (region->unmarked || holds_marks(session, region->allocation))
            session->regions.items[count++] = *region;
    session->regions.count = count;
}

bool is_recognisable(const struct region *region)
{
    struct value value = region->trail->step.value;
    return record_of(region->trail) && type_is_float(region->type) && type_is_float(value.type) &&
           number_classify(value.type, value.bits) >= NUMBER_INFINITE;
}

uint64_t array_start(const struct launch *launch, uint64_t address)
{
    uint64_t start = 0;
    EACH_ARGUMENT(index, launch)
        if (argument_at(launch, index) <= address)
            start = MAX(start, argument_at(launch, index));
    return start;
}

// A caching allocator keeps many arrays in one allocation. The launch is handed those that its arguments point into.
static const struct mark *handed_mark(const struct session *session, const struct launch *launch,
                                      const struct region *region)
{
    const struct mark *latest = NULL;
    bool whole = launch_points_into(launch, (struct allocation){region->allocation.base, 1, false});
    MARKS_NEAR(mark, session->marks, region->allocation.base, region->allocation.base + region->allocation.size) {
        if (!contains(region->allocation, mark->address) || (latest && mark->trail->event <= latest->trail->event) ||
            !is_recognisable(&(struct region){.trail = mark->trail, .type = mark->gpu.type}))
            continue;
        uint64_t start = MAX(mark->array, region->allocation.base);
        if (whole || launch_points_into(launch, (struct allocation){start, mark->address - start + 1, false}))
            latest = mark;
    }
    return latest;
}

static const struct trail *trail_through_gap(struct session *session, const struct trail *previous,
                                             const struct launch *launch, const char *reason)
{
    struct trail trail = *previous;
    trail.previous = previous;
    trail.event = launch->event;
    trail.step.text = arena_format(&session->arena, "its way through this launch and later ones is unknown (%s)",
                                   reason ? reason : "only some of its blocks were replayed");
    trail.step.place = (struct place){.kernel = session_text(session, launch->kernel),
                                      .source = session_call(session, launch->call).source};
    return arena_copy(&session->arena, &trail, sizeof trail);
}

void note_gap(struct session *session, const struct launch *launch, struct snapshot *snapshot, const char *reason)
{
    session->latest_gap = launch->event;
    struct region source = {0};
    LIST_EACH(region, session->regions) {
        if (!is_recognisable(region) || !launch_points_into(launch, region->allocation))
            continue;
        const struct mark *handed = region->unmarked ? NULL : handed_mark(session, launch, region);
        if (handed)
            *region = (struct region){region->allocation, trail_through_gap(session, handed->trail, launch, reason),
                                      handed->gpu.type, true};
        source = region->unmarked ? *region : source;
    }
    EACH_ARGUMENT(index, launch)
        if (snapshot && source.trail && may_be_address(argument_at(launch, index)) &&
            snapshot_probe(snapshot, argument_at(launch, index), &source.allocation))
            note_region(session, source);
}

void note_skips(struct session *session)
{
    session->latest_gap = session->latest_event + 1;
    LIST_EACH(region, session->regions)
        region->unmarked |= is_recognisable(region) && is_open(region->trail) && !wants_launches_for(region);
}

static bool survives(const struct mark *mark, const void *transfer)
{
    uint64_t row, column;
    return !transfer_locate(transfer, false, mark->address, &row, &column);
}

static void overwrite(struct session *session, const struct transfer *transfer)
{
    LIST_EACH(region, session->regions) {
        bool frees = transfer->kind == TRANSFER_FREE || transfer->kind == TRANSFER_ALLOCATE;
        if (transfer->destination == region->allocation.base && (frees || transfer->size >= region->allocation.size))
            region->unmarked = false;
    }
    marks_keep_near(&session->marks, transfer->destination, destination_end(transfer), survives, transfer);
}

static void copy_marks(struct session *session, const struct transfer *transfer)
{
    LIST(struct mark) copies = {0};
    const struct trail *from = NULL, *to = NULL;
    uint64_t row, column;
    MARKS_NEAR(mark, session->marks, transfer->source, source_end(transfer)) {
        if (!transfer_locate(transfer, true, mark->address, &row, &column))
            continue;
        if (mark->trail != from)
            to = trail_on_host(session, from = mark->trail, transfer, mark->gpu, "copied by %s", transfer->call.name);
        LIST_ADD(copies, (struct mark){transfer->destination + row * transfer->destination_pitch + column, mark->gpu,
                                       mark->reference, mark->slight, to, transfer->destination});
    }
    const struct region *source = region_at(session, transfer->source);
    struct region region = source ? *source : (struct region){0};
    overwrite(session, transfer);
    LIST_EACH(copy, copies)
        marks_add(&session->marks, *copy);
    const struct region *known = region_at(session, transfer->destination);
    region.allocation =
        known ? known->allocation
              : (struct allocation){transfer->destination,
                                    (transfer->rows - 1) * transfer->destination_pitch + transfer->size, false};
    region.trail = to ? to : region.trail;
    if (source && (to || region.unmarked))
        note_region(session, region);
    free(copies.items);
}

// A pool holds arrays of any type, and the low half of a float may have any bits.
// A capture keeps only the value that passed this test, and not the neighbours that it takes.
static bool may_be_low_half(struct snapshot *snapshot, const uint8_t *page, uint64_t address,
                            const struct transfer *transfer)
{
    uint64_t first = MAX(address - address % SCAN_NEIGHBOURHOOD, transfer->source),
             end = MIN(first - first % SCAN_NEIGHBOURHOOD + SCAN_NEIGHBOURHOOD, transfer->source + transfer->size);
    return address % sizeof(float) == 0 && snapshot_has_range(snapshot, first, (unsigned)(end - first)) &&
           !scan_finds_halves(page + offset_in_page(first), end - first);
}

static void scan_unmarked(struct session *session, const struct transfer *transfer, struct snapshot *snapshot,
                          const struct region *region)
{
    unsigned size = type_size(region->type);
    enum number_class wanted = number_classify(region->trail->step.value.type, region->trail->step.value.bits);
    const uint8_t *page = NULL;
    for (uint64_t offset = 0; transfer->source % size == 0 && offset + size <= MIN(transfer->size, MAX_SCANNED_BYTES);
         offset += size) {
        uint64_t address = transfer->source + offset, bits = 0;
        page = page && offset_in_page(address) ? page : snapshot_before(snapshot, page_of(address));
        if (!page)
            return;
        memcpy(&bits, page + offset_in_page(address), size);
        struct value found = {region->type, bits};
        if (number_classify(region->type, bits) < wanted ||
            (bits != region->trail->step.value.bits && !scan_has_pattern(found)) ||
            (size == sizeof(uint16_t) && transfer->size % sizeof(float) == 0 &&
             may_be_low_half(snapshot, page, address, transfer)))
            continue;
        // Memory that has been reused since may hold a NaN whose source is known to be another.
        const struct mark *mark = marks_at(&session->marks, address + size - 1);
        if (!(mark && mark_holds(mark, snapshot)) && !is_uploaded_since_gap(session, address)) {
            snapshot_keep_range(snapshot, address, size);
            record_reached_host(session, region->trail, transfer->call, transfer->event);
            return;
        }
    }
}

// Whether the snapshot was used. Without the bytes, a mark holds only if every launch since has been seen in full.
static bool download(struct session *session, const struct transfer *transfer, struct snapshot *snapshot)
{
    bool began = false, readable = false;
    uint64_t row, column;
    MARKS_NEAR(mark, session->marks, transfer->source, source_end(transfer)) {
        if (mark->slight || !is_open(mark->trail) || !transfer_locate(transfer, true, mark->address, &row, &column))
            continue;
        readable = began ? readable : snapshot && !snapshot_begin(snapshot);
        began = true;
        const uint8_t *page = readable ? snapshot_before(snapshot, page_of(mark->address)) : NULL;
        if (page ? mark_holds(mark, snapshot) : session->latest_gap <= mark->trail->event)
            record_reached_host(session, mark->trail, transfer->call, transfer->event);
    }
    const struct region *region = region_at(session, transfer->source);
    if (!region || !region->unmarked || !is_open(region->trail) || !is_recognisable(region))
        return began;
    if (began ? readable : snapshot && !snapshot_begin(snapshot))
        scan_unmarked(session, transfer, snapshot, region);
    return true;
}

void note_visible_marks(struct session *session, uint64_t base, uint64_t size)
{
    const struct host_call direct = {.name = "a direct read of managed or mapped memory"};
    LIST_EACH(region, session->regions) {
        if (!region->allocation.host_visible || region->allocation.base - base >= size)
            continue;
        MARKS_EACH(mark, session->marks)
            if (!mark->slight && contains(region->allocation, mark->address) && is_open(mark->trail) &&
                !record_of(mark->trail)->washed_out)
                record_reached_host(session, mark->trail, direct, 0);
    }
}

struct handling session_transfer(struct session *session, const struct transfer *transfer, struct snapshot *snapshot)
{
    struct handling handling = {0};
    session->latest_event = transfer->event;
    if (transfer->kind == TRANSFER_UPLOAD || transfer->kind == TRANSFER_FILL || transfer->poison_tag)
        note_upload(session, transfer);
    if (transfer->kind != TRANSFER_DOWNLOAD)
        marks_keep_near(&session->starts, transfer->destination, destination_end(transfer), survives, transfer);
    if (!session->regions.count)
        return handling;
    if (transfer->kind == TRANSFER_DOWNLOAD) {
        handling.keep = download(session, transfer, snapshot);
        handling.examined = handling.keep && snapshot;
        return handling;
    }
    if (transfer->kind == TRANSFER_FREE)
        note_visible_marks(session, transfer->destination, MAX(transfer->size, 1));
    const struct region *freed = transfer->kind == TRANSFER_FREE ? region_at(session, transfer->destination) : NULL;
    if (transfer->kind == TRANSFER_COPY)
        copy_marks(session, transfer);
    else if (freed)
        overwrite(session, &(struct transfer){.kind = TRANSFER_FREE,
                                              .destination = freed->allocation.base,
                                              .size = freed->allocation.size,
                                              .rows = 1});
    else
        overwrite(session, transfer);
    prune_regions(session);
    return handling;
}
