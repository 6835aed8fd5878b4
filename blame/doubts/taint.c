// Which outputs depend on something that the GPU is free to do differently, through data, addresses or branches.
#include "blame/doubts/doubts.h"

#include <stdlib.h>
#include <string.h>

struct taint {
    struct shadow shadow;
    struct trial *trial;
    const struct scope *scope;
    const tag *sources;
    tag *steered_stores; // for each site that stores: the doubts of the branches around it
    bool *ran;
    tag everywhere;
    bool steers;
    struct table allocations, shared; // of a tag: memory that was stored to at a doubtful address, by base and by block
    struct table prints;
    struct allocation latest; // that a global access touched
};

struct thread {
    tag control; // the doubts of the branches that led here
    uint32_t rejoin;
    tag local;
};

static tag all_of(struct tags tags)
{
    return tags.of[0] | tags.of[1] | tags.of[2] | tags.of[3];
}

// Reading what nobody wrote gives an undefined value.
static tag as_value(tag doubts)
{
    return (doubts & ~(tag)(DOUBT_UNWRITTEN | DOUBT_SUM)) | (doubts & DOUBT_UNWRITTEN ? DOUBT_UNDEFINED : 0) |
           (doubts & DOUBT_SUM ? DOUBT_ORDER : 0);
}

static tag *tag_in(struct taint *taint, struct table *table, uint64_t key)
{
    void **place = table_at(table, key);
    return *place ? *place : (*place = arena_allocate(&taint->trial->arena, 1, sizeof(tag)));
}

static uint64_t print_key(struct writer where)
{
    return hash_pair(where.block, (uint64_t)where.site * MAX_THREADS + where.thread);
}

// The doubt on all the memory that an access could have reached. NULL outside every allocation.
static tag *surroundings(struct taint *taint, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    if (step->space == SPACE_SHARED)
        return tag_in(taint, &taint->shared, step->where.block);
    if (step->space != SPACE_GLOBAL)
        return &((struct thread *)tracked->thread_state)->local;
    if (is_invented_address(step->address))
        return tag_in(taint, &taint->allocations, 0);
    if (step->address - taint->latest.base >= taint->latest.size &&
        !snapshot_allocation(taint->trial->snapshot, step->address, &taint->latest))
        return NULL;
    return tag_in(taint, &taint->allocations, taint->latest.base);
}

static tag left_by_atomic(const struct taint *taint, const struct lane_step *step)
{
    const struct instruction *instruction = step->instruction;
    if (instruction->mode >= ATOMIC_EXCHANGE || (step->space == SPACE_GLOBAL && !taint->trial->whole))
        return DOUBT_ORDER;
    if (instruction->mode != ATOMIC_ADD || !type_is_float(instruction->type))
        return 0;
    return step->space == SPACE_GLOBAL ? DOUBT_SUM : DOUBT_ORDER;
}

static void track_access(struct taint *taint, struct tracked *tracked, tag control)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    tag place = (as_value(all_of(tracked->sources[0])) & ~(tag)DOUBT_LAYOUT) | control;
    tag *around = surroundings(taint, tracked), own = taint->sources[step->where.site], old = all_of(tracked->old);
    bool flag = instruction->flags & FLAG_ORDERED && step->space == SPACE_GLOBAL;
    tag loaded = as_value(old) | place | own |
                 (!around                          ? DOUBT_UNDEFINED
                  : step->space == SPACE_PARAMETER ? 0
                                                   : *around);
    tracked->results[0] = tags_all(loaded | (flag || instruction->op == OP_ATOMIC ? DOUBT_ORDER : 0));
    if (instruction->op == OP_LOAD)
        return;
    tag stored = as_value(all_of(tracked->sources[1]) | all_of(tracked->sources[2])) | place | own;
    if (instruction->op == OP_ATOMIC)
        stored |= as_value(old & ~(tag)DOUBT_SUM) | (old & DOUBT_SUM) | left_by_atomic(taint, step);
    else if (step->size < UNIT_BYTES)
        stored |= old & ~(tag)DOUBT_UNWRITTEN;
    tracked->stored = tags_all(stored | (flag && !taint->trial->whole ? DOUBT_ORDER : 0));
    if (around)
        *around |= place;
}

static void note_steered_store(struct taint *taint, uint32_t site, tag doubts)
{
    const struct instruction *instruction = &taint->shadow.kernel->code.items[site];
    if ((instruction->op == OP_STORE || instruction->op == OP_ATOMIC) && instruction->space != SPACE_LOCAL)
        taint->steered_stores[site] |= doubts;
}

// Until the ways meet again, whatever either of them writes is in doubt.
static void steer(struct taint *taint, struct tracked *tracked, tag doubts)
{
    const struct kernel *kernel = taint->shadow.kernel;
    const struct lane_step *step = tracked->step;
    struct thread *thread = tracked->thread_state;
    bool nested = thread->control, branches = step->instruction->op == OP_BRANCH;
    if (!taint->steers)
        memset(taint->shadow.watched, true, kernel->code.count);
    taint->steers = true;
    thread->control |= doubts;
    if (nested)
        return;
    thread->rejoin = branches ? kernel->sites.items[step->where.site].rejoin : NO_SITE;
    uint32_t first = branches ? MIN(step->where.site, (uint32_t)step->instruction->immediate) : step->where.site;
    for (uint32_t site = first; site < MIN(thread->rejoin, kernel->code.count); site++) {
        note_steered_store(taint, site, doubts);
        for (unsigned i = 0; i < MAX_RESULTS && thread->rejoin != NO_SITE; i++)
            if (kernel->code.items[site].results[i].low < kernel->first_temporary)
                shadow_set_operand(tracked, kernel->code.items[site].results[i], tags_all(doubts));
    }
}

static void track_control(struct taint *taint, struct tracked *tracked, tag doubts)
{
    const struct lane_step *step = tracked->step;
    enum op op = step->instruction->op;
    for (unsigned offset = 0; op == OP_PRINT && !step->skipped && offset < step->size; offset += UNIT_BYTES)
        doubts |=
            all_of(shadow_memory(&taint->shadow, tracked, step->address + offset, UNIT_BYTES)) & ~(tag)DOUBT_UNWRITTEN;
    doubts |= step->events & EVENT_UNSPECIFIED ? DOUBT_UNDEFINED : 0;
    if (!doubts)
        return;
    if (op == OP_PRINT)
        *table_at(&taint->prints, print_key(step->where)) = taint;
    else if (op == OP_BRANCH || op == OP_JUMP || op == OP_EXIT)
        steer(taint, tracked, doubts);
    else if (op == OP_BARRIER && step->instruction->results[0].low)
        taint->everywhere |= doubts;
}

static tag from_sources(const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    enum op op = step->instruction->op;
    tag doubts = 0;
    for (unsigned i = 0; i < MAX_SOURCES; i++) {
        bool unused = op == OP_SELECT ? i == (step->sources[2] & 1) : op == OP_SHUFFLE && i == 1;
        doubts |= unused ? 0 : all_of(tracked->sources[i]);
    }
    for (unsigned lane = 0; op_facts[op].class == CLASS_WARP && !step->skipped && lane < WARP_SIZE; lane++)
        if (op == OP_SHUFFLE ? lane == step->peer % WARP_SIZE : step->members >> lane & 1)
            doubts |= all_of(tracked->warp_tags[lane]);
    // Two addresses compare alike wherever they lie.
    return as_value(doubts) & ~(tag)(op == OP_COMPARE || op_facts[op].class == CLASS_CONTROL ? DOUBT_LAYOUT : 0);
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct taint *taint = (struct taint *)shadow;
    struct thread *thread = tracked->thread_state;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    enum op_class class = op_facts[instruction->op].class;
    if (thread->rejoin == step->where.site)
        thread->control = 0;
    tag guard = as_value(tracked->guard), control = guard | thread->control;
    taint->ran[step->where.site] |= !step->skipped;
    if (class == CLASS_CONTROL) {
        track_control(taint, tracked, (instruction->op == OP_PRINT ? control : guard) | from_sources(tracked));
    } else if (step->skipped) {
        note_steered_store(taint, step->where.site, control);
        for (unsigned i = 0; i < MAX_RESULTS && control; i++)
            tracked->results[i] = tags_all(all_of(tracked->results[i]) | control);
    } else if (class == CLASS_MEMORY) {
        track_access(taint, tracked, control);
    } else {
        bool placed = instruction->flags & FLAG_LAYOUT ||
                      (instruction->op == OP_SYMBOL && step->results[0] >> 32 >= WINDOW_SHARED);
        tag own = taint->sources[step->where.site] | (placed ? DOUBT_LAYOUT : 0) |
                  (step->events & EVENT_UNSPECIFIED ? DOUBT_UNDEFINED : 0);
        tracked->results[0] = tracked->results[1] = tags_all(from_sources(tracked) | control | own);
    }
}

struct taint *taint_follow(struct trial *trial, const struct scope *scope, const tag *sources)
{
    const struct kernel *kernel = trial->kernel;
    struct taint *taint = arena_allocate(&trial->arena, 1, sizeof *taint);
    *taint = (struct taint){.trial = trial,
                            .scope = scope,
                            .sources = sources,
                            .steered_stores = arena_allocate(&trial->arena, kernel->code.count, sizeof(tag)),
                            .ran = arena_allocate(&trial->arena, kernel->code.count, sizeof(bool))};
    shadow_start(&taint->shadow, kernel, track);
    taint->shadow.thread_state_size = sizeof(struct thread);
    taint->shadow.unwritten = DOUBT_UNWRITTEN;
    taint->shadow.threads = (uint32_t)launch_block_threads(trial->launch);
    taint->shadow.observer.steps_left = trial->budgets.doubt_steps;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        taint->shadow.watched[site] =
            sources[site] || instruction->flags & FLAG_LAYOUT || instruction->op == OP_SYMBOL ||
            scope->replay.events[site] & EVENT_UNSPECIFIED ||
            (op_facts[instruction->op].class == CLASS_MEMORY && instruction->space != SPACE_PARAMETER);
    }
    if (trial_observe(trial, scope, &taint->shadow.observer, "the search for outputs that depend on an order").ending) {
        taint_free(taint);
        return NULL;
    }
    // There is no telling where a store goes that only the GPU may have run.
    for (uint32_t site = 0; site < kernel->code.count; site++)
        taint->everywhere |= taint->ran[site] ? 0 : taint->steered_stores[site];
    return taint;
}

tag taint_at(const struct taint *taint, uint64_t address)
{
    const struct page *page = table_get(&taint->scope->replay.written.pages, page_of(address));
    struct allocation allocation;
    if (!page || !page_is_written(page, offset_in_page(address)) ||
        !snapshot_allocation(taint->trial->snapshot, address, &allocation))
        return DOUBT_UNDEFINED;
    const tag *around = table_get(&taint->allocations, allocation.base);
    return shadow_global(&taint->shadow, address) | taint->everywhere | (around ? *around : 0);
}

bool taint_covers_print(const struct taint *taint, struct writer where)
{
    bool seen = !taint->scope->blocks && where.block < taint->scope->count;
    for (uint64_t i = 0; taint->scope->blocks && i < taint->scope->count; i++)
        seen |= taint->scope->blocks[i] == where.block;
    return !seen || taint->everywhere || table_get(&taint->prints, print_key(where));
}

bool taint_steers(const struct taint *taint)
{
    return taint->steers;
}

void taint_free(struct taint *taint)
{
    if (!taint)
        return;
    shadow_release(&taint->shadow);
    table_release(&taint->allocations);
    table_release(&taint->shared);
    table_release(&taint->prints);
}
