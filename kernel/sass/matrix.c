// HMMA, QMMA and OMMA, and the instructions that move their fragments.
#include "kernel/ir/matrix.h"
#include "kernel/sass/lowering.h"

#include <string.h>

// The room that a factor takes.
enum { HALVES_OR_WORDS, BYTES, NIBBLES };

static void read_fragment(struct lowering *lowering, unsigned count, struct operand *registers)
{
    cell first = sass_target(lowering, SASS_REGISTER);
    for (unsigned i = 0; i < count && first; i++)
        registers[i].low = first + i;
}

// sm_89 prints the one order that factors of 8 bits can have.
static void take_order(struct lowering *lowering, size_t operand, const char *order)
{
    char *word = lowering->line.operands[operand].word;
    if (!strcmp(word, order))
        *word = 0;
}

// The leftmost that is left; or NARROW_FORMATS.
static uint8_t take_narrow_format(struct lowering *lowering)
{
    static const char *const names[NARROW_FORMATS] = {".E4M3", ".E5M2", ".E2M1", ".E2M3", ".E3M2"};
    const char *first = strstr(lowering->line.modifiers, ".E");
    for (uint8_t i = 0; i < NARROW_FORMATS && first; i++)
        if (!strncmp(first, names[i], strlen(names[i])) && sass_take(lowering, names[i] + 1))
            return i;
    return NARROW_FORMATS;
}

// Each of these two returns how many registers B has.
static int take_narrow_form(struct lowering *lowering, struct matrix_product *product)
{
    struct narrow_factors *narrow = &product->narrow;
    for (unsigned side = 0; side < 2; side++)
        narrow->formats[side] = take_narrow_format(lowering);
    narrow->in_nibbles = lowering->variant == NIBBLES;
    if (sass_take(lowering, "SF")) {
        narrow->has_e4m3_scales = !sass_take(lowering, "E8") && sass_take(lowering, "UE4M3");
        narrow->scales = sass_take(lowering, "4X") ? 4 : narrow->in_nibbles ? 2 : 1;
    }
    take_order(lowering, 1, "ROW");
    take_order(lowering, 2, "COL");
    int count =
        narrow->in_nibbles ? 2 * sass_take(lowering, "16864") : 1 + sass_take_one_of(lowering, WORDS("16816", "16832"));
    return matrix_has_form(*narrow, count) ? count : 0;
}

// The last operand has PTX's four selectors, as the assembler packs them.
static void read_scales(struct lowering *lowering, struct matrix_product *product)
{
    const struct builder *builder = BUILDER(lowering);
    for (unsigned side = 0; side < 2; side++)
        product->scales[side] = next_word(lowering);
    struct operand selectors = next_word(lowering);
    for (unsigned side = 0; side < 2; side++) {
        struct operand own = build_with_number(builder, OP_SHIFT_RIGHT, selectors, 3 * side);
        product->first_bytes[side] = build_with_number(builder, OP_AND, own, 3);
        product->holders[side] =
            build_with_number(builder, OP_AND, build_with_number(builder, OP_SHIFT_RIGHT, own, 2), side ? 3 : 1);
    }
}

static int take_form(struct lowering *lowering, struct matrix_product *product)
{
    int shape = sass_take_one_of(lowering, WORDS("1684", "1688", "16816"));
    product->factors = sass_take(lowering, "TF32") ? TYPE_TF32 : sass_take(lowering, "BF16") ? TYPE_BF16 : TYPE_F16;
    return product->factors == TYPE_TF32 ? shape + 1 : shape;
}

static void write_fragment(struct lowering *lowering, cell first, unsigned count, const struct operand *values)
{
    for (unsigned i = 0; i < count && first; i++)
        sass_set(lowering, first + i, values[i]);
}

static void lower_product(struct lowering *lowering)
{
    struct matrix_product product = {.sums = sass_take_one_of(lowering, WORDS("F16", "F32")) ? TYPE_F32 : TYPE_F16};
    int count = (lowering->variant ? take_narrow_form : take_form)(lowering, &product);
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
    if (product.narrow.scales)
        read_scales(lowering, &product);
    matrix_multiply(BUILDER(lowering), &product, results);
    write_fragment(lowering, to, sums, results);
}

// Blackwell's forms, whose elements get a byte each.
static void access_bytes(struct lowering *lowering, unsigned count)
{
    bool stores = lowering->variant == OP_STORE, transposed = sass_take(lowering, stores ? "MT168" : "MT1616");
    int format = sass_take_one_of(lowering, WORDS("U4x16P64TO8", "U6x16P32TO8", "8"));
    unsigned bits = (unsigned)(4 + 2 * format), registers = count << (transposed && !stores);
    struct operand values[4] = {{0}};
    if (format < 0 || registers > 4 || (bits == 8 ? !transposed : stores) ||
        (!transposed && !sass_take(lowering, "M816"))) {
        sass_refuse(lowering, NULL);
    } else if (stores) {
        struct instruction row = sass_access(lowering, OP_STORE, SPACE_SHARED);
        read_fragment(lowering, registers, values);
        matrix_store_bytes(BUILDER(lowering), row, count, values);
    } else {
        cell to = sass_target(lowering, SASS_REGISTER);
        struct instruction row = sass_access(lowering, OP_LOAD, SPACE_SHARED);
        matrix_load_bytes(BUILDER(lowering), row, count, transposed, bits, values);
        write_fragment(lowering, to, registers, values);
    }
}

static void lower_access(struct lowering *lowering)
{
    unsigned count = sass_take(lowering, "4") ? 4 : sass_take(lowering, "2") ? 2 : 1;
    if (!sass_take(lowering, "16")) {
        access_bytes(lowering, count);
        return;
    }
    int layout = sass_take_one_of(lowering, WORDS("M88", "MT88"));
    if (layout < 0)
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

const struct opcode sass_matrix_opcodes[] = {{"HMMA", lower_product, HALVES_OR_WORDS},
                                             {"QMMA", lower_product, BYTES},
                                             {"OMMA", lower_product, NIBBLES},
                                             {"LDSM", lower_access, OP_LOAD},
                                             {"STSM", lower_access, OP_STORE},
                                             {"MOVM", lower_transposition, 0},
                                             {0}};
