// What a launch can tell about its kernel's scout: whether one is needed yet, and what it has to look for.
#include "blame/starts/starts.h"
#include "engine/scheduler.h"
#include "replay/shadow/observer.h"
#include "scout/scout.h"

#include <stdlib.h>
#include <string.h>

enum { WORD_BYTES = 4 };

struct store {
    struct writer where;
    unsigned size;
};

struct reader {
    struct observer observer;
    const struct kernel *kernel;
    struct scout_request *request;
    struct table stored, latest; // of struct store: by word, and by site and thread
    struct arena arena;
};

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)running;
    const struct reader *reader = state;
    const struct instruction *instruction = &reader->kernel->code.items[site];
    bool loads = instruction->op == OP_LOAD && reader->stored.entries.count;
    return instruction->space <= SPACE_GLOBAL &&
           (loads || instruction->op == OP_STORE || instruction->op == OP_ATOMIC) &&
           observer->steps_left > UINT64_MAX - PLANNING_STEPS;
}

static uint64_t place_key(struct writer where)
{
    return (uint64_t)where.site * MAX_THREADS + where.thread;
}

static void note_read_back(struct reader *reader, const struct store *store, const struct lane_step *load)
{
    struct scout_request *request = reader->request;
    for (unsigned i = 0; i <= request->read_back_count; i++) {
        struct read_back *pair = &request->read_backs[i];
        if (i == MAX_READ_BACKS || store->where.thread != load->where.thread || store->size != load->size ||
            reader->kernel->code.items[store->where.site].op != OP_STORE ||
            table_get(&reader->latest, place_key(store->where)) != store) {
            request->reads_own_stores = true;
            return;
        }
        if (i == request->read_back_count)
            request->read_backs[request->read_back_count++] = (struct read_back){store->where.site, load->where.site};
        if (pair->store == store->where.site && pair->load == load->where.site)
            return;
    }
}

static void watch(struct observer *observer, void *state, struct lane_step *step)
{
    (void)observer;
    struct reader *reader = state;
    if (step->skipped || step->space != SPACE_GLOBAL)
        return;
    uint64_t word = step->size < WORD_BYTES ? step->address : step->address - step->address % WORD_BYTES;
    if (step->instruction->op != OP_LOAD) {
        struct store *store = arena_copy(&reader->arena, &(struct store){step->where, step->size}, sizeof *store);
        *table_at(&reader->stored, word) = store;
        *table_at(&reader->latest, place_key(step->where)) = store;
    } else if (table_get(&reader->stored, word)) {
        note_read_back(reader, table_get(&reader->stored, word), step);
    }
}

static uint64_t locate(void *snapshot, const char *name)
{
    return snapshot_symbol(snapshot, name);
}

// A replay can only add reasons for a refusal, and a large kernel's is slow.
static bool is_refused_anyway(struct scout_request *request)
{
    if (request->kernel->code.count < MANY_SITES)
        return false;
    struct scout scout = scout_write(request);
    free(scout.text);
    request->refusal = scout.refusal;
    return scout.refusal;
}

bool scheduler_ends_alone(struct known_code *code)
{
    if (code->kernel && !code->asked_ending)
        code->ends_alone = kernel_ends_alone(code->kernel);
    code->asked_ending |= code->kernel != NULL;
    return code->ends_alone;
}

void scheduler_weigh_scan(struct known_code *code, const struct launch *launch)
{
    // What a scan may leave out follows from the code, which may have been misread.
    if (code->kernel && code->kernel->unproved && !code->subject.agreed)
        return;
    struct scout_request request = {code->kernel, launch->parameters,
                                    .parameters_size = (uint32_t)launch->parameters_size};
    if (!code->asked_scan)
        code->scan = scan_needs_of(&request);
    code->asked_scan = true;
}

// Few threads may still run for longer than replay can follow.
static bool runs_long(const struct kernel *kernel, const struct launch *launch, struct snapshot *snapshot)
{
    bool loops = false;
    for (size_t site = 0; site < kernel->code.count; site++)
        loops |= kernel->code.items[site].op == OP_BRANCH && (size_t)kernel->code.items[site].immediate <= site;
    if (!loops || launch->ordinal != 1 || snapshot_begin(snapshot))
        return false;
    struct replay replay;
    replay_run(&(struct replay_request){kernel, launch, snapshot, NULL, 1, .budget = LONGEST_SPARING_BLOCK}, &replay);
    bool unfinished = replay.ending == ENDING_BUDGET;
    replay_release(&replay);
    return unfinished;
}

// Replays the first block, for what the kernel reads back of its own stores. Returns its cost.
static uint64_t study_first_block(const struct launch *launch, struct snapshot *snapshot, struct scout_request *request)
{
    const struct kernel *kernel = request->kernel;
    struct reader reader = {{.enter = enter, .step = watch, .steps_left = UINT64_MAX}, kernel, .request = request};
    struct replay replay;
    replay_run(&(struct replay_request){kernel, launch, snapshot, NULL, 1, LONGEST_SPARING_BLOCK,
                                        .observer = &reader.observer},
               &replay);
    uint64_t cost = replay.cost;
    replay_release(&replay);
    table_release(&reader.stored);
    table_release(&reader.latest);
    arena_release(&reader.arena);
    if (has_meetings(kernel))
        find_sentinels(kernel, launch, request->sentinels, MAX_SENTINELS);
    return cost;
}

// Whether all its blocks are going to be replayed, and none of them meets a value that a scout would flag.
static bool is_plain(const struct scheduler *scheduler, const struct launch *launch, struct snapshot *snapshot,
                     const struct scout_request *request, uint64_t block_cost)
{
    uint64_t blocks = launch_block_count(launch), budget = usual_budget(launch);
    if (blocks > budget / (block_cost + 1) || request->sentinels[0].type != TYPE_NONE || scheduler->map->holdings.count)
        return false;
    struct replay replay;
    replay_run(&(struct replay_request){request->kernel, launch, snapshot, NULL, blocks, .budget = budget}, &replay);
    bool plain = !replay.ending && !replay.flagged.count && !replay.used_atomics && !replay.depends_on_order;
    replay_release(&replay);
    return plain;
}

static struct scout_request request_for(const struct known_code *code, const struct launch *launch,
                                        struct snapshot *snapshot, bool replayable)
{
    const struct kernel *kernel = code->kernel;
    struct scout_request request = {kernel,
                                    launch->parameters,
                                    (uint32_t)launch->parameters_size,
                                    (uint32_t)launch_block_threads(launch),
                                    launch->device->architecture,
                                    locate,
                                    .context = snapshot};
    if (kernel->block[0] && memcmp(kernel->block, launch->block, sizeof launch->block) != 0)
        request.refusal = "its code, and not its launch, sets the size of its blocks";
    // A scout goes to the addresses that replay computes, so machine code that was misread could make it fault.
    else if (replayable && kernel->unproved && !code->subject.agreed)
        request.refusal = scout_awaits_agreement;
    return request;
}

static bool can_have_none(const struct kernel *kernel, const struct launch *launch)
{
    return launch->clustered || kernel->has_exact_products || kernel_is_asynchronous(kernel);
}

// For a launch that is too slight to need a scout, though later ones will.
static enum scout_need plan_ahead(const struct launch *launch, struct snapshot *snapshot, struct scout_request *request)
{
    if (snapshot_begin(snapshot) || request->refusal || can_have_none(request->kernel, launch))
        return SCOUT_NOT_YET;
    study_first_block(launch, snapshot, request);
    return SCOUT_SOON;
}

enum scout_need scheduler_plan_scout(const struct scheduler *scheduler, struct codes *codes,
                                     const struct launch *launch, struct snapshot *snapshot, enum scout_need asked,
                                     struct scout_request *request)
{
    if (launch->obstacle)
        return SCOUT_NOT_YET;
    const char *problem = code_load(codes, launch, snapshot);
    const struct known_code *code = code_of(codes, launch);
    const struct kernel *kernel = code->kernel;
    enum economy economy = launch->screening.economy;
    bool replayable = !problem && !kernel_obstacle(kernel);
    bool wanted =
        asked == SCOUT_NOW || economy || !replayable || (!scheduler->all_launches && launch->ordinal >= FIRST_LAUNCHES);
    if (!kernel || kernel->problem || (!wanted && scheduler->all_blocks))
        return SCOUT_NOT_YET;
    *request = request_for(code, launch, snapshot, replayable);
    bool is_ahead = asked == SCOUT_SOON && launch->ordinal == 1 && !code->fresh_starts && !scheduler->all_launches;
    bool few = !wanted && launch_block_count(launch) < FEW_THREADS / request->block_threads;
    if (few && !runs_long(kernel, launch, snapshot))
        return is_ahead ? plan_ahead(launch, snapshot, request) : SCOUT_NOT_YET;
    if (snapshot_begin(snapshot))
        return SCOUT_NOT_YET;
    wanted |= few;
    if (!replayable || request->refusal || (wanted && can_have_none(kernel, launch)) || is_refused_anyway(request))
        return SCOUT_NOW;
    uint64_t block_cost = study_first_block(launch, snapshot, request);
    if (!wanted && block_cost <= usual_budget(launch) / launch_block_count(launch))
        return is_ahead && !can_have_none(kernel, launch) ? SCOUT_SOON : SCOUT_NOT_YET;
    bool can_wait =
        is_ahead && economy == ECONOMY_ALLOWANCE && is_plain(scheduler, launch, snapshot, request, block_cost);
    return can_wait ? SCOUT_SOON : SCOUT_NOW;
}
