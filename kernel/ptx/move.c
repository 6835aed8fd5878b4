// mov, with its packing and unpacking, and the instructions that move addresses between spaces.
#include "kernel/ptx/parser.h"

static enum type unsigned_type(size_t bits)
{
    return bits == 8 ? TYPE_U8 : bits == 16 ? TYPE_U16 : bits == 32 ? TYPE_U32 : TYPE_U64;
}

// The two halves of a .b128 register.
static struct operand half_of(struct operand whole, size_t index)
{
    return index && whole.low ? (struct operand){whole.low + 2, whole.high + 2} : whole;
}

static void pack(struct statement *statement, size_t bits, struct lexer *elements, size_t count)
{
    struct operand result = statement_result(statement, 0), parts[MAX_ELEMENTS] = {{0}};
    size_t width = bits / count;
    for (size_t i = 0; i < count; i++)
        parts[i] = statement_read_source(statement, &elements[i], unsigned_type(width));
    for (; width < 32 && count > 1; width *= 2, count /= 2)
        for (size_t i = 0; i < count / 2; i++)
            parts[i] =
                lower_permute(statement, (struct operand){parts[2 * i].low, CELL_ZERO},
                              (struct operand){parts[2 * i + 1].low, CELL_ZERO}, width == 8 ? 0x0040 : PACK_HALVES);
    if (width == 64)
        for (size_t i = 0; i < count; i++)
            statement_move(statement, TYPE_U64, half_of(result, i), parts[i]);
    else
        statement_move(statement, unsigned_type(bits), result,
                       (struct operand){parts[0].low, count == 2 ? parts[1].low : CELL_ZERO});
}

static void unpack(struct statement *statement, size_t bits, struct lexer *elements, size_t count)
{
    struct operand whole = statement_source(statement, 1, unsigned_type(bits));
    size_t width = bits / count;
    if (bits <= 32) // an element may be the source itself
        whole = statement_value(statement, OPERATION(MOVE, TYPE_U32, whole));
    for (size_t i = 0; i < count; i++) {
        struct operand result = statement_read_result(statement, &elements[i]);
        struct operand word = {i * width < 32 ? whole.low : whole.high, CELL_ZERO};
        uint32_t byte = (uint32_t)(i * width / 8 % 4);
        if (byte)
            statement_emit_into(
                statement, result,
                OPERATION(PERMUTE, TYPE_U32, word, {0}, statement_constant(statement, width == 8 ? byte : HIGH_HALF)));
        else
            statement_move(statement, unsigned_type(width), result, width == 64 ? half_of(whole, i) : word);
    }
}

static bool is_wide_register(struct statement *statement, size_t index)
{
    const struct binding *binding = parser_lookup(statement->parser, statement->operands[index].token);
    return binding && binding->kind == BINDING_REGISTER && binding->declaration.element_size == 16;
}

static void decode_mov(struct statement *statement)
{
    bool is_128 = statement_take(statement, "b128");
    enum type type = is_128 ? TYPE_U64 : statement_take_type(statement, NULL);
    struct lexer results[MAX_ELEMENTS], sources[MAX_ELEMENTS];
    size_t result_count = statement_elements(statement, 0, results),
           source_count = statement_elements(statement, 1, sources);
    size_t bits = is_128 ? 128 : type_bits(type), count = result_count * source_count;
    bool splits = (count == 2 || count == 4) && bits / count >= 8 && (result_count == 1 || source_count == 1);
    if (!type || statement->refusal || (count != 1 && !splits) ||
        (is_128 && (count != 2 || !is_wide_register(statement, result_count == 2))))
        statement_refuse(statement);
    else if (count == 1)
        statement_move(statement, type, statement_read_result(statement, results),
                       statement_read_source(statement, sources, type));
    else if (result_count == 1)
        pack(statement, bits, sources, count);
    else
        unpack(statement, bits, results, count);
}

// The window of the named space; 0 for global and constant memory, whose addresses are generic as they are.
static uint32_t take_window(struct statement *statement)
{
    static const char *const names[] = {"global", "const",        "shared",          "shared::cta", "local",
                                        "param",  "param::entry", "shared::cluster", NULL};
    static const uint32_t windows[] = {
        0, 0, WINDOW_SHARED, WINDOW_SHARED, WINDOW_LOCAL, WINDOW_PARAMETER, WINDOW_PARAMETER, WINDOW_SHARED};
    int index = statement_take_one_of(statement, names);
    if (index < 0)
        statement_refuse(statement);
    return index < 0 ? 0 : windows[index];
}

static void decode_cvta(struct statement *statement)
{
    bool to_space = statement_take(statement, "to");
    uint32_t window = take_window(statement);
    if (!statement_take(statement, "u64"))
        statement_refuse(statement);
    struct operand address = statement_source(statement, 1, TYPE_U64);
    if (window)
        address.high = to_space ? CELL_ZERO : statement_constant(statement, window).low;
    struct instruction move = OPERATION(MOVE, TYPE_U64, address);
    move.flags = window ? FLAG_LAYOUT : 0;
    lower_result(statement, move);
}

static void decode_isspacep(struct statement *statement)
{
    if (statement_take_one_of(statement, MODIFIERS("shared", "shared::cta")) >= 0) {
        struct operand address = statement_source(statement, 1, TYPE_U64),
                       origin = {statement->parser->shared_origin, CELL_ZERO};
        if (origin.low)
            address = statement_value(statement, OPERATION(XOR, TYPE_U64, address, origin));
        struct operand block = statement_value(
            statement, OPERATION(SHIFT_RIGHT, TYPE_U64, address, statement_constant(statement, RANK_SHIFT)));
        lower_result(statement,
                     COMPARISON(RELATION_EQUAL, TYPE_U64, block,
                                statement_constant(statement, (uint64_t)WINDOW_SHARED << (32 - RANK_SHIFT))));
        return;
    }
    bool asks_constant = statement_take(statement, "const");
    uint32_t window = asks_constant ? 0 : take_window(statement);
    if (asks_constant)
        statement_refuse(statement);
    // Global memory is whatever is neither shared nor local, and their windows are neighbours.
    struct operand high = {statement_source(statement, 1, TYPE_U64).high, CELL_ZERO};
    struct operand distance = statement_value(
        statement, OPERATION(SUBTRACT, TYPE_U32, high, statement_constant(statement, window ? window : WINDOW_SHARED)));
    lower_result(statement, COMPARISON(window ? RELATION_EQUAL : RELATION_GREATER, TYPE_U32, distance,
                                       statement_constant(statement, !window)));
}

// From a rank to what an address holds for it, or back. See RANK_SHIFT.
static struct instruction against_own_rank(struct statement *statement, struct operand rank)
{
    struct instruction own = {.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_RANK};
    if (statement->parser->shared_origin)
        return OPERATION(MOVE, TYPE_U32, rank);
    return OPERATION(XOR, TYPE_U32, rank, statement_value(statement, own));
}

static void decode_mapa(struct statement *statement)
{
    enum { BLOCK_ON_TOP = 0x4210 };
    bool generic = !statement_take(statement, "shared::cluster");
    enum type type = lower_take_integer_type(statement);
    struct operand address = statement_source(statement, 1, type);
    struct operand block =
        statement_value(statement, against_own_rank(statement, statement_source(statement, 2, TYPE_U32)));
    struct operand mapped = lower_permute(statement, (struct operand){address.low, CELL_ZERO}, block, BLOCK_ON_TOP);
    lower_result(statement, OPERATION(MOVE, type, {mapped.low, generic ? address.high : CELL_ZERO}));
}

static void decode_getctarank(struct statement *statement)
{
    statement_take(statement, "shared::cluster");
    lower_take_integer_type(statement);
    struct instruction block = OPERATION(SHIFT_RIGHT, TYPE_U32, statement_source(statement, 1, TYPE_U32),
                                         statement_constant(statement, RANK_SHIFT));
    lower_result(statement, against_own_rank(statement, statement_value(statement, block)));
}

const struct decoder ptx_move_decoders[] = {{"mapa", decode_mapa, 3},         {"getctarank", decode_getctarank, 2},
                                            {"mov", decode_mov, 0},           {"cvta", decode_cvta, 0},
                                            {"isspacep", decode_isspacep, 0}, {0}};
