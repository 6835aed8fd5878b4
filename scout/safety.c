// A scout drops the kernel's global stores, so a load may give it a stale value. That is harmless unless the value
// steers: decides an address, or whether an access, a meeting of threads or another turn of a loop takes place.
//
// This finds, from the code alone, the loads that steer and may follow a store, and the stores that they may follow.
// The scout checks those on every launch (write_guard.c), and stops before it could go another way than the kernel.
#include "scout/plan.h"

enum { MAX_REGION_STEPS = 1 << 28, ALL_SOURCES = (1 << MAX_SOURCES) - 1 };

enum fact {
    PRIVATE = 1 << 0,      // its result points into shared or local memory
    AFTER_STORE = 1 << 1,  // a global store of the block may have come before it
    BEFORE_CHECK = 1 << 2, // a checked load of the block may come after it
    STEERS = 1 << 3,       // its result does
    MUST_RUN_ALIKE = 1 << 4
};

struct analysis {
    struct scout_plan *plan;
    const struct instruction *code;
    uint32_t sites;
    uint8_t *facts;                         // by site, and one more
    uint8_t shared_facts;                   // AFTER_STORE and BEFORE_CHECK, as threads pass them on wherever they meet
    bool places[PRIVATE_PLACES], any_local; // the private memory that steers
    bool steers_across_threads, grew;
    uint32_t *visited, *pending, stamp;
    uint64_t steps;
};

static void add(struct analysis *analysis, uint8_t *facts, unsigned more)
{
    analysis->grew |= (more & ~*facts) != 0;
    *facts |= (uint8_t)more;
}

static void raise_flag(struct analysis *analysis, bool *flag)
{
    analysis->grew |= !*flag;
    *flag = true;
}

static bool is_private_source(const struct analysis *analysis, uint32_t site, unsigned source)
{
    uint64_t window;
    if (kernel_constant(analysis->plan->kernel, (struct operand){analysis->code[site].sources[source].high, CELL_ZERO},
                        &window))
        return window == WINDOW_SHARED || window == WINDOW_LOCAL;
    bool any = false;
    EACH_EDGE(edge, analysis->plan, site) {
        if (edge->source == source && !(analysis->facts[edge->writer] & PRIVATE))
            return false;
        any |= edge->source == source;
    }
    return any;
}

static void find_private_addresses(struct analysis *analysis)
{
    for (uint32_t site = 0; site < analysis->sites; site++) {
        enum op op = analysis->code[site].op;
        if (type_bits(analysis->code[site].type) == 64 && (op == OP_MOVE || op == OP_ADD) &&
            (is_private_source(analysis, site, 0) || (op == OP_ADD && is_private_source(analysis, site, 1))))
            analysis->facts[site] |= PRIVATE;
    }
}

static bool reaches_global(const struct analysis *analysis, uint32_t site)
{
    const struct instruction *access = &analysis->code[site];
    return may_be_global(access) && (access->space == SPACE_GLOBAL || !is_private_source(analysis, site, 0));
}

static bool stores_globally(const struct analysis *analysis, uint32_t site)
{
    return analysis->code[site].op != OP_LOAD && reaches_global(analysis, site);
}

static void spread_order(struct analysis *analysis, uint32_t site)
{
    uint8_t *facts = &analysis->facts[site];
    uint32_t next[2];
    if (is_meeting(&analysis->code[site])) {
        add(analysis, &analysis->shared_facts, *facts & (AFTER_STORE | BEFORE_CHECK));
        add(analysis, facts, analysis->shared_facts);
    }
    for (unsigned i = successors_of(&analysis->code[site], site, next); i--;) {
        add(analysis, &analysis->facts[next[i]], stores_globally(analysis, site) ? AFTER_STORE : *facts & AFTER_STORE);
        add(analysis, facts, analysis->facts[next[i]] & BEFORE_CHECK);
    }
}

static void steer_by(struct analysis *analysis, uint32_t site, unsigned sources)
{
    add(analysis, &analysis->facts[site], MUST_RUN_ALIKE);
    EACH_EDGE(edge, analysis->plan, site)
        if (edge->source == GUARD_SOURCE || sources >> edge->source & 1)
            add(analysis, &analysis->facts[edge->writer], STEERS);
}

// Whether a site that must run alike lies between a conditional branch or exit and the site where its ways meet again.
static bool decides_what_runs(struct analysis *analysis, uint32_t fork)
{
    uint32_t rejoin = analysis->code[fork].op == OP_BRANCH ? analysis->plan->kernel->sites.items[fork].rejoin : NO_SITE;
    uint32_t count = 0, next[2];
    analysis->stamp++;
    for (analysis->pending[count++] = fork; count && analysis->steps++ < MAX_REGION_STEPS;) {
        uint32_t site = analysis->pending[--count];
        if (analysis->facts[site] & MUST_RUN_ALIKE)
            return true;
        for (unsigned i = successors_of(&analysis->code[site], site, next); i--;) {
            if (next[i] != rejoin && next[i] < analysis->sites && analysis->visited[next[i]] != analysis->stamp)
                analysis->pending[count++] = next[i];
            analysis->visited[next[i]] = analysis->stamp;
        }
    }
    return count;
}

static void check_at(struct analysis *analysis, uint32_t site, enum check check)
{
    analysis->grew |= !analysis->plan->checks[site];
    analysis->plan->checks[site] = check;
    steer_by(analysis, site, 1);
}

static bool steers_through(const struct analysis *analysis, const struct instruction *store)
{
    unsigned place = private_place(analysis->plan->kernel, store);
    bool local = analysis->places[PLACE_LOCAL] || (place < PLACE_LOCAL ? analysis->places[place] : analysis->any_local);
    return (store->space != SPACE_LOCAL && analysis->places[PLACE_SHARED]) || (store->space != SPACE_SHARED && local);
}

static void follow_private_memory(struct analysis *analysis, uint32_t site)
{
    const struct instruction *access = &analysis->code[site];
    if (access->op != OP_LOAD && steers_through(analysis, access))
        steer_by(analysis, site, ALL_SOURCES);
    if (access->op == OP_STORE || !(analysis->facts[site] & STEERS))
        return;
    if (access->space != SPACE_LOCAL)
        raise_flag(analysis, &analysis->places[PLACE_SHARED]);
    if (access->space != SPACE_SHARED) {
        raise_flag(analysis, &analysis->places[private_place(analysis->plan->kernel, access)]);
        raise_flag(analysis, &analysis->any_local);
    }
}

static bool result_is_used(const struct scout_plan *plan, uint32_t site)
{
    for (uint32_t reader = 0; reader < plan->kernel->code.count; reader++)
        EACH_EDGE(edge, plan, reader)
            if (edge->writer == site && plan->live[reader])
                return true;
    return false;
}

// Whatever its argument, a math function reads only its own table and stack, and its loops end.
static bool is_safe_in_routine(const struct analysis *analysis, uint32_t site)
{
    const struct scout_plan *plan = analysis->plan;
    const struct instruction *instruction = &analysis->code[site];
    return plan->kernel->sites.items[site].routine &&
           (instruction->op == OP_BRANCH || instruction->space == SPACE_LOCAL ||
            (instruction->op == OP_LOAD && has_only_variable_bases(plan, site)));
}

static void analyse_access(struct analysis *analysis, uint32_t site)
{
    const struct instruction *access = &analysis->code[site];
    unsigned facts = analysis->facts[site];
    uint64_t offset;
    if (stores_globally(analysis, site) && facts & BEFORE_CHECK && !analysis->plan->checks[site])
        check_at(analysis, site, CHECK_STORE);
    if (!analysis->plan->live[site])
        return;
    bool fixed = access->space > SPACE_GLOBAL && kernel_constant(analysis->plan->kernel, access->sources[0], &offset);
    if (!fixed && !is_safe_in_routine(analysis, site))
        steer_by(analysis, site, 1);
    if (access->space != SPACE_GLOBAL && access->space != SPACE_PARAMETER)
        follow_private_memory(analysis, site);
    if (access->op == OP_LOAD && facts & STEERS && facts & AFTER_STORE && !analysis->plan->checks[site] &&
        reaches_global(analysis, site)) {
        check_at(analysis, site, CHECK_LOAD);
        add(analysis, &analysis->facts[site], BEFORE_CHECK);
    }
}

static void analyse_site(struct analysis *analysis, uint32_t site)
{
    const struct instruction *instruction = &analysis->code[site];
    enum op op = instruction->op;
    enum op_class class = op_facts[op].class;
    spread_order(analysis, site);
    if (analysis->facts[site] & STEERS) {
        steer_by(analysis, site, ALL_SOURCES);
        analysis->steers_across_threads |= is_meeting(instruction);
    }
    if (class == CLASS_MEMORY)
        analyse_access(analysis, site);
    else if (is_meeting(instruction) && analysis->plan->live[site])
        steer_by(analysis, site, op == OP_BARRIER ? 3 : 1);
    else if ((op == OP_BRANCH && instruction->immediate <= site && !is_safe_in_routine(analysis, site)) ||
             ((op == OP_BRANCH || op == OP_EXIT || op == OP_STOP) && instruction->guard &&
              !(analysis->facts[site] & MUST_RUN_ALIKE) && decides_what_runs(analysis, site)))
        steer_by(analysis, site, 0);
}

// What other blocks store, and when, a scout cannot know. Through a generic address, that is settled as it runs.
static const char *refusal_at(struct analysis *analysis, uint32_t site)
{
    const struct instruction *instruction = &analysis->code[site];
    enum op op = instruction->op;
    if (op == OP_SPECIAL && instruction->mode >= SPECIAL_SITE)
        return "it reads a clock, or asks where it runs";
    if (!reaches_global(analysis, site) ||
        !(op == OP_ATOMIC ? instruction->space == SPACE_GLOBAL || result_is_used(analysis->plan, site)
                          : op == OP_LOAD && instruction->flags & FLAG_ORDERED))
        return NULL;
    check_at(analysis, site, CHECK_PRIVATE);
    return instruction->space == SPACE_GENERIC ? NULL
           : op == OP_ATOMIC                   ? "it goes by what a global atomic returns"
                                               : "its blocks hand each other values";
}

// A thread that stops, or reaches a trap, leaves the others without its values. They have to stop too.
static const char *plan_stops(const struct analysis *analysis)
{
    struct scout_plan *plan = analysis->plan;
    bool traps = false, meets = false, counts_threads = false;
    for (uint32_t site = 0; site < analysis->sites; site++) {
        const struct instruction *instruction = &analysis->code[site];
        uint64_t count = 1;
        plan->scout.may_stop |= plan->checks[site] != CHECK_NONE;
        traps |= instruction->op == OP_STOP;
        meets |= plan->live[site] && is_meeting(instruction);
        counts_threads |= instruction->op == OP_BARRIER &&
                          !(kernel_constant(plan->kernel, instruction->sources[1], &count) && !count);
    }
    if (counts_threads && (plan->scout.may_stop || traps))
        return "it may have to stop early, while other threads wait at a barrier that counts them";
    plan->scout.may_stop |= traps && meets && (analysis->steers_across_threads || analysis->places[PLACE_SHARED]);
    plan->stops_together = plan->scout.may_stop && meets;
    return NULL;
}

const char *check_safety(struct scout_plan *plan)
{
    uint32_t sites = (uint32_t)plan->kernel->code.count;
    struct analysis *analysis = arena_allocate(&plan->arena, 1, sizeof *analysis);
    *analysis = (struct analysis){plan,
                                  plan->kernel->code.items,
                                  sites,
                                  arena_allocate(&plan->arena, sites + 1, 1),
                                  .visited = arena_allocate(&plan->arena, sites + 1, sizeof(uint32_t)),
                                  .pending = arena_allocate(&plan->arena, sites + 1, sizeof(uint32_t))};
    find_private_addresses(analysis);
    find_bases(plan);
    for (uint32_t site = 0; site < sites; site++)
        plan->reaches_global[site] = reaches_global(analysis, site);
    // A checked or spanned store needs its address, which may bring in more loads.
    do {
        analysis->grew = false;
        for (uint32_t site = 0; site < sites; site++) {
            const char *refusal = plan->live[site] && !plan->checks[site] ? refusal_at(analysis, site) : NULL;
            if (refusal)
                return refusal;
            spread_order(analysis, site);
        }
        for (uint32_t site = sites; site--;)
            analyse_site(analysis, site);
        if (!analysis->grew && !plan->always_stale)
            watch_read_backs(plan);
        analysis->grew |= find_live_sites(plan);
    } while (analysis->grew && analysis->steps < MAX_REGION_STEPS);
    return analysis->steps < MAX_REGION_STEPS ? plan_stops(analysis) : "it is too large to analyse";
}
