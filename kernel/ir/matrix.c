#include "kernel/ir/matrix.h"

static const struct operand none = {CELL_ZERO, CELL_ZERO};

static struct operand permuted(const struct builder *builder, struct operand a, struct operand b, uint32_t selector)
{
    return build_value(builder, OPERATION(PERMUTE, TYPE_U32, a, b, build_constant(builder, selector)));
}

static bool is_plain(struct narrow_factors narrow)
{
    return narrow.formats[0] == narrow.formats[1] && narrow.formats[0] < NARROW_SMALL && !narrow.scales;
}

bool matrix_has_form(struct narrow_factors narrow, int registers)
{
    unsigned highest = MAX(narrow.formats[0], narrow.formats[1]);
    if (narrow.in_nibbles)
        return registers == 2 && narrow.formats[0] == NARROW_E2M1 && narrow.formats[1] == NARROW_E2M1 &&
               narrow.scales >= 2;
    return highest < NARROW_FORMATS && narrow.scales <= 1 && !narrow.has_e4m3_scales &&
           (registers == 2 || (highest < NARROW_SMALL && !narrow.scales));
}

static int64_t immediate_of(const struct matrix_product *product)
{
    struct narrow_factors narrow = product->narrow;
    if (product->factors || is_plain(narrow))
        return product->factors ? product->factors : narrow.formats[0] == NARROW_E4M3 ? TYPE_E4M3 : TYPE_E5M2;
    return TYPE_E4M3 | narrow.formats[0] << 8 | narrow.formats[1] << 16 | (int64_t)narrow.scales << 24 |
           (int64_t)narrow.has_e4m3_scales << 32 | (int64_t)narrow.in_nibbles << 33;
}

// PTX ISA, "Block Scaling": two lanes of a quad have the scales of its two rows, and one has those of a column.
static cell scales_of(const struct builder *builder, const struct matrix_product *product, unsigned side,
                      unsigned which)
{
    if (!product->narrow.scales)
        return CELL_ZERO;
    struct operand lane = build_lane(builder);
    struct operand quad =
        side ? build_with_number(builder, OP_SHIFT_LEFT, build_with_number(builder, OP_AND, lane, 3), 3)
             : build_with_number(builder, OP_AND, lane, 28);
    struct operand holder = build_with_number(builder, OP_SHIFT_LEFT, product->holders[side], !side);
    struct operand word =
        build_from_lane(builder, product->scales[side], build_value(builder, OPERATION(ADD, TYPE_U32, quad, holder)),
                        side ? 4 * which : which);
    struct operand distance = build_with_number(builder, OP_SHIFT_LEFT, product->first_bytes[side], 3);
    return build_value(builder, OPERATION(SHIFT_RIGHT, TYPE_U32, word, distance)).low;
}

// PTX ISA, "Matrix Fragments for mma.m16n8k16": a thread has two neighbouring sums in each of two rows.
void matrix_multiply(const struct builder *builder, const struct matrix_product *product, struct operand results[4])
{
    bool packed = product->sums == TYPE_F16;
    unsigned mode =
        (packed ? MATRIX_HALF_SUMS : 0U) | (product->factors || is_plain(product->narrow) ? 0U : MATRIX_NARROW);
    for (unsigned i = 0; i < 4; i++) {
        struct operand c = product->c[packed ? i / 2 : i];
        c = packed && i % 2 ? permuted(builder, c, none, HIGH_HALF) : c;
        struct instruction dot = {
            .op = OP_MATRIX,
            .type = TYPE_U32,
            .source_type = TYPE_U64,
            .mode = (uint8_t)((i % 2 ? MATRIX_ODD_COLUMN : 0) | mode),
            .results = {none, kernel_new_cells(builder->kernel, TYPE_U64)},
            .sources = {{build_constant(builder, UINT32_MAX).low, scales_of(builder, product, 0, i / 2)},
                        {product->a[i / 2].low, product->a[i / 2 + 2].low},
                        {product->b[0].low, product->b[1].low},
                        {c.low, scales_of(builder, product, 1, i % 2)}},
            .immediate = immediate_of(product)};
        struct operand sum = build_value(builder, dot), factors = dot.results[1];
        results[i] = build_value(
            builder, OPERATION(MATRIX_SUM, product->sums, {factors.low, CELL_ZERO}, {factors.high, CELL_ZERO}, c, sum));
    }
    for (unsigned i = 0; i < 2 && packed; i++)
        results[i] = permuted(builder, results[2 * i], results[2 * i + 1], PACK_HALVES);
}

// PTX ISA, "ldmatrix": lanes 8i to 8i + 7 name the rows of matrix i, and each four lanes get one row, or one column.
struct share {
    struct operand row, offset; // of a lane's first half. Transposed, its second is in the next row
};

static struct share share_of_lane(const struct builder *builder, bool transposed)
{
    struct operand lane = build_lane(builder);
    struct operand group = build_with_number(builder, OP_SHIFT_RIGHT, lane, 2),
                   place = build_with_number(builder, OP_AND, lane, 3);
    struct operand row = transposed ? build_with_number(builder, OP_SHIFT_LEFT, place, 1) : group;
    return (struct share){row,
                          build_with_number(builder, OP_SHIFT_LEFT, transposed ? group : place, transposed ? 1 : 2)};
}

static struct instruction access_row(const struct builder *builder, struct instruction row, struct share share,
                                     unsigned ahead)
{
    struct operand start = build_from_lane(builder, row.sources[0], share.row, ahead);
    row.space = SPACE_SHARED;
    row.sources[0] = build_value(builder, OPERATION(ADD, TYPE_U32, start, share.offset));
    return row;
}

void matrix_load(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                 struct operand results[4])
{
    struct share share = share_of_lane(builder, transposed);
    row.type = transposed ? TYPE_U16 : TYPE_U32;
    for (unsigned i = 0; i < count; i++) {
        results[i] = build_value(builder, access_row(builder, row, share, 8 * i));
        if (transposed)
            results[i] = permuted(builder, results[i], build_value(builder, access_row(builder, row, share, 8 * i + 1)),
                                  PACK_HALVES);
    }
}

void matrix_store(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                  const struct operand values[4])
{
    struct share share = share_of_lane(builder, transposed);
    row.type = transposed ? TYPE_U16 : TYPE_U32;
    for (unsigned i = 0; i < count; i++)
        for (unsigned half = 0; half <= transposed; half++) {
            row.sources[1] = half ? permuted(builder, values[i], none, HIGH_HALF) : values[i];
            build_instruction(builder, access_row(builder, row, share, 8 * i + half));
        }
}

// One element of a packed row, in the lowest bits. One of 6 bits may reach into the next byte.
static struct operand load_element(const struct builder *builder, struct instruction row, struct operand lane,
                                   unsigned ahead, struct operand column, unsigned bits)
{
    struct operand bit = build_with_number(builder, OP_MULTIPLY, column, bits);
    row = access_row(builder, row, (struct share){lane, build_with_number(builder, OP_SHIFT_RIGHT, bit, 3)}, ahead);
    row.type = TYPE_U8;
    struct operand value = build_value(builder, row);
    if (bits == 6) {
        struct operand offset = build_with_number(builder, OP_AND, bit, 7);
        struct operand next = build_with_number(builder, OP_SHIFT_RIGHT, offset, 2);
        row.sources[0] = build_value(builder, OPERATION(ADD, TYPE_U32, row.sources[0], next));
        value = permuted(builder, value, build_value(builder, row), 0x40);
    }
    return bits == 8 ? value
                     : build_value(builder,
                                   OPERATION(BIT_EXTRACT, TYPE_U32, value, build_with_number(builder, OP_AND, bit, 7),
                                             build_constant(builder, bits)));
}

// PTX ISA, "ldmatrix", with the layouts of CUTLASS's copy_traits_sm100.hpp: a lane gets four neighbours in a row, or
// transposed in a column and in the one that is 8 further on.
void matrix_load_bytes(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                       unsigned bits, struct operand results[4])
{
    struct operand lane = build_lane(builder), group = build_with_number(builder, OP_SHIFT_RIGHT, lane, 2);
    struct operand first = build_with_number(builder, OP_SHIFT_LEFT, build_with_number(builder, OP_AND, lane, 3), 2);
    for (unsigned i = 0; i < count << transposed; i++) {
        struct operand bytes[4];
        for (unsigned byte = 0; byte < 4; byte++)
            bytes[byte] = transposed ? load_element(builder, row, first, i / 2 * 16 + byte,
                                                    build_with_number(builder, OP_ADD, group, i % 2 * 8), bits)
                                     : load_element(builder, row, group, 8 * i,
                                                    build_with_number(builder, OP_ADD, first, byte), bits);
        struct operand low = permuted(builder, bytes[0], bytes[1], 0x40);
        results[i] = permuted(builder, low, permuted(builder, bytes[2], bytes[3], 0x40), PACK_HALVES);
    }
}

// A lane has two neighbours in a column, then two in the one that is 8 further on.
void matrix_store_bytes(const struct builder *builder, struct instruction row, unsigned count,
                        const struct operand values[4])
{
    struct share share = share_of_lane(builder, true);
    share.offset = build_with_number(builder, OP_SHIFT_RIGHT, share.offset, 1);
    row.type = TYPE_U8;
    for (unsigned at = 0; at < 4 * count; at++) {
        struct instruction store = access_row(builder, row, share, at / 4 * 8 + at % 2);
        store.immediate += at & 2 ? 8 : 0;
        store.sources[1] = permuted(builder, values[at / 4], none, at % 4);
        build_instruction(builder, store);
    }
}

struct operand matrix_transpose(const struct builder *builder, struct operand value)
{
    struct share share = share_of_lane(builder, true);
    struct operand lane = build_with_number(builder, OP_SHIFT_LEFT, share.row, 2);
    lane = build_value(builder,
                       OPERATION(ADD, TYPE_U32, lane, build_with_number(builder, OP_SHIFT_RIGHT, share.offset, 2)));
    struct operand upper = build_from_lane(builder, value, lane, 0), lower = build_from_lane(builder, value, lane, 4);
    struct operand selector =
        build_with_number(builder, OP_MULTIPLY, build_with_number(builder, OP_AND, share.offset, 2), 0x1111);
    return build_value(
        builder, OPERATION(PERMUTE, TYPE_U32, upper, lower, build_with_number(builder, OP_ADD, selector, PACK_HALVES)));
}
