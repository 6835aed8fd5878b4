// A running maximum starts from an infinity that the code supplies, and would raise a flag in every thread. It needs no
// test for one if all else that it can hold is tested where it meets the maximum.
#include "scout/plan.h"

enum { MOST_SITES = 256 };

// Where an operand's bits come from.
struct roots {
    uint32_t sites[MOST_SITES], count; // those that only move bits too
    bool is_seeded, is_cut;
};

// In one of the float types, or as the high word of a double.
static bool looks_infinite(uint64_t bits)
{
    uint64_t low = bits & INT32_MAX, half = bits & INT16_MAX;
    return (bits >> 32 & INT32_MAX) == 0x7ff00000 || low == 0x7ff00000 || low == 0x7f800000 || half == 0x7f80 ||
           half == 0x7c00;
}

// The sources that it hands on; none for a root. Machine code widens a bf16 by a shift or a product.
static unsigned handed_on(const struct instruction *instruction)
{
    enum op op = instruction->op;
    bool widens = op == OP_SHIFT_LEFT || (op == OP_MULTIPLY && !type_is_float(instruction->type)) ||
                  (op == OP_CONVERT && type_bits(instruction->type) >= type_bits(instruction->source_type));
    return op_has(op, IS_EXTREME) ? 3 : widens ? 1 : op_facts[op].hands_on;
}

static void add_writers(const struct scout_plan *plan, struct roots *roots, uint32_t site, unsigned sources)
{
    uint64_t bits;
    for (unsigned source = 0; source < MAX_SOURCES; source++)
        roots->is_seeded |= sources >> source & 1 &&
                            kernel_constant(plan->kernel, plan->kernel->code.items[site].sources[source], &bits) &&
                            looks_infinite(bits);
    EACH_EDGE(edge, plan, site) {
        uint32_t at = 0;
        while (at < roots->count && roots->sites[at] != edge->writer)
            at++;
        if (!(sources >> edge->source & 1) || at < roots->count)
            continue;
        roots->is_cut |= at == MOST_SITES;
        if (at < MOST_SITES)
            roots->sites[roots->count++] = edge->writer;
    }
}

static void find_roots(const struct scout_plan *plan, struct roots *roots, uint32_t site, unsigned source)
{
    roots->count = 0;
    roots->is_seeded = roots->is_cut = false;
    add_writers(plan, roots, site, 1U << source);
    for (uint32_t at = 0; at < roots->count && !roots->is_cut; at++)
        add_writers(plan, roots, roots->sites[at], handed_on(&plan->kernel->code.items[roots->sites[at]]));
}

uint8_t *find_seeded_operands(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    uint8_t *seeded = arena_allocate(&plan->arena, kernel->code.count, 1);
    bool *tested = arena_allocate(&plan->arena, kernel->code.count, sizeof *tested);
    struct roots roots;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        if (!is_choice(instruction) || !type_is_float(instruction->source_type) || kernel->sites.items[site].routine)
            continue;
        for (unsigned source = 0; source < 2; source++) {
            find_roots(plan, &roots, site, source);
            seeded[site] |= (uint8_t)((roots.is_seeded && !roots.is_cut) << source);
            for (uint32_t i = 0; i < roots.count && !(seeded[site] >> source & 1); i++)
                tested[roots.sites[i]] = true;
        }
    }
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        for (unsigned source = 0; source < 2; source++) {
            if (!(seeded[site] >> source & 1))
                continue;
            find_roots(plan, &roots, site, source);
            for (uint32_t i = 0; i < roots.count; i++)
                if (!tested[roots.sites[i]] && !handed_on(&kernel->code.items[roots.sites[i]]))
                    seeded[site] &= (uint8_t) ~(1U << source);
        }
    }
    return seeded;
}
