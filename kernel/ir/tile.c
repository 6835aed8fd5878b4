#include "kernel/ir/tile.h"

enum { COLUMN_STEP = 8 };

static bool takes_types(union tile_form form)
{
    enum type a = form.factors[0], b = form.factors[1];
    if (a == TYPE_E4M3 || a == TYPE_E5M2)
        return (b == TYPE_E4M3 || b == TYPE_E5M2) && (form.sums == TYPE_F32 || form.sums == TYPE_F16);
    if (a == TYPE_U8 || a == TYPE_S8)
        return (b == TYPE_U8 || b == TYPE_S8) && form.sums == TYPE_S32;
    if (a == TYPE_F16 || a == TYPE_BF16 || a == TYPE_TF32)
        return a == b && (form.sums == TYPE_F32 || form.sums == (a == TYPE_F16 ? a : TYPE_F32));
    return a == TYPE_U32 && a == b && form.sums == TYPE_S32;
}

// PTX ISA, "wgmma.mma_async": the table of shapes and types.
unsigned tile_register_count(const struct tile_product *product)
{
    union tile_form form = product->form;
    if (!takes_types(form) || form.columns % COLUMN_STEP || form.columns > TILE_COLUMNS)
        return 0;
    unsigned bits = form.factors[0] == TYPE_U32 ? 1 : type_bits(form.factors[0]);
    int allowed = TILE_A_IN_REGISTERS;
    allowed |= bits > 1 ? TILE_SPARSE : 0;
    allowed |= bits > 8 ? TILE_UPPER_LANES : 0;
    allowed |= bits == 16 ? TILE_TRANSPOSE_A << 1 : 0;
    allowed |= bits == 16 && !(product->mode & TILE_A_IN_REGISTERS) ? TILE_TRANSPOSE_A : 0;
    allowed |= type_is_float(form.sums) ? TILE_NEGATE_A | TILE_NEGATE_A << 1 : TILE_SATURATE;
    unsigned depth = 8U * TILE_ROW_BYTES / bits * (product->mode & TILE_SPARSE ? 2U : 1U);
    if (product->mode & ~(unsigned)allowed || product->depth != depth)
        return 0;
    return (unsigned)(TILE_ROWS * form.columns / TILE_THREADS) * type_bits(form.sums) / 32;
}

static void permute_into(const struct builder *builder, cell to, cell a, cell b, uint32_t selector)
{
    struct instruction permute =
        OPERATION(PERMUTE, TYPE_U32, {a, CELL_ZERO}, {b, CELL_ZERO}, build_constant(builder, selector));
    permute.results[0].low = to;
    build_instruction(builder, permute);
}

void tile_multiply(const struct builder *builder, const struct tile_product *product)
{
    bool packed = product->form.sums == TYPE_F16;
    unsigned count = TILE_ROWS * product->form.columns / TILE_THREADS;
    cell addends[TILE_SUMS], results[TILE_SUMS];
    for (unsigned i = 0; i < count; i++) {
        addends[i] = product->addends[i >> packed];
        results[i] = packed ? kernel_new_cells(builder->kernel, TYPE_F16).low : product->results[i];
        if (packed && i % 2) {
            permute_into(builder, results[i], addends[i], CELL_ZERO, HIGH_HALF);
            addends[i] = results[i];
        }
    }
    // This stands for the factors and the sums, which no cell holds.
    struct operand inner = build_value(
        builder, (struct instruction){
                     .op = OP_TILE,
                     .type = TYPE_U32,
                     .source_type = product->form.factors[0],
                     .mode = (uint8_t)product->mode,
                     .sources = {{product->adds.low, product->places.low}, product->b, product->a[0], product->a[1]},
                     .immediate = product->form.immediate});
    for (unsigned i = 0; i < count; i++)
        build_instruction(builder, (struct instruction){.op = OP_MATRIX_SUM,
                                                        .type = product->form.sums,
                                                        .flags = FLAG_PART,
                                                        .results = {{results[i], CELL_ZERO}},
                                                        .sources = {inner, inner, {addends[i], CELL_ZERO}, inner},
                                                        .immediate = i});
    for (unsigned i = 0; packed && i + 1 < count; i += 2)
        permute_into(builder, product->results[i / 2], results[i], results[i + 1], PACK_HALVES);
}
