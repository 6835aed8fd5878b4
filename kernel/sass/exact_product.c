// DMMA, IMMA and BMMA.
#include "kernel/ir/exact_product.h"
#include "kernel/sass/lowering.h"

#include <string.h>

static void take_shape(struct lowering *lowering, struct exact_product *product)
{
    static const struct shape {
        const char *name;
        unsigned rows, depth;
    } shapes[] = {{"8x8x4", 8, 4},     {"884", 8, 4},       {"16x8x4", 16, 4},  {"16x8x8", 16, 8},
                  {"16x8x16", 16, 16}, {"8816", 8, 16},     {"16816", 16, 16},  {"16832", 16, 32},
                  {"88128", 8, 128},   {"168128", 16, 128}, {"168256", 16, 256}};
    for (size_t i = 0; i < COUNT_OF(shapes) && !product->rows; i++)
        if (sass_take(lowering, shapes[i].name)) {
            product->rows = shapes[i].rows;
            product->depth = shapes[i].depth;
        }
}

// The order of two equal modifiers is that of the operands.
static unsigned take_signs(struct lowering *lowering)
{
    bool signed_a = strstr(lowering->line.modifiers, ".S8.S8") || strstr(lowering->line.modifiers, ".S8.U8");
    bool known = sass_take(lowering, signed_a ? "S8" : "U8");
    int b = sass_take_one_of(lowering, WORDS("U8", "S8"));
    if (!known || b < 0)
        sass_refuse(lowering, NULL);
    return (signed_a ? DOT_SIGNED_A : 0U) | (b > 0 ? DOT_SIGNED_B : 0U);
}

static void read_chunks(struct lowering *lowering, struct exact_layout layout, unsigned count, const char *order,
                        struct operand *chunks)
{
    struct sass_operand *operand = sass_next(lowering, SASS_REGISTER), first = *operand;
    *operand = (struct sass_operand){.kind = SASS_REGISTER};
    bool doubles = layout.type == TYPE_U64;
    if (strcmp(first.word, doubles ? "" : order) != 0 || first.inverted ||
        (!doubles && (first.negated || first.absolute)) || first.cell + count * (1U + doubles) > FIRST_UNIFORM) {
        sass_refuse(lowering, NULL);
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        struct sass_operand each = first;
        each.cell += first.cell ? i * (1U + doubles) : 0;
        chunks[i] = doubles ? sass_real_of(lowering, &each, TYPE_F64, 0) : (struct operand){each.cell, CELL_ZERO};
    }
}

static void lower_product(struct lowering *lowering)
{
    struct exact_product product = {(enum exact_factors)lowering->variant, .joins_bits = OP_AND};
    take_shape(lowering, &product);
    if (product.factors == FACTORS_DOUBLES) {
        struct instruction fused = sass_float_instruction(lowering, OP_MULTIPLY_ADD, TYPE_F64);
        product.rounding = fused.rounding;
        if (fused.flags)
            sass_refuse(lowering, NULL);
    } else if (product.factors == FACTORS_BYTES) {
        product.dot = take_signs(lowering);
        product.saturates = sass_take(lowering, "SAT");
    } else {
        product.joins_bits = sass_take(lowering, "XOR") ? OP_XOR : OP_AND;
        if ((product.joins_bits == OP_AND && !sass_take(lowering, "AND")) || !sass_take(lowering, "POPC"))
            sass_refuse(lowering, NULL);
    }
    struct exact_layout layout = exact_layout_of(&product);
    cell to = sass_target(lowering, SASS_REGISTER);
    read_chunks(lowering, layout, layout.a, "ROW", product.a);
    read_chunks(lowering, layout, layout.b, "COL", product.b);
    read_chunks(lowering, layout, layout.sums, "", product.sums);
    unsigned words = type_size(layout.type) / (unsigned)sizeof(uint32_t);
    if (!layout.sums || to + layout.sums * words > FIRST_UNIFORM)
        sass_refuse(lowering, NULL);
    if (lowering->refusal)
        return;
    exact_multiply(BUILDER(lowering), &product);
    for (unsigned i = 0; i < layout.sums && to; i++)
        sass_set_typed(lowering, to + i * words, layout.type, product.sums[i]);
}

const struct opcode sass_exact_product_opcodes[] = {{"DMMA", lower_product, FACTORS_DOUBLES},
                                                    {"IMMA", lower_product, FACTORS_BYTES},
                                                    {"BMMA", lower_product, FACTORS_BITS},
                                                    {0}};
