#include "blame/stale/pointers.h"
#include "kernel/ir/passes.h"

#include <stdlib.h>
#include <string.h>

// What the low word of a value comes from: 0 for no pointer, or 1 + a pointer's index. A compiler may reach one array
// from another by their difference, so anything else that is done with a pointer spoils all that follows.
enum { SPOILT = UINT8_MAX };

static void *begin_block(struct observer *observer, uint64_t block)
{
    (void)block;
    const struct trial *trial = ((struct pointers *)observer)->trial;
    return allocate(trial->kernel->cell_count, launch_block_threads(trial->launch));
}

static void end_block(struct observer *observer, void *state)
{
    (void)observer;
    free(state);
}

static uint8_t *row_of(const struct trial *trial, void *state, cell name)
{
    return (uint8_t *)state + name * launch_block_threads(trial->launch);
}

// Floats carry no pointer, but their cells may have held one.
static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)running;
    const struct trial *trial = ((struct pointers *)observer)->trial;
    const struct instruction *instruction = instruction_at(trial, site);
    size_t threads = launch_block_threads(trial->launch);
    bool matters = instruction->op == OP_LOAD && instruction->space == SPACE_PARAMETER;
    for (unsigned i = 1; i < ALL_CELLS && !matters; i++) {
        const uint8_t *row = row_of(trial, state, *cell_at((struct instruction *)instruction, i));
        matters = *row || memcmp(row, row + 1, threads - 1) != 0;
    }
    return matters;
}

static uint8_t origin_of_argument(const struct pointers *pointers, uint64_t offset)
{
    for (size_t i = 0; i < pointers->count; i++)
        if (pointers->items[i].offset == offset)
            return (uint8_t)(i + 1);
    EACH_ARGUMENT(word, pointers->trial->launch)
        if (word_at == offset && may_be_address(word))
            return SPOILT;
    return 0;
}

// The sources that a pointer may come in by, as a set.
static unsigned carrying_sources(const struct lane_step *step)
{
    switch (step->instruction->op) {
    case OP_MOVE:
    case OP_CONVERT:
    case OP_SUBTRACT: return 1;
    case OP_ADD:
    case OP_ADD_CARRY: return 3;
    case OP_MULTIPLY_ADD:
    case OP_MULTIPLY_WIDE: return 4;
    default: return 0;
    }
}

static uint8_t origin_of_result(const struct pointers *pointers, const struct lane_step *step, const uint8_t *origins)
{
    const struct instruction *instruction = step->instruction;
    if (instruction->op == OP_LOAD && step->space == SPACE_PARAMETER)
        return origin_of_argument(pointers, step->address);
    // A register that was spilled may have held the difference of two pointers.
    if (op_facts[instruction->op].class == CLASS_MEMORY)
        return step->space == SPACE_LOCAL || (step->space == SPACE_SHARED && step->size == sizeof(uint64_t)) ? SPOILT
                                                                                                             : 0;
    if (instruction->op == OP_SELECT)
        return origins[!(step->sources[2] & 1)];
    uint8_t origin = 0;
    for (unsigned i = 0; i < MAX_SOURCES && instruction->op != OP_COMPARE; i++)
        if (origins[i])
            origin = origin || !(carrying_sources(step) >> i & 1) ? SPOILT : origins[i];
    return origin;
}

static void see(struct observer *observer, void *state, struct lane_step *step)
{
    struct pointers *pointers = (struct pointers *)observer;
    const struct trial *trial = pointers->trial;
    const struct instruction *instruction = step->instruction;
    uint32_t thread = step->where.thread;
    uint8_t origins[MAX_SOURCES];
    if (step->skipped)
        return;
    for (unsigned i = 0; i < MAX_SOURCES; i++)
        origins[i] = row_of(trial, state, instruction->sources[i].low)[thread];
    bool accesses = instruction->op == OP_LOAD || instruction->op == OP_STORE || instruction->op == OP_ATOMIC;
    if (accesses && step->space == SPACE_GLOBAL && *origins && *origins != SPOILT)
        pointers->access(pointers, *origins - 1U, step);
    EACH_CELL(name, instruction->results, MAX_RESULTS)
        row_of(trial, state, name)[thread] = 0;
    if (instruction->results[0].low)
        row_of(trial, state, instruction->results[0].low)[thread] = origin_of_result(pointers, step, origins);
}

struct pointers pointers_observer(struct trial *trial,
                                  void (*access)(struct pointers *self, size_t pointer, struct lane_step *step))
{
    struct pointers pointers = {
        {begin_block, end_block, enter, see, .steps_left = trial->budgets.index_steps}, trial, access, .count = 0};
    EACH_ARGUMENT(word, trial->launch) {
        const struct hazard *array = NULL;
        LIST_EACH(hazard, trial->hazards)
            if (!array && hazard->kind == HAZARD_EDGE && word >= hazard->array.start && word < hazard->array.end)
                array = hazard;
        if (array && pointers.count < POINTERS_MAX)
            pointers.items[pointers.count++] = (struct pointer){word_at, array};
    }
    return pointers;
}
