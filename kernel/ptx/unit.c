#include "kernel/ptx/unit.h"

#include <stdlib.h>
#include <string.h>

static const char *unquote(struct arena *arena, struct token string)
{
    char *text = arena_allocate(arena, string.size, 1), *out = text;
    for (const char *at = string.text + 1; at < string.text + string.size - 1; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            *out++ = *(at += *at == '\\');
        }
    }
    return text;
}

static bool read_file(struct program *program, struct unit *unit, struct lexer *lexer)
{
    uint64_t number;
    if (!lexer_integer(lexer, &number) || lexer->token.kind != TOKEN_STRING)
        return false;
    struct source_file *file = arena_allocate(&program->arena, 1, sizeof *file);
    file->path = unquote(&program->arena, lexer_next(lexer));
    if (lexer->token.kind == TOKEN_STRING) { // clang writes a folder, then a name
        const char *name = unquote(&program->arena, lexer_next(lexer));
        file->path = *name == '/' ? name : arena_format(&program->arena, "%s/%s", file->path, name);
    }
    file->is_library = is_library_path(file->path);
    *table_at(&unit->files, number) = file;
    return true;
}

static void define(struct program *program, struct unit *unit, struct definition like, bool exported)
{
    struct token name = like.declaration.name;
    struct definition **known = (struct definition **)table_at(&unit->definitions, token_hash(name));
    if (*known && (like.is_external || !(*known)->is_external))
        return;
    struct definition *definition = *known = arena_copy(&program->arena, &like, sizeof like);
    definition->unit = unit;
    definition->name = arena_copy(&program->arena, name.text, name.size);
    if (like.is_external)
        return;
    if ((exported || like.is_kernel) && !table_get(&program->exported, token_hash(name))) {
        *table_at(&program->exported, token_hash(name)) = definition;
        if (like.is_kernel)
            LIST_ADD(program->kernels, definition);
    }
    if (like.declaration.has_initializer)
        LIST_ADD(program->initialized, definition);
}

// Skips a function's body, but for the .file directives that GCC puts there.
static bool skip_body(struct program *program, struct unit *unit, struct lexer *lexer)
{
    for (size_t depth = 1; depth;) {
        struct token token = lexer_next(lexer);
        if (token.kind == TOKEN_END)
            return false;
        if (token.kind == TOKEN_MARK)
            depth += (size_t)((*token.text == '{') - (*token.text == '}'));
        else if (token_is(token, ".file"))
            read_file(program, unit, lexer);
    }
    return true;
}

static bool read_function(struct program *program, struct unit *unit, struct lexer *lexer, bool exported)
{
    struct definition function = {.is_kernel = token_is(lexer_next(lexer), ".entry")};
    if (lexer_accept(lexer, ".attribute") && lexer_accept(lexer, "("))
        lexer_skip_group(lexer, '(', ')');
    function.signature = *lexer;
    if (lexer_accept(lexer, "("))
        lexer_skip_group(lexer, '(', ')');
    function.declaration = (struct declaration){.storage = STORAGE_FUNCTION, .name = lexer_next(lexer)};
    while (lexer->token.kind != TOKEN_END && !token_is(lexer->token, ";") && !token_is(lexer->token, "{"))
        if (token_is(lexer_next(lexer), ".pragma"))
            lexer_skip_statement(lexer);
    function.is_external = lexer_accept(lexer, ";");
    if (function.declaration.name.kind != TOKEN_WORD ||
        !(function.is_external || (lexer_accept(lexer, "{") && skip_body(program, unit, lexer))))
        return false;
    define(program, unit, function, exported);
    return true;
}

static bool read_variables(struct program *program, struct unit *unit, struct lexer *lexer, bool exported,
                           bool external)
{
    struct definition variable = {.is_external = external};
    if (!ptx_declaration(lexer, &variable.declaration))
        return false;
    define(program, unit, variable, exported);
    while (lexer_accept(lexer, ",") && ptx_declarator(lexer, &variable.declaration))
        define(program, unit, variable, exported);
    return lexer_accept(lexer, ";");
}

static unsigned release_of(struct token version)
{
    char *end;
    unsigned major = (unsigned)strtoul(version.text, &end, 10);
    return *end == '.' ? 10 * major + (unsigned)strtoul(end + 1, NULL, 10) : 0;
}

static bool read_item(struct program *program, struct unit *unit, struct lexer *lexer)
{
    bool external = lexer_accept(lexer, ".extern");
    bool exported = lexer_accept(lexer, ".visible") || lexer_accept(lexer, ".weak") || lexer_accept(lexer, ".common");
    enum storage storage;
    uint64_t bits;
    if (token_is(lexer->token, ".func") || token_is(lexer->token, ".entry"))
        return read_function(program, unit, lexer, exported);
    if (ptx_storage(lexer->token, &storage))
        return read_variables(program, unit, lexer, exported, external);
    struct token token = lexer_next(lexer);
    if (token_is(token, ".file"))
        return read_file(program, unit, lexer);
    if (token_is(token, ".address_size"))
        return lexer_integer(lexer, &bits) && bits == 64;
    if (token_is(token, "{"))
        lexer_skip_group(lexer, '{', '}');
    else if (token.kind == TOKEN_WORD && !strncmp(token.text, "sm_", 3))
        unit->architecture = (unsigned)strtoul(token.text + 3, NULL, 10);
    else if (token_is(token, ".version"))
        unit->release = release_of(lexer->token);
    else if (token_is(token, "debug"))
        unit->unoptimised = true;
    // What remains (.target, .section, .pragma, .alias and their operands) declares nothing.
    return true;
}

static const char *compiler_of(struct arena *arena, const char *text)
{
    enum { BANNER_BYTES = 512 };
    const char *banner = memmem(text, strnlen(text, BANNER_BYTES), "Cuda compilation tools", 22);
    return banner ? arena_copy(arena, banner, strcspn(banner, "\r\n")) : NULL;
}

void ptx_read_unit(struct program *program, const char *text)
{
    struct unit *unit = arena_allocate(&program->arena, 1, sizeof *unit);
    unit->compiler = compiler_of(&program->arena, text);
    LIST_ADD(program->units, unit);
    struct lexer lexer = lexer_open(text);
    while (lexer.token.kind != TOKEN_END) {
        const char *start = lexer.token.text;
        if (read_item(program, unit, &lexer))
            continue;
        size_t line = 1;
        for (const char *at = text; at < start; at++)
            line += *at == '\n';
        program->problem = arena_format(&program->arena, "the PTX declaration at line %zu is %s", line,
                                        lexer.token.kind == TOKEN_END ? "cut short" : "malformed or not supported");
        return;
    }
}

const struct definition *program_find(const struct program *program, const struct unit *unit, struct token name)
{
    const struct definition *own = table_get(&unit->definitions, token_hash(name));
    const struct definition *other = own && !own->is_external ? NULL : table_get(&program->exported, token_hash(name));
    return other ? other : own;
}
