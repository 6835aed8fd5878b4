// Which site's result each source may be, and so which sites a scout needs.
#include "scout/plan.h"

#include <stdlib.h>

static const uint64_t MAX_SEARCH_STEPS = UINT64_C(1) << 28;
// A covering write that is further away is not used, which only adds edges.
enum { COVER_REACH = 256 };

struct search {
    struct scout_plan *plan;
    struct usage *usage;
    uint32_t *first_jump, *next_jump; // the branches to each site, as chains of 1 + a site
    uint32_t *visited, stamp;
    LIST(uint32_t) pending;
    uint64_t steps;
};

static void visit_predecessors(struct search *search, uint32_t site)
{
    const struct kernel *kernel = search->plan->kernel;
    if (site && falls_through(&kernel->code.items[site - 1]))
        LIST_ADD(search->pending, site - 1);
    for (uint32_t jump = search->first_jump[site]; jump; jump = search->next_jump[jump - 1])
        LIST_ADD(search->pending, jump - 1);
}

// The nearest earlier write under the site's own guard, with no way in and no change of that guard between; or NO_SITE.
// Every lane that runs the site has run it, so it hides all older values. Machine code reuses registers in this way.
static uint32_t covering_write(const struct search *search, uint32_t site, cell name)
{
    const struct instruction *code = search->plan->kernel->code.items, *reader = &code[site];
    for (uint32_t at = site; reader->guard && at && site - at < COVER_REACH && !search->first_jump[at];) {
        if (instruction_writes(&code[--at], reader->guard))
            break;
        if (instruction_writes(&code[at], name) && code[at].guard == reader->guard &&
            code[at].guard_negated == reader->guard_negated)
            return at;
    }
    return NO_SITE;
}

static void add_edges(struct search *search, uint32_t site, unsigned source, cell name)
{
    struct scout_plan *plan = search->plan;
    if (search->usage[name].writes == 1)
        LIST_ADD(plan->edges, (struct edge){search->usage[name].writer, source});
    if (search->usage[name].writes <= 1)
        return;
    uint32_t cover = source == GUARD_SOURCE ? NO_SITE : covering_write(search, site, name);
    search->stamp++;
    visit_predecessors(search, site);
    while (search->pending.count) {
        uint32_t at = search->pending.items[--search->pending.count];
        const struct instruction *instruction = &plan->kernel->code.items[at];
        if (search->visited[at] == search->stamp)
            continue;
        search->visited[at] = search->stamp;
        search->steps++;
        bool writes = instruction_writes(instruction, name);
        if (writes)
            LIST_ADD(plan->edges, (struct edge){at, source});
        bool left_block = name >= plan->kernel->first_temporary && plan->kernel->sites.items[at].leads;
        if ((!writes || instruction->guard) && !left_block && at != cover)
            visit_predecessors(search, at);
    }
}

const char *find_edges(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    struct arena *arena = &plan->arena;
    uint32_t sites = (uint32_t)kernel->code.count;
    struct search search = {plan, count_usage(kernel), arena_allocate(arena, sites + 1, sizeof(uint32_t)),
                            arena_allocate(arena, sites, sizeof(uint32_t)),
                            .visited = arena_allocate(arena, sites, sizeof(uint32_t))};
    for (uint32_t site = 0; site < sites; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        if (instruction->op == OP_BRANCH) {
            search.next_jump[site] = search.first_jump[instruction->immediate];
            search.first_jump[instruction->immediate] = site + 1;
        }
    }
    plan->first_edge = arena_allocate(arena, sites + 1, sizeof *plan->first_edge);
    for (uint32_t site = 0; site < sites && search.steps < MAX_SEARCH_STEPS; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        add_edges(&search, site, GUARD_SOURCE, instruction->guard);
        for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++) {
            add_edges(&search, site, i, instruction->sources[i].low);
            add_edges(&search, site, i, instruction->sources[i].high);
        }
        plan->first_edge[site + 1] = (uint32_t)plan->edges.count;
    }
    free(search.pending.items);
    free(search.usage);
    return search.steps < MAX_SEARCH_STEPS ? NULL : "it is too large to analyse";
}

static bool need_sources(struct scout_plan *plan, uint32_t site, unsigned sources)
{
    bool grew = false;
    EACH_EDGE(edge, plan, site)
        if (sources >> edge->source & 1 && !plan->live[edge->writer])
            grew = plan->live[edge->writer] = true;
    return grew;
}

static size_t count_live(const struct scout_plan *plan)
{
    size_t count = 0;
    for (size_t site = 0; site < plan->kernel->code.count; site++)
        count += plan->live[site];
    return count;
}

// Global stores are never live. Others are once anything that they may have written is loaded.
bool find_live_sites(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    size_t before = count_live(plan);
    for (uint32_t site = 0; site < kernel->code.count; site++)
        if (plan->checks[site] || plan->spans[site])
            need_sources(plan, site, 1U << GUARD_SOURCE | 1);
    LIST_EACH(test, plan->tests) {
        bool needs_result = test->source == RESULT_SOURCE;
        plan->live[test->site] |= needs_result;
        need_sources(plan, test->site, 1U << GUARD_SOURCE | 1U << test->source);
    }
    unsigned loaded = 0;
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned i = 0; i < plan->request->read_back_count; i++)
            if (plan->live[plan->request->read_backs[i].load])
                grew |= need_sources(plan, plan->request->read_backs[i].store, ~0U);
        for (uint32_t site = (uint32_t)kernel->code.count; site-- > 0;) {
            const struct instruction *instruction = &kernel->code.items[site];
            enum op op = instruction->op;
            unsigned spaces = instruction->space == SPACE_GENERIC  ? 1U << SPACE_SHARED | 1U << SPACE_LOCAL
                              : instruction->space == SPACE_GLOBAL ? 0
                                                                   : 1U << instruction->space;
            bool stores = op == OP_STORE || op == OP_ATOMIC;
            plan->live[site] |= (op_facts[op].class == CLASS_CONTROL && op != OP_PRINT) || op == OP_WARP_BARRIER ||
                                (stores && loaded & spaces) || plan->request->keeps_stores;
            if (!plan->live[site])
                continue;
            grew |= need_sources(plan, site, op == OP_PRINT ? 0 : ~0U);
            if (op == OP_LOAD || op == OP_ATOMIC) {
                grew |= (spaces & ~loaded) != 0;
                loaded |= spaces;
            }
        }
    }
    return count_live(plan) > before;
}
