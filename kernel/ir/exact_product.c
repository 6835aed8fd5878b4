#include "kernel/ir/exact_product.h"

enum { QUAD = 4, COLUMNS = 8 };

struct exact_layout exact_layout_of(const struct exact_product *product)
{
    static const unsigned in_chunk[] = {[FACTORS_DOUBLES] = 1, [FACTORS_BYTES] = 4, [FACTORS_BITS] = 32};
    unsigned in_quad = QUAD * in_chunk[product->factors], halves = product->rows / COLUMNS,
             chunks = product->depth / in_quad;
    if ((product->rows != COLUMNS && product->rows != 2 * COLUMNS) || product->depth % in_quad || !chunks ||
        chunks > MOST_CHUNKS)
        return (struct exact_layout){0};
    return (struct exact_layout){product->factors == FACTORS_DOUBLES ? TYPE_U64 : TYPE_U32, halves * chunks, chunks,
                                 2 * halves};
}

static struct operand chunk_of_lane(const struct builder *builder, const struct exact_product *product,
                                    struct operand chunk, struct operand first_lane, unsigned ahead)
{
    struct operand value = build_from_lane(builder, chunk, first_lane, ahead);
    if (product->factors == FACTORS_DOUBLES)
        value.high = build_from_lane(builder, (struct operand){chunk.high, CELL_ZERO}, first_lane, ahead).low;
    return value;
}

static struct operand accumulate(const struct builder *builder, const struct exact_product *product, struct operand a,
                                 struct operand b, struct operand sum)
{
    if (product->factors == FACTORS_BITS) {
        struct instruction join = {.op = product->joins_bits, .type = TYPE_U32, .sources = {a, b}};
        struct operand count = build_value(builder, OPERATION(POPULATION_COUNT, TYPE_U32, build_value(builder, join)));
        return build_value(builder, OPERATION(ADD, TYPE_U32, count, sum));
    }
    bool doubles = product->factors == FACTORS_DOUBLES;
    return build_value(builder, (struct instruction){.op = doubles ? OP_MULTIPLY_ADD : OP_DOT_PRODUCT,
                                                     .type = doubles ? TYPE_F64 : TYPE_U32,
                                                     .rounding = product->rounding,
                                                     .mode = (uint8_t)product->dot,
                                                     .sources = {a, b, sum}});
}

// PTX ISA, "Matrix Fragments for mma.m8n8k4": four neighbouring lanes hold a row of A, or a column of B, and a thread
// has two neighbouring sums of its row. Doubles are summed in the order of k (tests/acceptance/products).
void exact_multiply(const struct builder *builder, struct exact_product *product)
{
    struct exact_layout layout = exact_layout_of(product);
    struct operand lane = build_lane(builder), place = build_with_number(builder, OP_AND, lane, QUAD - 1);
    struct operand row = build_value(builder, OPERATION(SUBTRACT, TYPE_U32, lane, place));
    struct operand column = build_with_number(builder, OP_MULTIPLY, place, 2 * QUAD);
    struct operand sums[4];
    unsigned halves = layout.sums / 2;
    builder->kernel->has_exact_products = true;
    for (unsigned i = 0; i < layout.sums; i++)
        sums[i] = product->saturates ? build_constant(builder, 0) : product->sums[i];
    for (unsigned k = 0; k < QUAD * layout.b; k++) {
        struct operand b[2];
        for (unsigned odd = 0; odd < 2; odd++)
            b[odd] = chunk_of_lane(builder, product, product->b[k / QUAD], column, odd * QUAD + k % QUAD);
        for (unsigned half = 0; half < halves; half++) {
            struct operand a = chunk_of_lane(builder, product, product->a[k / QUAD * halves + half], row, k % QUAD);
            for (unsigned odd = 0; odd < 2; odd++)
                sums[2 * half + odd] = accumulate(builder, product, a, b[odd], sums[2 * half + odd]);
        }
    }
    for (unsigned i = 0; i < layout.sums; i++) {
        struct instruction clamped = OPERATION(ADD, TYPE_S32, sums[i], product->sums[i]);
        clamped.flags = FLAG_SATURATE;
        product->sums[i] = product->saturates ? build_value(builder, clamped) : sums[i];
    }
}
