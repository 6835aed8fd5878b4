// Operands that take the same values in every launch, since they follow from the code's constants alone. A compiler
// leaves such work to the GPU when it has a loop, as PyTorch's greatest common divisor of two sizes does.
#include "scout/plan.h"

#include <string.h>

enum { MOST_STEPS = 1 << 26 };

struct search {
    struct scout_plan *plan;
    uint8_t *varying; // by site: a bit for each source, for the guard and for the result
    uint8_t *sides;   // by site: which ways of the latest fork lead to it before they meet again
    uint32_t *pending;
    uint64_t steps;
};

static bool follow_values(struct search *search)
{
    const struct kernel *kernel = search->plan->kernel;
    bool grew = false;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        unsigned varying = search->varying[site];
        EACH_EDGE(edge, search->plan, site)
            varying |= (unsigned)(search->varying[edge->writer] >> RESULT_SOURCE & 1) << edge->source;
        if (varying || op_facts[kernel->code.items[site].op].class != CLASS_PURE)
            varying |= 1U << RESULT_SOURCE;
        grew |= varying != search->varying[site];
        search->varying[site] = (uint8_t)varying;
    }
    search->steps += kernel->code.count;
    return grew;
}

static void mark_side(struct search *search, uint32_t start, uint32_t rejoin, uint8_t side)
{
    const struct kernel *kernel = search->plan->kernel;
    uint32_t count = 0, next[2] = {start};
    for (unsigned ways = 1;;) {
        while (ways--) {
            if (next[ways] == rejoin || next[ways] >= kernel->code.count || search->sides[next[ways]] & side)
                continue;
            search->sides[next[ways]] |= side;
            search->pending[count++] = next[ways];
        }
        if (!count)
            return;
        uint32_t site = search->pending[--count];
        ways = successors_of(&kernel->code.items[site], site, next);
    }
}

// The fork chooses among the values that its ways leave behind, and in a loop how many there are.
static void follow_fork(struct search *search, uint32_t fork)
{
    const struct kernel *kernel = search->plan->kernel;
    uint32_t next[2];
    memset(search->sides, 0, kernel->code.count);
    for (unsigned way = successors_of(&kernel->code.items[fork], fork, next); way--;)
        mark_side(search, next[way], kernel->sites.items[fork].rejoin, (uint8_t)(1U << way));
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        EACH_EDGE(edge, search->plan, site) {
            uint8_t side = search->sides[edge->writer];
            if (side && (search->sides[fork] || side != search->sides[site]))
                search->varying[site] |= (uint8_t)(1U << edge->source);
        }
    }
    search->steps += kernel->code.count;
}

const uint8_t *find_varying_operands(struct scout_plan *plan, bool by_branches)
{
    const struct kernel *kernel = plan->kernel;
    size_t sites = kernel->code.count;
    struct search search = {plan, arena_allocate(&plan->arena, sites, 1), arena_allocate(&plan->arena, sites, 1),
                            .pending = arena_allocate(&plan->arena, sites, sizeof(uint32_t))};
    bool *followed = arena_allocate(&plan->arena, sites, sizeof *followed);
    for (bool grew = true; grew && search.steps < MOST_STEPS;) {
        grew = follow_values(&search);
        for (uint32_t site = 0; by_branches && site < sites && search.steps < MOST_STEPS; site++) {
            if (kernel->code.items[site].op != OP_BRANCH || followed[site] ||
                !(search.varying[site] >> GUARD_SOURCE & 1))
                continue;
            follow_fork(&search, site);
            grew = followed[site] = true;
        }
    }
    return search.steps < MOST_STEPS ? search.varying : memset(search.varying, UINT8_MAX, sites);
}
