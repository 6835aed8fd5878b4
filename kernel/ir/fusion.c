// PTX ISA, "add" and "mul": without a rounding modifier, a multiply and an add may be fused by the assembler.
// This pass lists each add's possible forms. The GPU's output later tells which one it got.
#include "kernel/ir/passes.h"

#include <stdlib.h>

struct product {
    uint32_t site; // NO_SITE when the operand is no fusable product
    bool negated;
};

static bool is_fusable_sum(const struct instruction *instruction)
{
    return (instruction->op == OP_ADD || instruction->op == OP_SUBTRACT) && instruction->flags & FLAG_FUSABLE;
}

// An approximate division is a product with the divisor's reciprocal.
static bool ends_in_fusable_multiply(const struct instruction *instruction)
{
    return (instruction->op == OP_MULTIPLY && instruction->flags & FLAG_FUSABLE) ||
           (instruction->op == OP_DIVIDE && instruction->flags & FLAG_APPROXIMATE);
}

// Packed pairs reach their consumer through a pack and an unpack, each an OP_PERMUTE.
static uint32_t origin_of_half(struct kernel *kernel, const struct usage *usage, uint32_t site, cell read)
{
    enum { DEPTH = 4 };
    bool high = false;
    for (unsigned step = 0; step < DEPTH; step++) {
        site = origin_of(kernel, usage, site, read);
        uint64_t selector;
        if (site == NO_SITE || kernel->code.items[site].op != OP_PERMUTE ||
            !kernel_constant(kernel, kernel->code.items[site].sources[2], &selector))
            return site;
        if (selector != PACK_HALVES && selector != HIGH_HALF)
            return site;
        read = kernel->code.items[site].sources[selector == PACK_HALVES && high].low;
        high = selector == HIGH_HALF;
    }
    kernel->limit = LIMIT_ORIGIN;
    return NO_SITE;
}

static struct product product_of(struct kernel *kernel, const struct usage *usage, uint32_t site, unsigned source)
{
    const struct instruction *code = kernel->code.items, *sum = &code[site];
    struct product product = {origin_of_half(kernel, usage, site, sum->sources[source].low), false};
    if (product.site != NO_SITE && code[product.site].op == OP_NEGATE && code[product.site].type == sum->type)
        product =
            (struct product){origin_of_half(kernel, usage, product.site, code[product.site].sources[0].low), true};
    if (product.site == NO_SITE)
        return product;
    const struct instruction *multiply = &code[product.site];
    if (!ends_in_fusable_multiply(multiply) || multiply->type != sum->type || multiply->flags & FLAG_SATURATE ||
        (multiply->flags ^ sum->flags) & FLAG_FLUSH)
        product.site = NO_SITE;
    return product;
}

// The instructions that take one site's place, the original last.
struct expansion {
    unsigned count;
    struct instruction before[2];
    unsigned sums; // fusable adds that read this product
};

// A factor that is written more than once may be gone when the add runs, so the multiply reads a copy.
static void keep_factors(struct kernel *kernel, const struct usage *usage, uint32_t site, struct expansion *expansion)
{
    struct instruction *multiply = &kernel->code.items[site];
    for (unsigned i = 0; i < 2; i++) {
        if (usage[multiply->sources[i].low].writes <= 1)
            continue;
        struct operand copy = kernel_new_cells(kernel, multiply->type);
        expansion->before[expansion->count++] = (struct instruction){.op = OP_MOVE,
                                                                     .type = multiply->type,
                                                                     .source_type = multiply->type,
                                                                     .guard = multiply->guard,
                                                                     .guard_negated = multiply->guard_negated,
                                                                     .results = {copy},
                                                                     .sources = {multiply->sources[i]}};
        multiply->sources[i] = copy;
    }
}

static void write_form(struct kernel *kernel, struct fusion *fusion, unsigned source, struct product product)
{
    const struct instruction *sum = &kernel->code.items[fusion->site], *multiply = &kernel->code.items[product.site];
    struct instruction *negation = &fusion->forms[1 + source][0], *fused = &fusion->forms[1 + source][1];
    *fused = *sum;
    fused->op = multiply->op == OP_DIVIDE ? OP_DIVIDE_ADD : OP_MULTIPLY_ADD;
    fused->flags |= multiply->flags & (FLAG_APPROXIMATE | FLAG_FULL_RANGE);
    fused->mode = multiply->mode;
    fused->sources[0] = multiply->sources[0];
    fused->sources[1] = multiply->sources[1];
    fused->sources[2] = sum->sources[1 - source];
    bool subtracts = sum->op == OP_SUBTRACT;
    bool negate_product = product.negated != (subtracts && source == 1), negate_addend = subtracts && source == 0;
    if (negate_product && negate_addend)
        return;
    fusion->possible[1 + source] = true;
    if (!negate_product && !negate_addend)
        return;
    struct operand *negated = &fused->sources[negate_product ? 0 : 2];
    *negation =
        (struct instruction){.op = OP_NEGATE, .type = sum->type, .source_type = sum->type, .sources = {*negated}};
    negation->results[0] = *negated = kernel_new_cells(kernel, sum->type);
}

// Puts each expansion's instructions before their site. The first takes the site's number, which branches name.
static void expand(struct kernel *kernel, const struct expansion *expansions)
{
    uint32_t count = (uint32_t)kernel->code.count, *moved_to = allocate(count, sizeof *moved_to);
    LIST(uint32_t) order = {0};
    for (uint32_t site = 0; site < count; site++) {
        LIST_ADD(order, site);
        moved_to[site] = site;
        struct instruction original = kernel->code.items[site];
        struct site facts = kernel->sites.items[site];
        for (unsigned i = 0; i < expansions[site].count; i++) {
            kernel->code.items[moved_to[site]] = expansions[site].before[i];
            moved_to[site] = (uint32_t)kernel->code.count;
            LIST_ADD(order, moved_to[site]);
            LIST_ADD(kernel->code, original);
            LIST_ADD(kernel->sites, facts);
        }
    }
    LIST_EACH(fusion, kernel->fusions)
        fusion->site = moved_to[fusion->site];
    LIST_EACH(routine, kernel->routines)
        for (unsigned i = 0; i < routine->argument_count; i++)
            if (routine->arguments[i].site != NO_SITE)
                routine->arguments[i].site = moved_to[routine->arguments[i].site];
    reorder_sites(kernel, order.items, order.count);
    free(order.items);
    free(moved_to);
}

void find_fusions(struct kernel *kernel)
{
    struct usage *usage = count_usage(kernel);
    struct expansion *expansions = allocate(kernel->code.count, sizeof *expansions);
    struct candidate {
        uint32_t site;
        struct product products[2];
    };
    LIST(struct candidate) candidates = {0};
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (!is_fusable_sum(&kernel->code.items[site]))
            continue;
        struct candidate candidate = {site, {product_of(kernel, usage, site, 0), product_of(kernel, usage, site, 1)}};
        for (unsigned i = 0; i < 2; i++)
            if (candidate.products[i].site != NO_SITE)
                expansions[candidate.products[i].site].sums++;
        if (candidate.products[0].site != NO_SITE || candidate.products[1].site != NO_SITE)
            LIST_ADD(candidates, candidate);
    }
    for (uint32_t site = 0; site < kernel->code.count; site++)
        if (expansions[site].sums)
            keep_factors(kernel, usage, site, &expansions[site]);

    const struct instruction nothing = {.op = OP_MOVE, .type = TYPE_U32, .source_type = TYPE_U32};
    LIST_EACH(candidate, candidates) {
        struct fusion fusion = {.site = candidate->site, .possible = {true}};
        for (unsigned form = 0; form < FUSION_FORMS; form++) {
            fusion.forms[form][0] = nothing;
            fusion.forms[form][1] = kernel->code.items[fusion.site];
        }
        for (unsigned source = 2; source--;) {
            struct product product = candidate->products[source];
            if (product.site == NO_SITE)
                continue;
            write_form(kernel, &fusion, source, product);
            // The first guess: a product is fused when that makes the multiply unnecessary.
            cell result = kernel->code.items[product.site].results[0].low;
            if (fusion.possible[1 + source] &&
                usage[result].reads <= expansions[product.site].sums * usage[result].writes)
                fusion.chosen = 1 + source;
        }
        expansions[fusion.site] = (struct expansion){1, {nothing}, 0};
        LIST_ADD(kernel->fusions, fusion);
    }
    if (candidates.count)
        expand(kernel, expansions);
    for (size_t i = 0; i < kernel->fusions.count; i++)
        kernel_choose_fusion(kernel, i, kernel->fusions.items[i].chosen);
    free(candidates.items);
    free(expansions);
    free(usage);
}

void kernel_choose_fusion(struct kernel *kernel, size_t index, unsigned form)
{
    struct fusion *fusion = &kernel->fusions.items[index];
    fusion->chosen = form;
    kernel->code.items[fusion->site - 1] = fusion->forms[form][0];
    kernel->code.items[fusion->site] = fusion->forms[form][1];
}
