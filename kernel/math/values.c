#include "kernel/math/values.h"

#include "base/table.h"
#include "ieee/format.h"
#include "kernel/ir/passes.h"

#include <stdlib.h>

// Beyond this a copy is a value of its own, which can only keep a call from being recognised.
enum { COPY_CHAIN = 64 };

static cell half_of(struct operand operand, unsigned high)
{
    return high ? operand.high : operand.low;
}

static bool is_constant_root(const struct values *values, cell root, uint64_t *bits)
{
    return kernel_constant(values->kernel, (struct operand){root, CELL_ZERO}, bits);
}

// A key for the slot of a frame that an access touches: a register that is set once, and an offset. 0 for others.
static uint64_t slot_of(const struct values *values, const struct usage *usage, uint32_t site)
{
    const struct instruction *code = values->kernel->code.items;
    cell base = code[site].sources[0].low;
    uint64_t offset = (uint64_t)code[site].immediate, step;
    for (unsigned hops = 0; hops < COPY_CHAIN && usage[base].writes == 1 && usage[base].writer < site; hops++) {
        const struct instruction *writer = &code[site = usage[base].writer];
        if (values->stored[site] != NO_SITE)
            base = code[values->stored[site]].sources[1].low;
        else if (writer->op == OP_MOVE && writer->results[0].low == base)
            base = writer->sources[0].low;
        else if (writer->op == OP_ADD && kernel_constant(values->kernel, writer->sources[1], &step))
            base = writer->sources[0].low, offset += step;
        else
            break;
    }
    return usage[base].writes > 1 ? 0 : hash_pair(base, (uint32_t)offset);
}

static void forward_stores(struct values *values, const struct usage *usage)
{
    struct table latest = {0};
    const struct instruction *code = values->kernel->code.items;
    for (uint32_t site = 0; site < values->kernel->code.count; site++) {
        const struct instruction *access = &code[site];
        values->stored[site] = NO_SITE;
        bool in_frame = access->space == SPACE_LOCAL || (access->space == SPACE_GENERIC && values->kernel->unoptimised);
        if (op_facts[access->op].class != CLASS_MEMORY || !in_frame)
            continue;
        uint64_t key = slot_of(values, usage, site);
        if (!key && access->op == OP_STORE)
            table_release(&latest); // it may have gone anywhere
        if (!key)
            continue;
        void **slot = table_at(&latest, key);
        const struct instruction *store = *slot;
        if (access->op == OP_STORE)
            *slot = (void *)access;
        else if (access->op == OP_LOAD && !(access->flags & FLAG_ORDERED) && store &&
                 type_bits(store->type) == type_bits(access->type))
            values->stored[site] = (uint32_t)(store - code);
    }
    table_release(&latest);
}

// The operand that a site only hands on, or NULL.
static const struct operand *copied(const struct values *values, uint32_t site)
{
    const struct instruction *instruction = &values->kernel->code.items[site];
    bool signs = (instruction->op == OP_NEGATE || instruction->op == OP_ABSOLUTE) && type_is_float(instruction->type);
    if (values->stored[site] != NO_SITE)
        return &values->kernel->code.items[values->stored[site]].sources[1];
    return instruction->op == OP_MOVE || signs ? &instruction->sources[0] : NULL;
}

static void find_roots(struct values *values, const struct usage *usage)
{
    const struct kernel *kernel = values->kernel;
    for (cell name = 0; name < kernel->cell_count; name++) {
        const struct operand *source = usage[name].writes == 1 ? copied(values, usage[name].writer) : NULL;
        values->root[name] =
            source ? half_of(*source, kernel->code.items[usage[name].writer].results[0].high == name) : name;
        enum op op = source ? kernel->code.items[usage[name].writer].op : OP_MOVE;
        values->signs[name] = op == OP_NEGATE ? SIGN_FLIPPED : op == OP_ABSOLUTE ? SIGN_CLEARED : SIGN_KEPT;
    }
    for (cell name = 0; name < kernel->cell_count; name++)
        for (unsigned step = 0; step < COPY_CHAIN && values->root[values->root[name]] != values->root[name]; step++) {
            cell parent = values->root[name];
            values->signs[name] =
                MIN(values->signs[name] == SIGN_CLEARED ? SIGN_CLEARED : values->signs[name] ^ values->signs[parent],
                    SIGN_CLEARED);
            values->root[name] = values->root[parent];
        }
}

static unsigned inputs_of(const struct values *values, uint32_t site, cell inputs[MAX_INPUTS])
{
    const struct instruction *instruction = &values->kernel->code.items[site];
    const struct operand *copy = copied(values, site), *sources = copy ? copy : instruction->sources;
    unsigned count = 0;
    // PTX has one carry flag, which would tie all of a kernel's wide sums together.
    bool flag = instruction->op == OP_ADD_CARRY && !values->kernel->machine_code;
    for (unsigned i = 0; i < (copy ? 2 : flag ? 4 : MAX_INPUTS); i++) {
        cell root = values->root[half_of(sources[i / 2], i % 2)];
        if (!values->constant[root])
            inputs[count++] = root;
    }
    return count;
}

static void list_inputs(struct values *values)
{
    size_t sites = values->kernel->code.count;
    values->first_input = arena_allocate(&values->arena, sites + 1, sizeof *values->first_input);
    values->inputs = arena_allocate(&values->arena, sites * MAX_INPUTS, sizeof *values->inputs);
    for (uint32_t site = 0; site < sites; site++)
        values->first_input[site + 1] =
            values->first_input[site] + inputs_of(values, site, values->inputs + values->first_input[site]);
}

static unsigned outputs_of(const struct values *values, uint32_t site, cell outputs[MAX_INPUTS])
{
    unsigned count = 0;
    EACH_CELL(name, values->kernel->code.items[site].results, MAX_RESULTS)
        if (name && values->root[name] == name)
            outputs[count++] = name;
    return count;
}

static void mark_outputs(const struct values *values, uint32_t site, bool *marked)
{
    cell outputs[MAX_INPUTS];
    for (unsigned i = outputs_of(values, site, outputs); i--;)
        marked[outputs[i]] = true;
}

bool values_spread(const struct values *values, uint32_t site, bool *marked)
{
    cell inputs[MAX_INPUTS];
    bool any = false;
    for (unsigned i = values_inputs(values, site, inputs); i--;)
        any |= marked[inputs[i]];
    if (any)
        mark_outputs(values, site, marked);
    return any;
}

static struct site_index index_sites(struct values *values,
                                     unsigned (*cells_of)(const struct values *, uint32_t, cell[MAX_INPUTS]))
{
    const struct kernel *kernel = values->kernel;
    uint32_t *start = arena_allocate(&values->arena, (size_t)kernel->cell_count + 1, sizeof *start);
    cell cells[MAX_INPUTS];
    for (uint32_t site = 0; site < kernel->code.count; site++)
        for (unsigned i = cells_of(values, site, cells); i--;)
            start[cells[i]]++;
    for (cell name = 0; name < kernel->cell_count; name++)
        start[name + 1] += start[name];
    uint32_t *sites = arena_allocate(&values->arena, start[kernel->cell_count], sizeof *sites);
    for (uint32_t site = (uint32_t)kernel->code.count; site--;)
        for (unsigned i = cells_of(values, site, cells); i--;)
            sites[--start[cells[i]]] = site;
    return (struct site_index){start, sites};
}

static void find_entries(struct values *values)
{
    const struct kernel *kernel = values->kernel;
    values->entry = arena_allocate(&values->arena, kernel->code.count, sizeof *values->entry);
    LIST_EACH(branch, kernel->code)
        if (branch->op == OP_BRANCH && (size_t)branch->immediate < kernel->code.count)
            values->entry[branch->immediate] = (uint32_t)branch->immediate;
    for (uint32_t site = 1; site < kernel->code.count; site++)
        values->entry[site] = MAX(values->entry[site], values->entry[site - 1]);
}

uint32_t values_earliest_writer(const struct values *values, uint32_t site, cell root)
{
    const struct instruction *code = values->kernel->code.items;
    const uint32_t *first = values->writers.sites + values->writers.start[root], *end = first;
    if (!values->kernel->machine_code)
        return 0;
    // A copy may have been taken before any of the writes.
    EACH_CELL(read, code[site].sources, MAX_SOURCES)
        if (read != root && values->root[read] == root)
            return 0;
    for (const uint32_t *limit = values->writers.sites + values->writers.start[root + 1]; end < limit;) {
        const uint32_t *middle = end + (limit - end) / 2;
        if (*middle < site)
            end = middle + 1;
        else
            limit = middle;
    }
    while (end > first && end[-1] >= values->entry[site])
        if (!code[*--end].guard)
            return *end;
    return 0;
}

static bool is_coefficient(uint64_t bits, enum type type)
{
    int changes = __builtin_popcountll(bits ^ bits >> 1);
    return changes >= (type_bits(type) == 64 ? 14 : type_bits(type) == 16 ? 6 : 9);
}

// A comparison is the same one with its answer inverted, or its operands exchanged.
static unsigned kind_of_comparison(unsigned relations)
{
    bool ordering = !(relations & RELATION_LESS) != !(relations & RELATION_GREATER);
    return ordering ? 0 : !(relations & RELATION_LESS) == !(relations & RELATION_EQUAL) ? 1 : 2;
}

label values_label(const struct values *values, const struct instruction *instruction)
{
    uint64_t constants = 0, coefficients = 0, low, high;
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++) {
        enum type type = instruction_source_type(instruction, i);
        if (op_facts[instruction->op].class != CLASS_PURE ||
            !is_constant_root(values, values->root[instruction->sources[i].low], &low) ||
            !is_constant_root(values, values->root[instruction->sources[i].high], &high))
            continue;
        uint64_t bits = type_truncate(type, high << 32 | low);
        bool carries = op_has(instruction->op, IS_COPY);
        bits = type_is_float(type) || carries ? format_magnitude(type, bits) : bits;
        constants += hash_pair(bits, 1);
        coefficients += is_coefficient(bits, type) ? hash_pair(bits, 1) : 0;
    }
    if (coefficients)
        return LABEL_COEFFICIENT | LABEL_CONSTANT | (label)(coefficients % LABEL_CONSTANT);
    bool computes = !op_has(instruction->op, IS_COPY);
    bool approximate = instruction->flags & FLAG_APPROXIMATE;
    const uint8_t facts[] = {instruction->op == OP_SUBTRACT ? OP_ADD : instruction->op,
                             (uint8_t)type_bits(instruction->source_type),
                             computes && type_is_float(instruction->source_type),
                             computes && type_is_float(instruction->type),
                             instruction->rounding,
                             approximate,
                             instruction->op == OP_COMPARE ? (uint8_t)kind_of_comparison(instruction->mode) : 0};
    // The operation counts by its name, so that the table outlives a change of the enum.
    uint64_t hash = hash_pair(hash_text(op_facts[facts[0]].name) + constants, hash_bytes(facts + 1, sizeof facts - 1));
    return (constants || approximate ? LABEL_CONSTANT : 0) | (label)(1 + hash % (LABEL_CONSTANT - 1));
}

int32_t values_slope(const struct values *values, uint32_t site, cell root)
{
    const struct instruction *step = &values->kernel->code.items[site];
    bool subtracts = step->op == OP_SUBTRACT;
    enum type type = step->source_type;
    bool has_slope = type_is_float(type) && (subtracts || step->op == OP_ADD || step->op == OP_COMPARE ||
                                             step->op == OP_MULTIPLY || step->op == OP_MULTIPLY_ADD);
    for (unsigned i = 0; i < 2 && has_slope; i++) {
        cell own = half_of(step->sources[i], type == TYPE_F64);
        cell other = half_of(step->sources[!i], type == TYPE_F64);
        uint64_t bits;
        if (values->root[own] != root || values->signs[own] == SIGN_CLEARED ||
            !is_constant_root(values, values->root[other], &bits) || !bits)
            continue;
        bool negative = (bits >> (MIN(type_bits(type), 32) - 1) & 1) != subtracts;
        negative ^= values->signs[own] != values->signs[other];
        return negative ? -(int32_t)values->labels[site] : (int32_t)values->labels[site];
    }
    return 0;
}

static bool is_plumbing(const struct values *values, uint32_t site)
{
    const struct instruction *instruction = &values->kernel->code.items[site];
    cell cells[MAX_INPUTS];
    if (copied(values, site))
        return !outputs_of(values, site, cells) || values_inputs(values, site, cells);
    enum op_class class = op_facts[instruction->op].class;
    return instruction->op == OP_PERMUTE || class == CLASS_MEMORY || class == CLASS_CONTROL;
}

static bool reads_the_launch(const struct instruction *instruction)
{
    enum op op = instruction->op;
    bool loads = op == OP_LOAD && (instruction->space == SPACE_PARAMETER || instruction->space == SPACE_SHARED);
    return loads || op == OP_SPECIAL || op == OP_ATOMIC || op == OP_BARRIER || op_facts[op].class == CLASS_WARP;
}

void values_build(struct values *values, const struct kernel *kernel)
{
    *values = (struct values){.kernel = kernel};
    values->root = arena_allocate(&values->arena, kernel->cell_count, sizeof *values->root);
    values->signs = arena_allocate(&values->arena, kernel->cell_count, sizeof *values->signs);
    values->varies = arena_allocate(&values->arena, kernel->cell_count, sizeof *values->varies);
    values->stored = arena_allocate(&values->arena, kernel->code.count, sizeof *values->stored);
    values->labels = arena_allocate(&values->arena, kernel->code.count, sizeof *values->labels);
    values->constant = arena_allocate(&values->arena, kernel->cell_count, sizeof *values->constant);
    values->constant[CELL_ZERO] = true;
    LIST_EACH(constant, kernel->constants)
        values->constant[constant->cell] = true;
    struct usage *usage = count_usage(kernel);
    forward_stores(values, usage);
    find_roots(values, usage);
    free(usage);
    list_inputs(values);
    find_entries(values);
    values->writers = index_sites(values, outputs_of);
    values->readers = index_sites(values, values_inputs);
    // The second round takes values around loops.
    for (unsigned round = 0; round < 2; round++)
        for (uint32_t site = 0; site < kernel->code.count; site++)
            if (!values_spread(values, site, values->varies) && reads_the_launch(&kernel->code.items[site]))
                mark_outputs(values, site, values->varies);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        bool counts = instruction->op == OP_MOVE || values->varies[instruction->results[0].low] ||
                      values->varies[instruction->results[1].low];
        values->labels[site] = counts && !is_plumbing(values, site) ? values_label(values, instruction) : 0;
    }
}

void values_release(struct values *values)
{
    arena_release(&values->arena);
}
