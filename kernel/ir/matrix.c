#include "kernel/ir/matrix.h"

static const struct operand none = {CELL_ZERO, CELL_ZERO};

static struct operand with_number(const struct builder *builder, enum op op, struct operand value, uint32_t number)
{
    return build_value(
        builder, (struct instruction){.op = op, .type = TYPE_U32, .sources = {value, build_constant(builder, number)}});
}

static struct operand permuted(const struct builder *builder, struct operand a, struct operand b, uint32_t selector)
{
    return build_value(builder, OPERATION(PERMUTE, TYPE_U32, a, b, build_constant(builder, selector)));
}

// PTX ISA, "Matrix Fragments for mma.m16n8k16": a thread has two neighbouring sums in each of two rows.
void matrix_multiply(const struct builder *builder, const struct matrix_product *product, struct operand results[4])
{
    bool packed = product->sums == TYPE_F16;
    for (unsigned i = 0; i < 4; i++) {
        struct operand c = product->c[packed ? i / 2 : i];
        c = packed && i % 2 ? permuted(builder, c, none, HIGH_HALF) : c;
        struct instruction dot = {.op = OP_MATRIX,
                                  .type = TYPE_U32,
                                  .source_type = TYPE_U64,
                                  .mode = (uint8_t)((i % 2 ? MATRIX_ODD_COLUMN : 0) | (packed ? MATRIX_HALF_SUMS : 0)),
                                  .results = {none, kernel_new_cells(builder->kernel, TYPE_U64)},
                                  .sources = {build_constant(builder, UINT32_MAX),
                                              {product->a[i / 2].low, product->a[i / 2 + 2].low},
                                              {product->b[0].low, product->b[1].low},
                                              c},
                                  .immediate = product->factors};
        struct operand sum = build_value(builder, dot), factors = dot.results[1];
        results[i] = build_value(
            builder, OPERATION(MATRIX_SUM, product->sums, {factors.low, CELL_ZERO}, {factors.high, CELL_ZERO}, c, sum));
    }
    for (unsigned i = 0; i < 2 && packed; i++)
        results[i] = permuted(builder, results[2 * i], results[2 * i + 1], PACK_HALVES);
}

// From the row whose address lane `first_lane + ahead` has.
static struct operand load_from(const struct builder *builder, struct instruction row, struct operand first_lane,
                                unsigned ahead, struct operand offset)
{
    struct instruction shuffle = {.op = OP_SHUFFLE,
                                  .type = TYPE_U32,
                                  .mode = SHUFFLE_INDEX,
                                  .sources = {build_constant(builder, UINT32_MAX),
                                              {row.sources[0].low, CELL_ZERO},
                                              with_number(builder, OP_ADD, first_lane, ahead),
                                              build_constant(builder, 31)}};
    row.space = SPACE_SHARED;
    row.sources[0] = build_value(builder, OPERATION(ADD, TYPE_U32, build_value(builder, shuffle), offset));
    return build_value(builder, row);
}

// PTX ISA, "ldmatrix": lanes 8i to 8i + 7 name the rows of matrix i, and each four lanes get one row, or one column.
void matrix_load(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                 struct operand results[4])
{
    struct operand lane =
        build_value(builder, (struct instruction){.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_LANE});
    struct operand group = with_number(builder, OP_SHIFT_RIGHT, lane, 2), place = with_number(builder, OP_AND, lane, 3);
    struct operand first_lane = transposed ? with_number(builder, OP_SHIFT_LEFT, place, 1) : group;
    struct operand offset = with_number(builder, OP_SHIFT_LEFT, transposed ? group : place, transposed ? 1 : 2);
    row.type = transposed ? TYPE_U16 : TYPE_U32;
    for (unsigned i = 0; i < count; i++) {
        results[i] = load_from(builder, row, first_lane, 8 * i, offset);
        if (transposed)
            results[i] =
                permuted(builder, results[i], load_from(builder, row, first_lane, 8 * i + 1, offset), PACK_HALVES);
    }
}
