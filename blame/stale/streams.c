// The latest reader and writer of each byte, and whether the program has ordered them before an event.
#include "blame/stale/stale.h"
#include "kernel/ir/passes.h"

#include <stdlib.h>

// So many runs of one event are remembered; and so many in all.
enum { RUNS_KEPT = 256, ACCESSES_MAX = 1 << 14 };

struct access {
    struct range range;
    uint64_t tick;
    uint32_t stream, stream_number;
    bool by_atomics;
    const char *kernel; // NULL for a transfer
    struct host_call call;
};

static bool are_one_event(const void *first, const void *second)
{
    return ((const struct access *)first)->tick == ((const struct access *)second)->tick;
}

static void find_among(struct trial *trial, const struct ranges *earlier, const run_list *runs, enum hazard_kind kind)
{
    const struct order *order = trial->launch->order;
    LIST_EACH(run, *runs) {
        RANGES_IN(const struct access, other, *earlier, run->start, run->end) {
            if (order->after[other->stream] >= other->tick || (other->by_atomics && trial->all.replay.used_atomics))
                continue;
            hazards_add(
                trial,
                (struct hazard){kind, .call = other->call, other->kernel, order->stream_number, other->stream_number},
                (struct byte_run){MAX(run->start, other->range.start), MIN(run->end, other->range.end)});
        }
    }
}

// Such a kernel may wait for another, and so order all that follows it.
static bool may_wait_for_others(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code)
        if (instruction->space <= SPACE_GLOBAL && ((instruction->op == OP_LOAD && instruction->flags & FLAG_ORDERED) ||
                                                   (instruction->op == OP_ATOMIC && instruction->results[0].low)))
            return true;
    return false;
}

void streams_find_hazards(struct trial *trial)
{
    const struct memory_map *map = trial->map;
    if (!trial->launch->order->is_known || map->hides_order) {
        if (trial->launch->order->has_several)
            trial_limit(
                trial, "races between streams were not looked for, since the order of the program's work is not known");
        return;
    }
    if (trial->kernel && may_wait_for_others(trial->kernel))
        return;
    find_among(trial, &map->writers, &trial->footprint.reads, HAZARD_EARLY_READ);
    find_among(trial, &map->readers, &trial->footprint.writes, HAZARD_EARLY_WRITE);
    find_among(trial, &map->writers, &trial->footprint.writes, HAZARD_TWO_WRITES);
}

static void remember(struct ranges *accesses, const run_list *runs, struct access access)
{
    if (accesses->count > ACCESSES_MAX)
        ranges_release(accesses);
    for (size_t i = 0; i < MIN(runs->count, RUNS_KEPT); i++) {
        access.range = (struct range){runs->items[i].start, runs->items[i].end, NULL};
        ranges_put(accesses, &access, sizeof access, are_one_event);
    }
}

// The host may poll for what a kernel writes there.
static bool tells_the_host(const struct trial *trial)
{
    struct allocation allocation = {0};
    LIST_EACH(run, trial->footprint.writes)
        if (!allocation_has(allocation, run->start) && snapshot_allocation(trial->snapshot, run->start, &allocation) &&
            allocation.host_visible && kernel_communicates(trial->kernel))
            return true;
    return false;
}

void streams_forget(struct memory_map *map, uint64_t start, uint64_t end)
{
    ranges_clear(&map->readers, start, end);
    ranges_clear(&map->writers, start, end);
}

static uint64_t key_of(const struct launch *launch)
{
    uint64_t shape =
        hash_pair(hash_bytes(launch->grid, sizeof launch->grid), hash_bytes(launch->block, sizeof launch->block));
    return hash_pair(shape, launch->parameters_size ? hash_bytes(launch->parameters, launch->parameters_size) : 0) | 1;
}

// Whether no value from memory can reach an address or a decision. Only code without branches forgets what a cell held.
static bool ignores_data(const struct kernel *kernel)
{
    bool *is_data = allocate(kernel->cell_count, sizeof *is_data), ignores = true, has_branches = false;
    LIST_EACH(instruction, kernel->code)
        has_branches |= instruction->op == OP_BRANCH || instruction->op == OP_JUMP;
    for (bool grew = true; grew && ignores; grew &= has_branches) {
        grew = false;
        LIST_EACH(instruction, kernel->code) {
            enum op_class class = op_facts[instruction->op].class;
            bool gives_data = class == CLASS_MEMORY && instruction->space != SPACE_PARAMETER;
            EACH_CELL(read, instruction->sources, MAX_SOURCES)
                gives_data |= is_data[read];
            ignores &= !is_data[instruction->guard] && (class == CLASS_PURE || !is_data[instruction->sources[0].low]);
            EACH_CELL(made, instruction->results, MAX_RESULTS) {
                grew |= made && gives_data && !is_data[made];
                is_data[made] = made && (gives_data || (is_data[made] && (has_branches || instruction->guard)));
            }
        }
    }
    free(is_data);
    return ignores;
}

static void learn_habit(struct trial *trial)
{
    struct habit *habit = &trial->subject->habit;
    if (habit->key == key_of(trial->launch) ||
        trial->footprint.reads.count + trial->footprint.writes.count > RUNS_KEPT ||
        kernel_is_asynchronous(trial->kernel) || !ignores_data(trial->kernel))
        return;
    footprint_release(&habit->footprint);
    *habit = (struct habit){key_of(trial->launch), trial->footprint, trial->all.replay.used_atomics};
    trial->footprint = (struct footprint){0};
}

void streams_take(struct memory_map *map, struct trial *trial, bool is_known)
{
    const struct order *order = trial->launch->order;
    const struct habit *habit = &trial->subject->habit;
    // A kernel that waits for later work orders its stream after that.
    map->hides_order |= trial->all.replay.ending == ENDING_STUCK;
    if (trial->kernel && (may_wait_for_others(trial->kernel) || (is_known && tells_the_host(trial)))) {
        streams_forget(map, 0, UINT64_MAX);
        return;
    }
    bool is_habit = !is_known && habit->key == key_of(trial->launch) && !trial->all.count;
    if (!order->is_known || (!is_known && !is_habit))
        return;
    struct access access = {{0},
                            order->tick,
                            order->stream % ORDER_STREAMS,
                            order->stream_number,
                            is_known ? trial->all.replay.used_atomics : habit->by_atomics,
                            trial->kernel ? archive_text(trial->archive, trial->launch->kernel) : NULL,
                            archive_call(trial->archive, trial->launch->call)};
    remember(&map->readers, is_known ? &trial->footprint.reads : &habit->footprint.reads, access);
    remember(&map->writers, is_known ? &trial->footprint.writes : &habit->footprint.writes, access);
    if (is_known && trial->kernel)
        learn_habit(trial);
}
