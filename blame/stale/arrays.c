// The arrays of the memory map: where each ends, and which of its bytes nothing has written.
#include "blame/stale/stale.h"

// Beyond so many, all are forgotten, which only loses findings.
enum { ARRAYS_MAX = 1 << 16, UNWRITTEN_MAX = 1 << 16 };
// A stray access is looked for when the launch comes this near.
enum { EDGE_BYTES = PAGE_BYTES };

struct known_array {
    struct range range; // all of it; or in `unwritten`, a part
    struct byte_run whole;
    uint64_t tick;
    struct host_call call;
};

static bool are_one_array(const void *first, const void *second)
{
    return ((const struct known_array *)first)->tick == ((const struct known_array *)second)->tick &&
           ((const struct known_array *)first)->whole.start == ((const struct known_array *)second)->whole.start;
}

static bool is_handed(const struct launch *launch, struct byte_run whole)
{
    return launch_points_into(launch, whole.start, whole.end - whole.start + 1);
}

void arrays_take_transfer(struct memory_map *map, struct archive *archive, const struct transfer *transfer,
                          const struct footprint *footprint)
{
    LIST_EACH(run, footprint->writes)
        ranges_clear(&map->unwritten, run->start, run->end);
    if (footprint->is_cut || map->unwritten.count > UNWRITTEN_MAX)
        ranges_release(&map->unwritten);
    if (transfer->kind != TRANSFER_ALLOCATE && transfer->kind != TRANSFER_FREE)
        return;
    struct byte_run whole = {transfer->destination, transfer->destination + transfer->size};
    struct known_array array = {
        {whole.start, whole.end, NULL}, whole, transfer->order->tick, archive_call(archive, transfer->call)};
    ranges_clear(&map->unwritten, whole.start, whole.end);
    if (transfer->is_unwritten && !transfer->poison_tag)
        ranges_put(&map->unwritten, &array, sizeof array, are_one_array);
    if (transfer->is_of_pool)
        return;
    for (const struct known_array *old; (old = ranges_first_in(&map->arrays, whole.start, whole.end));)
        ranges_clear(&map->arrays, old->range.start, old->range.end);
    if (map->arrays.count > ARRAYS_MAX)
        ranges_release(&map->arrays);
    if (transfer->is_whole_array)
        ranges_put(&map->arrays, &array, sizeof array, are_one_array);
}

// Whether each allocation that the launch touches is one that an argument points into.
static bool goes_only_by_arguments(const struct trial *trial, const run_list *runs)
{
    struct allocation allocation = {0};
    LIST_EACH(run, *runs)
        for (uint64_t at = run->start; at < run->end; at = allocation_end(allocation))
            if (!allocation_has(allocation, at) &&
                (!snapshot_allocation(trial->snapshot, at, &allocation) ||
                 !is_handed(trial->launch, (struct byte_run){allocation.base, allocation_end(allocation)})))
                return false;
    return true;
}

static bool is_out_of_reach(const void *record, const void *context)
{
    const struct trial *trial = context;
    struct byte_run whole = ((const struct known_array *)record)->whole;
    return !is_handed(trial->launch, whole) && !footprint_touches(&trial->footprint, whole.start, whole.end);
}

// Blocks that were not replayed are taken to go by the arguments, if those that were replayed do.
void arrays_take_launch(struct memory_map *map, const struct trial *trial, bool replayed)
{
    const struct footprint *footprint = &trial->footprint;
    if (!map->unwritten.count)
        return;
    // Float atomics go to the same places in any order.
    bool is_exact = trial->whole && !(trial->all.replay.depends_on_order && kernel_communicates(trial->kernel));
    if (!replayed || footprint->is_cut || (!is_exact && !goes_only_by_arguments(trial, &footprint->writes)))
        ranges_release(&map->unwritten);
    else if (!is_exact)
        ranges_keep(&map->unwritten, is_out_of_reach, trial);
    LIST_EACH(run, footprint->writes)
        ranges_clear(&map->unwritten, run->start, run->end);
}

static void find_unwritten(struct trial *trial)
{
    // In a sample, what a block waits for may come from one that was left out.
    if (!trial->whole && kernel_communicates(trial->kernel))
        return;
    LIST_EACH(run, trial->footprint.reads)
        RANGES_IN(const struct known_array, array, trial->map->unwritten, run->start, run->end)
            if (array->tick > trial->launch->order->latest_unseen)
                hazards_add(trial, (struct hazard){HAZARD_UNWRITTEN, array->whole, .call = array->call},
                            (struct byte_run){MAX(run->start, array->range.start), MIN(run->end, array->range.end)});
}

static void look_at_edges(struct trial *trial, struct byte_run whole, struct host_call call)
{
    if (trial->all.replay.ending || footprint_touches(&trial->footprint, whole.end, whole.end + EDGE_BYTES) ||
        footprint_touches(&trial->footprint, whole.start - EDGE_BYTES, whole.start))
        hazards_add(trial, (struct hazard){HAZARD_EDGE, whole, .call = call}, whole);
}

static bool is_in_tensor(const struct launch *launch, uint64_t address)
{
    for (size_t i = 0; i < launch->tensor_count; i++)
        if (address >= launch->tensors[i].start && address < launch->tensors[i].end)
            return true;
    return false;
}

void arrays_find_hazards(struct trial *trial)
{
    const struct launch *launch = trial->launch;
    find_unwritten(trial);
    for (size_t i = 0; i < launch->tensor_count; i++)
        look_at_edges(trial, launch->tensors[i], (struct host_call){0});
    EACH_ARGUMENT(word, launch) {
        const struct known_array *array = ranges_at(&trial->map->arrays, word);
        if (array && !is_in_tensor(launch, word))
            look_at_edges(trial, array->whole, array->call);
    }
}
