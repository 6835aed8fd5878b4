// Function bodies: blocks, declarations, labels and source lines, and the kernel as a whole.
#include "kernel/program.h"
#include "kernel/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

// Hopper keeps the first kilobyte of shared memory for itself, so no variable has address 0.
enum { FIRST_SHARED_OFFSET = 1024, DYNAMIC_SHARED_ALIGNMENT = 16, MAX_STATEMENTS = 4 * MAX_SITES };

static bool read_position(struct parser *parser, struct location *location, uint64_t *key)
{
    uint64_t numbers[3];
    for (unsigned i = 0; i < 3; i++)
        if (!lexer_integer(&parser->lexer, &numbers[i]))
            return false;
    const struct source_file *file = table_get(&parser->body->function->unit->files, numbers[0]);
    *location = (struct location){file ? file->path : NULL, (uint32_t)numbers[1], (uint32_t)numbers[2],
                                  !file || file->is_library};
    *key = hash_bytes(numbers, sizeof numbers);
    return true;
}

// .loc 2 449 9, function_name $L__info_string0, inlined_at 1 9 3
static bool read_location(struct parser *parser)
{
    struct body *body = parser->body;
    struct location location, outer = body->call_location;
    uint64_t key, outer_key, ignored;
    if (!read_position(parser, &location, &key))
        return false;
    bool inlined = token_is(parser->lexer.token, ",");
    while (lexer_accept(&parser->lexer, ",")) {
        if (lexer_accept(&parser->lexer, "function_name")) {
            lexer_next(&parser->lexer);
            if (lexer_accept(&parser->lexer, "+"))
                lexer_integer(&parser->lexer, &ignored);
        } else if (lexer_accept(&parser->lexer, "inlined_at") && read_position(parser, &outer, &outer_key)) {
            const struct location *resolved = table_get(&body->inlined_frames, outer_key);
            outer = resolved && outer.in_library ? *resolved : outer;
            outer = outer.in_library && body->call_location.file ? body->call_location : outer;
        } else {
            return false;
        }
    }
    // A debug build does not say where a header's lines were inlined, so they go to the line before them.
    if (parser->kernel->unoptimised && parser->location.file && !parser->location.in_library && !inlined)
        outer = parser->location;
    if (location.in_library && outer.file && !outer.in_library)
        location = outer;
    *table_at(&body->inlined_frames, key) = arena_copy(&parser->arena, &location, sizeof location);
    // Line 0 marks code that the compiler made up or merged, which belongs with its neighbours.
    if (location.line)
        parser->location = location;
    return true;
}

static bool read_declarations(struct parser *parser)
{
    struct declaration declaration;
    if (!ptx_declaration(&parser->lexer, &declaration))
        return false;
    parser_declare(parser, &declaration);
    while (lexer_accept(&parser->lexer, ",") && ptx_declarator(&parser->lexer, &declaration))
        parser_declare(parser, &declaration);
    return lexer_accept(&parser->lexer, ";");
}

static bool read_directive(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    enum storage storage;
    uint64_t number;
    if (ptx_storage(lexer->token, &storage))
        return read_declarations(parser);
    if (lexer_accept(lexer, ".loc"))
        return read_location(parser);
    if (lexer_accept(lexer, ".file"))
        return lexer_integer(lexer, &number) && lexer_next(lexer).kind == TOKEN_STRING;
    if (!token_is(lexer->token, ".pragma"))
        return false;
    lexer_skip_statement(lexer);
    return true;
}

static bool read_label(struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    struct token name = lexer_next(&ahead);
    if (name.kind != TOKEN_WORD || !lexer_accept(&ahead, ":"))
        return false;
    struct binding label = {.kind = BINDING_LABEL, .offset = (uint32_t)parser->kernel->code.count};
    if (lexer_accept(&ahead, ".branchtargets") || lexer_accept(&ahead, ".callprototype") ||
        lexer_accept(&ahead, ".calltargets")) {
        label = (struct binding){.kind = BINDING_TARGETS, .declaration.initializer = ahead};
        lexer_skip_statement(&ahead);
    }
    parser_bind(parser, name, label);
    parser->lexer = ahead;
    return true;
}

void parser_read_body(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    size_t outside = parser->scopes.count;
    parser_open_scope(parser);
    while (parser->scopes.count > outside) {
        struct token token = lexer->token;
        if (++parser->statements > MAX_STATEMENTS)
            parser_fail(parser, "the kernel has more than %d statements", MAX_STATEMENTS);
        if (token.kind == TOKEN_END)
            parser_fail(parser, "the PTX ends inside a function");
        if (parser->kernel->problem || lexer_accept(lexer, "}"))
            parser_close_scope(parser);
        else if (lexer_accept(lexer, "{"))
            parser_open_scope(parser);
        else if (token.kind == TOKEN_DIRECTIVE && !read_directive(parser))
            parser_fail(parser, "the PTX directive %.*s is malformed or not supported", (int)token.size, token.text);
        else if (token.kind != TOKEN_DIRECTIVE && !lexer_accept(lexer, ";") && !read_label(parser))
            parser_read_statement(parser);
    }
}

static void read_entry(struct parser *parser, const struct definition *definition)
{
    struct kernel *kernel = parser->kernel;
    struct body body = {.function = definition};
    struct lexer *lexer = &parser->lexer;
    parser->body = &body;
    *lexer = definition->signature;
    lexer_next(lexer);
    parser_open_scope(parser);
    bool more = lexer_accept(lexer, "(") && !token_is(lexer->token, ")");
    for (struct declaration parameter; more; more = lexer_accept(lexer, ",")) {
        if (!ptx_declaration(lexer, &parameter) || parameter.size > MAX_PARAMETER_BYTES ||
            kernel->parameter_size > MAX_PARAMETER_BYTES) {
            parser_fail(parser, "the kernel's parameters are malformed or larger than %d bytes", MAX_PARAMETER_BYTES);
            break;
        }
        uint32_t offset = (kernel->parameter_size + parameter.alignment - 1) & ~(parameter.alignment - 1);
        parser_bind(parser, parameter.name,
                    (struct binding){BINDING_MEMORY, parameter, .space = SPACE_PARAMETER, .offset = offset});
        kernel->parameter_size = offset + (uint32_t)parameter.size;
    }
    while (lexer->token.kind != TOKEN_END && !lexer_accept(lexer, "{"))
        if (token_is(lexer_next(lexer), ".reqnctapercluster"))
            parser_fail(parser, "thread block clusters are not supported");
    parser_read_bound_body(parser, &body);
    parser_emit(parser, (struct instruction){.op = OP_EXIT}, "ret;", 4);
}

// An indirect call can reach any function that a table or a vtable names.
static void add_function_tables(struct parser *parser)
{
    LIST_EACH(variable, parser->program->initialized)
        for (struct lexer lexer = (*variable)->declaration.initializer;
             lexer.token.kind != TOKEN_END && !token_is(lexer.token, ";");) {
            struct token name = lexer_next(&lexer);
            const struct definition *target =
                name.kind == TOKEN_WORD ? program_find(parser->program, (*variable)->unit, name) : NULL;
            if (target && target->declaration.storage == STORAGE_FUNCTION && !target->is_kernel) {
                parser_symbol(parser, *variable);
                break;
            }
        }
}

static void read_functions(struct parser *parser)
{
    struct kernel *kernel = parser->kernel;
    bool has_tables = false;
    for (size_t done = 0; !kernel->problem;) {
        if (parser->calls_indirectly && !has_tables)
            add_function_tables(parser);
        has_tables = parser->calls_indirectly;
        parser_read_initializers(parser, done);
        size_t known = kernel->symbols.count;
        if (done == known)
            break;
        for (; done < known && !kernel->problem; done++) {
            const struct definition *function = parser->symbol_definitions.items[done];
            if (function->declaration.storage == STORAGE_FUNCTION && !function->is_external && !function->is_kernel)
                parser_read_function(parser, (uint32_t)done);
        }
    }
    LIST_EACH(call, parser->calls)
        kernel->code.items[*call].immediate = kernel->symbols.items[kernel->code.items[*call].immediate].entry;
}

static void release_parser(struct parser *parser)
{
    table_release(&parser->bindings);
    table_release(&parser->module_bindings);
    table_release(&parser->constants);
    free(parser->scopes.items);
    free(parser->label_uses.items);
    free(parser->symbol_definitions.items);
    free(parser->calls.items);
    free(parser->frame_cells.items);
    arena_release(&parser->arena);
}

struct kernel *program_kernel(struct program *program, const char *name)
{
    struct kernel *kernel = allocate(1, sizeof *kernel);
    kernel->name = arena_text(&kernel->arena, name);
    const struct definition *definition = table_get(&program->exported, hash_text(name));
    if (!definition || !definition->is_kernel) {
        kernel->problem = program->problem ? program->problem : "the kernel has no PTX";
        return kernel;
    }
    kernel->compiler = definition->unit->compiler;
    kernel->architecture = definition->unit->architecture;
    kernel->unoptimised = definition->unit->unoptimised;
    kernel->cell_count = 1;
    kernel->shared_size = FIRST_SHARED_OFFSET;
    struct parser parser = {.program = program, .kernel = kernel, .dynamic_shared_alignment = DYNAMIC_SHARED_ALIGNMENT};
    // Where dynamic shared memory starts is known last, so this constant is filled in then.
    parser.dynamic_shared = kernel->cell_count++;
    LIST_ADD(kernel->constants, (struct constant){parser.dynamic_shared, 0});
    parser.callee_frame = parser_cell(&parser);
    parser.return_site = parser_cell(&parser);
    parser.carry = parser_cell(&parser);

    read_entry(&parser, definition);
    read_functions(&parser);
    kernel->shared_size =
        (kernel->shared_size + parser.dynamic_shared_alignment - 1) & ~(parser.dynamic_shared_alignment - 1);
    kernel->constants.items[0].bits = kernel->shared_size;
    release_parser(&parser);
    if (!kernel->problem)
        kernel_finish(kernel);
    return kernel;
}
