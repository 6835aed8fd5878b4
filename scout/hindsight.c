// Whether a launch can still be screened and replayed once it has run. Its inputs have to be as they were, which takes
// loads and stores through different arguments. And what it overwrote is lost, so no verdict may hang on that.
#include "ieee/format.h"
#include "scout/plan.h"

// The sites whose results follow from a comparison of floats.
static const bool *find_float_decisions(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    bool *decided = arena_allocate(&plan->arena, kernel->code.count, sizeof *decided);
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t site = 0; site < kernel->code.count; site++) {
            const struct instruction *instruction = &kernel->code.items[site];
            bool decides = instruction->op == OP_COMPARE && type_is_float(instruction->source_type);
            EACH_EDGE(edge, plan, site)
                decides |= decided[edge->writer];
            decides &= !kernel->sites.items[site].routine;
            grew |= decides && !decided[site];
            decided[site] |= decides;
        }
    }
    return decided;
}

// Whether a store lies between a conditional branch or exit and the site where its ways meet again.
static bool skips_a_store(struct scout_plan *plan, uint32_t fork, uint32_t *visited, uint32_t *pending)
{
    const struct kernel *kernel = plan->kernel;
    uint32_t rejoin = kernel->code.items[fork].op == OP_BRANCH ? kernel->sites.items[fork].rejoin : NO_SITE;
    uint32_t count = 0, next[2];
    for (pending[count++] = fork; count;) {
        uint32_t site = pending[--count];
        if (is_global_store(plan, site))
            return true;
        for (unsigned i = successors_of(&kernel->code.items[site], site, next); i--;) {
            if (next[i] != rejoin && next[i] < kernel->code.count && visited[next[i]] != fork + 1)
                pending[count++] = next[i];
            visited[next[i]] = fork + 1;
        }
    }
    return false;
}

// An experiment may then leave out a store, and so leave what was there before.
static bool floats_decide_a_store(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    const bool *decided = find_float_decisions(plan);
    uint32_t *visited = arena_allocate(&plan->arena, kernel->code.count + 1, sizeof *visited),
             *pending = arena_allocate(&plan->arena, kernel->code.count + 1, sizeof *pending);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        enum op op = kernel->code.items[site].op;
        bool is_guarded = false;
        EACH_EDGE(edge, plan, site)
            is_guarded |= edge->source == GUARD_SOURCE && decided[edge->writer];
        if (is_guarded && !kernel->sites.items[site].routine &&
            (op == OP_BRANCH || op == OP_EXIT ? skips_a_store(plan, site, visited, pending)
                                              : is_global_store(plan, site)))
            return true;
    }
    return false;
}

static bool list_arguments(const struct scout_plan *plan, base_set set, struct argument_list *list)
{
    EACH_BASE(base, set) {
        if (plan->bases[base].is_variable)
            continue;
        if (list->count == LISTED_ARGUMENTS)
            return false;
        list->offsets[list->count++] = (uint16_t)plan->bases[base].index;
    }
    return true;
}

// TYPE_NONE unless all its tests are of what it stores, for NaNs and infinities of one type.
static enum type type_of_only_tests(const struct scout_plan *plan)
{
    enum type type = plan->tests.items->type;
    LIST_EACH(test, plan->tests)
        if (test->class != TEST_SPECIAL || test->type != type || plan->kernel->code.items[test->site].op != OP_STORE)
            return TYPE_NONE;
    return type;
}

struct hindsight find_hindsight(struct scout_plan *plan)
{
    base_set loaded = 0, stored = 0, pointers = plan->whole_bases;
    for (unsigned base = 0; base < plan->base_count; base++)
        pointers |= (base_set)plan->bases[base].is_variable << base;
    for (uint32_t site = 0; site < plan->kernel->code.count; site++) {
        enum op op = plan->kernel->code.items[site].op;
        if (op == OP_PRINT || (plan->reaches_global[site] && (op == OP_ATOMIC || !(plan->site_bases[site] & pointers))))
            return (struct hindsight){0};
        *(op == OP_LOAD ? &loaded : &stored) |= plan->reaches_global[site] ? plan->site_bases[site] & pointers : 0;
    }
    EACH_BASE(base, stored)
        if (plan->bases[base].is_variable)
            return (struct hindsight){0};
    enum type type = type_of_only_tests(plan);
    struct hindsight hindsight = {0};
    for (unsigned shift = 0; type_is_float(type) && shift < 64; shift += type_bits(type))
        hindsight.exponents |= format_beyond(type) << shift;
    hindsight.is_possible = plan->base_count < MAX_BASES && list_arguments(plan, loaded, &hindsight.loads) &&
                            list_arguments(plan, stored, &hindsight.stores) && !floats_decide_a_store(plan);
    return hindsight;
}
