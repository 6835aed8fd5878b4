// The assembler uses each register for many values. This gives every value a cell of its own, as PTX has it, so that
// the later passes can tell where a value comes from. Writes share a cell only when some read can see either.
#include "kernel/ir/passes.h"
#include "kernel/sass/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { SET_WORDS = (MACHINE_CELLS + 63) / 64, WRITES = 2 * MAX_RESULTS };

// For which lanes a register's value is still needed: none, all, or those that one guard lets through.
typedef uint32_t need;
enum { NEED_NONE, NEED_ALL };

struct stretch {
    uint32_t first, end;
    uint32_t next[2];         // stretches, or NO_SITE
    uint64_t live[SET_WORDS]; // on entry
    uint32_t first_value;     // of those that the live registers hold on entry
};

struct splitter {
    struct kernel *kernel;
    LIST(struct stretch) stretches;
    LIST(uint32_t) parents; // of each value, in a union-find forest
    uint8_t *replaces;      // for each site, the results whose old value no lane needs
};

static bool is_register(cell name)
{
    return name && name < MACHINE_CELLS;
}

static void find_stretches(struct splitter *splitter)
{
    struct kernel *kernel = splitter->kernel;
    uint32_t *stretch_of = allocate(kernel->code.count, sizeof *stretch_of);
    mark_blocks(kernel);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (!site || kernel->sites.items[site].leads)
            LIST_ADD(splitter->stretches, (struct stretch){.first = site});
        stretch_of[site] = (uint32_t)splitter->stretches.count - 1;
        splitter->stretches.items[stretch_of[site]].end = site + 1;
    }
    LIST_EACH(stretch, splitter->stretches) {
        const struct instruction *last = &kernel->code.items[stretch->end - 1];
        stretch->next[0] =
            falls_through(last) && stretch->end < kernel->code.count ? stretch_of[stretch->end] : NO_SITE;
        stretch->next[1] = last->op == OP_BRANCH ? stretch_of[last->immediate] : NO_SITE;
    }
    free(stretch_of);
}

static bool is_live(const uint64_t *set, cell name)
{
    return set[name / 64] >> name % 64 & 1;
}

// Updates the needs from after an instruction to before it. Returns the results whose old value is not needed.
static uint8_t step_back(struct instruction *instruction, need *needs)
{
    need guard = instruction->guard ? 2 * instruction->guard + instruction->guard_negated : NEED_ALL;
    uint8_t replaces = 0;
    for (unsigned i = 0; i < WRITES; i++) {
        cell name = *cell_at(instruction, READ_CELLS + i);
        if (!is_register(name))
            continue;
        if (guard == NEED_ALL || needs[name] == guard)
            needs[name] = NEED_NONE;
        else if (needs[name] == NEED_ALL)
            needs[name] = guard ^ 1;
        replaces |= (uint8_t)((needs[name] == NEED_NONE) << i);
    }
    for (unsigned i = 0; i < WRITES; i++) {
        cell name = *cell_at(instruction, READ_CELLS + i);
        for (cell other = 0; name >= FIRST_PREDICATE && name < FIRST_CONVERGENCE && other < MACHINE_CELLS; other++)
            needs[other] = needs[other] / 2 == name ? NEED_ALL : needs[other];
    }
    // A warp instruction reads other lanes.
    guard = op_facts[instruction->op].class == CLASS_WARP ? NEED_ALL : guard;
    for (unsigned i = 0; i < READ_CELLS; i++) {
        cell name = *cell_at(instruction, i);
        if (is_register(name))
            needs[name] = i && (needs[name] == NEED_NONE || needs[name] == guard) ? guard : NEED_ALL;
    }
    return replaces;
}

// Returns whether more registers are live on entry than were known.
static bool update_liveness(struct splitter *splitter, struct stretch *stretch)
{
    need needs[MACHINE_CELLS] = {0};
    for (unsigned way = 0; way < 2; way++)
        for (cell name = 0; stretch->next[way] != NO_SITE && name < MACHINE_CELLS; name++)
            needs[name] |= is_live(splitter->stretches.items[stretch->next[way]].live, name);
    for (uint32_t site = stretch->end; site-- > stretch->first;)
        splitter->replaces[site] = step_back(&splitter->kernel->code.items[site], needs);
    bool grew = false;
    for (cell name = 0; name < MACHINE_CELLS; name++)
        if (needs[name] && !is_live(stretch->live, name)) {
            stretch->live[name / 64] |= UINT64_C(1) << name % 64;
            grew = true;
        }
    return grew;
}

static uint32_t new_value(struct splitter *splitter)
{
    LIST_ADD(splitter->parents, (uint32_t)splitter->parents.count);
    return (uint32_t)splitter->parents.count - 1;
}

static uint32_t root_of(const struct splitter *splitter, uint32_t value)
{
    uint32_t *parents = splitter->parents.items;
    while (parents[value] != value)
        value = parents[value] = parents[parents[value]];
    return value;
}

// Without its guard, such an instruction computes a value that nothing reads, and raises no event.
static bool can_run_unguarded(const struct instruction *instruction)
{
    return op_facts[instruction->op].class == CLASS_PURE && !type_is_float(instruction->type) &&
           !type_is_float(instruction->source_type);
}

// Puts values in the place of registers, numbered from `first_cell`.
static void name_values(struct splitter *splitter, const struct stretch *stretch, cell first_cell)
{
    uint32_t held[MACHINE_CELLS] = {0}, value = stretch->first_value;
    for (cell name = 0; name < MACHINE_CELLS; name++)
        held[name] = is_live(stretch->live, name) ? value++ : 0;
    for (uint32_t site = stretch->first; site < stretch->end; site++) {
        struct instruction *instruction = &splitter->kernel->code.items[site];
        bool keeps_old = false;
        for (unsigned i = 0; i < READ_CELLS; i++)
            if (is_register(*cell_at(instruction, i)))
                *cell_at(instruction, i) = first_cell + held[*cell_at(instruction, i)];
        for (unsigned i = 0; i < WRITES; i++) {
            cell *name = cell_at(instruction, READ_CELLS + i);
            if (!is_register(*name))
                continue;
            bool replaces = splitter->replaces[site] >> i & 1;
            held[*name] = replaces ? new_value(splitter) : held[*name];
            keeps_old |= !replaces;
            *name = first_cell + held[*name];
        }
        if (!keeps_old && can_run_unguarded(instruction))
            instruction->guard = instruction->guard_negated = false;
    }
    for (unsigned way = 0; way < 2; way++) {
        const struct stretch *next =
            stretch->next[way] == NO_SITE ? NULL : &splitter->stretches.items[stretch->next[way]];
        value = next ? next->first_value : 0;
        for (cell name = 0; next && name < MACHINE_CELLS; name++)
            if (is_live(next->live, name))
                splitter->parents.items[root_of(splitter, value++)] = root_of(splitter, held[name]);
    }
}

static void give_cells(struct splitter *splitter, cell first_cell)
{
    cell *cells = allocate(splitter->parents.count, sizeof *cells);
    LIST_EACH(instruction, splitter->kernel->code)
        for (unsigned i = 0; i < ALL_CELLS; i++) {
            cell *name = cell_at(instruction, i);
            if (*name < first_cell)
                continue;
            cell *given = &cells[root_of(splitter, *name - first_cell)];
            *name = *given = *given ? *given : splitter->kernel->cell_count++;
        }
    free(cells);
}

void sass_split_registers(struct kernel *kernel)
{
    struct splitter splitter = {.kernel = kernel, .replaces = allocate(kernel->code.count, 1)};
    find_stretches(&splitter);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = splitter.stretches.count; i--;)
            grew |= update_liveness(&splitter, &splitter.stretches.items[i]);
    }
    new_value(&splitter);
    LIST_EACH(stretch, splitter.stretches) {
        stretch->first_value = (uint32_t)splitter.parents.count;
        for (cell name = 0; name < MACHINE_CELLS; name++)
            if (is_live(stretch->live, name))
                new_value(&splitter);
    }
    cell first_cell = kernel->cell_count;
    LIST_EACH(stretch, splitter.stretches)
        name_values(&splitter, stretch, first_cell);
    give_cells(&splitter, first_cell);
    free(splitter.stretches.items);
    free(splitter.parents.items);
    free(splitter.replaces);
}
