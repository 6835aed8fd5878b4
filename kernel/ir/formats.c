// What stored bits mean, and which comparisons only ask what class a value is in. Registers are untyped, so both come
// from how values are made and used.
#include "base/table.h"
#include "ieee/number.h"
#include "kernel/ir/passes.h"

#include <stdlib.h>

// Cells that hand bits to each other unchanged.
struct web {
    cell parent;
    enum type made_as, used_as; // float types
    bool made_as_integer;
};

static cell root_of(struct web *webs, cell member)
{
    while (webs[member].parent)
        member = webs[member].parent =
            webs[webs[member].parent].parent ? webs[webs[member].parent].parent : webs[member].parent;
    return member;
}

static void join(const struct kernel *kernel, struct web *webs, struct operand first, struct operand second)
{
    const cell pairs[2][2] = {{first.low, second.low}, {first.high, second.high}};
    for (unsigned i = 0; i < 2; i++) {
        uint64_t bits;
        cell a = root_of(webs, pairs[i][0]), b = root_of(webs, pairs[i][1]);
        if (a && a != b && !kernel_constant(kernel, (struct operand){pairs[i][1], CELL_ZERO}, &bits))
            webs[b].parent = a;
    }
}

static void join_webs(const struct kernel *kernel, struct web *webs)
{
    struct table stores = {0}; // the latest store to each thread-private slot
    LIST_EACH(instruction, kernel->code) {
        for (unsigned source = 0; source < 2; source++)
            if (op_facts[instruction->op].hands_on >> source & 1)
                join(kernel, webs, instruction->results[0], instruction->sources[source]);
        if (op_facts[instruction->op].class != CLASS_MEMORY || instruction->space == SPACE_GLOBAL)
            continue;
        void **store = table_at(&stores, hash_pair(instruction->sources[0].low, (uint64_t)instruction->immediate));
        const struct instruction *latest = *store;
        if (instruction->op == OP_STORE)
            *store = instruction;
        else if (latest && instruction->op == OP_LOAD)
            join(kernel, webs, instruction->results[0], latest->sources[1]);
    }
    table_release(&stores);
}

static enum type format_of(const struct web *web)
{
    return web->made_as || web->made_as_integer ? web->made_as : web->used_as;
}

// Machine code's loads have no types. What it only passes on from shared memory is what all its stores put there.
static void type_shared_loads(const struct kernel *kernel, struct web *webs)
{
    enum type common = TYPE_NONE;
    LIST_EACH(access, kernel->code) {
        uint64_t bits;
        if (access->op != OP_STORE || access->space != SPACE_SHARED ||
            kernel_constant(kernel, access->sources[1], &bits))
            continue;
        enum type format = format_of(&webs[root_of(webs, access->sources[1].low)]);
        if (!format || (common && format != common))
            return;
        common = format;
    }
    LIST_EACH(access, kernel->code) {
        struct web *web = &webs[root_of(webs, access->results[0].low)];
        if (access->op == OP_LOAD && access->space == SPACE_SHARED && !format_of(web))
            web->used_as = common;
    }
}

// What is only passed on from tensor memory is a sum, where the kernel's products have floats of that size.
static void type_tensor_loads(const struct kernel *kernel, struct web *webs)
{
    uint64_t sums = 0;
    LIST_EACH(part, kernel->code)
        sums |= (uint64_t)(part->op == OP_MATRIX_SUM && part->space == SPACE_TENSOR) << part->type;
    LIST_EACH(load, kernel->code) {
        if (load->op != OP_LOAD || load->space != SPACE_TENSOR)
            continue;
        struct web *web = &webs[root_of(webs, load->results[0].low)];
        enum type format = type_bits(load->type) == 16 ? TYPE_F16 : TYPE_F32;
        if (!format_of(web) && sums >> format & 1 && !(sums >> TYPE_S32 & 1))
            web->used_as = format;
    }
}

void infer_formats(struct kernel *kernel)
{
    struct web *webs = allocate(kernel->cell_count, sizeof *webs);
    enum type half = TYPE_NONE;
    join_webs(kernel, webs);
    LIST_EACH(instruction, kernel->code) {
        struct web *result = &webs[root_of(webs, instruction->results[0].low)];
        if (type_is_float(instruction->type)) {
            result->made_as = instruction->type == TYPE_TF32 ? TYPE_F32 : instruction->type;
            webs[root_of(webs, instruction->results[0].high)].made_as = instruction->type;
            half = type_bits(instruction->type) == 16 ? instruction->type : half;
        } else if (!op_facts[instruction->op].hands_on && op_facts[instruction->op].class != CLASS_MEMORY) {
            result->made_as_integer = true;
        }
        for (unsigned source = 0; source < MAX_SOURCES; source++)
            if (type_is_float(instruction_source_type(instruction, source)))
                webs[root_of(webs, instruction->sources[source].low)].used_as =
                    instruction_source_type(instruction, source);
    }
    type_tensor_loads(kernel, webs);
    if (kernel->machine_code)
        type_shared_loads(kernel, webs);
    webs[CELL_ZERO] = (struct web){0};
    for (size_t site = 0; site < kernel->code.count; site++) {
        struct instruction *store = &kernel->code.items[site];
        if (store->op != OP_STORE && store->op != OP_ATOMIC)
            continue;
        bool swaps = store->op == OP_ATOMIC && store->mode == ATOMIC_COMPARE_SWAP;
        const struct web *web = &webs[root_of(webs, store->sources[swaps ? 2 : 1].low)];
        enum type format = format_of(web);
        if (!format && !web->made_as_integer && type_bits(store->type) == 16)
            format = half;
        bool fits = format && !type_is_float(store->type) && type_bits(format) <= type_bits(store->type);
        kernel->sites.items[site].format = fits ? format : store->type;
        // Machine code has no typed stores.
        if (kernel->machine_code && store->op == OP_STORE && fits && type_bits(format) == type_bits(store->type))
            store->type = store->source_type = format;
    }
    free(webs);
}

static bool is_bound_of_finite(struct kernel *kernel, const struct usage *usage, uint32_t site, unsigned source)
{
    const struct instruction *compare = &kernel->code.items[site];
    struct operand operand = compare->sources[source];
    uint32_t origin = origin_of(kernel, usage, site, operand.low);
    if (origin != NO_SITE && kernel->code.items[origin].op == OP_MOVE)
        operand = kernel->code.items[origin].sources[0];
    uint64_t bits;
    return kernel_constant(kernel, operand, &bits) &&
           number_value(compare->source_type, bits) >=
               number_value(compare->source_type, number_largest(compare->source_type, false));
}

void mark_explicit_tests(struct kernel *kernel)
{
    struct usage *usage = count_usage(kernel);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        struct instruction *compare = &kernel->code.items[site];
        if (compare->op != OP_COMPARE || !type_is_float(compare->source_type))
            continue;
        // Equality and orderedness do not ask which operand is the greater.
        bool explicit = !(compare->mode & RELATION_LESS) == !(compare->mode & RELATION_GREATER) ||
                        compare->sources[0].low == compare->sources[1].low;
        // isnan() and isfinite() reach PTX as a magnitude compared with infinity or the largest number.
        for (unsigned source = 0; source < 2 && !explicit; source++) {
            uint32_t other = origin_of(kernel, usage, site, compare->sources[1 - source].low);
            bool magnitude =
                other != NO_SITE &&
                (kernel->code.items[other].op == OP_ABSOLUTE || kernel->code.items[other].op == OP_LOAD) &&
                (kernel->code.items[other].op != OP_LOAD || kernel->code.items[other].space == SPACE_LOCAL);
            explicit = magnitude && is_bound_of_finite(kernel, usage, site, source);
        }
        compare->flags |= explicit ? FLAG_EXPLICIT_TEST : 0;
    }
    free(usage);
}
