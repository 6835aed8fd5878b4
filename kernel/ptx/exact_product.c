// mma on doubles, bytes and bits.
#include "kernel/ir/exact_product.h"
#include "kernel/ptx/parser.h"

static void take_shape(struct statement *statement, struct exact_product *product)
{
    static const unsigned depths[] = {4, 16, 128, 4, 8, 16, 32, 128, 256}, with_eight_rows = 3;
    int shape = statement_take_one_of(statement, MODIFIERS("m8n8k4", "m8n8k16", "m8n8k128", "m16n8k4", "m16n8k8",
                                                           "m16n8k16", "m16n8k32", "m16n8k128", "m16n8k256"));
    product->rows = (unsigned)shape < with_eight_rows ? 8 : 16;
    product->depth = shape < 0 ? 0 : depths[shape];
}

// Takes what follows the type of the results. False when it is no such product.
static bool take_factors(struct statement *statement, struct exact_product *product)
{
    if (product->factors == FACTORS_DOUBLES) {
        lower_take_rounding(statement, &product->rounding);
        unsigned doubles = 1;
        while (statement_take(statement, "f64"))
            doubles++;
        return doubles == 4;
    }
    if (statement_take(statement, "b1")) {
        int join = statement_take_one_of(statement, MODIFIERS("and", "xor"));
        product->factors = FACTORS_BITS;
        product->joins_bits = join ? OP_XOR : OP_AND;
        return join >= 0 && statement_take(statement, "popc") && statement_take(statement, "b1") &&
               statement_take(statement, "s32");
    }
    enum type a = statement_take_type(statement, NULL), b = statement_take_type(statement, NULL);
    product->dot = (a == TYPE_S8 ? DOT_SIGNED_A : 0U) | (b == TYPE_S8 ? DOT_SIGNED_B : 0U);
    product->saturates = statement_take(statement, "satfinite");
    return (a == TYPE_S8 || a == TYPE_U8) && (b == TYPE_S8 || b == TYPE_U8) && statement_take(statement, "s32");
}

bool ptx_decode_exact_product(struct statement *statement)
{
    int sums = statement_take_one_of(statement, MODIFIERS("f64", "s32"));
    if (sums < 0)
        return false;
    struct exact_product product = {.factors = sums ? FACTORS_BYTES : FACTORS_DOUBLES};
    take_shape(statement, &product);
    bool known = take_factors(statement, &product);
    struct exact_layout layout = exact_layout_of(&product);
    if (!known || !layout.sums || !statement_take(statement, "row") || !statement_take(statement, "col")) {
        statement_refuse(statement);
        return true;
    }
    enum type type = sums ? TYPE_U32 : TYPE_F64;
    ptx_read_fragment(statement, 1, layout.a, type, product.a);
    ptx_read_fragment(statement, 2, layout.b, type, product.b);
    ptx_read_fragment(statement, 3, layout.sums, type, product.sums);
    exact_multiply(BUILDER(statement), &product);
    ptx_write_fragment(statement, layout.sums, layout.type, product.sums);
    return true;
}
