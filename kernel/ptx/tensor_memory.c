// tcgen05.
#include "kernel/ir/tensor_memory.h"
#include "kernel/ir/async.h"
#include "kernel/ptx/parser.h"

static const struct operand none = {CELL_ZERO, CELL_ZERO};

static struct operand address_at(struct statement *statement, size_t index)
{
    return statement_address(statement, index, SPACE_TENSOR);
}

static bool opens_with(const struct statement *statement, size_t index, const char *mark)
{
    return index < statement->operand_count && token_is(statement->operands[index].token, mark);
}

static void gather_warp(struct statement *statement)
{
    lower_require(statement, MODIFIERS("sync", "aligned"));
    tensor_gather_warp(BUILDER(statement));
}

// For what a warp does once, though its lanes may go on one at a time.
static struct builder for_first_lane(struct statement *statement)
{
    struct builder builder = *BUILDER(statement);
    builder.guard = builder.guard_negated = false;
    struct operand is_first = build_value(&builder, OPERATION(MOVE, TYPE_PRED, none));
    statement_emit_into(statement, is_first, COMPARISON(RELATION_EQUAL, TYPE_U32, build_lane(&builder), none));
    builder.guard = is_first.low;
    return builder;
}

// The blocks of a pair ask for the same columns in the same order, so each can be given its own.
static void decode_allocation(struct statement *statement)
{
    gather_warp(statement);
    ptx_take_pair(statement);
    statement_take(statement, "shared::cta");
    lower_require(statement, MODIFIERS("b32"));
    lower_expect_operands(statement, 2);
    struct instruction store = {.op = OP_STORE, .type = TYPE_U32, .space = SPACE_SHARED};
    statement_read_address(statement, 0, &store);
    struct operand count = statement_source(statement, 1, TYPE_U32);
    struct builder first_lane = for_first_lane(statement);
    store.sources[1] = build_value(&first_lane, OPERATION(COLUMNS, TYPE_U32, count));
    build_instruction(&first_lane, store);
    tensor_gather_warp(BUILDER(statement));
}

static void decode_release(struct statement *statement)
{
    const struct builder *builder = BUILDER(statement);
    gather_warp(statement);
    ptx_take_pair(statement);
    lower_require(statement, MODIFIERS("b32"));
    lower_expect_operands(statement, 2);
    struct operand first =
        build_with_number(builder, OP_DIVIDE, statement_source(statement, 0, TYPE_U32), TENSOR_COLUMN_UNIT);
    struct operand count =
        build_with_number(builder, OP_DIVIDE, statement_source(statement, 1, TYPE_U32), TENSOR_COLUMN_UNIT);
    struct instruction release = OPERATION(
        COLUMNS, TYPE_U32,
        build_value(builder, OPERATION(BIT_INSERT, TYPE_U32, none, build_constant(builder, UINT32_MAX), first, count)));
    release.mode = COLUMNS_KEEP;
    struct builder first_lane = for_first_lane(statement);
    build_instruction(&first_lane, release);
}

static void decode_relinquishing(struct statement *statement)
{
    gather_warp(statement);
    ptx_take_pair(statement);
}

static void decode_access(struct statement *statement, enum op op)
{
    gather_warp(statement);
    lower_require(statement, MODIFIERS("b32"));
    int shape = statement_take_one_of(statement, MODIFIERS("32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"));
    int doublings = statement_take_one_of(statement, MODIFIERS("x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"));
    bool splits = shape == SHAPE_16_BY_32;
    lower_expect_operands(statement, splits ? 3 : 2);
    if (shape < 0 || doublings < 0 || statement->refusal) {
        statement_refuse(statement);
        return;
    }
    struct tensor_access access = {op, (enum tensor_shape)shape, 1U << doublings,
                                   statement_take(statement, op == OP_LOAD ? "pack::16b" : "unpack::16b"),
                                   .address = address_at(statement, op == OP_LOAD)};
    access.split = splits ? (uint32_t)statement_integer(statement, op == OP_LOAD ? 2 : 1) : 0;
    struct lexer registers[TENSOR_ACCESS_REGISTERS], cursor = statement->operands[op == OP_LOAD ? 0 : 1 + splits];
    size_t count = 1;
    registers[0] = cursor;
    if ((lexer_accept(&cursor, "{") && !ptx_split(&cursor, "}", registers, TENSOR_ACCESS_REGISTERS, &count)) ||
        !count || count != tensor_register_count(&access)) {
        statement_refuse(statement);
        return;
    }
    for (size_t i = 0; i < count; i++)
        access.registers[i] = op == OP_LOAD ? statement_read_result(statement, &registers[i]).low
                                            : statement_read_source(statement, &registers[i], TYPE_U32).low;
    tensor_access(BUILDER(statement), &access);
}

static void decode_load(struct statement *statement)
{
    decode_access(statement, OP_LOAD);
}

static void decode_store(struct statement *statement)
{
    decode_access(statement, OP_STORE);
}

static void decode_copy(struct statement *statement)
{
    int shape =
        statement_take_one_of(statement, MODIFIERS("128x256b", "128x128b", "warpx2::02_13", "warpx2::01_23", "warpx4"));
    if (shape > COPY_128_BY_128)
        lower_require(statement, MODIFIERS(shape == COPY_32_FOR_ALL_WARPS ? "32x128b" : "64x128b"));
    if (shape < 0)
        statement_refuse(statement);
    lower_expect_operands(statement, 2);
    struct operand address = address_at(statement, 0), descriptor = statement_source(statement, 1, TYPE_U64);
    tensor_copy(BUILDER(statement), (enum tensor_copy)shape, ptx_take_pair(statement), address, descriptor);
}

static void take_kind(struct statement *statement, struct tensor_product *product)
{
    static const struct {
        enum tensor_kind kind;
        uint8_t scales; // unless it names their number
    } kinds[] = {{KIND_WIDE, 0},  {KIND_WIDE, 0},    {KIND_BYTES, 0},  {KIND_INTEGERS, 0},
                 {KIND_BYTES, 1}, {KIND_NIBBLES, 2}, {KIND_NIBBLES, 2}};
    int index = statement_take_one_of(statement, MODIFIERS("kind::tf32", "kind::f16", "kind::f8f6f4", "kind::i8",
                                                           "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"));
    if (index < 0) {
        statement_refuse(statement);
        return;
    }
    product->is_tf32 = !index;
    product->kind = kinds[index].kind;
    if (!(product->form.scales = kinds[index].scales))
        return;
    lower_require(statement, MODIFIERS("block_scale"));
    int vector = statement_take_one_of(statement, MODIFIERS("scale_vec::1X", "scale_vec::2X", "scale_vec::4X"));
    if (vector >= 0)
        product->form.scales = (uint8_t)(1 << vector);
    else if (statement_take_one_of(statement, MODIFIERS("block32", "block16")) > 0)
        product->form.scales *= 2;
}

static struct operand read_lanes_left(struct statement *statement, size_t index)
{
    struct lexer words[MAX_ELEMENTS];
    struct operand any = none;
    for (size_t i = statement_elements(statement, index, words); i--;)
        any = statement_value(statement,
                              OPERATION(OR, TYPE_U32, any, statement_read_source(statement, &words[i], TYPE_U32)));
    return any;
}

static void decode_product(struct statement *statement)
{
    struct tensor_product product = {.form.in_pair = ptx_take_pair(statement)};
    take_kind(statement, &product);
    // The collector is a cache of A, which must not change while it is in use.
    statement_take_one_of(statement, MODIFIERS("collector::a::fill", "collector::a::use", "collector::a::lastuse",
                                               "collector::a::discard"));
    product.sums = address_at(statement, 0);
    product.form.has_a_in_tensor_memory = opens_with(statement, 1, "[");
    product.a = opens_with(statement, 1, "[") ? address_at(statement, 1) : statement_source(statement, 1, TYPE_U64);
    product.b = statement_source(statement, 2, TYPE_U64);
    product.descriptor = statement_source(statement, 3, TYPE_U32);
    size_t next = 4;
    for (unsigned side = 0; side < 2 && product.form.scales; side++)
        product.scales[side] = address_at(statement, next++);
    if (!product.form.scales && opens_with(statement, next, "{"))
        product.lanes_left = read_lanes_left(statement, next++);
    product.adds = statement_source(statement, next++, TYPE_PRED);
    if (next < statement->operand_count) {
        uint64_t halvings = statement_integer(statement, next++);
        product.form.addend_halvings = (uint8_t)MIN(halvings, UINT8_MAX);
    }
    lower_expect_operands(statement, next);
    if (!statement->refusal && !tensor_multiply(BUILDER(statement), &product))
        statement_refuse(statement);
}

// The thread's products and copies have been made, so they arrive now.
static void decode_commit(struct statement *statement)
{
    ptx_take_pair(statement);
    statement_take(statement, "shared::cluster");
    lower_require(statement, MODIFIERS("mbarrier::arrive::one", "b64"));
    bool multicast = statement_take(statement, "multicast::cluster");
    lower_expect_operands(statement, multicast ? 2 : 1);
    struct operand barrier = statement_address(statement, 0, SPACE_SHARED);
    mbarrier_signal(BUILDER(statement), multicast ? SIGNAL_MULTICAST : SIGNAL_ARRIVE, barrier,
                    statement_constant(statement, 1), multicast ? statement_source(statement, 1, TYPE_U16) : none);
}

// Everything is done at once, so a wait only brings the warp together, and a fence has nothing to do.
static void decode_tensor_memory(struct statement *statement)
{
    static const struct decoder operations[] = {{"alloc", decode_allocation, 0},
                                                {"dealloc", decode_release, 0},
                                                {"relinquish_alloc_permit", decode_relinquishing, 0},
                                                {"ld", decode_load, 0},
                                                {"st", decode_store, 0},
                                                {"wait::ld", gather_warp, 0},
                                                {"wait::st", gather_warp, 0},
                                                {"cp", decode_copy, 0},
                                                {"mma", decode_product, 0},
                                                {"commit", decode_commit, 0}};
    for (const struct decoder *row = operations; row < operations + COUNT_OF(operations); row++)
        if (statement_take(statement, row->opcode)) {
            row->decode(statement);
            return;
        }
    if (statement_take_one_of(statement, MODIFIERS("fence::before_thread_sync", "fence::after_thread_sync")) < 0)
        statement_refuse(statement);
}

const struct decoder ptx_tensor_memory_decoders[] = {{"tcgen05", decode_tensor_memory, 0}, {0}};
