#include "kernel/ir/matrix.h"

static const struct operand none = {CELL_ZERO, CELL_ZERO};

static struct operand value_of(const struct emitter *emitter, struct instruction instruction)
{
    instruction.results[0] = emitter->temporary(emitter->context, instruction.type);
    emitter->emit(emitter->context, instruction);
    return instruction.results[0];
}

static struct operand with_number(const struct emitter *emitter, enum op op, struct operand value, uint32_t number)
{
    return value_of(emitter, (struct instruction){.op = op,
                                                  .type = TYPE_U32,
                                                  .sources = {value, emitter->constant(emitter->context, number)}});
}

static struct operand permuted(const struct emitter *emitter, struct operand a, struct operand b, uint32_t selector)
{
    return value_of(emitter, (struct instruction){.op = OP_PERMUTE,
                                                  .type = TYPE_U32,
                                                  .sources = {a, b, emitter->constant(emitter->context, selector)}});
}

// PTX ISA, "Matrix Fragments for mma.m16n8k16": a thread has two neighbouring sums in each of two rows.
void matrix_multiply(const struct emitter *emitter, const struct matrix_product *product, struct operand results[4])
{
    bool packed = product->sums == TYPE_F16;
    for (unsigned i = 0; i < 4; i++) {
        struct operand c = product->c[packed ? i / 2 : i];
        c = packed && i % 2 ? permuted(emitter, c, none, HIGH_HALF) : c;
        struct instruction dot = {.op = OP_MATRIX,
                                  .type = TYPE_U32,
                                  .source_type = TYPE_U64,
                                  .mode = (uint8_t)((i % 2 ? MATRIX_ODD_COLUMN : 0) | (packed ? MATRIX_HALF_SUMS : 0)),
                                  .results = {none, emitter->temporary(emitter->context, TYPE_U64)},
                                  .sources = {emitter->constant(emitter->context, UINT32_MAX),
                                              {product->a[i / 2].low, product->a[i / 2 + 2].low},
                                              {product->b[0].low, product->b[1].low},
                                              c},
                                  .immediate = product->factors};
        struct operand sum = value_of(emitter, dot), factors = dot.results[1];
        results[i] = value_of(
            emitter, (struct instruction){.op = OP_MATRIX_SUM,
                                          .type = product->sums,
                                          .sources = {{factors.low, CELL_ZERO}, {factors.high, CELL_ZERO}, c, sum}});
    }
    for (unsigned i = 0; i < 2 && packed; i++)
        results[i] = permuted(emitter, results[2 * i], results[2 * i + 1], PACK_HALVES);
}

// From the row whose address lane `first_lane + ahead` has.
static struct operand load_from(const struct emitter *emitter, struct instruction row, struct operand first_lane,
                                unsigned ahead, struct operand offset)
{
    struct instruction shuffle = {.op = OP_SHUFFLE,
                                  .type = TYPE_U32,
                                  .mode = SHUFFLE_INDEX,
                                  .sources = {emitter->constant(emitter->context, UINT32_MAX),
                                              {row.sources[0].low, CELL_ZERO},
                                              with_number(emitter, OP_ADD, first_lane, ahead),
                                              emitter->constant(emitter->context, 31)}};
    row.space = SPACE_SHARED;
    row.sources[0] = value_of(
        emitter, (struct instruction){.op = OP_ADD, .type = TYPE_U32, .sources = {value_of(emitter, shuffle), offset}});
    return value_of(emitter, row);
}

// PTX ISA, "ldmatrix": lanes 8i to 8i + 7 name the rows of matrix i, and each four lanes get one row, or one column.
void matrix_load(const struct emitter *emitter, struct instruction row, unsigned count, bool transposed,
                 struct operand results[4])
{
    struct operand lane =
        value_of(emitter, (struct instruction){.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_LANE});
    struct operand group = with_number(emitter, OP_SHIFT_RIGHT, lane, 2), place = with_number(emitter, OP_AND, lane, 3);
    struct operand first_lane = transposed ? with_number(emitter, OP_SHIFT_LEFT, place, 1) : group;
    struct operand offset = with_number(emitter, OP_SHIFT_LEFT, transposed ? group : place, transposed ? 1 : 2);
    row.type = transposed ? TYPE_U16 : TYPE_U32;
    for (unsigned i = 0; i < count; i++) {
        results[i] = load_from(emitter, row, first_lane, 8 * i, offset);
        if (transposed)
            results[i] =
                permuted(emitter, results[i], load_from(emitter, row, first_lane, 8 * i + 1, offset), PACK_HALVES);
    }
}
