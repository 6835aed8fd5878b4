// tensormap: a kernel's edits to a tensor map, as the loads and stores that the assembler makes of them.
#include "kernel/ir/async.h"
#include "kernel/ptx/parser.h"

// The field of each axis lies `apart` bits after that of the one before.
static const struct field {
    const char *name;
    unsigned bit, size, apart, axes;
    bool less_one;
} fields[] = {{"rank", MAP_RANK, 3, 0, 0, false},
              {"elemtype", MAP_TYPE, 4, 0, 0, false},
              {"interleave_layout", MAP_INTERLEAVE, 2, 0, 0, false},
              {"swizzle_mode", MAP_SWIZZLE, 2, 0, 0, false},
              {"fill_mode", MAP_FILL, 1, 0, 0, false},
              {"global_dim", MAP_SIZES, 32, 32, TENSOR_RANKS, true},
              {"element_stride", MAP_STEPS, 3, 3, TENSOR_RANKS, true},
              {"box_dim", MAP_BOX, 8, 8, TENSOR_RANKS, true}};

static void replace_bits(struct statement *statement, struct instruction access, unsigned bit, unsigned size,
                         struct operand value)
{
    access.immediate += (int64_t)(bit / 32 * sizeof(uint32_t));
    if (size < 32)
        value = statement_value(statement, OPERATION(BIT_INSERT, TYPE_U32, value, statement_value(statement, access),
                                                     statement_constant(statement, bit % 32),
                                                     statement_constant(statement, size)));
    access.op = OP_STORE;
    access.sources[1] = (struct operand){value.low, CELL_ZERO};
    statement_emit(statement, access);
}

static unsigned read_axis(struct statement *statement, unsigned count)
{
    uint64_t axis = count ? statement_integer(statement, 1) : 0;
    if (count && axis >= count)
        statement_refuse(statement);
    lower_expect_operands(statement, count ? 3 : 2);
    return (unsigned)(axis % TENSOR_RANKS);
}

static void replace_field(struct statement *statement, struct instruction access, const struct field *field)
{
    // The codes from here on are those of other types, with the bit for tf32.
    enum { FIRST_TF32 = 11, CODE_F32 = 7, LAST_TF32 = 12 };
    unsigned axis = read_axis(statement, field->axes);
    struct operand value = statement_source(statement, field->axes ? 2 : 1, TYPE_U32);
    if (field->less_one)
        value = statement_value(statement, OPERATION(SUBTRACT, TYPE_U32, value, statement_constant(statement, 1)));
    if (field->bit == MAP_TYPE) {
        uint64_t code = statement_integer(statement, 1);
        if (code > LAST_TF32)
            statement_refuse(statement);
        value = code < FIRST_TF32 ? value : statement_constant(statement, code - FIRST_TF32 + CODE_F32);
        replace_bits(statement, access, MAP_ROUNDING, 1, statement_constant(statement, code >= FIRST_TF32));
    }
    replace_bits(statement, access, field->bit + axis * field->apart, field->size, value);
}

static void decode_replacement(struct statement *statement)
{
    int space = statement_take_one_of(statement, MODIFIERS("global", "shared::cta"));
    struct instruction access = {.op = OP_LOAD,
                                 .type = TYPE_U32,
                                 .space = space < 0 ? SPACE_GENERIC
                                          : space   ? SPACE_SHARED
                                                    : SPACE_GLOBAL};
    statement_read_address(statement, 0, &access);
    lower_require(statement, MODIFIERS("tile", "b1024"));
    lower_take_integer_type(statement);
    int wide = statement_take_one_of(statement, MODIFIERS("global_address", "global_stride"));
    if (wide >= 0) {
        unsigned axis = read_axis(statement, wide ? TENSOR_RANKS - 1 : 0);
        struct operand value = statement_source(statement, wide ? 2 : 1, TYPE_U64);
        value = statement_value(statement,
                                OPERATION(SHIFT_RIGHT, TYPE_U64, value, statement_constant(statement, wide ? 4 : 0)));
        replace_bits(statement, access, wide ? MAP_STRIDES + 32 * axis : 0, 32, value);
        replace_bits(statement, access, wide ? MAP_STRIDE_TOPS + 4 * axis : 32, wide ? 4 : 32,
                     (struct operand){value.high, CELL_ZERO});
        return;
    }
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (statement_take(statement, field->name)) {
            replace_field(statement, access, field);
            return;
        }
    statement_refuse(statement);
}

// Each lane of a warp copies a word.
static void decode_publication(struct statement *statement)
{
    lower_require(statement, MODIFIERS("global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"));
    statement_take_one_of(statement, MODIFIERS("cta", "cluster", "gpu", "sys"));
    struct operand to = statement_address(statement, 0, SPACE_GLOBAL),
                   from = statement_address(statement, 1, SPACE_SHARED);
    struct operand lane =
        statement_value(statement, (struct instruction){.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_LANE});
    struct operand offset =
        statement_value(statement, OPERATION(SHIFT_LEFT, TYPE_U32, lane, statement_constant(statement, 2)));
    struct instruction load =
        OPERATION(LOAD, TYPE_U32, statement_value(statement, OPERATION(ADD, TYPE_U32, from, offset)));
    struct instruction store =
        OPERATION(STORE, TYPE_U32, statement_value(statement, OPERATION(ADD, TYPE_U64, to, offset)));
    load.space = SPACE_SHARED;
    store.space = SPACE_GLOBAL;
    statement_emit(statement, OPERATION(WARP_BARRIER, TYPE_NONE, statement_constant(statement, UINT32_MAX)));
    store.sources[1] = statement_value(statement, load);
    statement_emit(statement, store);
    statement_emit(statement, OPERATION(WARP_BARRIER, TYPE_NONE, statement_constant(statement, UINT32_MAX)));
}

void ptx_decode_tensor_map(struct statement *statement)
{
    if (statement_take(statement, "replace"))
        decode_replacement(statement);
    else if (statement_take(statement, "cp_fenceproxy") && statement_integer(statement, 2) == TENSOR_MAP_BYTES)
        decode_publication(statement);
    else
        statement_refuse(statement);
}
