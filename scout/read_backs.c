// A scout drops the kernel's stores, so where the kernel loads one back, the scout computes with a stale value. That
// cannot make it stray (safety.c), but its silence then proves nothing. This has it notice, in every launch.
//
// A thread keeps the span of the addresses that it has stored to in each array. A load within a span is stale, unless
// its value is handed over in registers. What other threads have stored it cannot know, so a load that may follow a
// store and then a barrier is stale if both go through one pointer.
#include "scout/plan.h"

enum fact {
    AFTER_STORE = 1 << 0,
    AFTER_OTHERS = 1 << 1, // a store and then a barrier may have come before it
    BEFORE_LOAD = 1 << 2   // that is watched
};

enum { ROOT_SEARCH_SITES = 64 };

// One that steers has a check of its own, and a math function reads only its tables.
static bool is_watched_load(const struct scout_plan *plan, uint32_t site)
{
    return plan->kernel->code.items[site].op == OP_LOAD && plan->live[site] && plan->reaches_global[site] &&
           !plan->checks[site] && plan->order[site] & AFTER_STORE &&
           !(plan->kernel->sites.items[site].routine && has_only_variable_bases(plan, site));
}

static bool spread(struct scout_plan *plan, uint32_t site)
{
    const struct instruction *instruction = &plan->kernel->code.items[site];
    uint8_t *order = plan->order;
    bool waits = instruction->op == OP_BARRIER || instruction->op == OP_WARP_BARRIER, grew = false;
    unsigned onward = order[site] & (AFTER_STORE | AFTER_OTHERS);
    onward |= is_global_store(plan, site) ? AFTER_STORE : waits && onward ? AFTER_OTHERS : 0;
    uint32_t next[2];
    for (unsigned i = successors_of(instruction, site, next); i--;) {
        unsigned back = is_watched_load(plan, site) ? BEFORE_LOAD : order[next[i]] & BEFORE_LOAD;
        grew |= onward & ~order[next[i]] || back & ~order[site];
        order[next[i]] |= (uint8_t)onward;
        order[site] |= (uint8_t)back;
    }
    return grew;
}

// The nearest load of a pointer that the access's address comes from, or else the access.
static uint32_t root_of(const struct scout_plan *plan, uint32_t access)
{
    uint32_t queue[ROOT_SEARCH_SITES] = {access};
    for (unsigned at = 0, count = 1; at < count; at++) {
        const struct instruction *instruction = &plan->kernel->code.items[queue[at]];
        if (at && instruction->op == OP_LOAD && type_bits(instruction->type) == 64)
            return queue[at];
        EACH_EDGE(edge, plan, queue[at])
            if (count < ROOT_SEARCH_SITES && edge->source < (!at ? 1 : instruction->op == OP_LOAD ? 0 : GUARD_SOURCE))
                queue[count++] = edge->writer;
    }
    return access;
}

// Arrays that share a span only make a scout doubt itself without need.
static void choose_spans(struct scout_plan *plan)
{
    uint64_t arrays[MAX_SPANS];
    plan->span_count = 0;
    for (uint32_t site = 0; site < plan->kernel->code.count; site++) {
        if (!is_global_store(plan, site) || !(plan->order[site] & BEFORE_LOAD))
            continue;
        uint64_t array = plan->site_bases[site] ? plan->site_bases[site] : hash_pair(root_of(plan, site), 0);
        unsigned span = 0;
        while (span < MIN(plan->span_count, MAX_SPANS - 1) && arrays[span] != array)
            span++;
        arrays[span] = array;
        plan->span_count = MAX(plan->span_count, span + 1);
        plan->spans[site] = (uint8_t)(span + 1);
        plan->spanned_bases |= plan->site_bases[site];
        plan->spans_unknown_base |= !plan->site_bases[site];
    }
}

void watch_read_backs(struct scout_plan *plan)
{
    uint32_t sites = (uint32_t)plan->kernel->code.count;
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t site = 0; site < sites; site++)
            grew |= spread(plan, site);
        for (uint32_t site = sites; site--;)
            grew |= spread(plan, site);
    }
    choose_spans(plan);
}

void write_spans_entry(struct scout_plan *plan)
{
    put(plan, ".reg .b32 %%stale;\n.reg .b64 %%low<%d>, %%high<%d>;\nmov.b32 %%stale, %d", MAX_SPANS, MAX_SPANS,
        plan->always_stale);
    for (unsigned span = 0; span < plan->span_count; span++)
        put(plan, "mov.b64 %%low%u, -1;\nmov.b64 %%high%u, 0", span, span);
}

void write_span(struct scout_plan *plan, uint32_t site)
{
    const struct instruction *store = &plan->kernel->code.items[site];
    unsigned span = plan->spans[site] - 1U;
    write_plain_address(plan, store);
    put(plan, "min.u64 %%low%u, %%low%u, %%a64;\nadd.u64 %%a64, %%a64, %u;\nmax.u64 %%high%u, %%high%u, %%a64", span,
        span, type_size(store->type), span, span);
}

static void write_shared_pointer_test(struct scout_plan *plan, base_set loaded)
{
    if (loaded & plan->spanned_bases || (!loaded && plan->spans_unknown_base)) {
        put(plan, "mov.b32 %%stale, 1");
        return;
    }
    EACH_BASE(i, loaded)
        EACH_BASE(other, plan->spanned_bases)
            if (!plan->bases[i].is_variable && !plan->bases[other].is_variable)
                put(plan,
                    "ld.param.u64 %%t64, [arguments + %u];\nld.param.u64 %%d64, [arguments + %u];\n"
                    "setp.eq.u64 %%q, %%t64, %%d64;\n@%%q mov.b32 %%stale, 1",
                    plan->bases[i].index, plan->bases[other].index);
}

void write_staleness_test(struct scout_plan *plan, uint32_t site)
{
    const struct instruction *load = &plan->kernel->code.items[site];
    if (!plan->span_count || !is_watched_load(plan, site))
        return;
    if (plan->order[site] & AFTER_OTHERS)
        write_shared_pointer_test(plan, plan->site_bases[site]);
    write_plain_address(plan, load);
    put(plan, "add.u64 %%b64, %%a64, %u;\nsetp.ne.u32 %%p, %%v0, 0", type_size(load->type));
    for (unsigned span = 0; span < plan->span_count; span++)
        put(plan, "setp.gt.u64 %%q, %%b64, %%low%u;\nsetp.lt.and.u64 %%q, %%a64, %%high%u, %%q;\nor.pred %%p, %%p, %%q",
            span, span);
    unsigned handover = handover_of(plan, site);
    if (handover < plan->request->read_back_count)
        put(plan, "setp.ne.and.u64 %%p, %%a64, %%kept_at%u, %%p", handover);
    put(plan, "@%%p mov.b32 %%stale, 1");
}
