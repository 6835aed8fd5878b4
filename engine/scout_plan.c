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

bool scheduler_plan_scout(const struct scheduler *scheduler, struct codes *codes, const struct launch *launch,
                          struct snapshot *snapshot, bool wanted, struct scout_request *request)
{
    uint32_t block_threads = (uint32_t)launch_block_threads(launch);
    wanted |= !scheduler->all_launches && launch->ordinal >= FIRST_LAUNCHES;
    if (launch->obstacle)
        return false;
    const char *problem = code_load(codes, launch, snapshot);
    const struct kernel *kernel = code_of(codes, launch)->kernel;
    bool replayable = !problem && !kernel_obstacle(kernel);
    wanted |= !replayable;
    if (!kernel || kernel->problem || (!wanted && scheduler->all_blocks))
        return false;
    bool few = !wanted && launch_block_count(launch) < FEW_THREADS / block_threads;
    if ((few && !runs_long(kernel, launch, snapshot)) || snapshot_begin(snapshot))
        return false;
    wanted |= few;
    *request = (struct scout_request){
        kernel, launch->parameters, (uint32_t)launch->parameters_size, block_threads, launch->device->architecture,
        locate, .context = snapshot};
    if (kernel->block[0] && memcmp(kernel->block, launch->block, sizeof launch->block) != 0)
        request->refusal = "its code, and not its launch, sets the size of its blocks";
    // A scout goes to the addresses that replay computes, so machine code that was misread could make it fault.
    if (!request->refusal && replayable && kernel->unproved && !code_of(codes, launch)->subject.agreed)
        request->refusal = scout_awaits_agreement;
    bool can_have_none = launch->clustered || kernel->has_exact_products || kernel_is_asynchronous(kernel);
    if (!replayable || request->refusal || (wanted && can_have_none) || is_refused_anyway(request))
        return true;
    struct reader reader = {{.enter = enter, .step = watch, .steps_left = UINT64_MAX}, kernel, .request = request};
    struct replay replay;
    replay_run(&(struct replay_request){kernel, launch, snapshot, NULL, 1, LONGEST_SPARING_BLOCK,
                                        .observer = &reader.observer},
               &replay);
    wanted |= replay.cost > usual_budget(launch) / launch_block_count(launch);
    replay_release(&replay);
    table_release(&reader.stored);
    table_release(&reader.latest);
    arena_release(&reader.arena);
    if (has_meetings(kernel))
        find_sentinels(kernel, launch, request->sentinels, MAX_SENTINELS);
    return wanted;
}
