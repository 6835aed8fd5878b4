// mbarriers, bulk copies, a cluster's barrier, and cluster launch control.
#include "kernel/ir/async.h"
#include "kernel/ptx/parser.h"

static const struct operand none = {CELL_ZERO, CELL_ZERO};
static const char *const shared_spaces[] = {"shared", "shared::cta", "shared::cluster", NULL};

static void take_ordering(struct statement *statement)
{
    statement_take_one_of(statement, MODIFIERS("weak", "relaxed", "acquire", "release"));
    statement_take_one_of(statement, MODIFIERS("cta", "cluster"));
}

bool ptx_take_pair(struct statement *statement)
{
    bool in_pair = statement_take_one_of(statement, MODIFIERS("cta_group::1", "cta_group::2")) > 0;
    statement->parser->kernel->works_in_pairs |= in_pair;
    return in_pair;
}

static struct operand with_number(struct statement *statement, enum op op, struct operand value, uint32_t number)
{
    return statement_value(
        statement,
        (struct instruction){.op = op, .type = TYPE_U32, .sources = {value, statement_constant(statement, number)}});
}

static struct operand negated(struct statement *statement, struct operand value)
{
    return statement_value(statement, OPERATION(SUBTRACT, TYPE_U32, none, value));
}

// The low word of a generic address in shared memory is its address there.
static struct operand barrier_at(struct statement *statement, size_t index)
{
    return statement_address(statement, index, SPACE_SHARED);
}

static void decode_arrival(struct statement *statement, enum signal mode)
{
    bool expects = statement_take(statement, "expect_tx"), counts = !expects && statement->operand_count > 2;
    struct operand amount = expects || counts ? statement_source(statement, 2, TYPE_U32) : none;
    statement_take(statement, "noComplete");
    lower_expect_operands(statement, expects || counts ? 3 : 2);
    struct operand before =
        mbarrier_signal(BUILDER(statement), mode, barrier_at(statement, 1),
                        counts ? amount : statement_constant(statement, 1), expects ? amount : none);
    lower_result(statement, OPERATION(MOVE, TYPE_U64, before));
}

static void decode_wait(struct statement *statement)
{
    struct operand phase = statement_take(statement, "parity")
                               ? with_number(statement, OP_SHIFT_LEFT, statement_source(statement, 2, TYPE_U32), 31)
                               : (struct operand){statement_source(statement, 2, TYPE_U64).high, CELL_ZERO};
    lower_result(statement, OPERATION(AWAIT, TYPE_PRED, barrier_at(statement, 1), phase));
}

static void decode_pending_count(struct statement *statement)
{
    struct operand word = {statement_source(statement, 1, TYPE_U64).high, CELL_ZERO};
    struct operand count = negated(statement, with_number(statement, OP_SHIFT_RIGHT, word, MBARRIER_PENDING - 32 + 1));
    lower_result(statement,
                 OPERATION(AND, TYPE_U32, count, statement_constant(statement, (1 << MBARRIER_COUNT_BITS) - 1)));
}

static void decode_mbarrier(struct statement *statement)
{
    take_ordering(statement);
    statement_take_one_of(statement, shared_spaces);
    lower_require(statement, MODIFIERS("b64"));
    int arrival = statement_take_one_of(statement, MODIFIERS("arrive", "arrive_drop"));
    int transfer = arrival < 0 ? statement_take_one_of(statement, MODIFIERS("expect_tx", "complete_tx")) : -1;
    if (arrival >= 0) {
        decode_arrival(statement, (enum signal)arrival);
    } else if (transfer >= 0) {
        struct operand bytes = statement_source(statement, 1, TYPE_U32);
        mbarrier_signal(BUILDER(statement), SIGNAL_ARRIVE, barrier_at(statement, 0), none,
                        transfer ? negated(statement, bytes) : bytes);
    } else if (statement_take_one_of(statement, MODIFIERS("test_wait", "try_wait")) >= 0) {
        decode_wait(statement);
    } else if (statement_take(statement, "init")) {
        struct operand arrivals = statement_source(statement, 1, TYPE_U32);
        mbarrier_start(BUILDER(statement), barrier_at(statement, 0), arrivals);
    } else if (statement_take(statement, "pending_count")) {
        decode_pending_count(statement);
    } else if (!statement_take(statement, "inval")) {
        statement_refuse(statement);
    }
}

// The thread's copies have been made. Without .noinc, their arrival only cancels the one that it adds.
static void decode_copy_arrival(struct statement *statement)
{
    statement_take_one_of(statement, shared_spaces);
    lower_require(statement, MODIFIERS("arrive", "b64"));
    if (statement_take(statement, "noinc"))
        mbarrier_signal(BUILDER(statement), SIGNAL_ARRIVE, barrier_at(statement, 0), statement_constant(statement, 1),
                        none);
}

// Reads [map, {coordinates}], and returns the map's address.
static struct operand read_tensor(struct statement *statement, size_t index, struct bulk_copy *copy)
{
    struct lexer cursor = index < statement->operand_count ? statement->operands[index] : lexer_open(""),
                 coordinates[TENSOR_RANKS];
    size_t count = 0;
    bool valid = lexer_accept(&cursor, "[");
    const struct binding *variable = parser_lookup(statement->parser, cursor.token);
    struct operand map = statement_read_source(statement, &cursor, TYPE_U64);
    if (!valid || (variable && variable->kind == BINDING_MEMORY) || !lexer_accept(&cursor, ",") ||
        !lexer_accept(&cursor, "{") || !ptx_split(&cursor, "}", coordinates, TENSOR_RANKS, &count) ||
        count != copy->rank)
        statement_refuse(statement);
    for (size_t i = 0; i < count; i++)
        copy->cells[BULK_COORDINATES + i] = statement_read_source(statement, &coordinates[i], TYPE_U32).low;
    return map;
}

// Packs them as machine code does.
static cell read_offsets(struct statement *statement, size_t index, unsigned rank)
{
    struct lexer offsets[MAX_ELEMENTS];
    struct operand packed = none;
    size_t count = statement_elements(statement, index, offsets);
    if (count + 2 != rank)
        statement_refuse(statement);
    while (count-- && !statement->refusal) {
        struct operand offset =
            with_number(statement, OP_AND, statement_read_source(statement, &offsets[count], TYPE_U16),
                        rank == 4 ? UINT8_MAX : UINT16_MAX);
        packed = statement_value(
            statement,
            OPERATION(ADD, TYPE_U32, with_number(statement, OP_SHIFT_LEFT, packed, im2col_bits(rank)), offset));
    }
    return packed.low;
}

static enum space take_end(struct statement *statement)
{
    int index = statement_take_one_of(statement, MODIFIERS("global", "shared::cta", "shared::cluster"));
    if (index < 0)
        statement_refuse(statement);
    return index ? SPACE_SHARED : SPACE_GLOBAL;
}

static struct bulk_copy take_copy(struct statement *statement)
{
    struct bulk_copy copy = {.to = take_end(statement), .reduction = -1};
    copy.from = take_end(statement);
    if (statement_take(statement, "tensor")) {
        copy.rank = (unsigned)(1 + statement_take_one_of(statement, MODIFIERS("1d", "2d", "3d", "4d", "5d")));
        copy.mode = statement_take_one_of(statement,
                                          MODIFIERS("tile", copy.to == SPACE_GLOBAL ? "im2col_no_offs" : "im2col")) > 0
                        ? BULK_IM2COL
                        : 0;
        copy.mode |= ptx_take_pair(statement) ? BULK_IN_PAIR : 0;
        if (!copy.rank)
            statement_refuse(statement);
    }
    if (statement_take(statement, "reduce")) {
        if ((copy.reduction = statement_take_one_of(statement, atomic_names)) < 0)
            statement_refuse(statement);
        statement_take(statement, "noftz");
        copy.type = statement_take_type(statement, NULL);
    }
    copy.mode |= statement_take(statement, "multicast::cluster") ? BULK_MULTICAST : 0;
    lower_require(statement, MODIFIERS(copy.to == SPACE_GLOBAL ? "bulk_group" : "mbarrier::complete_tx::bytes"));
    return copy;
}

static void decode_copy(struct statement *statement)
{
    struct bulk_copy copy = take_copy(statement);
    size_t next = 2;
    copy.destination = copy.rank && copy.to == SPACE_GLOBAL ? read_tensor(statement, 0, &copy)
                                                            : statement_address(statement, 0, copy.to);
    copy.source = copy.rank && copy.from == SPACE_GLOBAL ? read_tensor(statement, 1, &copy)
                                                         : statement_address(statement, 1, copy.from);
    if (!copy.rank)
        copy.cells[0] = statement_source(statement, next++, TYPE_U32).low;
    // The bytes that it need not read are undefined in the destination, and the assembler copies them too.
    if (!copy.rank && copy.from == SPACE_GLOBAL && statement_take(statement, "ignore_oob"))
        next += 2;
    if (copy.to == SPACE_SHARED)
        copy.cells[BULK_BARRIER] = barrier_at(statement, next++).low;
    if (copy.to == SPACE_SHARED && copy.mode & BULK_IM2COL)
        copy.cells[BULK_OFFSETS] = read_offsets(statement, next++, copy.rank);
    if (copy.mode & BULK_MULTICAST)
        copy.cells[BULK_TARGETS] = statement_source(statement, next++, TYPE_U16).low;
    next += statement_take(statement, "L2::cache_hint");
    if (statement_take(statement, "cp_mask")) {
        copy.mode |= BULK_MASKED;
        copy.cells[BULK_TARGETS] = statement_source(statement, next++, TYPE_U16).low;
    }
    lower_expect_operands(statement, next);
    if (!statement->refusal && !bulk_copy(BUILDER(statement), &copy))
        statement_refuse(statement);
}

bool ptx_decode_bulk(struct statement *statement)
{
    int kind = statement_take_one_of(statement, MODIFIERS("mbarrier", "bulk"));
    if (kind <= 0) {
        if (!kind)
            decode_copy_arrival(statement);
    } else if (statement_take(statement, "prefetch")) {
        lower_take_everything(statement);
    } else if (statement_take_one_of(statement, MODIFIERS("commit_group", "wait_group")) >= 0) {
        statement_take(statement, "read");
    } else {
        decode_copy(statement);
    }
    return kind >= 0;
}

bool ptx_decode_signalling(struct statement *statement)
{
    if (!statement_take(statement, "mbarrier::complete_tx::bytes"))
        return false;
    take_ordering(statement);
    statement_take(statement, "shared::cluster");
    lower_require(statement, MODIFIERS("async"));
    int reduction = statement_is(statement, "red") ? statement_take_one_of(statement, atomic_names) : 0;
    size_t count = (size_t)1 << (statement_take_one_of(statement, MODIFIERS("v2", "v4")) + 1);
    struct instruction access = {.op = statement_is(statement, "red") ? OP_ATOMIC : OP_STORE,
                                 .type = lower_take_type(statement),
                                 .space = SPACE_SHARED,
                                 .mode = (uint8_t)reduction};
    struct lexer elements[MAX_ELEMENTS];
    struct operand values[MAX_ELEMENTS];
    statement_read_address(statement, 0, &access);
    if (reduction < 0 || reduction >= ATOMIC_EXCHANGE || type_bits(access.type) < 32 ||
        statement_elements(statement, 1, elements) != count) {
        statement_refuse(statement);
        return true;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = statement_read_source(statement, &elements[i], access.type);
    struct operand barrier = barrier_at(statement, 2);
    access_and_signal(BUILDER(statement), access, values, (unsigned)count, barrier);
    return true;
}

void ptx_decode_cluster_barrier(struct statement *statement)
{
    int mode = statement_take_one_of(statement, MODIFIERS("wait", "arrive"));
    take_ordering(statement);
    statement_take(statement, "aligned");
    if (mode < 0)
        statement_refuse(statement);
    statement_emit(statement,
                   (struct instruction){.op = OP_CLUSTER_BARRIER, .mode = mode ? BARRIER_ARRIVE : BARRIER_SYNC});
}

// The answer is laid out as the assembler reads it: x, then y and z in 16 bits each, then a bit for success.
static void decode_cancel_query(struct statement *statement)
{
    const struct binding *answer = parser_lookup(statement->parser, statement->operands[1].token);
    if (!answer || answer->kind != BINDING_REGISTER || answer->declaration.element_size != BULK_UNIT) {
        statement_refuse(statement);
        return;
    }
    struct operand others = {answer->cells.high, CELL_ZERO}, flags = {answer->cells.low + 2, CELL_ZERO};
    if (statement_take(statement, "is_canceled")) {
        lower_require(statement, MODIFIERS("pred"));
        lower_result(statement, COMPARISON(RELATION_GREATER, TYPE_U32, with_number(statement, OP_AND, flags, 1), none));
        return;
    }
    struct operand position[4] = {{answer->cells.low, CELL_ZERO},
                                  with_number(statement, OP_AND, others, UINT16_MAX),
                                  with_number(statement, OP_SHIFT_RIGHT, others, 16)};
    int axis =
        statement_take_one_of(statement, MODIFIERS("get_first_ctaid::x", "get_first_ctaid::y", "get_first_ctaid::z"));
    lower_require(statement, axis < 0 ? MODIFIERS("get_first_ctaid", "v4", "b32") : MODIFIERS("b32"));
    ptx_write_fragment(statement, axis < 0 ? 4 : 1, TYPE_U32, position + MAX(axis, 0));
}

static void decode_launch_control(struct statement *statement)
{
    lower_require(statement, MODIFIERS("b128"));
    if (statement->refusal)
        return;
    if (statement_take(statement, "query_cancel")) {
        decode_cancel_query(statement);
        return;
    }
    lower_require(statement, MODIFIERS("try_cancel", "async", "mbarrier::complete_tx::bytes"));
    statement_take(statement, "shared::cta");
    struct operand answer = statement_address(statement, 0, SPACE_SHARED), barrier = barrier_at(statement, 1);
    cancel_cluster(BUILDER(statement), statement_take(statement, "multicast::cluster::all") ? BULK_MULTICAST : 0,
                   answer, barrier);
}

const struct decoder ptx_async_decoders[] = {{"mbarrier", decode_mbarrier, 0},
                                             {"tensormap", ptx_decode_tensor_map, 0},
                                             {"clusterlaunchcontrol", decode_launch_control, 2},
                                             {0}};
