// Whether a kernel can wait for the host or for another kernel. To do so it has to poll memory in a loop.
#include "scout/plan.h"

#include <stdlib.h>

struct loop {
    uint32_t first, last; // empty outside all loops
};

// For each site, the shortest stretch around it that a branch goes back over.
static struct loop *find_loops(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    struct loop *loops = arena_allocate(&plan->arena, kernel->code.count, sizeof *loops);
    for (uint32_t last = 0; last < kernel->code.count; last++) {
        const struct instruction *branch = &kernel->code.items[last];
        for (int64_t site = branch->immediate; branch->op == OP_BRANCH && site <= last; site++)
            if (!loops[site].last)
                loops[site] = (struct loop){(uint32_t)branch->immediate, last};
    }
    return loops;
}

// Marks as live the sites that the way through a loop depends on.
static void find_what_steers(struct scout_plan *plan, const struct loop *loops)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t site = (uint32_t)plan->kernel->code.count; site--;) {
            bool forks = loops[site].last && op_facts[plan->kernel->code.items[site].op].class == CLASS_CONTROL;
            EACH_EDGE(edge, plan, site)
                if ((forks || plan->live[site]) && !plan->live[edge->writer])
                    grew = plan->live[edge->writer] = true;
        }
    }
}

static bool address_changes(const struct scout_plan *plan, uint32_t load, struct loop loop)
{
    EACH_EDGE(edge, plan, load)
        if (edge->source == 0 && edge->writer >= loop.first && edge->writer <= loop.last)
            return true;
    return false;
}

// A plain load can poll too, if it bypasses the cache.
static bool may_poll(const struct scout_plan *plan, uint32_t site, struct loop loop)
{
    const struct instruction *access = &plan->kernel->code.items[site];
    return loop.last && may_be_global(access) &&
           (access->op == OP_ATOMIC || access->flags & FLAG_ORDERED ||
            (plan->live[site] && !address_changes(plan, site, loop)));
}

static bool polls(struct scout_plan *plan)
{
    const struct loop *loops = find_loops(plan);
    plan->live = arena_allocate(&plan->arena, plan->kernel->code.count, sizeof *plan->live);
    find_what_steers(plan, loops);
    for (uint32_t site = 0; site < plan->kernel->code.count; site++)
        EACH_EDGE(edge, plan, site)
            if (may_poll(plan, edge->writer, loops[edge->writer]))
                return true;
    return false;
}

bool kernel_ends_alone(const struct kernel *kernel)
{
    struct scout_plan plan = {.kernel = kernel};
    bool alone = !kernel->problem && !obstacle_of(kernel) && !find_edges(&plan) && !polls(&plan);
    free(plan.edges.items);
    arena_release(&plan.arena);
    return alone;
}
