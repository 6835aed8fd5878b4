// What copies, fills and frees do to the memory map, and what the host then reads.
#include "blame/effects.h"
#include "scout/scan.h"

#include <stdlib.h>
#include <string.h>

// A transfer of more rows than this is entered as one range, of which nothing is known.
enum { ROWS_APART = 4096 };

static uint64_t end_of(const struct transfer *transfer, uint64_t start, uint64_t pitch)
{
    return start + (transfer->rows - 1) * pitch + transfer->size;
}

// Where an address lies in the source's rows. False when it is in none.
static bool locate(const struct transfer *transfer, uint64_t address, uint64_t *row, uint64_t *column)
{
    uint64_t offset = address - transfer->source;
    *row = transfer->rows > 1 && transfer->source_pitch ? offset / transfer->source_pitch : 0;
    *column = offset - *row * transfer->source_pitch;
    return *row < transfer->rows && *column < transfer->size;
}

// The allocation that is known to hold an address, or else the range.
static struct allocation allocation_at(const struct memory_map *map, uint64_t start, uint64_t end)
{
    LIST_EACH(holding, map->holdings)
        if (allocation_has(holding->allocation, start))
            return holding->allocation;
    return (struct allocation){start, end - start, false};
}

// Returns whether marks or spreads have changed.
static bool overwrite(struct memory_map *map, const struct transfer *transfer, struct write write, uint64_t most_writes)
{
    uint64_t end = end_of(transfer, transfer->destination, transfer->destination_pitch);
    bool solid = transfer->rows == 1 || transfer->destination_pitch == transfer->size, changed = false;
    if (!solid && transfer->rows > ROWS_APART)
        write.author = AUTHOR_UNKNOWN;
    bool apart = !solid && transfer->rows <= ROWS_APART;
    for (uint64_t row = 0; row < (apart ? transfer->rows : 1); row++) {
        write.range.start = transfer->destination + row * transfer->destination_pitch;
        write.range.end = apart ? write.range.start + transfer->size : end;
        map_write(map, write, most_writes);
        changed |= (solid || apart) && map_unmark(map, write.range.start, write.range.end);
    }
    // A spread that is only partly overwritten stays, since a later launch may write there again.
    const struct spread *first = solid ? ranges_first_in(&map->spreads, transfer->destination, end) : NULL;
    if (first && first->range.start >= transfer->destination && first->range.end <= end)
        changed |= ranges_clear(&map->spreads, first->range.start, first->range.end);
    return changed;
}

static void copy(struct memory_map *map, struct archive *archive, const struct transfer *transfer, uint64_t most_writes)
{
    uint64_t row, column, source_end = end_of(transfer, transfer->source, transfer->source_pitch),
                          end = end_of(transfer, transfer->destination, transfer->destination_pitch);
    struct allocation allocation = allocation_at(map, transfer->destination, end);
    struct ranges copies = {0};
    const struct trail *from = NULL, *to = NULL;
    RANGES_IN(const struct mark, mark, map->marks, transfer->source, source_end) {
        if (mark->trail != from) {
            to = trail_on_host(archive, from = mark->trail, transfer->call, transfer->event, mark->gpu, "copied by %s",
                               transfer->call.name);
            ((struct trail *)to)->step.passes = true;
        }
        EACH_ELEMENT(at, mark, transfer->source, source_end)
            if (locate(transfer, at, &row, &column))
                marks_add(&copies, transfer->destination + row * transfer->destination_pitch + column,
                          (struct mark){
                              {0}, mark->gpu, mark->reference, mark->slight, to, allocation, transfer->destination});
    }
    const struct spread *source = ranges_first_in(&map->spreads, transfer->source, source_end);
    struct spread spread = source ? *source : (struct spread){0};
    bool changed = overwrite(map, transfer, (struct write){.author = AUTHOR_UNKNOWN, transfer->event}, most_writes);
    RANGES_EACH(const struct mark, mark, copies)
        marks_put(&map->marks, *mark);
    if (spread.trail)
        map_spread(
            map,
            (struct spread){
                {transfer->destination, end, NULL}, allocation, spread.type, to ? to : spread.trail, transfer->event});
    if (changed || copies.count || spread.trail)
        map_settle(map);
    ranges_release(&copies);
}

bool map_expose(const struct memory_map *map, struct judge *judge, uint64_t start, uint64_t end,
                const struct transfer *wait)
{
    struct host_call direct = wait ? wait->call : (struct host_call){0};
    bool visible = false, exposed = false;
    direct.name = "a direct read of managed or mapped memory";
    LIST_EACH(holding, map->holdings)
        visible |= holding->allocation.host_visible;
    RANGES_IN(const struct mark, mark, map->marks, start, visible ? end : start) {
        // A reduction's partial results, and what a later kernel discards, often lie there at a wait.
        if (!mark->allocation.host_visible || mark->slight || !is_open(mark->trail) ||
            chain_of(mark->trail)->washed_out || (wait && mark->reference.type) ||
            (mark->trail->taken && chain_of(mark->trail)->discarded))
            continue;
        judge_reached_host(judge, mark->trail, direct, wait ? wait->event : 0);
        exposed = true;
    }
    return exposed;
}

// The size of a free is not always known.
static void forget(struct memory_map *map, struct judge *judge, const struct transfer *transfer)
{
    struct allocation freed = allocation_at(map, transfer->destination, transfer->destination + transfer->size);
    uint64_t end = freed.base + freed.size;
    map_expose(map, judge, freed.base, end, NULL);
    ranges_clear(&map->writes, freed.base, end);
    bool changed = map_unmark(map, freed.base, end);
    if (ranges_clear(&map->spreads, freed.base, end) || changed)
        map_settle(map);
}

void map_take_transfer(struct memory_map *map, struct judge *judge, const struct transfer *transfer,
                       const struct budgets *budgets)
{
    if (transfer->kind == TRANSFER_FREE) {
        forget(map, judge, transfer);
    } else if (transfer->kind == TRANSFER_COPY) {
        copy(map, judge->archive, transfer, budgets->writes);
    } else {
        struct write write = {.author = transfer->kind == TRANSFER_UPLOAD ? AUTHOR_UPLOAD
                                        : transfer->kind == TRANSFER_FILL ? AUTHOR_FILL
                                                                          : AUTHOR_NOBODY,
                              transfer->event,
                              transfer->destination,
                              archive_call(judge->archive, transfer->call)};
        if (transfer->poison_tag)
            map->poisoned[transfer->poison_tag % POISON_TAGS] = write;
        if (overwrite(map, transfer, write, budgets->writes))
            map_settle(map);
    }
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

// Whether one of a spread's values is among the bytes that the host reads.
static bool finds_spread(const struct memory_map *map, const struct transfer *transfer, struct snapshot *snapshot,
                         const struct spread *spread, uint64_t end)
{
    struct value known = spread->trail->step.value;
    const struct mark whole = {spread->range, .gpu.type = spread->type};
    const uint8_t *page = NULL;
    uint64_t row, column;
    EACH_ELEMENT(at, &whole, transfer->source, end) {
        struct value found = {spread->type, 0};
        unsigned size = type_size(found.type);
        page = page && offset_in_page(at) ? page : snapshot_before(snapshot, page_of(at));
        if (!page)
            return false;
        memcpy(&found.bits, page + offset_in_page(at), size);
        if (number_classify(found.type, found.bits) < number_classify(known.type, known.bits) ||
            (found.bits != known.bits && !scan_has_pattern(found)) || !locate(transfer, at, &row, &column) ||
            (size == sizeof(uint16_t) && transfer->size % sizeof(float) == 0 &&
             may_be_low_half(snapshot, page, at, transfer)))
            continue;
        // Memory that has been reused since may hold a NaN whose source is known to be another.
        const struct mark *mark = marks_at(&map->marks, at + size - 1);
        if (!(mark && mark_holds(mark, at + size - 1, snapshot)) && map_spread_at(map, at)) {
            snapshot_keep_range(snapshot, at, size);
            return true;
        }
    }
    return false;
}

// Without the bytes, a mark holds only if every launch since has been seen in full.
bool map_take_download(const struct memory_map *map, struct judge *judge, const struct transfer *transfer,
                       struct snapshot *snapshot, const struct budgets *budgets)
{
    uint64_t row, column, end = end_of(transfer, transfer->source, transfer->source_pitch);
    bool began = false, readable = false;
    RANGES_IN(const struct mark, mark, map->marks, transfer->source, end) {
        EACH_ELEMENT(at, mark, transfer->source, end) {
            if (mark->slight || !is_open(mark->trail))
                break;
            if (!locate(transfer, at, &row, &column))
                continue;
            readable = began ? readable : snapshot && !snapshot_begin(snapshot);
            began = true;
            if (readable && snapshot_before(snapshot, page_of(at)) ? mark_holds(mark, at, snapshot)
                                                                   : map->latest_gap <= mark->trail->event)
                judge_reached_host(judge, mark->trail, transfer->call, transfer->event);
        }
    }
    uint64_t searched = MIN(end, transfer->source + budgets->download_bytes);
    RANGES_IN(const struct spread, spread, map->spreads, transfer->source, end) {
        // Under loss scaling a spread is too wide to tell a value that was tested from one that was not.
        if (!is_open(spread->trail) || chain_of(spread->trail)->went_on ||
            !is_recognisable(spread->trail, spread->type))
            continue;
        readable = began ? readable : snapshot && !snapshot_begin(snapshot);
        began = true;
        if (readable && finds_spread(map, transfer, snapshot, spread, searched))
            judge_reached_host(judge, spread->trail, transfer->call, transfer->event);
        else if (!readable || searched < MIN(end, spread->range.end))
            chain_of(spread->trail)->lost = "a copy to the host could not be searched in full";
    }
    return began;
}
