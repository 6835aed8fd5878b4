// Machine code's loads, stores, atomics and asynchronous copies.
#include "kernel/sass/lowering.h"

#include <stdlib.h>
#include <string.h>

// Takes .U8, .64 and the like. An access of 128 bits is `*count` = 2 of 64.
static enum type take_size(struct lowering *lowering, unsigned *count)
{
    static const enum type types[] = {TYPE_U32, TYPE_U64, TYPE_U64, TYPE_U32, TYPE_U8, TYPE_S8, TYPE_U16, TYPE_S16};
    int size = sass_take_one_of(lowering, WORDS("128", "64", "32", "U8", "S8", "U16", "S16"));
    *count = size ? 1 : 2;
    return types[size + 1];
}

// Cache hints and scopes change how fast a value travels, not what it is. Returns the flags that remain.
static uint16_t take_hints(struct lowering *lowering)
{
    while (sass_take_one_of(lowering, WORDS("E", "CONSTANT", "PRIVATE", "EF", "EL", "EU", "LU", "NA", "BYPASS",
                                            "LTC64B", "LTC128B", "LTC256B", "CTA", "SM", "GPU", "SYS")) >= 0)
        continue;
    return sass_take_one_of(lowering, WORDS("STRONG", "MMIO")) >= 0 ? FLAG_ORDERED : 0;
}

struct instruction sass_access(struct lowering *lowering, enum op op, enum space space)
{
    struct sass_operand *address = sass_next(lowering, SASS_ADDRESS);
    // The instruction has at most 32 bits for its offset.
    struct instruction access = {.op = op, .type = TYPE_U32, .space = space, .immediate = (int32_t)address->number};
    bool wide = space == SPACE_GLOBAL || space == SPACE_GENERIC, offset_only = !strcmp(address->word, "U32");
    struct operand base = {address->cell, wide && address->cell && !offset_only ? address->cell + 1 : CELL_ZERO};
    struct operand uniform = {address->uniform, wide && address->uniform ? address->uniform + 1 : CELL_ZERO};
    if (*address->word == 'X' && !wide)
        base =
            COMPUTE(lowering, MULTIPLY, TYPE_U32, base, sass_constant(lowering, strtoul(address->word + 1, NULL, 10)));
    if (offset_only || (*address->word == 'X' && !wide))
        *address->word = 0;
    access.sources[0] = COMPUTE(lowering, ADD, wide ? TYPE_U64 : TYPE_U32, base, uniform);
    return access;
}

static struct operand registers_at(cell first, enum type type, unsigned index)
{
    if (!first)
        return NONE;
    return type_bits(type) == 64 ? (struct operand){first + 2 * index, first + 2 * index + 1}
                                 : (struct operand){first, CELL_ZERO};
}

// An access of 256 bits names the first register of each half. Its mask has a bit for each word that it touches, and
// those of a half lie in neighbouring registers.
static void access_eight_words(struct lowering *lowering, struct instruction access, cell halves[2])
{
    uint32_t mask = sass_next_is(lowering, SASS_NUMBER) ? next_number(lowering) : UINT8_MAX;
    sass_take(lowering, "ENL2");
    access.flags = take_hints(lowering);
    for (unsigned word = 0; word < 8; word++, access.immediate += 4) {
        cell *next = &halves[word / 4];
        if (!(mask >> word & 1))
            continue;
        access.sources[1].low = access.op == OP_STORE ? *next : CELL_ZERO;
        if (access.op == OP_STORE)
            sass_emit(lowering, access);
        else if (*next)
            sass_set(lowering, *next, sass_value(lowering, access));
        *next += *next != CELL_ZERO;
    }
}

// A load that gives 0 unless `wanted`.
static struct operand load_or_zero(struct lowering *lowering, struct instruction load, struct operand wanted)
{
    if (sass_is(lowering, wanted, 1))
        return sass_value(lowering, load);
    cell guard = lowering->guard;
    bool negated = lowering->guard_negated;
    load.results[0] = COMPUTE(lowering, MOVE, type_bits(load.type) == 64 ? TYPE_U64 : TYPE_U32, NONE);
    sass_guard_also(lowering, wanted);
    sass_emit(lowering, load);
    lowering->guard = guard;
    lowering->guard_negated = negated;
    return load.results[0];
}

// Mesa's compiler for these GPUs has the same meaning for a predicate that ends a load.
static struct operand take_wanted(struct lowering *lowering)
{
    return sass_next_is(lowering, SASS_PREDICATE) ? sass_predicate(lowering) : sass_constant(lowering, 1);
}

static void lower_load(struct lowering *lowering)
{
    cell to = sass_target(lowering, SASS_REGISTER);
    if (sass_take(lowering, "256")) {
        cell halves[2] = {sass_target(lowering, SASS_REGISTER), to};
        access_eight_words(lowering, sass_access(lowering, OP_LOAD, (enum space)lowering->variant), halves);
        return;
    }
    struct instruction load = sass_access(lowering, OP_LOAD, (enum space)lowering->variant);
    struct operand wanted = take_wanted(lowering);
    unsigned count;
    load.type = take_size(lowering, &count);
    load.flags = take_hints(lowering);
    for (unsigned i = 0; i < count && to; i++, load.immediate += 8) {
        struct operand value = load_or_zero(lowering, load, wanted);
        note_vector_element(BUILDER(lowering)->kernel, i, sass_is(lowering, wanted, 1) ? count : 1);
        sass_set_typed(lowering, to + 2 * i, load.type, value);
    }
}

static void lower_store(struct lowering *lowering)
{
    struct instruction store = sass_access(lowering, OP_STORE, (enum space)lowering->variant);
    cell from = sass_target(lowering, SASS_REGISTER);
    if (sass_take(lowering, "256")) {
        access_eight_words(lowering, store, (cell[]){from, sass_target(lowering, SASS_REGISTER)});
        return;
    }
    unsigned count;
    store.type = take_size(lowering, &count);
    store.flags = take_hints(lowering);
    for (unsigned i = 0; i < count; i++, store.immediate += 8) {
        store.sources[1] = registers_at(from, store.type, i);
        sass_emit(lowering, store);
    }
}

// Returns the old value.
static struct operand atomic_on_halves(struct lowering *lowering, struct instruction atomic)
{
    struct operand low = sass_value(lowering, atomic);
    atomic.sources[1] = sass_permute(lowering, atomic.sources[1], NONE, HIGH_HALF);
    atomic.immediate += 2;
    return sass_permute(lowering, low, sass_value(lowering, atomic), PACK_HALVES);
}

static void emit_atomic(struct lowering *lowering, enum space space, cell to)
{
    static const enum type types[] = {TYPE_U32, TYPE_U32, TYPE_U64, TYPE_S32, TYPE_S64,
                                      TYPE_F32, TYPE_F64, TYPE_F16, TYPE_BF16};
    struct instruction atomic = sass_access(lowering, OP_ATOMIC, space);
    // .POPC.INC adds 1 for each lane. .CAST gives whether it swapped, and not the old value.
    bool counts = sass_take(lowering, "POPC") && sass_take(lowering, "INC"), answers = sass_take(lowering, "CAST");
    int mode =
        counts ? ATOMIC_ADD
        : answers
            ? ATOMIC_COMPARE_SWAP
            : sass_take_one_of(lowering, WORDS("ADD", "MIN", "MAX", "AND", "OR", "XOR", "INC", "DEC", "EXCH", "CAS"));
    atomic.type =
        types[1 + sass_take_one_of(lowering, WORDS("32", "64", "S32", "S64", "F32", "F64", "F16x2", "BF16x2"))];
    atomic.mode = (uint8_t)mode;
    take_hints(lowering);
    sass_take(lowering, "SPIN");
    sass_take(lowering, "RN");
    if (mode < 0 || (atomic.type == TYPE_F32) != sass_take(lowering, "FTZ") ||
        (type_is_float(atomic.type) && mode != ATOMIC_ADD))
        sass_refuse(lowering, NULL);
    for (unsigned i = 1; i <= (mode == ATOMIC_COMPARE_SWAP ? 2U : 1U); i++)
        atomic.sources[i] =
            counts ? sass_constant(lowering, 1) : registers_at(sass_target(lowering, SASS_REGISTER), atomic.type, 0);
    struct operand old =
        type_bits(atomic.type) == 16 ? atomic_on_halves(lowering, atomic) : sass_value(lowering, atomic);
    sass_set_typed(lowering, to, to >= FIRST_PREDICATE ? TYPE_PRED : atomic.type,
                   answers ? sass_compare(lowering, atomic.type, RELATION_EQUAL, old, atomic.sources[1]) : old);
}

static void lower_atomic(struct lowering *lowering)
{
    cell done = sass_optional_target(lowering);
    if (strstr(lowering->line.modifiers, ".CAST") && sass_next_is(lowering, SASS_ADDRESS)) {
        emit_atomic(lowering, (enum space)lowering->variant, done);
        return;
    }
    // The predicate tells whether the unit could do it. If not, the code goes on to a loop that does the same.
    sass_set(lowering, done, sass_constant(lowering, 1));
    emit_atomic(lowering, (enum space)lowering->variant, sass_target(lowering, SASS_REGISTER));
}

static void lower_reduction(struct lowering *lowering)
{
    emit_atomic(lowering, (enum space)lowering->variant, CELL_ZERO);
}

// The copy may happen at any time before its wait, so it happens at once. With .ZFILL, the source's misalignment is the
// number of bytes at the end that are zeros.
static void lower_async_copy(struct lowering *lowering)
{
    struct instruction store = sass_access(lowering, OP_STORE, SPACE_SHARED),
                       load = sass_access(lowering, OP_LOAD, SPACE_GLOBAL);
    struct operand wanted = take_wanted(lowering), zeros = NONE;
    unsigned count, size = type_size(take_size(lowering, &count));
    size *= count;
    take_hints(lowering);
    if (sass_take(lowering, "ZFILL")) {
        zeros = COMPUTE(lowering, AND, TYPE_U32, low_word(load.sources[0]), sass_constant(lowering, size - 1));
        load.sources[0] = COMPUTE(lowering, SUBTRACT, TYPE_U64, load.sources[0], zeros);
        zeros = COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, zeros, sass_constant(lowering, 3));
    }
    for (unsigned after = size; after >= 4; after -= 4, load.immediate += 4, store.immediate += 4) {
        store.sources[1] = load_or_zero(lowering, load, wanted);
        if (zeros.low) {
            struct operand cut = COMPUTE(lowering, SUBTRACT, TYPE_U32, zeros, sass_constant(lowering, 8 * (after - 4)));
            cut = COMPUTE(lowering, MAXIMUM, TYPE_S32, cut, NONE);
            struct operand kept = COMPUTE(lowering, SHIFT_RIGHT, TYPE_U32, sass_constant(lowering, UINT32_MAX), cut);
            store.sources[1] = COMPUTE(lowering, AND, TYPE_U32, store.sources[1], kept);
        }
        sass_emit(lowering, store);
    }
}

static void lower_space_query(struct lowering *lowering)
{
    int space = sass_take_one_of(lowering, WORDS("S", "L", "G", "D"));
    sass_take(lowering, "E");
    cell to = sass_target(lowering, SASS_PREDICATE);
    if (sass_target(lowering, SASS_REGISTER) || space < 0)
        sass_refuse(lowering, NULL);
    struct operand address = sass_access(lowering, OP_LOAD, SPACE_GENERIC).sources[0];
    struct operand window =
        COMPUTE(lowering, SUBTRACT, TYPE_U32, high_word(address), sass_constant(lowering, WINDOW_SHARED));
    // .D asks for the shared memory of any block in the cluster, and .S for the block's own.
    if (space == 0 && lowering->knows_clusters) {
        struct operand block =
            COMPUTE(lowering, SHIFT_RIGHT, TYPE_U32, low_word(address), sass_constant(lowering, RANK_SHIFT));
        block = COMPUTE(lowering, XOR, TYPE_U32, block, sass_read_special(lowering, "SR_CgaCtaId"));
        window = COMPUTE(lowering, OR, TYPE_U32, window, block);
    }
    sass_set(lowering, to,
             sass_compare(lowering, TYPE_U32, space == 2 ? RELATION_GREATER : RELATION_EQUAL, window,
                          sass_constant(lowering, space == 1 || space == 2)));
}

static void lower_constant_load(struct lowering *lowering)
{
    unsigned count;
    enum type type = take_size(lowering, &count);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct sass_operand source = *sass_next(lowering, SASS_CONSTANT);
    for (unsigned i = 0; i < count; i++, source.number += 8)
        sass_set_typed(lowering, to ? to + 2 * i : to, type, sass_read_constant(lowering, &source, type));
}

static void lower_special(struct lowering *lowering)
{
    unsigned wide = lowering->variant;
    cell to = sass_target(lowering, SASS_REGISTER);
    struct sass_operand *source = sass_next(lowering, SASS_NONE);
    struct operand value =
        source->kind == SASS_NAME ? sass_read_special(lowering, source->word) : sass_bits(lowering, source, TYPE_U32);
    *source->word = 0;
    sass_set_typed(lowering, to, wide && !sass_take(lowering, "32") ? TYPE_U64 : TYPE_U32, value);
}

const struct opcode sass_memory_opcodes[] = {
    {"LDC", lower_constant_load, 0},         {"LDCU", lower_constant_load, 0},
    {"CS2UR", lower_special, true},          {"S2R", lower_special, false},
    {"S2UR", lower_special, false},          {"CS2R", lower_special, true},
    {"LD", lower_load, SPACE_GENERIC},       {"LDG", lower_load, SPACE_GLOBAL},
    {"LDS", lower_load, SPACE_SHARED},       {"LDL", lower_load, SPACE_LOCAL},
    {"ST", lower_store, SPACE_GENERIC},      {"STG", lower_store, SPACE_GLOBAL},
    {"STS", lower_store, SPACE_SHARED},      {"STL", lower_store, SPACE_LOCAL},
    {"ATOM", lower_atomic, SPACE_GENERIC},   {"ATOMG", lower_atomic, SPACE_GLOBAL},
    {"ATOMS", lower_atomic, SPACE_SHARED},   {"RED", lower_reduction, SPACE_GENERIC},
    {"REDG", lower_reduction, SPACE_GLOBAL}, {"LDGSTS", lower_async_copy, 0},
    {"QSPC", lower_space_query, 0},          {0},
};
