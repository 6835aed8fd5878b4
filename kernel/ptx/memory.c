// Loads, stores, atomics and asynchronous copies.
#include "kernel/ptx/parser.h"

#include <string.h>

// Cache hints and scopes change how fast a value travels, not what it is. Returns the flags that remain.
static uint16_t take_hints(struct statement *statement)
{
    static const char *const hints[] = {"ca", "cg",   "cs",  "lu",  "cv",  "wb",      "wt",
                                        "nc", "weak", "cta", "gpu", "sys", "cluster", NULL};
    static const char *const orders[] = {"volatile", "relaxed", "acquire", "release", "acq_rel", "mmio", NULL};
    uint16_t flags = 0;
    while (statement_take_one_of(statement, orders) >= 0)
        flags = FLAG_ORDERED;
    while (statement_take_one_of(statement, hints) >= 0)
        continue;
    for (size_t i = 0; i < statement->modifier_count; i++) {
        struct token *modifier = &statement->modifiers[i];
        if (!strncmp(modifier->text, "L1::", 4) || !strncmp(modifier->text, "L2::", 4))
            modifier->size = 0;
    }
    return flags;
}

static enum space take_space(struct statement *statement)
{
    static const char *const names[] = {"global", "const",        "shared",      "shared::cta",     "local",
                                        "param",  "param::entry", "param::func", "shared::cluster", NULL};
    static const enum space spaces[] = {SPACE_GLOBAL,    SPACE_GLOBAL,    SPACE_SHARED, SPACE_SHARED, SPACE_LOCAL,
                                        SPACE_PARAMETER, SPACE_PARAMETER, SPACE_LOCAL,  SPACE_SHARED};
    int index = statement_take_one_of(statement, names);
    // A function's parameters live in its frame.
    if (index >= 0 && spaces[index] == SPACE_PARAMETER && !statement->parser->body->function->is_kernel)
        return SPACE_LOCAL;
    return index < 0 ? SPACE_GENERIC : spaces[index];
}

static size_t take_vector(struct statement *statement)
{
    return (size_t)1 << (statement_take_one_of(statement, MODIFIERS("v2", "v4", "v8")) + 1);
}

void statement_read_address(struct statement *statement, size_t index, struct instruction *access)
{
    struct lexer cursor = index < statement->operand_count ? statement->operands[index] : lexer_open("");
    uint64_t offset = 0;
    bool valid = lexer_accept(&cursor, "[");
    if (cursor.token.kind == TOKEN_WORD) {
        const struct binding *binding = parser_lookup(statement->parser, lexer_next(&cursor));
        valid &= binding != NULL;
        if (binding && binding->kind == BINDING_MEMORY) {
            access->space = binding->space;
            access->sources[0] = binding->cells;
            access->immediate = binding->offset;
        } else if (binding) {
            access->sources[0] = statement_value_of(statement, binding);
        }
        lexer_accept(&cursor, "+");
    }
    lexer_integer(&cursor, &offset);
    access->immediate = (int64_t)((uint64_t)access->immediate + offset);
    if (access->space != SPACE_GENERIC && access->space != SPACE_GLOBAL)
        access->sources[0].high = CELL_ZERO;
    if (!valid || !lexer_accept(&cursor, "]"))
        statement_refuse(statement);
}

struct operand statement_address(struct statement *statement, size_t index, enum space space)
{
    struct instruction access = {.space = space};
    statement_read_address(statement, index, &access);
    if (access.space != space)
        statement_refuse(statement);
    return build_address(BUILDER(statement), &access);
}

static void advance(struct instruction *access, size_t bytes)
{
    access->immediate = (int64_t)((uint64_t)access->immediate + bytes);
}

// A later element must not see an address that an earlier one overwrote.
static void protect_address(struct statement *statement, struct instruction *access, const struct operand *results,
                            size_t count)
{
    for (size_t i = 0; i + 1 < count; i++)
        if (results[i].low && results[i].low == access->sources[0].low)
            access->sources[0] = statement_value(statement, OPERATION(MOVE, TYPE_U64, access->sources[0]));
}

static void decode_access(struct statement *statement)
{
    enum op op = statement_is(statement, "st") ? OP_STORE : OP_LOAD;
    if (op == OP_STORE && ptx_decode_signalling(statement))
        return;
    struct instruction access = {.op = op, .flags = take_hints(statement), .space = take_space(statement)};
    size_t count = take_vector(statement), value_index = op == OP_STORE;
    bool is_128 = statement_take(statement, "b128");
    access.type = is_128 ? TYPE_U64 : statement_take_type(statement, NULL);
    statement_read_address(statement, 1 - value_index, &access);
    struct lexer elements[MAX_ELEMENTS];
    struct operand values[MAX_ELEMENTS];
    if (statement_elements(statement, value_index, elements) != count || type_bits(access.type) < 8) {
        statement_refuse(statement);
        return;
    }
    const struct binding *wide = is_128 ? parser_lookup(statement->parser, elements[0].token) : NULL;
    for (size_t i = 0; i < count; i++)
        values[i] = op == OP_LOAD ? statement_read_result(statement, &elements[i])
                                  : statement_read_source(statement, &elements[i], access.type);
    if (is_128 && (count != 1 || !wide || wide->kind != BINDING_REGISTER || wide->declaration.element_size != 16))
        statement_refuse(statement);
    else if (is_128)
        values[count++] = (struct operand){values[0].low + 2, values[0].high + 2};
    if (op == OP_LOAD)
        protect_address(statement, &access, values, count);
    for (size_t i = 0; i < count; i++, advance(&access, type_size(access.type))) {
        *(op == OP_LOAD ? &access.results[0] : &access.sources[1]) = values[i];
        statement_emit(statement, access);
        note_vector_element(BUILDER(statement)->kernel, i, count);
    }
}

// PTX ISA, "atom": the halves of a packed pair, like the elements of a vector, are separate atomic operations.
static void emit_atomic_pair(struct statement *statement, struct instruction *access)
{
    struct operand result = access->results[0], halves[2] = {access->sources[1]}, olds[2] = {{0}};
    halves[1] = lower_permute(statement, halves[0], olds[0], 0x3232);
    for (size_t i = 0; i < 2; i++, advance(access, 2)) {
        access->sources[1] = halves[i];
        access->results[0] = olds[i] = result.low ? statement_temporary(statement, TYPE_U32) : result;
        statement_emit(statement, *access);
    }
    if (result.low)
        statement_move(statement, TYPE_U32, result, lower_permute(statement, olds[0], olds[1], 0x5410));
}

static void decode_atomic(struct statement *statement)
{
    size_t result_count = statement_is(statement, "atom");
    if (!result_count && ptx_decode_signalling(statement))
        return;
    take_hints(statement);
    statement_take(statement, "noftz"); // required on, and only allowed on, the half types
    int operation = statement_take_one_of(statement, atomic_names);
    struct instruction access = {.op = OP_ATOMIC, .mode = (uint8_t)operation, .space = take_space(statement)};
    size_t count = take_vector(statement);
    unsigned pair;
    access.type = statement_take_type(statement, &pair);
    statement_read_address(statement, result_count, &access);
    struct lexer results[MAX_ELEMENTS], values[MAX_ELEMENTS];
    if (operation < 0 || type_bits(access.type) < 16 ||
        statement_elements(statement, result_count + 1, values) != count ||
        (result_count && statement_elements(statement, 0, results) != count)) {
        statement_refuse(statement);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        access.sources[1] = statement_read_source(statement, &values[i], pair == 2 ? TYPE_U32 : access.type);
        if (operation == ATOMIC_COMPARE_SWAP)
            access.sources[2] = statement_source(statement, result_count + 2, access.type);
        if (result_count)
            access.results[0] = statement_read_result(statement, &results[i]);
        if (pair == 2) {
            emit_atomic_pair(statement, &access);
        } else {
            statement_emit(statement, access);
            advance(&access, type_size(access.type));
        }
    }
}

// Copies one byte or word if its offset is below `available`, and else writes zero.
static void copy_or_zero(struct statement *statement, struct builder unguarded, struct instruction load,
                         struct instruction store, struct operand available, uint64_t offset)
{
    struct operand wanted = build_value(
        &unguarded, COMPARISON(RELATION_GREATER, TYPE_U32, available, statement_constant(statement, offset)));
    load.results[0] = store.sources[1] = build_value(&unguarded, OPERATION(MOVE, TYPE_U32, {0}));
    unguarded.guard = wanted.low;
    build_instruction(&unguarded, load);
    statement_emit(statement, store);
}

// The copy may happen at any time before its wait, so it happens at once.
static void decode_async_copy(struct statement *statement)
{
    if (!statement_take(statement, "async"))
        statement_refuse(statement);
    if (ptx_decode_bulk(statement))
        return;
    if (statement_take_one_of(statement, MODIFIERS("commit_group", "wait_group", "wait_all")) >= 0)
        return;
    size_t policy_operands = statement_take(statement, "L2::cache_hint");
    take_hints(statement);
    struct instruction store = {.op = OP_STORE, .type = TYPE_U32, .space = take_space(statement)};
    struct instruction load = {.op = OP_LOAD, .type = TYPE_U32, .space = take_space(statement)};
    statement_read_address(statement, 0, &store);
    statement_read_address(statement, 1, &load);
    uint64_t size = statement_integer(statement, 2), known = size;
    struct operand available = statement_constant(statement, size);
    if (statement->operand_count > 3 + policy_operands) {
        const struct binding *binding = parser_lookup(statement->parser, statement->operands[3].token);
        available = statement_source(statement, 3, TYPE_U32);
        if (binding && binding->declaration.type == TYPE_PRED) // ignore-src
            available =
                statement_value(statement, OPERATION(SUBTRACT, TYPE_U32, available, statement_constant(statement, 1)));
        else if (!kernel_constant(statement->parser->kernel, available, &known) || known % 4)
            load.type = store.type = TYPE_U8;
    }
    if (size != 4 && size != 8 && size != 16)
        statement_refuse(statement);
    // Lanes that the guard turns off copy nothing.
    struct builder unguarded = *BUILDER(statement);
    unguarded.guard = CELL_ZERO;
    unguarded.guard_negated = false;
    struct operand guarded = build_value(&unguarded, OPERATION(MOVE, TYPE_U32, {0}));
    statement_move(statement, TYPE_U32, guarded, available);
    for (uint64_t offset = 0; offset < size && !statement->refusal; offset += type_size(load.type)) {
        copy_or_zero(statement, unguarded, load, store, guarded, offset);
        advance(&load, type_size(load.type));
        advance(&store, type_size(load.type));
    }
}

void lower_take_everything(struct statement *statement)
{
    for (size_t i = 0; i < statement->modifier_count; i++)
        statement->modifiers[i].size = 0;
}

// Replay is sequentially consistent, which satisfies every fence.
static void decode_fence(struct statement *statement)
{
    // These order a thread's accesses with those of a copy or a product, and hand nothing to another block.
    bool is_private = statement_take_one_of(statement, MODIFIERS("proxy", "mbarrier_init")) >= 0;
    lower_take_everything(statement);
    if (!is_private)
        statement_emit(statement, (struct instruction){.op = OP_FENCE});
}

const struct decoder ptx_memory_decoders[] = {{"ld", decode_access, 0},
                                              {"ldu", decode_access, 0},
                                              {"st", decode_access, 0},
                                              {"atom", decode_atomic, 0},
                                              {"red", decode_atomic, 0},
                                              {"cp", decode_async_copy, 0},
                                              {"membar", decode_fence, 0},
                                              {"fence", decode_fence, 0},
                                              {"prefetch", lower_take_everything, 0},
                                              {"prefetchu", lower_take_everything, 0},
                                              {"createpolicy", lower_take_everything, 0},
                                              {0}};
