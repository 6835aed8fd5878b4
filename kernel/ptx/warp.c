// Instructions in which the lanes of a warp or the threads of a block act together.
#include "kernel/ptx/parser.h"

static void emit_warp(struct statement *statement, enum op op, enum type type, enum type source_type,
                      const char *const *modes)
{
    int mode = statement_take_one_of(statement, modes);
    size_t value_count = op_facts[op].source_count - 1;
    struct instruction instruction = {.op = op, .type = type, .source_type = source_type, .mode = (uint8_t)mode};
    if (mode < 0 || !instruction.type || !statement_take(statement, "sync"))
        statement_refuse(statement);
    for (size_t i = 1; i <= value_count; i++)
        instruction.sources[i] = statement_source(statement, i, i == 1 ? source_type : TYPE_U32);
    instruction.sources[0] = statement_source(statement, value_count + 1, TYPE_U32);
    instruction.results[0] = statement_result(statement, 0);
    instruction.results[1] = statement_second_result(statement, 0);
    statement_emit(statement, instruction);
}

static void decode_barrier(struct statement *statement)
{
    if (statement_take(statement, "cluster")) {
        ptx_decode_cluster_barrier(statement);
        return;
    }
    if (statement_take(statement, "warp") && statement_take(statement, "sync")) {
        statement_emit(statement, (struct instruction){.op = OP_WARP_BARRIER,
                                                       .sources = {statement_source(statement, 0, TYPE_U32)}});
        return;
    }
    statement_take(statement, "cta");
    statement_take(statement, "aligned");
    struct instruction barrier = {.op = OP_BARRIER, .type = TYPE_U32};
    size_t first = 0, count = statement->operand_count;
    int mode = statement_take_one_of(statement, MODIFIERS("sync", "arrive"));
    if (mode < 0 && statement_take(statement, "red") && count >= 3) {
        int reduction = statement_take_one_of(statement, MODIFIERS("popc", "and", "or"));
        mode = reduction < 0 ? reduction : BARRIER_COUNT + reduction;
        statement_take_type(statement, NULL);
        barrier.results[0] = statement_result(statement, first++);
        barrier.sources[2] = statement_source(statement, --count, TYPE_PRED);
    }
    if (mode < 0)
        statement_refuse(statement);
    barrier.mode = (uint8_t)mode;
    barrier.sources[0] = statement_source(statement, first, TYPE_U32);
    if (count > first + 1)
        barrier.sources[1] = statement_source(statement, first + 1, TYPE_U32);
    statement_emit(statement, barrier);
}

static void decode_warp(struct statement *statement)
{
    enum type type = statement_take_type(statement, NULL);
    if (statement_is(statement, "vote"))
        emit_warp(statement, OP_VOTE, type, TYPE_PRED, vote_names);
    else if (statement_is(statement, "match"))
        emit_warp(statement, OP_MATCH, TYPE_U32, type, MODIFIERS("all", "any"));
    else if (statement_is(statement, "redux"))
        emit_warp(statement, OP_REDUCE, type, type, MODIFIERS("add", "min", "max", "and", "or", "xor"));
    else if (type != TYPE_U32)
        statement_refuse(statement);
    else if (statement_is(statement, "shfl"))
        emit_warp(statement, OP_SHUFFLE, type, type, shuffle_names);
    else
        lower_result(statement, OPERATION(ACTIVE_MASK, type, {0}));
}

// The GPU chooses the lowest lane (tests/hopper: elect).
static void decode_election(struct statement *statement)
{
    struct instruction ballot =
        OPERATION(VOTE, TYPE_U32, statement_source(statement, 1, TYPE_U32), statement_constant(statement, 1));
    ballot.source_type = TYPE_PRED;
    ballot.mode = VOTE_BALLOT;
    if (!statement_take(statement, "sync"))
        statement_refuse(statement);
    struct operand reversed =
        statement_value(statement, OPERATION(BIT_REVERSE, TYPE_U32, statement_value(statement, ballot)));
    struct operand leader = statement_value(statement, OPERATION(LEADING_ZEROS, TYPE_U32, reversed));
    struct operand lane =
        statement_value(statement, (struct instruction){.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_LANE});
    lower_result(statement, OPERATION(MOVE, TYPE_U32, leader));
    statement_emit_into(statement, statement_second_result(statement, 0),
                        COMPARISON(RELATION_EQUAL, TYPE_U32, lane, leader));
}

const struct decoder ptx_warp_decoders[] = {
    {"elect", decode_election, 2},  {"bar", decode_barrier, 0}, {"barrier", decode_barrier, 0},
    {"activemask", decode_warp, 0}, {"shfl", decode_warp, 0},   {"vote", decode_warp, 0},
    {"match", decode_warp, 0},      {"redux", decode_warp, 0},  {0}};
