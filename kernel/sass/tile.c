// A warpgroup's products: HGMMA, QGMMA, IGMMA and BGMMA.
#include "kernel/ir/tile.h"
#include "kernel/sass/lowering.h"

#include <stdlib.h>
#include <string.h>

// Takes .64xNxK.
static void take_shape(struct lowering *lowering, struct tile_product *product)
{
    char *start = strstr(lowering->line.modifiers, ".64x"), *end;
    if (!start)
        return;
    unsigned long columns = strtoul(start + strlen(".64x"), &end, 10),
                  depth = *end == 'x' ? strtoul(end + 1, &end, 10) : 0;
    if (columns > TILE_COLUMNS || depth > UINT16_MAX || (*end && *end != '.' && *end != ' '))
        return;
    product->form.columns = (uint16_t)columns;
    product->depth = (unsigned)depth;
    memset(start, ' ', (size_t)(end - start));
}

// Takes whichever of two types the line names first.
static enum type take_factor(struct lowering *lowering, const char *const names[2], const enum type types[2])
{
    const char *first = strstr(lowering->line.modifiers, names[0]),
               *second = strstr(lowering->line.modifiers, names[1]);
    bool which = !first || (second && second < first);
    return sass_take(lowering, names[which]) ? types[which] : TYPE_NONE;
}

// The opcode's variant is one of the types that it multiplies.
static void take_types(struct lowering *lowering, union tile_form *form)
{
    static const enum type sums[] = {TYPE_NONE, TYPE_F16, TYPE_F32};
    enum type family = (enum type)lowering->variant;
    form->sums = type_is_float(family) ? sums[1 + sass_take_one_of(lowering, WORDS("F16", "F32"))] : TYPE_S32;
    if (family == TYPE_F16)
        family = sass_take(lowering, "TF32") ? TYPE_TF32 : sass_take(lowering, "BF16") ? TYPE_BF16 : family;
    if (family == TYPE_U32 && !(sass_take(lowering, "AND") && sass_take(lowering, "POPC")))
        family = TYPE_NONE;
    for (unsigned side = 0; side < 2; side++)
        form->factors[side] =
            family == TYPE_E4M3 ? take_factor(lowering, WORDS("E4M3", "E5M2"), (enum type[]){TYPE_E4M3, TYPE_E5M2})
            : family == TYPE_U8 ? take_factor(lowering, WORDS("U8", "S8"), (enum type[]){TYPE_U8, TYPE_S8})
                                : family;
}

static struct operand pair_at(cell first, unsigned index)
{
    return first ? (struct operand){first + index, first + index + 1} : NONE;
}

// Four uniform registers hold both descriptors.
static void read_factors(struct lowering *lowering, struct tile_product *product)
{
    static const char *const options[] = {"tnspA", "tnspB", "negA", "negB"}; // the first bits of enum tile_mode
    struct sass_operand *a = sass_next_is(lowering, SASS_REGISTER) ? sass_next(lowering, SASS_REGISTER) : NULL;
    struct sass_operand *descriptors = sass_next(lowering, SASS_MATRICES);
    if (descriptors->cell < FIRST_UNIFORM || descriptors->cell >= FIRST_PREDICATE || descriptors->uniform ||
        descriptors->number || (a && a->cell >= FIRST_UNIFORM))
        sass_refuse(lowering, NULL);
    product->b = pair_at(descriptors->cell, 2);
    product->a[0] = pair_at(a ? a->cell : descriptors->cell, 0);
    if (a) {
        product->a[1] = pair_at(a->cell, 2);
        product->mode |= TILE_A_IN_REGISTERS | (a->negated ? TILE_NEGATE_A : 0);
        a->negated = false;
    }
    char *rest;
    for (const char *word = strtok_r(descriptors->word, ".", &rest); word; word = strtok_r(NULL, ".", &rest)) {
        unsigned bit = 0;
        while (bit < COUNT_OF(options) && strcmp(word, options[bit]) != 0)
            bit++;
        if (bit == COUNT_OF(options))
            sass_refuse(lowering, NULL);
        product->mode |= 1U << bit;
    }
    *descriptors->word = 0;
}

static void read_options(struct lowering *lowering, struct tile_product *product)
{
    product->adds = sass_next_is(lowering, SASS_PREDICATE) ? sass_predicate(lowering) : sass_constant(lowering, 1);
    if (product->mode & TILE_SPARSE)
        product->places = next_word(lowering);
    uint32_t selector = product->mode & TILE_SPARSE && sass_next_is(lowering, SASS_NUMBER) ? next_number(lowering) : 0;
    product->mode |= selector ? TILE_UPPER_LANES : 0;
    if (selector > 1)
        sass_refuse(lowering, NULL);
    // It ends a group that can be waited for.
    char *scoreboard = sass_next_is(lowering, SASS_NAME) ? sass_next(lowering, SASS_NAME)->word : NULL;
    if (scoreboard && !strcmp(scoreboard, "gsb0"))
        *scoreboard = 0;
}

static void lower_product(struct lowering *lowering)
{
    struct tile_product product = {.mode = sass_take(lowering, "SP") ? TILE_SPARSE : 0};
    product.mode |= sass_take(lowering, "SAT") ? TILE_SATURATE : 0;
    take_shape(lowering, &product);
    take_types(lowering, &product.form);
    cell to = sass_target(lowering, SASS_REGISTER);
    read_factors(lowering, &product);
    cell from = sass_target(lowering, SASS_REGISTER);
    read_options(lowering, &product);
    unsigned count = tile_register_count(&product);
    if (!count || !to || MAX(to, from) + count > FIRST_UNIFORM || (from && from < to && from + count > to)) {
        sass_refuse(lowering, NULL);
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        product.addends[i] = from ? from + i : CELL_ZERO;
        product.results[i] = to + i;
        lowering->known[to + i] = (struct known){0};
    }
    tile_multiply(BUILDER(lowering), &product);
}

// A product is made at once, so nothing waits for one. Libraries also use .ARRIVE and .WAIT as the halves of a barrier.
static void lower_warpgroup(struct lowering *lowering)
{
    int kind = sass_take_one_of(lowering, WORDS("WAIT", "ARRIVE", "DEPBAR"));
    if (kind < 0)
        sass_refuse(lowering, NULL);
    if (kind == 0)
        sass_emit(lowering, (struct instruction){.op = OP_GROUP_BARRIER});
    if (kind == 2)
        sass_ignore_rest(lowering);
}

// A thread has all the registers that it names, so asking for more succeeds.
static void lower_register_limit(struct lowering *lowering)
{
    if (sass_take_one_of(lowering, WORDS("TRY_ALLOC", "DEALLOC")) < 0 || !sass_take(lowering, "CTAPOOL"))
        sass_refuse(lowering, NULL);
    sass_set(lowering, sass_optional_target(lowering), sass_constant(lowering, 1));
    next_number(lowering);
}

const struct opcode sass_tile_opcodes[] = {
    {"HGMMA", lower_product, TYPE_F16},
    {"QGMMA", lower_product, TYPE_E4M3},
    {"IGMMA", lower_product, TYPE_U8},
    {"BGMMA", lower_product, TYPE_U32},
    {"WARPGROUP", lower_warpgroup, 0},
    {"USETMAXREG", lower_register_limit, 0},
    {0},
};
