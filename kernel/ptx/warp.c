// Instructions in which the lanes of a warp or the threads of a block act together.
#include "kernel/ptx/parser.h"

static void emit_warp(struct statement *statement, struct instruction instruction, int mode, size_t value_count)
{
    if (mode < 0 || !instruction.type || !statement_take(statement, "sync"))
        statement_refuse(statement);
    instruction.mode = (uint8_t)mode;
    for (size_t i = 1; i <= value_count; i++)
        instruction.sources[i] = statement_source(statement, i, i == 1 ? instruction.source_type : TYPE_U32);
    instruction.sources[0] = statement_source(statement, value_count + 1, TYPE_U32);
    instruction.results[0] = statement_result(statement, 0);
    instruction.results[1] = statement_second_result(statement, 0);
    statement_emit(statement, instruction);
}

static void decode_barrier(struct statement *statement)
{
    if (statement_take(statement, "warp") && statement_take(statement, "sync")) {
        statement_emit(statement, (struct instruction){.op = OP_WARP_BARRIER,
                                                       .sources = {statement_source(statement, 0, TYPE_U32)}});
        return;
    }
    statement_take(statement, "cta");
    statement_take(statement, "aligned");
    struct instruction barrier = {.op = OP_BARRIER, .type = TYPE_U32};
    size_t first = 0, count = statement->operand_count;
    int mode = statement_take_one_of(statement, (const char *const[]){"sync", "arrive", NULL});
    if (mode < 0 && statement_take(statement, "red") && count >= 3) {
        int reduction = statement_take_one_of(statement, (const char *const[]){"popc", "and", "or", NULL});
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

bool ptx_decode_warp(struct statement *statement)
{
    static const char *const shuffles[] = {"up", "down", "bfly", "idx", NULL};
    static const char *const votes[] = {"all", "any", "uni", "ballot", NULL};
    static const char *const reductions[] = {"add", "min", "max", "and", "or", "xor", NULL};
    if (statement_is(statement, "bar") || statement_is(statement, "barrier")) {
        decode_barrier(statement);
    } else if (statement_is(statement, "activemask") && statement_take(statement, "b32")) {
        statement_emit(
            statement,
            (struct instruction){.op = OP_ACTIVE_MASK, .type = TYPE_U32, .results = {statement_result(statement, 0)}});
    } else if (statement_is(statement, "shfl") && statement_take(statement, "b32")) {
        emit_warp(statement, (struct instruction){.op = OP_SHUFFLE, .type = TYPE_U32, .source_type = TYPE_U32},
                  statement_take_one_of(statement, shuffles), 3);
    } else if (statement_is(statement, "vote")) {
        emit_warp(
            statement,
            (struct instruction){.op = OP_VOTE, .type = statement_take_type(statement, NULL), .source_type = TYPE_PRED},
            statement_take_one_of(statement, votes), 1);
    } else if (statement_is(statement, "match")) {
        emit_warp(
            statement,
            (struct instruction){.op = OP_MATCH, .type = TYPE_U32, .source_type = statement_take_type(statement, NULL)},
            statement_take_one_of(statement, (const char *const[]){"all", "any", NULL}), 1);
    } else if (statement_is(statement, "redux")) {
        enum type type = statement_take_type(statement, NULL);
        emit_warp(statement, (struct instruction){.op = OP_REDUCE, .type = type, .source_type = type},
                  statement_take_one_of(statement, reductions), 1);
    } else {
        return false;
    }
    return true;
}
