// wgmma.
#include "kernel/ir/tile.h"
#include "kernel/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

// Takes .m64nNkK.
static void take_shape(struct statement *statement, struct tile_product *product)
{
    for (struct token *word = statement->modifiers; word < statement->modifiers + statement->modifier_count; word++) {
        char *end;
        if (word->size < strlen("m64n8k8") || strncmp(word->text, "m64n", strlen("m64n")) != 0)
            continue;
        unsigned long columns = strtoul(word->text + strlen("m64n"), &end, 10);
        unsigned long depth = *end == 'k' ? strtoul(end + 1, &end, 10) : 0;
        if (end != word->text + word->size || columns > TILE_COLUMNS || depth > UINT16_MAX)
            continue;
        product->form.columns = (uint16_t)columns;
        product->depth = (unsigned)depth;
        word->size = 0;
        return;
    }
}

static void take_types(struct statement *statement, union tile_form *form)
{
    form->sums = statement_take_type(statement, NULL);
    if (statement_take(statement, "b1")) {
        lower_require(statement, MODIFIERS("b1", "and", "popc"));
        form->factors[0] = form->factors[1] = TYPE_U32;
        return;
    }
    for (unsigned side = 0; side < 2; side++)
        if ((form->factors[side] = statement_take_type(statement, NULL)) == TYPE_U32)
            statement_refuse(statement);
}

// An immediate that has one of two values.
static bool read_choice(struct statement *statement, size_t index, int64_t no, int64_t yes)
{
    int64_t value = (int64_t)statement_integer(statement, index);
    if (value != no && value != yes)
        statement_refuse(statement);
    return value == yes;
}

static void read_a(struct statement *statement, struct tile_product *product)
{
    struct lexer elements[MAX_ELEMENTS];
    size_t count = statement_elements(statement, 1, elements);
    if (count != 4) {
        product->a[0] = statement_source(statement, 1, TYPE_U64);
        return;
    }
    product->mode |= TILE_A_IN_REGISTERS;
    for (size_t i = 0; i < count; i++)
        *(i % 2 ? &product->a[i / 2].high : &product->a[i / 2].low) =
            statement_read_source(statement, &elements[i], TYPE_U32).low;
}

// From B's descriptor to the end.
static void read_options(struct statement *statement, struct tile_product *product)
{
    size_t next = 2;
    product->b = statement_source(statement, next++, TYPE_U64);
    if (product->mode & TILE_SPARSE) {
        product->places = statement_source(statement, next++, TYPE_U32);
        product->mode |= read_choice(statement, next++, 0, 1) ? TILE_UPPER_LANES : 0;
    }
    product->adds = statement_source(statement, next++, TYPE_PRED);
    for (unsigned side = 0; side < 2 && type_is_float(product->form.sums); side++)
        product->mode |= read_choice(statement, next++, 1, -1) ? (unsigned)TILE_NEGATE_A << side : 0;
    for (unsigned side = product->mode & TILE_A_IN_REGISTERS ? 1 : 0;
         side < 2 && type_bits(product->form.factors[0]) == 16; side++)
        product->mode |= read_choice(statement, next++, 0, 1) ? (unsigned)TILE_TRANSPOSE_A << side : 0;
    lower_expect_operands(statement, next);
}

static void decode_product(struct statement *statement)
{
    struct tile_product product = {.mode = statement_take(statement, "sp") ? TILE_SPARSE : 0};
    product.mode |= statement_take(statement, "satfinite") ? TILE_SATURATE : 0;
    take_shape(statement, &product);
    take_types(statement, &product.form);
    read_a(statement, &product);
    read_options(statement, &product);
    struct lexer sums[TILE_SUMS], cursor = statement->operands[0];
    size_t count = 0;
    if (statement->refusal || !lexer_accept(&cursor, "{") || !ptx_split(&cursor, "}", sums, TILE_SUMS, &count) ||
        !count || count != tile_register_count(&product)) {
        statement_refuse(statement);
        return;
    }
    for (size_t i = 0; i < count; i++)
        product.addends[i] = product.results[i] = statement_read_result(statement, &sums[i]).low;
    tile_multiply(BUILDER(statement), &product);
}

// A product is made at once, so there is nothing to fence or to wait for.
static void decode_warpgroup(struct statement *statement)
{
    lower_require(statement, MODIFIERS("sync", "aligned"));
    if (statement_take(statement, "mma_async"))
        decode_product(statement);
    else if (statement_take_one_of(statement, MODIFIERS("fence", "commit_group", "wait_group")) < 0)
        statement_refuse(statement);
}

// A thread has all the registers that it names.
static void decode_register_limit(struct statement *statement)
{
    statement_take_one_of(statement, MODIFIERS("inc", "dec"));
    lower_require(statement, MODIFIERS("sync", "aligned", "u32"));
}

const struct decoder ptx_tile_decoders[] = {
    {"wgmma", decode_warpgroup, 0}, {"setmaxnreg", decode_register_limit, 1}, {0}};
