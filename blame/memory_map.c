#include "blame/memory_map.h"
#include "ieee/number.h"

#include <stdlib.h>

static bool same_value(struct value a, struct value b)
{
    return a.type == b.type && a.bits == b.bits;
}

static bool marks_are_alike(const void *first, const void *second)
{
    const struct mark *a = first, *b = second;
    return a->trail == b->trail && same_value(a->gpu, b->gpu) && same_value(a->reference, b->reference) &&
           a->slight == b->slight && a->array == b->array && a->allocation.base == b->allocation.base;
}

static bool spreads_are_alike(const void *first, const void *second)
{
    const struct spread *a = first, *b = second;
    return a->trail == b->trail && a->event == b->event && a->allocation.base == b->allocation.base;
}

static bool writes_are_alike(const void *first, const void *second)
{
    const struct write *a = first, *b = second;
    return a->event == b->event && a->author == b->author;
}

void marks_put(struct ranges *marks, struct mark mark)
{
    ranges_put(marks, &mark, sizeof mark, marks_are_alike);
}

void marks_add(struct ranges *marks, uint64_t address, struct mark mark)
{
    mark.range = (struct range){address, address + type_size(mark.gpu.type), NULL};
    if (address % type_size(mark.gpu.type) == 0)
        marks_put(marks, mark);
}

bool mark_holds(const struct mark *mark, uint64_t address, struct snapshot *snapshot)
{
    unsigned size = type_size(mark->gpu.type);
    return snapshot_holds(snapshot, address - address % size, size, mark->gpu.bits);
}

bool is_recognisable(const struct trail *trail, enum type type)
{
    struct value value = trail->step.value;
    return chain_of(trail) && type_is_float(type) && type_is_float(value.type) &&
           number_classify(value.type, value.bits) >= NUMBER_INFINITE;
}

const struct spread *map_spread_at(const struct memory_map *map, uint64_t address)
{
    const struct spread *spread = ranges_at(&map->spreads, address);
    const struct write *write = spread ? ranges_at(&map->writes, address) : NULL;
    return write && write->author != AUTHOR_UNKNOWN && write->event > spread->event ? NULL : spread;
}

const struct write *map_upload_at(const struct memory_map *map, uint64_t address)
{
    const struct write *write = ranges_at(&map->writes, address);
    return write && (write->author == AUTHOR_UPLOAD || write->author == AUTHOR_FILL) ? write : NULL;
}

bool map_is_fresh_upload(const struct memory_map *map, uint64_t address)
{
    const struct write *upload = map_upload_at(map, address);
    return upload && upload->event >= map->latest_gap;
}

bool map_is_fresh_upload_but_for(const struct memory_map *map, uint64_t address, const struct launch *launch)
{
    const struct write *upload = map_upload_at(map, address);
    return upload && upload->event >= (launch->screening.afterwards ? map->gap_before_latest : map->latest_gap);
}

const struct write *map_poisoned_with(const struct memory_map *map, uint32_t word)
{
    uint32_t tag = poison_tag(word);
    return tag && word == poison_word(tag) && map->poisoned[tag].event ? &map->poisoned[tag] : NULL;
}

static bool is_later_than(const void *write, const void *event)
{
    return ((const struct write *)write)->event > *(const uint64_t *)event;
}

// Forgetting a write only makes its author unknown.
void map_write(struct memory_map *map, struct write write, uint64_t most_writes)
{
    ranges_put(&map->writes, &write, sizeof write, writes_are_alike);
    bool full = map->writes.count > most_writes;
    for (uint64_t age = write.event / 2; full && map->writes.count > most_writes / 2; age /= 2)
        ranges_keep(&map->writes, is_later_than, &(uint64_t){age ? write.event - age : UINT64_MAX});
}

// An open finding's spread is not given up for one that no longer matters.
void map_spread(struct memory_map *map, struct spread spread)
{
    RANGES_IN(const struct spread, known, map->spreads, spread.range.start, spread.range.end) {
        chains_mix(chain_of(known->trail), chain_of(spread.trail));
        if (known->range.start <= spread.range.start && is_open(known->trail) && !chain_of(known->trail)->discarded &&
            (!is_open(spread.trail) || chain_of(spread.trail)->discarded) && !spread.trail->caught) {
            spread.trail = known->trail;
            spread.type = known->type;
        }
    }
    ranges_put(&map->spreads, &spread, sizeof spread, spreads_are_alike);
}

bool map_unmark(struct memory_map *map, uint64_t start, uint64_t end)
{
    ranges_clear(&map->starts, start, end);
    ranges_clear(&map->residues, start, end);
    ranges_clear(&map->updates, start, end);
    return ranges_clear(&map->marks, start, end);
}

static bool is_unread(const void *mark, const void *unused)
{
    (void)unused;
    const struct chain *chain = chain_of(((const struct mark *)mark)->trail);
    return chain && !chain->finding.read_by.name;
}

// Those that have reached the host go first.
void map_make_room(struct memory_map *map, uint64_t most_marks, uint64_t event)
{
    if (map->starts.count > most_marks)
        ranges_release(&map->starts);
    if (map->marks.count > most_marks)
        ranges_keep(&map->marks, is_unread, NULL);
    if (map->marks.count <= most_marks)
        return;
    uint64_t array = 0;
    RANGES_EACH(const struct mark, mark, map->marks) {
        if (!is_recognisable(mark->trail, mark->gpu.type))
            chain_of(mark->trail)->lost = "there were too many of them to keep apart";
        else if (mark->array != array)
            map_spread(map, (struct spread){{array = mark->array, allocation_end(mark->allocation), NULL},
                                            mark->allocation,
                                            mark->gpu.type,
                                            mark->trail,
                                            event});
    }
    ranges_release(&map->marks);
}

static bool is_told_apart(const void *record, const void *unused)
{
    const struct mark *mark = record;
    return !is_recognisable(mark->trail, mark->gpu.type) || mark->reference.type || is_unread(mark, unused);
}

void map_pool_reported(struct memory_map *map, uint64_t event)
{
    struct spread pool = {0};
    RANGES_EACH(const struct mark, mark, map->marks) {
        if (is_told_apart(mark, NULL))
            continue;
        if (pool.trail && pool.range.start == mark->array && chain_of(pool.trail) == chain_of(mark->trail)) {
            pool.range.end = mark->range.end;
            continue;
        }
        if (pool.trail)
            map_spread(map, pool);
        pool =
            (struct spread){{mark->array, mark->range.end, NULL}, mark->allocation, mark->gpu.type, mark->trail, event};
    }
    if (!pool.trail)
        return;
    map_spread(map, pool);
    ranges_keep(&map->marks, is_told_apart, NULL);
    map_settle(map);
}

static bool never_alike(const void *first, const void *second)
{
    (void)first, (void)second;
    return false;
}

void map_carry(struct memory_map *map, const struct carried *carried, uint64_t most)
{
    if (map->residues.count + carried->residues.count > most)
        ranges_release(&map->residues);
    if (map->updates.count + carried->updates.count > most)
        ranges_release(&map->updates);
    LIST_EACH(residue, carried->residues)
        ranges_put(&map->residues, residue, sizeof *residue, never_alike);
    LIST_EACH(update, carried->updates)
        ranges_put(&map->updates, update, sizeof *update, never_alike);
}

struct settling {
    struct table places; // 1 + the index of each holding
    size_t latest;       // likewise. Neighbours mostly share theirs, though their trails differ
};

static void hold(struct memory_map *map, struct settling *settling, struct holding holding)
{
    struct holding *known = settling->latest ? &map->holdings.items[settling->latest - 1] : NULL;
    if (!known || known->allocation.base != holding.allocation.base ||
        chain_of(known->trail) != chain_of(holding.trail)) {
        void **place =
            table_at(&settling->places, hash_pair(holding.allocation.base, (uintptr_t)chain_of(holding.trail)));
        if (!*place) {
            LIST_ADD(map->holdings, holding);
            *place = (void *)map->holdings.count;
        }
        settling->latest = (size_t)*place;
        known = &map->holdings.items[settling->latest - 1];
    }
    holding.start = known->start = MIN(known->start, holding.start);
    if (holding.trail->event >= known->trail->event)
        *known = holding;
}

void map_settle(struct memory_map *map)
{
    struct settling settling = {0};
    const struct mark *previous = NULL;
    map->holdings.count = 0;
    RANGES_EACH(const struct mark, mark, map->marks) {
        if (!previous || previous->trail != mark->trail || previous->array != mark->array)
            hold(map, &settling, (struct holding){mark->allocation, mark->array, mark->trail, mark->gpu.type});
        previous = mark;
    }
    RANGES_EACH(const struct spread, spread, map->spreads)
        hold(map, &settling, (struct holding){spread->allocation, spread->range.start, spread->trail, spread->type});
    table_release(&settling.places);
}

void map_release(struct memory_map *map)
{
    ranges_release(&map->marks);
    ranges_release(&map->spreads);
    ranges_release(&map->writes);
    ranges_release(&map->tensors);
    ranges_release(&map->arrays);
    ranges_release(&map->unwritten);
    ranges_release(&map->readers);
    ranges_release(&map->writers);
    ranges_release(&map->starts);
    ranges_release(&map->residues);
    ranges_release(&map->updates);
    free(map->holdings.items);
    free(map->loose.arrays.items);
    free(map->loose.covered.items);
}

bool launch_points_into(const struct launch *launch, uint64_t start, uint64_t size)
{
    EACH_ARGUMENT(word, launch)
        if (word - start < size)
            return true;
    return false;
}

uint64_t array_start(const struct launch *launch, uint64_t lowest, uint64_t address)
{
    EACH_ARGUMENT(word, launch)
        lowest = word <= address ? MAX(lowest, word) : lowest;
    return lowest;
}

uint64_t array_end(const struct launch *launch, uint64_t highest, uint64_t address)
{
    EACH_ARGUMENT(word, launch)
        highest = word > address ? MIN(highest, word) : highest;
    return highest;
}
