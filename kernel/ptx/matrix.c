// mma, and the instructions that move its fragments.
#include "kernel/ir/matrix.h"
#include "kernel/ptx/parser.h"
#include "kernel/target/target.h"

// NARROW_FORMATS when the next type is no such one.
static uint8_t take_narrow_format(struct statement *statement)
{
    int index = statement_take_one_of(statement, MODIFIERS("e4m3", "e5m2", "e2m1", "e2m3", "e3m2"));
    return index < 0 ? NARROW_FORMATS : (uint8_t)index;
}

// PTX ISA, "mma", the table of valid kinds and scales. Returns how many registers B has.
static int take_narrow_form(struct statement *statement, struct narrow_factors *narrow)
{
    enum { PLAIN, BYTES, FP4, EITHER_FP4 };
    int kind =
        statement_take_one_of(statement, MODIFIERS("kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"));
    int vector = statement_take_one_of(statement, MODIFIERS("scale_vec::1X", "scale_vec::2X", "scale_vec::4X"));
    narrow->formats[1] = take_narrow_format(statement);
    narrow->in_nibbles = kind >= FP4;
    narrow->scales = kind <= PLAIN ? 0 : vector >= 0 ? (uint8_t)(1 << vector) : kind == BYTES ? 1 : 2;
    if (narrow->scales) {
        narrow->has_e4m3_scales = statement_take(statement, "ue4m3");
        lower_require(statement,
                      narrow->has_e4m3_scales ? MODIFIERS("block_scale") : MODIFIERS("block_scale", "ue8m0"));
    }
    int count = narrow->in_nibbles ? 2 * statement_take(statement, "m16n8k64")
                                   : 1 + statement_take_one_of(statement, MODIFIERS("m16n8k16", "m16n8k32"));
    return matrix_has_form(*narrow, count) && target_of(statement->parser->kernel->architecture).multiplies_fp8 ? count
                                                                                                                : 0;
}

static int take_form(struct statement *statement, struct matrix_product *product)
{
    int shape = statement_take_one_of(statement, MODIFIERS("m16n8k4", "m16n8k8", "m16n8k16"));
    product->factors = statement_take_type(statement, NULL);
    bool known = product->factors == TYPE_F16 ||
                 (product->sums == TYPE_F32 && (product->factors == TYPE_BF16 || product->factors == TYPE_TF32));
    if (!known || statement_take_type(statement, NULL) != product->factors)
        return 0;
    // A tf32 takes a whole register.
    return product->factors == TYPE_TF32 ? shape + 1 : shape;
}

static void read_scales(struct statement *statement, struct matrix_product *product)
{
    for (size_t side = 0; side < 2 && !statement->refusal; side++) {
        struct operand selectors[2] = {{0}};
        product->scales[side] = statement_source(statement, 4 + 2 * side, TYPE_U32);
        ptx_read_fragment(statement, 5 + 2 * side, 2, TYPE_U16, selectors);
        product->first_bytes[side] = build_with_number(BUILDER(statement), OP_AND, selectors[0], 3);
        product->holders[side] = build_with_number(BUILDER(statement), OP_AND, selectors[1], side ? 3 : 1);
    }
}

static void decode_product(struct statement *statement)
{
    statement_take(statement, "sync");
    statement_take(statement, "aligned");
    if (ptx_decode_exact_product(statement))
        return;
    struct matrix_product product = {.sums = statement_take_type(statement, NULL)};
    product.narrow.formats[0] = take_narrow_format(statement);
    int count = product.narrow.formats[0] < NARROW_FORMATS ? take_narrow_form(statement, &product.narrow)
                                                           : take_form(statement, &product);
    if (count < 1 || count > 2 || (product.sums != TYPE_F32 && (product.sums != TYPE_F16 || product.narrow.scales)) ||
        statement_take_type(statement, NULL) != product.sums || !statement_take(statement, "row") ||
        !statement_take(statement, "col")) {
        statement_refuse(statement);
        return;
    }
    size_t sums = product.sums == TYPE_F32 ? 4 : 2;
    struct operand results[4];
    ptx_read_fragment(statement, 1, 2 * (size_t)count, TYPE_U32, product.a);
    ptx_read_fragment(statement, 2, (size_t)count, TYPE_U32, product.b);
    ptx_read_fragment(statement, 3, sums, product.sums == TYPE_F32 ? TYPE_F32 : TYPE_U32, product.c);
    if (product.narrow.scales)
        read_scales(statement, &product);
    matrix_multiply(BUILDER(statement), &product, results);
    ptx_write_fragment(statement, sums, TYPE_U32, results);
}

// Blackwell's forms, whose elements get a byte each.
static void access_bytes(struct statement *statement, struct instruction row, unsigned count)
{
    bool transposed = statement_take(statement, "trans"), stores = row.op == OP_STORE;
    int format = statement_take_one_of(statement, MODIFIERS("b4x16_p64", "b6x16_p32", "b8"));
    unsigned bits = (unsigned)(4 + 2 * format), registers = count << (transposed && !stores);
    lower_require(statement, MODIFIERS(stores ? "m16n8" : transposed ? "m16n16" : "m8n16", bits < 8 ? "b8x16" : NULL));
    struct operand values[4] = {{0}};
    if (format < 0 || registers > 4 || (bits == 8 ? !transposed : stores) || statement->refusal) {
        statement_refuse(statement);
    } else if (stores) {
        ptx_read_fragment(statement, 1, registers, TYPE_U32, values);
        matrix_store_bytes(BUILDER(statement), row, count, values);
    } else {
        matrix_load_bytes(BUILDER(statement), row, count, transposed, bits, values);
        ptx_write_fragment(statement, registers, TYPE_U32, values);
    }
}

static void decode_access(struct statement *statement)
{
    bool stores = statement_is(statement, "stmatrix");
    statement_take(statement, "sync");
    statement_take(statement, "aligned");
    int size = statement_take_one_of(statement, MODIFIERS("x1", "x2", "x4"));
    if (size < 0) {
        statement_refuse(statement);
        return;
    }
    statement_take_one_of(statement, MODIFIERS("shared", "shared::cta"));
    struct instruction row = {.op = stores ? OP_STORE : OP_LOAD, .space = SPACE_SHARED};
    struct operand values[4] = {{0}};
    statement_read_address(statement, !stores, &row);
    if (!statement_take(statement, "b16")) {
        access_bytes(statement, row, 1U << size);
    } else if (!statement_take(statement, "m8n8")) {
        statement_refuse(statement);
    } else if (stores) {
        ptx_read_fragment(statement, 1, (size_t)1 << size, TYPE_U32, values);
        matrix_store(BUILDER(statement), row, 1U << size, statement_take(statement, "trans"), values);
    } else {
        matrix_load(BUILDER(statement), row, 1U << size, statement_take(statement, "trans"), values);
        ptx_write_fragment(statement, (size_t)1 << size, TYPE_U32, values);
    }
}

static void decode_transposition(struct statement *statement)
{
    lower_require(statement, MODIFIERS("sync", "aligned", "m8n8", "trans", "b16"));
    struct operand result = matrix_transpose(BUILDER(statement), statement_source(statement, 1, TYPE_U32));
    ptx_write_fragment(statement, 1, TYPE_U32, &result);
}

const struct decoder ptx_matrix_decoders[] = {{"mma", decode_product, 0},
                                              {"ldmatrix", decode_access, 0},
                                              {"stmatrix", decode_access, 2},
                                              {"movmatrix", decode_transposition, 2},
                                              {0}};
