// HMMA, and the instructions that move its fragments.
#include "kernel/ir/matrix.h"
#include "kernel/sass/lowering.h"

static void read_fragment(struct lowering *lowering, unsigned count, struct operand *registers)
{
    cell first = sass_target(lowering, SASS_REGISTER);
    for (unsigned i = 0; i < count && first; i++)
        registers[i].low = first + i;
}

static void write_fragment(struct lowering *lowering, cell first, unsigned count, const struct operand *values)
{
    for (unsigned i = 0; i < count && first; i++)
        sass_set(lowering, first + i, values[i]);
}

static void lower_product(struct lowering *lowering)
{
    int shape = sass_take_one_of(lowering, WORDS("1684", "1688", "16816"));
    struct matrix_product product = {.sums = sass_take_one_of(lowering, WORDS("F16", "F32")) ? TYPE_F32 : TYPE_F16};
    product.factors = sass_take(lowering, "TF32") ? TYPE_TF32 : sass_take(lowering, "BF16") ? TYPE_BF16 : TYPE_F16;
    int count = product.factors == TYPE_TF32 ? shape + 1 : shape;
    if (count < 1 || count > 2) {
        sass_refuse(lowering, NULL);
        return;
    }
    unsigned sums = product.sums == TYPE_F32 ? 4 : 2;
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand results[4];
    read_fragment(lowering, 2 * (unsigned)count, product.a);
    read_fragment(lowering, (unsigned)count, product.b);
    read_fragment(lowering, sums, product.c);
    matrix_multiply(BUILDER(lowering), &product, results);
    write_fragment(lowering, to, sums, results);
}

static void lower_access(struct lowering *lowering)
{
    int layout = sass_take_one_of(lowering, WORDS("M88", "MT88"));
    unsigned count = sass_take(lowering, "4") ? 4 : sass_take(lowering, "2") ? 2 : 1;
    if (layout < 0 || !sass_take(lowering, "16"))
        sass_refuse(lowering, NULL);
    struct operand values[4] = {{0}};
    if (lowering->variant == OP_STORE) {
        struct instruction row = sass_access(lowering, OP_STORE, SPACE_SHARED);
        read_fragment(lowering, count, values);
        matrix_store(BUILDER(lowering), row, count, layout, values);
        return;
    }
    cell to = sass_target(lowering, SASS_REGISTER);
    matrix_load(BUILDER(lowering), sass_access(lowering, OP_LOAD, SPACE_SHARED), count, layout, values);
    write_fragment(lowering, to, count, values);
}

static void lower_transposition(struct lowering *lowering)
{
    if (!sass_take(lowering, "16") || !sass_take(lowering, "MT88"))
        sass_refuse(lowering, NULL);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand value = next_word(lowering);
    sass_set(lowering, to, matrix_transpose(BUILDER(lowering), value));
}

const struct opcode sass_matrix_opcodes[] = {{"HMMA", lower_product, 0},
                                             {"LDSM", lower_access, OP_LOAD},
                                             {"STSM", lower_access, OP_STORE},
                                             {"MOVM", lower_transposition, 0},
                                             {0}};
