// Calls. A direct call is inlined, so that each call has sites of its own and blames its own line. Recursive and
// indirect calls go through a frame in local memory: the return site, the results, the arguments, the callee's saved
// registers, then its variables.
#include "kernel/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

enum { INLINE_SITES = 1 << 19, INLINE_DEPTH = 64, FRAME_ALIGNMENT = 16 };

// The operands of a call, results first. A register or an immediate has kind BINDING_REGISTER.
struct arguments {
    size_t result_count, count;
    struct binding items[MAX_ARGUMENTS];
};

static uint32_t align_up(uint64_t offset, uint32_t alignment)
{
    return (uint32_t)MIN((offset + alignment - 1) & ~((uint64_t)alignment - 1), MAX_LOCAL_BYTES);
}

static bool read_formals(struct lexer *lexer, struct signature *signature)
{
    if (!lexer_accept(lexer, "(") || lexer_accept(lexer, ")"))
        return true;
    do {
        if (signature->count == MAX_ARGUMENTS || !ptx_declaration(lexer, &signature->declarations[signature->count++]))
            return false;
    } while (lexer_accept(lexer, ","));
    return lexer_accept(lexer, ")");
}

bool ptx_read_signature(struct lexer *lexer, struct signature *signature)
{
    signature->count = 0;
    bool valid = read_formals(lexer, signature);
    signature->result_count = signature->count;
    lexer_next(lexer);
    valid = valid && read_formals(lexer, signature);
    while (lexer->token.kind != TOKEN_END && !token_is(lexer->token, ";") && !lexer_accept(lexer, "{"))
        lexer_next(lexer);
    return valid;
}

void parser_read_bound_body(struct parser *parser, struct body *body)
{
    struct kernel *kernel = parser->kernel;
    parser_read_body(parser);
    parser_close_scope(parser);
    // A return at the very end needs no branch, and leaves caller and callee in one basic block.
    if (body->returns.count && body->returns.items[body->returns.count - 1] == kernel->code.count - 1)
        kernel->code.items[body->returns.items[--body->returns.count]] =
            (struct instruction){.op = OP_MOVE, .type = TYPE_U32, .source_type = TYPE_U32};
    LIST_EACH(site, body->returns)
        kernel->code.items[*site].immediate = (int64_t)kernel->code.count;
    free(body->returns.items);
    table_release(&body->inlined_frames);
}

static void read_arguments(struct statement *statement, size_t index, struct arguments *arguments)
{
    struct lexer cursor = statement->operands[index];
    lexer_accept(&cursor, "(");
    for (bool more = !token_is(cursor.token, ")"); more && !statement->refusal; more = lexer_accept(&cursor, ",")) {
        const struct binding *named = parser_lookup(statement->parser, cursor.token);
        struct binding argument = {.kind = BINDING_REGISTER,
                                   .declaration = {.type = TYPE_U64, .size = 8, .alignment = 8}};
        if (named && (named->kind == BINDING_MEMORY || named->kind == BINDING_REGISTER)) {
            argument = *named;
            lexer_next(&cursor);
        } else {
            argument.cells = statement_read_source(statement, &cursor, TYPE_U64);
        }
        if (arguments->count == MAX_ARGUMENTS)
            statement_refuse(statement);
        else
            arguments->items[arguments->count++] = argument;
    }
}

static struct instruction access_to(enum op op, const struct binding *place, uint32_t offset, enum type type,
                                    struct operand value)
{
    struct instruction access = {
        .op = op, .type = type, .space = place->space, .sources = {place->cells}, .immediate = place->offset + offset};
    *(op == OP_LOAD ? &access.results[0] : &access.sources[1]) = value;
    return access;
}

// Copies between registers, memory, or one and the other.
static void copy(struct statement *statement, const struct binding *to, const struct binding *from)
{
    uint64_t size = MIN(MIN(to->declaration.size, from->declaration.size), MAX_LOCAL_BYTES);
    bool in_memory = to->kind == BINDING_MEMORY && from->kind == BINDING_MEMORY;
    for (uint32_t offset = 0; offset < size;) {
        uint64_t step = in_memory ? (size - offset >= 4 && !((to->offset | from->offset) % 4) ? 4 : 1) : size;
        enum type type = step >= 8 ? TYPE_U64 : step >= 4 ? TYPE_U32 : step >= 2 ? TYPE_U16 : TYPE_U8;
        struct operand value = from->cells;
        if (from->kind == BINDING_MEMORY) {
            value = statement_temporary(statement, type);
            statement_emit(statement, access_to(OP_LOAD, from, offset, type, value));
        }
        if (to->kind == BINDING_MEMORY)
            statement_emit(statement, access_to(OP_STORE, to, offset, type, value));
        else
            statement_move(statement, type, to->cells, value);
        offset += (uint32_t)step;
    }
}

static bool can_inline(const struct parser *parser, const struct definition *function)
{
    unsigned depth = 0;
    for (const struct body *body = parser->body; body; body = body->caller, depth++)
        if (body->function == function)
            return false;
    return depth < INLINE_DEPTH && parser->kernel->code.count < INLINE_SITES;
}

static void inline_call(struct statement *statement, const struct definition *function,
                        const struct arguments *arguments)
{
    struct parser *parser = statement->parser;
    struct lexer resume = parser->lexer, start = function->signature;
    struct signature *signature = allocate(1, sizeof *signature);
    if (!ptx_read_signature(&start, signature) || signature->count != arguments->count ||
        signature->result_count != arguments->result_count) {
        statement_refuse_because(statement, "a call does not match the function %s", function->name);
        free(signature);
        return;
    }
    struct body *caller = parser->body,
                body = {function, caller, parser->scopes.count, parser->location, {{0}, NULL, 0}, {0}};
    parser->body = &body;
    parser_open_scope(parser);
    LIST(const struct binding *) formals = {0};
    for (size_t i = 0; i < signature->count; i++) {
        const struct declaration *formal = &signature->declarations[i];
        // The caller's parameter variable serves as the callee's.
        bool shared = formal->storage == STORAGE_PARAMETER && arguments->items[i].kind == BINDING_MEMORY;
        LIST_ADD(formals, shared ? NULL : parser_declare(parser, formal));
        if (shared)
            parser_bind(parser, formal->name, arguments->items[i]);
        else if (i >= signature->result_count)
            copy(statement, formals.items[i], &arguments->items[i]);
    }
    free(signature);
    parser->lexer = start;
    parser_read_bound_body(parser, &body);
    parser->lexer = resume;
    parser->body = caller;
    parser->location = body.call_location;
    for (size_t i = 0; i < arguments->result_count && i < formals.count; i++)
        if (formals.items[i])
            copy(statement, &arguments->items[i], formals.items[i]);
    free(formals.items);
}

// Where the next result or argument lies in a frame. Caller and callee agree because they agree on the sizes.
static struct binding frame_slot(const struct declaration *declaration, cell frame, uint32_t start, uint32_t *used)
{
    struct binding slot = {BINDING_MEMORY, *declaration, {frame, CELL_ZERO}, SPACE_LOCAL, start + *used};
    *used = align_up(*used + declaration->size, FRAME_ALIGNMENT);
    return slot;
}

static void call_through_frame(struct statement *statement, struct instruction transfer,
                               const struct arguments *arguments)
{
    struct parser *parser = statement->parser;
    struct kernel *kernel = parser->kernel;
    uint32_t start = align_up(parser->frame_size, FRAME_ALIGNMENT), used = FRAME_ALIGNMENT;
    for (size_t i = 0; i < arguments->count; i++) {
        struct binding slot = frame_slot(&arguments->items[i].declaration, parser->frame, start, &used);
        if (i >= arguments->result_count)
            copy(statement, &slot, &arguments->items[i]);
    }
    struct operand return_site = statement_temporary(statement, TYPE_U32), frame = {parser->frame, CELL_ZERO};
    statement_emit_into(statement, (struct operand){parser->callee_frame, CELL_ZERO},
                        OPERATION(ADD, TYPE_U32, frame, statement_constant(statement, start)));
    statement_emit(statement, (struct instruction){.op = OP_SPECIAL,
                                                   .type = TYPE_U32,
                                                   .mode = SPECIAL_SITE,
                                                   .results = {return_site},
                                                   .immediate = (int64_t)kernel->code.count + 3});
    struct binding own_frame = {.cells = frame, .space = SPACE_LOCAL};
    statement_emit(statement, access_to(OP_STORE, &own_frame, start, TYPE_U32, return_site));
    if (transfer.op == OP_BRANCH)
        LIST_ADD(parser->calls, (uint32_t)kernel->code.count);
    statement_emit(statement, transfer);
    used = FRAME_ALIGNMENT;
    for (size_t i = 0; i < arguments->result_count; i++) {
        struct binding slot = frame_slot(&arguments->items[i].declaration, parser->frame, start, &used);
        copy(statement, &arguments->items[i], &slot);
    }
}

// The function's registers are the cells from its frame's up to `end`, but for constants. Returns where they end.
static uint32_t move_frame_cells(struct statement *statement, enum op op, cell end, uint32_t offset)
{
    struct parser *parser = statement->parser;
    struct binding area = {.cells = {parser->callee_frame, CELL_ZERO}, .space = SPACE_LOCAL};
    uint64_t bits;
    for (struct operand saved = {parser->frame, CELL_ZERO}; saved.low < end; saved.low++)
        if (!kernel_constant(parser->kernel, saved, &bits)) {
            statement_emit(statement, access_to(op, &area, offset, TYPE_U32, saved));
            offset += 4;
        }
    return offset;
}

void parser_read_function(struct parser *parser, uint32_t symbol)
{
    struct kernel *kernel = parser->kernel;
    struct body body = {.function = parser->symbol_definitions.items[symbol]};
    struct statement statement = {
        .parser = parser, .text = body.function->name, .text_size = (uint32_t)strlen(body.function->name)};
    struct signature *signature = allocate(1, sizeof *signature);
    parser->body = &body;
    parser->lexer = body.function->signature;
    parser->location = (struct location){0};
    if (!ptx_read_signature(&parser->lexer, signature))
        parser_fail(parser, "the parameters of the function %s are malformed", body.function->name);
    parser->frame_size = 0;
    parser->frame = kernel->cell_count++;
    struct operand arguments = {kernel->cell_count++, CELL_ZERO}, incoming = {parser->callee_frame, CELL_ZERO};

    // The registers to save are known only after the body, so the entry branches to a prologue behind it.
    uint32_t entry = kernel->symbols.items[symbol].entry = (uint32_t)kernel->code.count, used = FRAME_ALIGNMENT;
    statement_emit(&statement, (struct instruction){.op = OP_BRANCH});
    parser_open_scope(parser);
    struct binding result = {0}, result_slot = {0};
    for (size_t i = 0; i < signature->count && !kernel->problem; i++) {
        struct binding slot = frame_slot(&signature->declarations[i], arguments.low, 0, &used);
        if (slot.declaration.storage == STORAGE_PARAMETER) {
            parser_bind(parser, slot.declaration.name, slot);
        } else if (i >= signature->result_count) {
            copy(&statement, parser_declare(parser, &slot.declaration), &slot);
        } else {
            result = *parser_declare(parser, &slot.declaration);
            result_slot = slot;
        }
    }
    if (signature->result_count > 1)
        parser_fail(parser, "the function %s has several results", body.function->name);
    free(signature);
    parser_read_bound_body(parser, &body);
    copy(&statement, &result_slot, &result);

    cell saved = kernel->cell_count;
    struct operand return_site = {parser->return_site, CELL_ZERO};
    statement_move(&statement, TYPE_U32, incoming, arguments);
    move_frame_cells(&statement, OP_LOAD, saved, used);
    statement_emit(&statement, access_to(OP_LOAD, &(struct binding){.cells = incoming, .space = SPACE_LOCAL}, 0,
                                         TYPE_U32, return_site));
    statement_emit(&statement, (struct instruction){
                                   .op = OP_JUMP, .type = TYPE_U32, .mode = JUMP_RETURN, .sources = {return_site}});

    kernel->code.items[entry].immediate = (int64_t)kernel->code.count;
    used = move_frame_cells(&statement, OP_STORE, saved, used);
    statement_move(&statement, TYPE_U32, arguments, incoming);
    struct operand frame_size = statement_constant(&statement, align_up(used, FRAME_ALIGNMENT));
    statement_emit_into(&statement, (struct operand){parser->frame, CELL_ZERO},
                        OPERATION(ADD, TYPE_U32, incoming, frame_size));
    statement_emit(&statement, (struct instruction){.op = OP_BRANCH, .immediate = entry + 1});
}

// Functions that the driver supplies.
static void call_system(struct statement *statement, const char *name, const struct arguments *arguments)
{
    if (!strcmp(name, "__assertfail")) {
        statement_trap(statement, "an assertion in the kernel fails");
    } else if (!strcmp(name, "vprintf") && arguments->count == arguments->result_count + 2) {
        struct binding values[3];
        for (size_t i = 0; i < 3; i++)
            values[i] = (struct binding){
                BINDING_REGISTER, {.size = 8}, statement_temporary(statement, TYPE_U64), SPACE_GENERIC, 0};
        for (size_t i = 0; i < 2; i++)
            copy(statement, &values[i], &arguments->items[arguments->result_count + i]);
        statement_emit(statement, (struct instruction){.op = OP_PRINT,
                                                       .type = TYPE_S32,
                                                       .source_type = TYPE_U64,
                                                       .results = {values[2].cells},
                                                       .sources = {values[0].cells, values[1].cells}});
        if (arguments->result_count)
            copy(statement, &arguments->items[0], &values[2]);
    } else if (strcmp(name, "cudaGraphSetConditional") != 0) { // which changes nothing that a kernel can read
        bool launches =
            strstr(name, "cudaLaunchDevice") || strstr(name, "cudaCDP") || strstr(name, "cudaGetParameterBuffer");
        statement_refuse_because(
            statement, "%s: %s",
            launches ? "dynamic parallelism is not supported" : "the kernel calls a function that has no PTX", name);
    }
}

static void decode_call(struct statement *statement, struct arguments *arguments)
{
    struct parser *parser = statement->parser;
    size_t index = token_is(statement->operands[0].token, "(");
    if (index)
        read_arguments(statement, 0, arguments);
    arguments->result_count = arguments->count;
    if (index + 1 < statement->operand_count && token_is(statement->operands[index + 1].token, "("))
        read_arguments(statement, index + 1, arguments);
    if (index >= statement->operand_count || statement->refusal) {
        statement_refuse(statement);
        return;
    }
    const struct definition *function =
        program_find(parser->program, parser->body->function->unit, statement->operands[index].token);
    if (!function || function->declaration.storage != STORAGE_FUNCTION) {
        parser->calls_indirectly = true;
        call_through_frame(statement,
                           (struct instruction){.op = OP_JUMP,
                                                .type = TYPE_U64,
                                                .mode = JUMP_CALL,
                                                .sources = {statement_source(statement, index, TYPE_U64)}},
                           arguments);
    } else if (function->is_external || function->is_kernel) {
        call_system(statement, function->name, arguments);
    } else if (can_inline(parser, function)) {
        inline_call(statement, function, arguments);
    } else {
        call_through_frame(
            statement,
            (struct instruction){.op = OP_BRANCH, .mode = BRANCH_CALL, .immediate = parser_symbol(parser, function)},
            arguments);
    }
}

void ptx_decode_call(struct statement *statement)
{
    statement_take(statement, "uni");
    struct kernel *kernel = statement->parser->kernel;
    size_t skip = kernel->code.count;
    bool guarded = statement->guard;
    if (guarded) {
        statement->guard_negated = !statement->guard_negated;
        statement_emit(statement, (struct instruction){.op = OP_BRANCH});
        statement->guard = CELL_ZERO;
        statement->guard_negated = false;
    }
    struct arguments *arguments = allocate(1, sizeof *arguments);
    decode_call(statement, arguments);
    free(arguments);
    // A refused call is followed by its stop, which the other lanes skip too.
    if (guarded)
        kernel->code.items[skip].immediate = (int64_t)kernel->code.count + (statement->refusal != NULL);
}
