// mma, and the instructions that move its fragments.
#include "kernel/ir/matrix.h"
#include "kernel/ptx/parser.h"
#include "kernel/target/target.h"

void ptx_read_fragment(struct statement *statement, size_t index, size_t count, enum type type,
                       struct operand *registers)
{
    struct lexer elements[MAX_ELEMENTS];
    if (statement_elements(statement, index, elements) != count)
        statement_refuse(statement);
    for (size_t i = 0; i < count && !statement->refusal; i++)
        registers[i] = statement_read_source(statement, &elements[i], type);
}

void ptx_write_fragment(struct statement *statement, size_t count, enum type type, const struct operand *values)
{
    struct lexer elements[MAX_ELEMENTS];
    if (statement_elements(statement, 0, elements) != count)
        statement_refuse(statement);
    for (size_t i = 0; i < count && !statement->refusal; i++)
        statement_move(statement, type, statement_read_result(statement, &elements[i]), values[i]);
}

static bool is_fp8(enum type type)
{
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

static void decode_product(struct statement *statement)
{
    statement_take(statement, "sync");
    statement_take(statement, "aligned");
    if (ptx_decode_exact_product(statement))
        return;
    int shape = statement_take_one_of(statement, MODIFIERS("m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"));
    struct matrix_product product = {.sums = statement_take_type(statement, NULL)};
    product.factors = statement_take_type(statement, NULL);
    enum type of_b = statement_take_type(statement, NULL);
    bool fp8 =
        is_fp8(product.factors) && is_fp8(of_b) && target_of(statement->parser->kernel->architecture).multiplies_fp8;
    product.mixed = of_b != product.factors;
    if (fp8)
        statement_take(statement, "kind::f8f6f4");
    // The registers of B: a tf32 takes a whole one.
    int count = product.factors == TYPE_TF32 ? shape + 1 : shape - fp8;
    bool known = product.factors == TYPE_F16 || product.factors == TYPE_BF16 || product.factors == TYPE_TF32;
    if ((!fp8 && (!known || product.mixed)) || count < 1 || count > 2 ||
        (product.sums != TYPE_F32 && (product.sums != TYPE_F16 || (product.factors != TYPE_F16 && !fp8))) ||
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
    matrix_multiply(BUILDER(statement), &product, results);
    ptx_write_fragment(statement, sums, TYPE_U32, results);
}

static void decode_access(struct statement *statement)
{
    bool stores = statement_is(statement, "stmatrix");
    statement_take(statement, "sync");
    statement_take(statement, "aligned");
    int size = statement_take_one_of(statement, MODIFIERS("x1", "x2", "x4"));
    if (size < 0 || !statement_take(statement, "m8n8") || !statement_take(statement, "b16")) {
        statement_refuse(statement);
        return;
    }
    statement_take_one_of(statement, MODIFIERS("shared", "shared::cta"));
    struct instruction row = {.op = stores ? OP_STORE : OP_LOAD, .space = SPACE_SHARED};
    struct operand values[4] = {{0}};
    statement_read_address(statement, !stores, &row);
    if (stores) {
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
