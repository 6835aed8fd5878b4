// Scopes, and the registers, memory and symbols behind names.
#include "kernel/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

void parser_fail(struct parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!parser->kernel->problem)
        parser->kernel->problem = arena_vformat(&parser->kernel->arena, format, arguments);
    va_end(arguments);
}

void parser_open_scope(struct parser *parser)
{
    if (parser->scopes.count >= MAX_SCOPE_DEPTH)
        parser_fail(parser, "blocks and calls are nested more than %d deep", MAX_SCOPE_DEPTH);
    LIST_ADD(parser->scopes, (struct scope){++parser->scopes_opened, parser->frame_size, parser->label_uses.count});
}

static struct binding *find_in(const struct parser *parser, uint64_t scope, uint64_t name_hash)
{
    return table_get(&parser->bindings, hash_pair(name_hash, scope));
}

void parser_close_scope(struct parser *parser)
{
    struct scope scope = parser->scopes.items[--parser->scopes.count];
    size_t kept = scope.first_label_use;
    for (size_t i = kept; i < parser->label_uses.count; i++) {
        struct label_use use = parser->label_uses.items[i];
        const struct binding *label = find_in(parser, scope.id, token_hash(use.name));
        if (label && label->kind == BINDING_LABEL)
            parser->kernel->code.items[use.site].immediate = label->offset;
        else if (parser->scopes.count == parser->body->first_scope)
            parser_fail(parser, "the label %.*s is not defined", (int)use.name.size, use.name.text);
        else
            parser->label_uses.items[kept++] = use;
    }
    parser->label_uses.count = kept;
    parser->frame_size = scope.frame_size;
}

// A range %r<9> may share its name with a register %r, so it has a key of its own.
static struct binding *bind_in(struct parser *parser, uint64_t scope, struct token name, struct binding binding)
{
    uint64_t key = hash_pair(token_hash(name) + (binding.kind == BINDING_RANGE), scope);
    return *table_at(&parser->bindings, key) = arena_copy(&parser->arena, &binding, sizeof binding);
}

struct binding *parser_bind(struct parser *parser, struct token name, struct binding binding)
{
    return bind_in(parser, parser->scopes.items[parser->scopes.count - 1].id, name, binding);
}

static struct binding new_register(struct parser *parser, const struct declaration *declaration)
{
    struct binding binding = {.kind = BINDING_REGISTER, .declaration = *declaration};
    binding.cells = kernel_new_cells(parser->kernel, declaration->element_size > 4 ? TYPE_U64 : TYPE_U32);
    if (declaration->element_size > 8) // the upper half of a .b128 is in the next two cells
        kernel_new_cells(parser->kernel, TYPE_U64);
    return binding;
}

static uint32_t reserve(struct parser *parser, uint32_t *used, const struct declaration *declaration, uint32_t limit)
{
    uint64_t offset = ((uint64_t)*used + declaration->alignment - 1) & ~((uint64_t)declaration->alignment - 1);
    if (offset + declaration->size > limit) {
        parser_fail(parser, "the variable %.*s does not fit in the %u bytes of its memory", (int)declaration->name.size,
                    declaration->name.text, limit);
        return 0;
    }
    *used = (uint32_t)(offset + declaration->size);
    return (uint32_t)offset;
}

uint32_t parser_symbol(struct parser *parser, const struct definition *definition)
{
    struct binding **known =
        (struct binding **)table_at(&parser->module_bindings, (uintptr_t)definition->declaration.name.text);
    if (!*known) {
        struct binding symbol = {BINDING_SYMBOL, definition->declaration,
                                 .offset = (uint32_t)parser->kernel->symbols.count};
        *known = arena_copy(&parser->arena, &symbol, sizeof symbol);
        LIST_ADD(parser->kernel->symbols,
                 (struct symbol){.name = definition->name, .entry = NO_SITE, .size = definition->declaration.size});
        LIST_ADD(parser->symbol_definitions, definition);
    }
    return (*known)->offset;
}

// Variables that outlive a call exist once, however often their function is inlined.
static struct binding *static_binding(struct parser *parser, const struct definition *definition)
{
    const struct declaration *declaration = &definition->declaration;
    uint64_t key = (uintptr_t)declaration->name.text;
    if (declaration->storage == STORAGE_GLOBAL || declaration->storage == STORAGE_FUNCTION)
        parser_symbol(parser, definition);
    struct binding *known = table_get(&parser->module_bindings, key);
    if (known || declaration->storage != STORAGE_SHARED)
        return known;
    struct binding shared = {BINDING_MEMORY, *declaration, .space = SPACE_SHARED};
    if (declaration->size) {
        shared.cells.low = parser->shared_origin;
        shared.offset = reserve(parser, &parser->kernel->shared_size, declaration, MAX_SHARED_BYTES);
    } else {
        shared.cells.low = parser->dynamic_shared;
        parser->dynamic_shared_alignment = MAX(parser->dynamic_shared_alignment, declaration->alignment);
    }
    return *table_at(&parser->module_bindings, key) = arena_copy(&parser->arena, &shared, sizeof shared);
}

struct binding *parser_declare(struct parser *parser, const struct declaration *declaration)
{
    struct binding binding = {BINDING_RANGE, *declaration, .space = SPACE_LOCAL};
    if (declaration->storage == STORAGE_REGISTER && !declaration->range) {
        binding = new_register(parser, declaration);
    } else if (declaration->storage == STORAGE_LOCAL || declaration->storage == STORAGE_PARAMETER) {
        binding.kind = BINDING_MEMORY;
        binding.cells.low = parser->frame;
        binding.offset = reserve(parser, &parser->frame_size, declaration, MAX_LOCAL_BYTES);
        parser->kernel->local_size = MAX(parser->kernel->local_size, parser->frame_size);
    } else if (declaration->storage != STORAGE_REGISTER) {
        struct definition *definition = arena_allocate(&parser->arena, 1, sizeof *definition);
        *definition = (struct definition){
            *declaration, parser->body->function->unit,
            .name = arena_copy(&parser->kernel->arena, declaration->name.text, declaration->name.size)};
        binding = *static_binding(parser, definition);
    }
    return parser_bind(parser, declaration->name, binding);
}

// %r12 may be number 12 of %r<N>, or number 2 of %r1<N>.
static struct binding *member_of_range(struct parser *parser, uint64_t scope, struct token name)
{
    for (struct token prefix = name;
         prefix.size > 1 && name.text[prefix.size - 1] >= '0' && name.text[prefix.size - 1] <= '9';) {
        prefix.size--;
        const struct binding *range = find_in(parser, scope, token_hash(prefix) + 1);
        if (range && strtoull(name.text + prefix.size, NULL, 10) < range->declaration.range)
            return bind_in(parser, scope, name, new_register(parser, &range->declaration));
    }
    return NULL;
}

struct binding *parser_lookup(struct parser *parser, struct token name)
{
    if (name.kind != TOKEN_WORD)
        return NULL;
    uint64_t hash = token_hash(name);
    for (size_t depth = parser->scopes.count; depth-- > parser->body->first_scope;) {
        struct binding *binding = find_in(parser, parser->scopes.items[depth].id, hash);
        if (binding || (binding = member_of_range(parser, parser->scopes.items[depth].id, name)))
            return binding;
    }
    const struct definition *definition = program_find(parser->program, parser->body->function->unit, name);
    return definition ? static_binding(parser, definition) : NULL;
}

// One element that is an address: `name`, `generic(name) + 8`, or one byte of either, as in `0xff00(name)`.
static bool read_address(struct parser *parser, struct lexer *lexer, const struct unit *unit, uint32_t *symbol,
                         uint64_t *addend)
{
    bool generic = lexer_accept(lexer, "generic") && lexer_accept(lexer, "(");
    const struct definition *target = program_find(parser->program, unit, lexer_next(lexer));
    if (!target || (generic && !lexer_accept(lexer, ")")))
        return false;
    *symbol = parser_symbol(parser, target);
    *addend = 0;
    return !lexer_accept(lexer, "+") || lexer_integer(lexer, addend);
}

static void read_initializer(struct parser *parser, size_t index)
{
    const struct definition *definition = parser->symbol_definitions.items[index];
    struct lexer lexer = definition->declaration.initializer;
    size_t element = type_size(definition->declaration.type);
    LIST(uint8_t) bytes = {0};
    LIST(struct relocation) relocations = {0};
    bool valid = element && definition->declaration.size <= MAX_INITIALIZER_BYTES;
    for (size_t depth = 0; valid && (depth || !bytes.count); valid &= bytes.count <= MAX_INITIALIZER_BYTES) {
        uint64_t bits = 0, mask;
        struct relocation relocation = {bytes.count, 0};
        struct lexer ahead = lexer;
        size_t size = element;
        if (token_is(lexer.token, "{") || token_is(lexer.token, ",") || (depth && token_is(lexer.token, "}"))) {
            depth += (size_t)(token_is(lexer.token, "{") - token_is(lexer.token, "}"));
            lexer_next(&lexer);
            continue;
        }
        if (lexer_integer(&ahead, &mask) && lexer_accept(&ahead, "(")) {
            valid =
                read_address(parser, &ahead, definition->unit, &relocation.symbol, &bits) && lexer_accept(&ahead, ")");
            lexer = ahead;
            size = mask == 0xff ? 8 : 0; // the first byte stands for all eight
        } else if (lexer.token.kind == TOKEN_WORD) {
            valid = element == 8 && read_address(parser, &lexer, definition->unit, &relocation.symbol, &bits);
        } else {
            valid = ptx_literal(&lexer, definition->declaration.type, &bits);
            relocation.symbol = NO_SITE;
        }
        if (relocation.symbol != NO_SITE && size)
            LIST_ADD(relocations, relocation);
        for (size_t i = 0; i < size; i++)
            LIST_ADD(bytes, (uint8_t)(bits >> 8 * i));
    }
    struct symbol *symbol = &parser->kernel->symbols.items[index];
    if (valid && bytes.count) {
        symbol->size = MAX(symbol->size, bytes.count);
        symbol->initial = memcpy(arena_allocate(&parser->kernel->arena, symbol->size, 1), bytes.items, bytes.count);
        symbol->relocations =
            arena_copy(&parser->kernel->arena, relocations.items, relocations.count * sizeof *relocations.items);
        symbol->relocation_count = relocations.count;
    }
    free(bytes.items);
    free(relocations.items);
}

void parser_read_initializers(struct parser *parser, size_t first_symbol)
{
    for (size_t index = first_symbol; index < parser->symbol_definitions.count; index++)
        if (parser->symbol_definitions.items[index]->declaration.has_initializer &&
            !parser->kernel->symbols.items[index].initial)
            read_initializer(parser, index);
}
