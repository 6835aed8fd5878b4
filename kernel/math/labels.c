// What a site of the graph does, in a form that is the same in every kernel that has the function.
#include "base/table.h"
#include "ieee/format.h"
#include "kernel/math/values.h"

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

bool values_constant(const struct values *values, uint32_t site, unsigned source, uint64_t *bits)
{
    const struct instruction *instruction = &values->kernel->code.items[site];
    const struct read *low = values_source(values, site, source, false),
                      *high = values_source(values, site, source, true);
    enum type type = instruction_source_type(instruction, source);
    if (!low->node->is_constant || !high->node->is_constant || !type)
        return false;
    *bits = type_truncate(type, (uint64_t)high->node->bits << 32 | low->node->bits);
    enum sign sign = (type_bits(type) == 64 ? high : low)->sign;
    if (sign != SIGN_KEPT && type_is_float(type))
        *bits = sign == SIGN_CLEARED ? format_magnitude(type, *bits) : *bits ^ format_sign(type);
    return true;
}

label values_label(const struct values *values, uint32_t site, enum op op, unsigned variable)
{
    const struct instruction *instruction = &values->kernel->code.items[site];
    uint64_t constants = 0, coefficients = 0, bits;
    bool computes = !op_has(op, IS_COPY);
    for (unsigned i = 0; i < op_facts[op].source_count && op_facts[op].class == CLASS_PURE; i++) {
        enum type type = instruction_source_type(instruction, i);
        if (i == variable || !values_constant(values, site, i, &bits))
            continue;
        bits = type_is_float(type) || !computes ? format_magnitude(type, bits) : bits;
        constants += hash_pair(bits, 1);
        coefficients += is_coefficient(bits, type) ? hash_pair(bits, 1) : 0;
    }
    if (coefficients)
        return LABEL_COEFFICIENT | LABEL_CONSTANT | (label)(coefficients % LABEL_CONSTANT);
    bool approximate = instruction->flags & FLAG_APPROXIMATE;
    const uint8_t facts[] = {op == OP_SUBTRACT ? OP_ADD : op,
                             (uint8_t)type_bits(instruction->source_type),
                             computes && type_is_float(instruction->source_type),
                             computes && type_is_float(instruction->type),
                             instruction->rounding,
                             approximate,
                             op == OP_COMPARE ? (uint8_t)kind_of_comparison(instruction->mode) : 0};
    // The operation counts by its name, so that the table outlives a change of the enum.
    uint64_t hash = hash_pair(hash_text(op_facts[facts[0]].name) + constants, hash_bytes(facts + 1, sizeof facts - 1));
    return (constants || approximate ? LABEL_CONSTANT : 0) | (label)(1 + hash % (LABEL_CONSTANT - 1));
}

// Whether x < 0 and x >= 0 are on one side of the test, and not x > 0 and x <= 0. Inverting the answer keeps that.
static int side_of_equality(unsigned relations)
{
    if (kind_of_comparison(relations))
        return 0;
    return !(relations & RELATION_EQUAL) == !(relations & RELATION_GREATER) ? 1 : -1;
}

static int sign_of_source(const struct values *values, uint32_t site, unsigned source)
{
    const struct instruction *step = &values->kernel->code.items[site];
    enum type type = instruction_source_type(step, source);
    enum sign sign = values_source(values, site, source, type_bits(type) == 64)->sign;
    uint64_t bits;
    if (type_is_float(type) && values_constant(values, site, source, &bits))
        sign = !format_magnitude(type, bits) ? SIGN_CLEARED : bits & format_sign(type) ? SIGN_FLIPPED : SIGN_KEPT;
    return sign == SIGN_CLEARED ? 0 : (sign == SIGN_FLIPPED) == (step->op == OP_SUBTRACT && source) ? 1 : -1;
}

// The compiler moves a minus sign between the factors of a product, and out of a sum or a comparison.
int values_polarity(const struct values *values, uint32_t site, const struct node *node)
{
    const struct instruction *step = &values->kernel->code.items[site];
    unsigned count = 0, source = 0;
    uint64_t bits;
    EACH_INPUT(read, values, site)
        if (read->node == node) {
            count++;
            source = (unsigned)(read - values_source(values, site, 0, false)) / 2;
        }
    int own = count ? sign_of_source(values, site, source) : 0;
    if (count > 1 && source < 2)
        return (step->op == OP_ADD || step->op == OP_SUBTRACT) && own == sign_of_source(values, site, 0) ? own : 0;
    if (!own || source > 1 || !type_is_float(step->source_type))
        return own;
    int other = op_facts[step->op].source_count > 1 ? sign_of_source(values, site, !source) : 0;
    switch (step->op) {
    case OP_COMPARE:
        if (!values_constant(values, site, !source, &bits))
            return 0;
        return own * (other ? other : source ? -side_of_equality(step->mode) : side_of_equality(step->mode));
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_MULTIPLY_ADD: return own * (other ? other : 1);
    default: return own;
    }
}

// A constant that a move leaves in a cell is a site of its own where the cell may hold something else.
void values_label_sites(struct values *values)
{
    const struct kernel *kernel = values->kernel;
    values->labels = arena_allocate(&values->arena, kernel->code.count, sizeof *values->labels);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        enum op op = kernel->code.items[site].op;
        uint64_t bits;
        bool counts = values->varies[site] && op != OP_PERMUTE && op_facts[op].class != CLASS_MEMORY &&
                      op_facts[op].class != CLASS_CONTROL;
        if (values_copies(values, site))
            counts = op == OP_MOVE && values->first_reader[site] < values->first_reader[site + 1] &&
                     values_constant(values, site, 0, &bits);
        values->labels[site] = counts ? values_label(values, site, op, MAX_SOURCES) : 0;
    }
}
