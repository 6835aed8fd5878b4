// Function bodies: blocks, declarations, labels and source lines.
#include "kernel/ptx/parser.h"

enum { MAX_STATEMENTS = 4 * MAX_SITES };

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
