// What launches do to the memory map.
#include "blame/effects.h"
#include "blame/excuses.h"
#include "blame/tensors.h"

#include <string.h>

// A page that is stored to in more pieces than this is entered as one, of which nothing is known.
enum { PIECES_OF_A_PAGE = 8 };
// The driver and the frameworks' pools align arrays to this, so one page can hold several.
enum { SMALLEST_ARRAY = 256 };
// So many bytes of arguments can list arrays, each for blocks of its own.
enum { ARGUMENTS_OF_A_LIST = 1024 };

void ask_about_arguments(const struct launch *launch, struct snapshot *snapshot, bool with_pages)
{
    struct allocation allocation;
    EACH_ARGUMENT(word, launch)
        if (may_be_address(word) && snapshot_probe(snapshot, word, &allocation) && with_pages)
            snapshot_prefetch(snapshot, page_of(word));
}

static void take_page(struct memory_map *map, const struct trial *trial, uint64_t address, const struct page *page,
                      bool floats)
{
    struct write write = {
        .author = trial->marks_missing ? AUTHOR_UNKNOWN : AUTHOR_KERNEL, trial->launch->event, .floats = floats};
    bool marked = ranges_first_in(&map->marks, address, address + PAGE_BYTES) ||
                  ranges_first_in(&map->starts, address, address + PAGE_BYTES) ||
                  ranges_first_in(&map->residues, address, address + PAGE_BYTES) ||
                  ranges_first_in(&map->updates, address, address + PAGE_BYTES);
    unsigned pieces = 0;
    for (unsigned start, end = 0;
         (marked || pieces <= PIECES_OF_A_PAGE) && (start = byte_set_next(page->written, end, true)) < PAGE_BYTES;) {
        end = byte_set_next(page->written, start, false);
        if (marked)
            map_unmark(map, address + start, address + end);
        bool is_rest = ++pieces > PIECES_OF_A_PAGE;
        write.range = (struct range){address + start, address + (is_rest ? PAGE_BYTES : end), NULL};
        write.author = is_rest ? AUTHOR_UNKNOWN : write.author;
        if (pieces <= PIECES_OF_A_PAGE + 1)
            map_write(map, write, trial->budgets.writes);
    }
}

// The array that holds an address. It ends before the next argument; and where a sample tells how much each block
// stores to it, soon after what all the blocks would.
static struct range array_around(const struct trial *trial, struct allocation allocation, uint64_t address)
{
    struct range array = {array_start(trial->launch, allocation.base, address),
                          array_end(trial->launch, allocation_end(allocation), address), NULL};
    if (trial->all.replay.left_tiles)
        return array;
    uint64_t stored = 0, reached = 0;
    TABLE_EACH(entry, trial->all.replay.written.pages) {
        if (entry->key >= array.end || entry->key + PAGE_BYTES <= array.start)
            continue;
        stored += byte_set_count(((const struct page *)entry->value)->written);
        reached = MAX(reached, entry->key + PAGE_BYTES);
    }
    double estimate = (double)stored * (double)launch_block_count(trial->launch) / (double)(trial->all.count + !stored);
    if (stored && estimate < (double)(array.end - array.start))
        array.end = MIN(array.end, MAX(reached, array.start + (uint64_t)estimate));
    return array;
}

static const struct trail *caught_by(struct trial *trial, const struct trail *trail)
{
    if (trail->caught)
        return trail;
    struct trail *caught =
        trail_extend(trial->archive, trail, (struct step){.value = trail->step.value}, trial->launch->event);
    caught->caught = true;
    return caught;
}

static void note_birthplace(struct trial *trial, const struct mark *mark)
{
    const struct chain *chain = chain_of(mark->trail);
    if (chain->latest_event != trial->launch->event || trial->subject->born.spread.event == trial->launch->event)
        return;
    EACH_ARGUMENT(word, trial->launch)
        if (word == mark->array)
            trial->subject->born =
                (struct birthplace){{{0}, mark->allocation, mark->gpu.type, mark->trail, trial->launch->event},
                                    (uint32_t)word_at,
                                    trial->launch->call.source.line};
}

void map_take_launch(struct memory_map *map, struct trial *trial, bool replayed)
{
    const struct launch *launch = trial->launch;
    struct chain *stored = NULL;
    bool floats = replayed && type_is_float(usual_format(trial->kernel));
    TABLE_EACH(entry, trial->all.replay.written.pages)
        if (replayed && !is_invented_address(entry->key))
            take_page(map, trial, entry->key, entry->value, floats);
    map_make_room(map, trial->budgets.marks - MIN(trial->marks.count, trial->budgets.marks / 2), launch->event);
    map_carry(map, &trial->carried, trial->budgets.carried);
    RANGES_EACH(const struct mark, start, trial->starts)
        marks_put(&map->starts, *start);
    struct spread spread = {0};
    struct allocation allocation = {0};
    uint64_t array = 0, next_array = 0;
    RANGES_EACH(struct mark, mark, trial->marks) {
        if (!allocation_has(allocation, mark->range.start) &&
            !snapshot_allocation(trial->snapshot, mark->range.start, &allocation))
            allocation = (struct allocation){mark->range.start, mark->range.end - mark->range.start, false};
        mark->allocation = allocation;
        // Marks ascend, and thousands share an array.
        if (mark->range.start >= next_array) {
            array = array_start(launch, allocation.base, mark->range.start);
            next_array = array_end(launch, allocation_end(allocation), mark->range.start);
        }
        mark->array = array;
        ranges_clear(&map->starts, mark->range.start, mark->range.end);
        marks_put(&map->marks, *mark);
        if (mark->reference.type || !chain_of(mark->trail))
            continue;
        stored = chain_of(mark->trail);
        note_birthplace(trial, mark);
        // Blocks that were not followed may have stored the same.
        if ((trial->whole && !trial->marks_missing) ||
            (spread.trail == mark->trail && spread.range.start == mark->array))
            continue;
        bool is_measured = spread.trail && spread.range.start == mark->array;
        spread = (struct spread){is_measured ? spread.range : array_around(trial, allocation, mark->range.start),
                                 allocation, mark->gpu.type, mark->trail, launch->event};
        map_spread_loosely(map, launch, spread);
    }
    map_settle(map);
    if (stored)
        map_mix_handed(map, launch, stored);
}

static bool find_allocation(const struct memory_map *map, struct snapshot *snapshot, uint64_t address,
                            struct allocation *allocation)
{
    if (snapshot && may_be_address(address) && snapshot_probe(snapshot, address, allocation))
        return true;
    LIST_EACH(holding, map->holdings) {
        *allocation = holding->allocation;
        if (allocation_has(*allocation, address))
            return true;
    }
    return false;
}

static void spread_to(struct memory_map *map, const struct trial *trial, struct snapshot *snapshot, uint64_t address,
                      struct spread spread)
{
    const struct spread *known = ranges_at(&map->spreads, address);
    if ((known && known->event == spread.event) || !find_allocation(map, snapshot, address, &spread.allocation))
        return;
    spread.range = array_around(trial, spread.allocation, address);
    map_spread_loosely(map, trial->launch, spread);
}

void map_take_gap(struct memory_map *map, struct trial *trial, struct snapshot *snapshot, const char *because)
{
    const struct launch *launch = trial->launch;
    if (!launch->screening.afterwards) {
        map->gap_before_latest = map->latest_gap;
        map->latest_gap = launch->event;
    }
    struct handed handed = map_handed(map, launch, ~0U, NULL);
    if (!handed.trail || !because)
        return;
    map_mix_handed(map, launch, NULL);
    // A pool hands out blocks again, and their marks outlive the values of a step that was tested and skipped.
    const struct chain *chain = chain_of(handed.trail);
    if (chain->went_on && handed.trail->event < chain->caught_in)
        handed.trail = caught_by(trial, handed.trail);
    struct step step = {.value = handed.trail->step.value};
    if (handed.is_exact) {
        step.text =
            arena_format(&trial->archive->arena, "its way through this launch and later ones is unknown (%s)", because);
        step.place = place_of(trial, NO_SITE);
        step.place.source = users_line(&step.place, archive_call(trial->archive, launch->call).source);
    }
    struct spread spread = {.type = handed.type,
                            handed.is_exact ? trail_extend(trial->archive, handed.trail, step, launch->event)
                                            : handed.trail,
                            launch->event};
    // A sample shows which arrays the launch stores to, unless its blocks work on different ones.
    bool sampled = trial->all.count && !trial->all.replay.ending && !trial->caught;
    TABLE_EACH(entry, trial->all.replay.written.pages)
        for (unsigned at = 0;
             sampled && (at = byte_set_next(((const struct page *)entry->value)->written, at, true)) < PAGE_BYTES;
             at = (at | (SMALLEST_ARRAY - 1)) + 1)
            spread_to(map, trial, snapshot, entry->key + at, spread);
    EACH_ARGUMENT(word, launch)
        if (!sampled || launch->parameters_size > ARGUMENTS_OF_A_LIST)
            spread_to(map, trial, snapshot, word, spread);
    map_settle(map);
}

void map_take_muted(struct memory_map *map, struct trial *trial, struct snapshot *snapshot)
{
    const struct launch *launch = trial->launch;
    struct birthplace born = trial->subject->born;
    uint64_t address;
    if (!is_open(born.spread.trail) || chain_of(born.spread.trail)->discarded ||
        born.host_line != launch->call.source.line || born.argument + sizeof address > launch->parameters_size)
        return;
    memcpy(&address, launch->parameters + born.argument, sizeof address);
    if (!allocation_has(born.spread.allocation, address) &&
        !find_allocation(map, snapshot, address, &born.spread.allocation))
        return;
    born.spread.range = array_around(trial, born.spread.allocation, address);
    born.spread.event = launch->event;
    map_spread_loosely(map, launch, born.spread);
    map_settle(map);
}

// All that a test was handed, and all that it stored, has been tested.
void map_take_catch(struct memory_map *map, struct trial *trial, struct snapshot *snapshot)
{
    struct subject *tester = trial->subject;
    const struct trail *handed = map_handed(map, trial->launch, ~0U, NULL).trail, *from = NULL, *to = NULL;
    // Values of an overflow whose flag was muted come with no mark.
    handed = handed ? handed : tester->caught;
    if (!handed)
        return;
    judge_caught(trial, map_mix_handed(map, trial->launch, chain_of(handed)));
    tester->caught = caught_by(trial, handed);
    RANGES_EACH(struct mark, mark, map->marks) {
        if (!chain_of(mark->trail) || mark->reference.type ||
            !launch_points_into(trial->launch, mark->array, mark->range.end - mark->array))
            continue;
        to = mark->trail == from ? to : caught_by(trial, from = mark->trail);
        mark->trail = to;
    }
    RANGES_EACH(struct spread, spread, map->spreads)
        if (family_of(chain_of(spread->trail)) == family_of(chain_of(handed)))
            spread->trail = caught_by(trial, spread->trail);
    struct spread spread = {.type = type_is_float(handed->step.value.type) ? handed->step.value.type : TYPE_F32,
                            tester->caught,
                            trial->launch->event};
    EACH_ARGUMENT(word, trial->launch)
        if (!trial->whole || trial->marks_missing)
            spread_to(map, trial, snapshot, word, spread);
    map_settle(map);
}
