#include "replay/machine/script.h"

#include <stdlib.h>

// A block that has no script runs in the ordinary way, so these bound only the speed.
enum { LEAST_BLOCKS = 16, MAX_CUES = 4096, ATTEMPTS = 3, MISSES_FORGIVEN = 4 };

struct cast {
    uint32_t active[MAX_WARPS], first_warp, end_warp;
    bool all_active, dense;
};

enum cue_kind {
    CUE_RUN,
    CUE_SET,    // a cell gets the ramp that it had in the recorded block
    CUE_EXPECT, // a guard that differs between blocks has to be as it was
    CUE_CAST,   // other lanes are active
    CUE_NONE
};

struct cue {
    enum cue_kind kind;
    uint32_t site, cast;
    cell name;
    uint8_t form;    // or the guard's value
    bool overwrites; // no lane keeps its old result
    bool optional;   // it computes the same in every block, and does nothing else
    handler *run;
    uint64_t cost; // of the block so far
    ramp value;
};

struct script {
    LIST(struct cue) cues;
    LIST(struct cast) casts;
    bool *varies; // by cell, while recording: its value may differ between blocks
    bool ready, irreversible;
    unsigned attempts_left;
    uint64_t cost_before, cost, hits, misses;
};

struct script *script_create(const struct plan *plan, uint64_t block_count)
{
    if (block_count < LEAST_BLOCKS || plan->cluster_blocks > 1 || plan->in_sequence || plan->request->count_decisions)
        return NULL;
    struct script *script = allocate(1, sizeof *script);
    script->varies = allocate(plan->kernel->cell_count, sizeof *script->varies);
    script->attempts_left = ATTEMPTS;
    return script;
}

void script_free(struct script *script)
{
    if (!script)
        return;
    free(script->cues.items);
    free(script->casts.items);
    free(script->varies);
    free(script);
}

static bool reads_varying(const struct script *script, const struct instruction *instruction, unsigned source_count)
{
    bool varies = false;
    EACH_CELL(name, instruction->sources, source_count)
        varies |= script->varies[name];
    return varies;
}

// Whether the instruction could send lanes another way in another block.
static bool steers(const struct script *script, const struct instruction *instruction)
{
    if (op_is_asynchronous(instruction->op))
        return true;
    switch (instruction->op) {
    case OP_BARRIER: return instruction->results[0].low || reads_varying(script, instruction, 2);
    case OP_JUMP: return reads_varying(script, instruction, 1);
    case OP_ATOMIC: return instruction->results[0].low;
    case OP_LOAD: return instruction->flags & FLAG_ORDERED;
    case OP_SPECIAL: return instruction->mode == SPECIAL_CLOCK;
    case OP_SHUFFLE:
    case OP_VOTE:
    case OP_MATCH:
    case OP_REDUCE:
    case OP_WARP_BARRIER: return reads_varying(script, instruction, 1);
    default: return op_facts[instruction->op].class == CLASS_WARP; // it may use more cells than its operands name
    }
}

void script_note_control(struct script *script, struct block *block, const struct instruction *instruction)
{
    cell guard = instruction->guard;
    bool too_long = script->cues.count >= MAX_CUES;
    // A block that departs from the script starts again, which it can only do before it has changed anything.
    bool unforeseeable = script->varies[guard] && (script->irreversible || !cell_is_uniform(block, guard));
    if (too_long || steers(script, instruction))
        script->attempts_left = 0;
    if (too_long || unforeseeable || steers(script, instruction))
        block->recorded = false;
    else if (script->varies[guard])
        LIST_ADD(script->cues, (struct cue){CUE_EXPECT, .name = guard, .form = cell_read(block, guard, 0) & 1});
}

static uint32_t cast_of(struct script *script, const struct block *block)
{
    size_t latest = script->casts.count - 1;
    if (!script->casts.count || script->casts.items[latest].all_active != block->all_active ||
        memcmp(script->casts.items[latest].active, block->active, sizeof block->active) != 0) {
        struct cast cast = {{0}, block->first_warp, block->end_warp, block->all_active, block->dense};
        memcpy(cast.active, block->active, sizeof block->active);
        LIST_ADD(script->casts, cast);
    }
    return (uint32_t)script->casts.count - 1;
}

static bool is_the_same_in_every_block(const struct script *script, const struct instruction *instruction)
{
    enum op op = instruction->op;
    if (op == OP_SPECIAL)
        return (instruction->mode < SPECIAL_BLOCK || instruction->mode >= SPECIAL_GRID_SIZE) &&
               (instruction->mode < SPECIAL_CLUSTER || instruction->mode >= SPECIAL_CLUSTER_COUNT);
    bool computes =
        op_facts[op].class == CLASS_PURE || op == OP_SYMBOL || (op == OP_LOAD && instruction->space == SPACE_PARAMETER);
    return computes && !reads_varying(script, instruction, op_facts[op].source_count);
}

static bool has_only_ramps(const struct block *block, const struct instruction *instruction)
{
    bool ramps = true;
    EACH_CELL(name, instruction->results, MAX_RESULTS)
        ramps = ramps && block->forms[name] & (FORM_RAMP | FORM_INTERVAL);
    return ramps;
}

void script_note_computation(struct script *script, struct block *block, handler *run)
{
    const struct instruction *instruction = &block->plan->kernel->code.items[block->site];
    bool same = is_the_same_in_every_block(script, instruction);
    bool overwrites = block->all_active || instruction->flags & FLAG_TEMPORARY;
    unsigned events = block->events;
    block->events = 0;
    run(block, instruction);
    // Inside a math function, events do not show in the block.
    bool exact = instruction->op == OP_MOVE || !block->plan->kernel->sites.items[block->site].routine;
    bool optional = same && exact && !block->events;
    block->events |= events;

    bool settable = optional && overwrites && has_only_ramps(block, instruction);
    if (!settable)
        LIST_ADD(script->cues, (struct cue){CUE_RUN, block->site, cast_of(script, block), .overwrites = overwrites,
                                            .optional = optional, .run = run,
                                            .cost = block->worker->part.cost - script->cost_before});
    EACH_CELL(name, instruction->results, MAX_RESULTS) {
        if (name)
            script->varies[name] = !same || (!overwrites && script->varies[name]);
        if (name && settable)
            LIST_ADD(script->cues,
                     (struct cue){CUE_SET, .name = name, .form = block->forms[name] & (uint8_t)~FORM_LANES,
                                  .value = block->ramps[name]});
    }
    bool writes = op_facts[instruction->op].class == CLASS_MEMORY && instruction->op != OP_LOAD;
    script->irreversible |= instruction->op == OP_PRINT || (writes && instruction->space <= SPACE_GLOBAL);
}

// Going backwards, `needed` holds the cells that a later cue reads. Returns whether this one has to stay.
static bool is_needed(const struct cue *cue, const struct instruction *instruction, bool *needed)
{
    if (cue->kind != CUE_RUN) {
        bool wanted = cue->kind == CUE_EXPECT || needed[cue->name];
        needed[cue->name] = cue->kind == CUE_EXPECT;
        return wanted;
    }
    bool wanted = !cue->optional;
    EACH_CELL(name, instruction->results, MAX_RESULTS) {
        wanted |= name && needed[name];
        needed[name] &= !cue->overwrites;
    }
    EACH_CELL(name, instruction->sources, MAX_SOURCES)
        needed[name] |= wanted;
    return wanted;
}

void script_note_end(struct script *script, struct block *block)
{
    const struct kernel *kernel = block->plan->kernel;
    bool *needed = memset(script->varies, false, kernel->cell_count);
    for (size_t i = script->cues.count; i--;)
        if (!is_needed(&script->cues.items[i], &kernel->code.items[script->cues.items[i].site], needed))
            script->cues.items[i].kind = CUE_NONE;
    __typeof__(script->cues) recorded = script->cues;
    script->cues = (__typeof__(recorded)){0};
    uint32_t cast = UINT32_MAX;
    LIST_EACH(cue, recorded) {
        if (cue->kind == CUE_RUN && cue->cast != cast)
            LIST_ADD(script->cues, (struct cue){CUE_CAST, .cast = cast = cue->cast});
        if (cue->kind != CUE_NONE)
            LIST_ADD(script->cues, *cue);
    }
    free(recorded.items);
    script->cost = block->worker->part.cost - script->cost_before;
    script->ready = true;
}

static void start_recording(struct script *script, struct block *block)
{
    memset(script->varies, false, block->plan->kernel->cell_count);
    script->cues.count = script->casts.count = 0;
    script->irreversible = false;
    script->cost_before = block->worker->part.cost;
    script->attempts_left--;
    block->recorded = true;
}

static void take_cast(struct block *block, const struct cast *cast)
{
    memcpy(block->active, cast->active, sizeof block->active);
    block->first_warp = cast->first_warp;
    block->end_warp = cast->end_warp;
    block->all_active = cast->all_active;
    block->dense = cast->dense;
}

// False when the block takes another way.
static bool follow(const struct script *script, struct block *block)
{
    const struct instruction *code = block->plan->kernel->code.items;
    struct replay *part = &block->worker->part;
    const __typeof__(script->cues) cues = script->cues;
    LIST_EACH(cue, cues) {
        if (cue->kind == CUE_RUN) {
            block->site = cue->site;
            cue->run(block, &code[cue->site]);
            if (part->ending) {
                part->cost += cue->cost;
                return true;
            }
        } else if (cue->kind == CUE_SET) {
            block->ramps[cue->name] = cue->value;
            block->forms[cue->name] = cue->form;
        } else if (cue->kind == CUE_CAST) {
            take_cast(block, &script->casts.items[cue->cast]);
        } else if (!cell_is_uniform(block, cue->name) || (block->ramps[cue->name][RAMP_FIRST] & 1) != cue->form) {
            return false;
        }
    }
    part->cost += script->cost;
    return true;
}

bool script_perform(struct script *script, struct block *block)
{
    if (!script->ready && script->attempts_left)
        start_recording(script, block);
    if (!script->ready || block->worker->part.cost + script->cost > block->worker->budget)
        return false;
    if (follow(script, block)) {
        script->hits++;
        return true;
    }
    block_rewind(block);
    if (++script->misses > MISSES_FORGIVEN + script->hits) {
        script->ready = false;
        script->hits = script->misses = 0;
    }
    return false;
}
