// Instructions in which the lanes of a warp or the threads of a block act together.
//
// In machine code they name no lanes: the assembler has made sure that the right ones are together. That is the whole
// warp, unless a WARPSYNC has named a part of it, or the code has just counted the lanes that happen to be active.
#include "kernel/sass/lowering.h"

#include <string.h>

static const struct operand members_cell = {CELL_MEMBERS, CELL_ZERO};

static bool line_has(const struct lowering *lowering, size_t line, const char *word)
{
    return memmem(lowering->texts[line], strcspn(lowering->texts[line], "\n"), word, strlen(word));
}

// The lanes that take part in the line's warp instruction.
static struct operand members(struct lowering *lowering)
{
    if (lowering->active.low)
        return lowering->active;
    return lowering->names_members ? members_cell : sass_constant(lowering, UINT32_MAX);
}

void sass_meet(struct lowering *lowering, struct operand lanes)
{
    sass_emit(lowering, (struct instruction){.op = OP_WARP_BARRIER, .sources = {lanes}});
    sass_set(lowering, CELL_MEMBERS, lanes);
    lowering->active = NONE;
}

static void lower_warp_barrier(struct lowering *lowering)
{
    sass_take(lowering, "EXCLUSIVE");
    sass_meet(lowering, sass_take(lowering, "ALL") ? sass_constant(lowering, UINT32_MAX) : next_word(lowering));
    if (sass_take(lowering, "COLLECTIVE"))
        sass_next(lowering, SASS_NUMBER); // where it ends
}

static void lower_nothing(struct lowering *lowering)
{
    bool whole = !lowering->names_members && !lowering->instance->caller && lowering->offset >= lowering->parted_until;
    if (lowering->stores_shared)
        sass_emit(lowering,
                  (struct instruction){.op = OP_FENCE, .mode = whole ? FENCE_WHOLE_WARP : FENCE_ACTIVE_LANES});
}

static bool branches_on_divergence(const struct lowering *lowering)
{
    const char *branch = strstr(lowering->line.text, "BRA");
    return branch &&
           (!strncmp(branch, "BRA.DIV", strlen("BRA.DIV")) || !strncmp(branch, "BRA.CONV", strlen("BRA.CONV")));
}

static struct operand value_in_lane(struct lowering *lowering, struct operand own, struct operand leader)
{
    struct operand lanes = COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, sass_constant(lowering, 1), leader);
    struct instruction shuffle = OPERATION(SHUFFLE, TYPE_U32, lanes, own, leader, sass_constant(lowering, 31));
    shuffle.mode = SHUFFLE_INDEX;
    return sass_value(lowering, shuffle);
}

// The lowest lane's value, and whether the lane's own is another.
static void take_turn(struct lowering *lowering, cell differ, cell to, struct operand own)
{
    struct operand value = value_in_lane(lowering, own, COMPUTE(lowering, LEADER, TYPE_U32, NONE));
    struct operand other = sass_compare(lowering, TYPE_U32, RELATION_LESS | RELATION_GREATER, value, own);
    sass_set(lowering, to, value);
    sass_set(lowering, differ,
             sass_take(lowering, "OR") ? sass_combine(lowering, OP_OR, other, (struct operand){differ, CELL_ZERO})
                                       : other);
}

// A warp has one uniform register, so the lanes that the guard holds back get the value too. cuBLAS counts on that.
static void set_for_warp(struct lowering *lowering, cell to, struct operand own)
{
    struct operand guard = {lowering->guard, CELL_ZERO};
    bool negated = lowering->guard_negated;
    lowering->guard = lowering->guard_negated = false;
    struct operand leader = COMPUTE(lowering, LEADER, TYPE_U32, negated ? guard : sass_not(lowering, guard));
    struct operand any = sass_compare(lowering, TYPE_U32, RELATION_LESS, leader, sass_constant(lowering, 32));
    leader = COMPUTE(lowering, SELECT, TYPE_U32, leader, COMPUTE(lowering, LEADER, TYPE_U32, NONE), any);
    struct operand value = value_in_lane(lowering, own, leader);
    sass_set(lowering, to, COMPUTE(lowering, SELECT, TYPE_U32, value, (struct operand){to, CELL_ZERO}, any));
}

// The assembler knows that every lane has the same value, unless it asks for a predicate. With no register to set, the
// value is the lanes' own mask for the next warp instruction, and the predicate guards a BRA.DIV to code for lanes that
// are not together, or a BRA.CONV past it.
static void lower_to_uniform(struct lowering *lowering)
{
    cell differ = sass_optional_target(lowering), to = sass_target(lowering, SASS_REGISTER);
    struct operand value = next_word(lowering);
    if (differ && to) {
        take_turn(lowering, differ, to, value);
        return;
    }
    sass_take(lowering, "FILL"); // what a MOV.SPILL has saved
    if (to && (sass_take(lowering, "BROADCAST") || lowering->knows_clusters) && lowering->guard) {
        set_for_warp(lowering, to, value);
        return;
    }
    sass_set(lowering, to, value);
    if (differ && !branches_on_divergence(lowering))
        sass_refuse(lowering, NULL);
    if (differ)
        sass_meet(lowering, value);
    sass_set(lowering, differ, sass_constant(lowering, 1));
}

// Lanes that part after a BSSY meet again at its BSYNC, as replay's order of running them also has it.
static void lower_convergence(struct lowering *lowering)
{
    unsigned meets = lowering->variant;
    sass_take_one_of(lowering, WORDS("RECONVERGENT", "RELIABLE")); // what the assembler has shown about the lanes
    cell barrier = sass_target(lowering, SASS_REGISTER);
    uint64_t end = meets ? 0 : (uint64_t)sass_next(lowering, SASS_NUMBER)->number - lowering->origin;
    if (!lowering->instance->caller)
        lowering->parted_until = MAX(lowering->parted_until, end);
    if (lowering->names_members)
        sass_set(lowering, meets ? CELL_MEMBERS : barrier, meets ? (struct operand){barrier, CELL_ZERO} : members_cell);
    lowering->active = NONE;
}

static void lower_convergence_move(struct lowering *lowering)
{
    sass_take(lowering, "32");
    sass_take(lowering, "CLEAR");
    cell to = sass_target(lowering, SASS_REGISTER);
    sass_set(lowering, to, next_word(lowering));
}

// A negative mode is one that the line does not name.
static struct instruction warp_instruction(struct lowering *lowering, enum op op, enum type source_type, int mode)
{
    if (mode < 0)
        sass_refuse(lowering, NULL);
    return (struct instruction){
        .op = op, .type = TYPE_U32, .source_type = source_type, .mode = (uint8_t)mode, .sources = {members(lowering)}};
}

static void emit_with_flag(struct lowering *lowering, struct instruction instruction, cell to, cell flag)
{
    instruction.results[0] = kernel_new_cells(lowering->kernel, TYPE_U32);
    instruction.results[1] = flag ? kernel_new_cells(lowering->kernel, TYPE_PRED) : NONE;
    sass_emit(lowering, instruction);
    sass_set(lowering, to, instruction.results[0]);
    sass_set(lowering, flag, instruction.results[1]);
}

static void lower_shuffle(struct lowering *lowering)
{
    struct instruction shuffle = warp_instruction(lowering, OP_SHUFFLE, TYPE_U32,
                                                  sass_take_one_of(lowering, WORDS("UP", "DOWN", "BFLY", "IDX")));
    cell in_range = sass_target(lowering, SASS_PREDICATE), to = sass_target(lowering, SASS_REGISTER);
    for (unsigned i = 1; i < MAX_SOURCES; i++)
        shuffle.sources[i] = next_word(lowering);
    emit_with_flag(lowering, shuffle, to, in_range);
}

// The lanes that the guard lets through vote, and if there are any, the whole warp has the answer. From sm_100 on, the
// assembler hands an elected lane's predicate to a product in this way.
static void vote_for_warp(struct lowering *lowering, struct instruction vote, cell answer)
{
    struct operand guard = {lowering->guard, CELL_ZERO};
    bool negated = lowering->guard_negated;
    lowering->guard = lowering->guard_negated = false;
    guard = negated ? sass_not(lowering, guard) : guard;
    vote.type = TYPE_PRED;
    vote.sources[1] =
        COMPUTE(lowering, SELECT, TYPE_PRED, vote.sources[1], sass_constant(lowering, vote.mode == VOTE_ALL), guard);
    struct operand result = sass_value(lowering, vote);
    vote.mode = VOTE_ANY;
    vote.sources[1] = guard;
    sass_set(lowering, answer,
             COMPUTE(lowering, SELECT, TYPE_PRED, result, {answer, CELL_ZERO}, sass_value(lowering, vote)));
}

// Whether the line is in the assembler's code for a tcgen05.dealloc, which a whole warp runs. A count of its lanes is
// then no choice of the scheduler's, which would put all shared memory in doubt through the atomic that it guards.
static bool frees_tensor_memory(const struct lowering *lowering)
{
    enum { LINES_AHEAD = 24 };
    size_t line = lowering->offset / SASS_BYTES + 1, end = MIN(line + LINES_AHEAD, lowering->size / SASS_BYTES);
    for (; line < end && !line_has(lowering, line, "BRA") && !line_has(lowering, line, "EXIT"); line++)
        if (line_has(lowering, line, "UTCATOMSWS.AND"))
            return true;
    return false;
}

static void lower_vote(struct lowering *lowering)
{
    struct instruction vote =
        warp_instruction(lowering, OP_VOTE, TYPE_PRED, sass_take_one_of(lowering, WORDS("ALL", "ANY", "EQ")));
    cell ballot = sass_next_is(lowering, SASS_REGISTER) ? sass_target(lowering, SASS_REGISTER) : CELL_ZERO;
    cell answer = sass_target(lowering, SASS_PREDICATE);
    vote.sources[1] = sass_predicate(lowering);
    if (sass_is(lowering, vote.sources[1], 1)) {
        struct operand active = !ballot                         ? NONE
                                : frees_tensor_memory(lowering) ? sass_constant(lowering, UINT32_MAX)
                                                                : COMPUTE(lowering, ACTIVE_MASK, TYPE_U32, NONE);
        lowering->active = lowering->guard || !ballot ? lowering->active : active;
        // The register may take the place of the cell that it is set from, and later lines read this one.
        sass_set(lowering, ballot, ballot ? COMPUTE(lowering, MOVE, TYPE_U32, active) : NONE);
        sass_set(lowering, answer, vote.sources[1]);
        return;
    }
    bool by_some_lanes = lowering->guard && lowering->guard < FIRST_UNIFORM_PREDICATE && lowering->knows_clusters &&
                         lowering->kernel->architecture >= 100;
    if (by_some_lanes && answer >= FIRST_UNIFORM_PREDICATE && !ballot && vote.mode != VOTE_UNIFORM) {
        vote_for_warp(lowering, vote, answer);
        return;
    }
    if (answer) {
        vote.type = TYPE_PRED;
        sass_set(lowering, answer, sass_value(lowering, vote));
    }
    vote.type = TYPE_U32;
    vote.mode = VOTE_BALLOT;
    if (ballot)
        sass_set(lowering, ballot, sass_value(lowering, vote));
}

static void lower_election(struct lowering *lowering)
{
    cell elected = sass_target(lowering, SASS_PREDICATE), to = sass_target(lowering, SASS_REGISTER);
    if (!sass_is(lowering, sass_predicate(lowering), 1))
        sass_refuse(lowering, NULL);
    struct operand leader = COMPUTE(lowering, LEADER, TYPE_U32, NONE);
    sass_set(lowering, elected,
             sass_compare(lowering, TYPE_U32, RELATION_EQUAL, leader, sass_read_special(lowering, "SR_LANEID")));
    sass_set(lowering, to, leader);
}

static void lower_match(struct lowering *lowering)
{
    enum type type = sass_take(lowering, "U64") ? TYPE_U64 : TYPE_U32;
    struct instruction match =
        warp_instruction(lowering, OP_MATCH, type, sass_take_one_of(lowering, WORDS("ALL", "ANY")));
    cell all = sass_optional_target(lowering), to = sass_target(lowering, SASS_REGISTER);
    match.sources[1] = sass_integer(lowering, type);
    emit_with_flag(lowering, match, to, all);
}

// The assembler makes one atomic of the active lanes' operands, and may count those lanes only after it has reduced.
static bool counts_lanes_next(const struct lowering *lowering)
{
    enum { LINES_AHEAD = 12 };
    size_t line = lowering->offset / SASS_BYTES + 1, end = MIN(line + LINES_AHEAD, lowering->size / SASS_BYTES);
    for (; line < end; line++) {
        if (line_has(lowering, line, "VOTEU.ANY"))
            return line_has(lowering, line, "UPT, PT");
        if (line_has(lowering, line, "BRA") || line_has(lowering, line, "SYNC") || line_has(lowering, line, "EXIT"))
            return false;
    }
    return false;
}

static void lower_reduce(struct lowering *lowering)
{
    int mode = sass_take_one_of(lowering, WORDS("SUM", "MIN", "MAX", "AND", "OR", "XOR"));
    struct instruction reduce = warp_instruction(lowering, OP_REDUCE, sass_take(lowering, "S32") ? TYPE_S32 : TYPE_U32,
                                                 mode < 0 ? ATOMIC_AND : mode);
    cell to = sass_target(lowering, SASS_REGISTER);
    reduce.type = reduce.source_type;
    if (!lowering->active.low && counts_lanes_next(lowering))
        reduce.sources[0] = COMPUTE(lowering, ACTIVE_MASK, TYPE_U32, NONE);
    reduce.sources[1] = next_word(lowering);
    sass_set(lowering, to, sass_value(lowering, reduce));
}

static void lower_barrier(struct lowering *lowering)
{
    bool reduces = sass_take(lowering, "RED");
    int mode = sass_take_one_of(lowering, WORDS("SYNC", "ARV", "POPC", "AND", "OR"));
    struct instruction barrier = {.op = OP_BARRIER, .type = TYPE_U32, .mode = (uint8_t)mode};
    sass_take(lowering, "DEFER_BLOCKING");
    if (mode < 0 || reduces != (mode >= BARRIER_COUNT))
        sass_refuse(lowering, NULL);
    bool varies = sass_next_is(lowering, SASS_REGISTER);
    barrier.sources[0] = next_word(lowering);
    // There is room for one register. Printed twice, it holds the thread count above the barrier's number.
    if (varies && sass_next_is(lowering, SASS_REGISTER)) {
        barrier.sources[0] = COMPUTE(lowering, AND, TYPE_U32, barrier.sources[0], sass_constant(lowering, 0xf));
        barrier.sources[1] = COMPUTE(lowering, SHIFT_RIGHT, TYPE_U32, next_word(lowering), sass_constant(lowering, 16));
    } else if (sass_next_is(lowering, SASS_NUMBER) || sass_next_is(lowering, SASS_REGISTER)) {
        barrier.sources[1] = next_word(lowering);
    }
    if (reduces) {
        barrier.sources[2] = sass_predicate(lowering);
        barrier.results[0].low = CELL_BARRIER_RESULT;
    }
    sass_emit(lowering, barrier);
    sass_set(lowering, CELL_MEMBERS, sass_constant(lowering, UINT32_MAX));
    lowering->active = NONE;
}

static void lower_barrier_result(struct lowering *lowering)
{
    struct operand result = {CELL_BARRIER_RESULT, CELL_ZERO};
    if (!sass_take(lowering, "RESULT"))
        sass_refuse(lowering, NULL);
    sass_set(lowering, sass_target(lowering, SASS_REGISTER), result);
    sass_set(lowering, sass_optional_target(lowering), result);
}

const struct opcode sass_warp_opcodes[] = {
    {"WARPSYNC", lower_warp_barrier, 0},
    {"NOP", lower_nothing, 0},
    {"R2UR", lower_to_uniform, 0},
    {"BSSY", lower_convergence, false},
    {"BSYNC", lower_convergence, true},
    {"BMOV", lower_convergence_move, 0},
    {"SHFL", lower_shuffle, 0},
    {"VOTE", lower_vote, 0},
    {"VOTEU", lower_vote, 0},
    {"ELECT", lower_election, 0},
    {"MATCH", lower_match, 0},
    {"REDUX", lower_reduce, 0},
    {"CREDUX", lower_reduce, 0},
    {"BAR", lower_barrier, 0},
    {"B2R", lower_barrier_result, 0},
    {0},
};
