// What launches do to the memory map.
#include "blame/effects.h"

// A page that is stored to in more pieces than this is entered as one, of which nothing is known.
enum { PIECES_OF_A_PAGE = 8 };

void ask_about_arguments(const struct launch *launch, struct snapshot *snapshot, bool with_pages)
{
    struct allocation allocation;
    EACH_ARGUMENT(word, launch)
        if (may_be_address(word) && snapshot_probe(snapshot, word, &allocation) && with_pages)
            snapshot_prefetch(snapshot, page_of(word));
}

// The first offset from `at` on whose byte is written, or is not; PAGE_BYTES when there is none.
static unsigned next_byte(const struct page *page, unsigned at, bool written)
{
    for (; at < PAGE_BYTES; at = (at | 63) + 1) {
        uint64_t bits = (written ? page->written[at / 64] : ~page->written[at / 64]) >> at % 64;
        if (bits)
            return at + (unsigned)__builtin_ctzll(bits);
    }
    return PAGE_BYTES;
}

static void take_page(struct memory_map *map, const struct trial *trial, uint64_t address, const struct page *page)
{
    struct write write = {.author = trial->marks_missing ? AUTHOR_UNKNOWN : AUTHOR_KERNEL, trial->launch->event};
    bool marked = ranges_first_in(&map->marks, address, address + PAGE_BYTES) ||
                  ranges_first_in(&map->starts, address, address + PAGE_BYTES);
    unsigned pieces = 0;
    for (unsigned start, end = 0;
         (marked || pieces <= PIECES_OF_A_PAGE) && (start = next_byte(page, end, true)) < PAGE_BYTES;) {
        end = next_byte(page, start, false);
        if (marked)
            map_unmark(map, address + start, address + end);
        bool is_rest = ++pieces > PIECES_OF_A_PAGE;
        write.range = (struct range){address + start, address + (is_rest ? PAGE_BYTES : end), NULL};
        write.author = is_rest ? AUTHOR_UNKNOWN : write.author;
        if (pieces <= PIECES_OF_A_PAGE + 1)
            map_write(map, write, trial->budgets.writes);
    }
}

// The nearest argument that points at or before an address, within its allocation.
static uint64_t array_start(const struct launch *launch, struct allocation allocation, uint64_t address)
{
    uint64_t start = allocation.base;
    EACH_ARGUMENT(word, launch)
        if (word <= address)
            start = MAX(start, word);
    return start;
}

void map_take_launch(struct memory_map *map, struct trial *trial, bool replayed)
{
    const struct launch *launch = trial->launch;
    TABLE_EACH(entry, trial->all.replay.written.pages)
        if (replayed && !is_invented_address(entry->key))
            take_page(map, trial, entry->key, entry->value);
    map_make_room(map, trial->budgets.marks - MIN(trial->marks.count, trial->budgets.marks / 2), launch->event);
    RANGES_EACH(const struct mark, start, trial->starts)
        marks_put(&map->starts, *start);
    struct spread spread = {0};
    struct allocation allocation = {0};
    RANGES_EACH(struct mark, mark, trial->marks) {
        if (!allocation_has(allocation, mark->range.start) &&
            !snapshot_allocation(trial->snapshot, mark->range.start, &allocation))
            allocation = (struct allocation){mark->range.start, mark->range.end - mark->range.start, false};
        mark->allocation = allocation;
        mark->array = array_start(launch, allocation, mark->range.start);
        ranges_clear(&map->starts, mark->range.start, mark->range.end);
        marks_put(&map->marks, *mark);
        // Blocks that were not followed may have stored the same.
        if (mark->reference.type || !chain_of(mark->trail) || (trial->whole && !trial->marks_missing) ||
            (spread.trail == mark->trail && spread.range.start == mark->array))
            continue;
        spread = (struct spread){{.start = mark->array}, allocation, mark->gpu.type, mark->trail, launch->event};
        map_spread(map, mark->array, spread);
    }
    map_settle(map);
}

// A caching allocator keeps many arrays in one allocation. The launch is handed those that its arguments point into.
static bool is_handed(const struct launch *launch, struct allocation allocation, uint64_t start, uint64_t end)
{
    return launch_points_into(launch, allocation.base, 1) || launch_points_into(launch, start, end - start);
}

// What a launch may carry on from: values that have spread already, or else the latest that it is handed.
static struct spread handed_values(const struct memory_map *map, struct archive *archive, const struct launch *launch,
                                   const char *because)
{
    struct spread source = {0};
    bool near = false;
    LIST_EACH(holding, map->holdings)
        near = near || (is_recognisable(holding->trail, holding->type) && launch_is_handed(launch, holding));
    if (!near)
        return source;
    RANGES_EACH(const struct spread, spread, map->spreads)
        if (!is_open(source.trail) && is_recognisable(spread->trail, spread->type) &&
            is_handed(launch, spread->allocation, spread->range.start, spread->range.end))
            source = *spread;
    const struct mark *latest = NULL;
    RANGES_EACH(const struct mark, mark, map->marks)
        if ((!latest || mark->trail->event > latest->trail->event) && is_recognisable(mark->trail, mark->gpu.type) &&
            is_handed(launch, mark->allocation, mark->array, mark->range.end))
            latest = mark;
    if (!latest || (source.trail && (is_open(source.trail) || !is_open(latest->trail))))
        return source;
    struct step step = {
        arena_format(&archive->arena, "its way through this launch and later ones is unknown (%s)", because),
        {.kernel = archive_text(archive, launch->kernel), archive_call(archive, launch->call).source},
        latest->trail->step.value};
    return (struct spread){.type = latest->gpu.type, trail_extend(archive, latest->trail, step, launch->event)};
}

void map_take_gap(struct memory_map *map, struct archive *archive, const struct launch *launch,
                  struct snapshot *snapshot, const char *because)
{
    map->latest_gap = launch->event;
    struct spread spread = handed_values(map, archive, launch, because);
    if (!spread.trail)
        return;
    spread.event = launch->event;
    EACH_ARGUMENT(word, launch) {
        bool known = snapshot && may_be_address(word) && snapshot_probe(snapshot, word, &spread.allocation);
        LIST_EACH(holding, map->holdings)
            if (!known && (known = allocation_has(holding->allocation, word)))
                spread.allocation = holding->allocation;
        if (known)
            map_spread(map, word, spread);
    }
    map_settle(map);
}
