#include "ieee/soft.h"
#include "kernel/ptx/unit.h"

#include <stdlib.h>
#include <string.h>

#define MAX_VARIABLE_BYTES (UINT64_C(1) << 40)
enum { MAX_ALIGNMENT = 1 << 16 };

bool ptx_storage(struct token token, enum storage *storage)
{
    static const struct {
        const char *name;
        enum storage storage;
    } spaces[] = {{".reg", STORAGE_REGISTER},  {".param", STORAGE_PARAMETER}, {".local", STORAGE_LOCAL},
                  {".shared", STORAGE_SHARED}, {".global", STORAGE_GLOBAL},   {".const", STORAGE_GLOBAL}};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (token_is(token, spaces[i].name)) {
            *storage = spaces[i].storage;
            return true;
        }
    return false;
}

enum type ptx_type(const char *text, size_t size, unsigned *count)
{
    *count = size > 2 && !memcmp(text + size - 2, "x2", 2) ? 2 : 1;
    size -= *count == 2 ? 2 : 0;
    bool is_bits = size > 1 && text[0] == 'b' && text[1] != 'f';
    for (unsigned type = TYPE_NONE + 1; size && type < TYPE_COUNT; type++) {
        const char *name = type_facts[type].ptx_name;
        if (*name == (is_bits ? 'u' : *text) && strlen(name) == size && !memcmp(name + 1, text + 1, size - 1))
            return (enum type)type;
    }
    return TYPE_NONE;
}

bool ptx_literal(struct lexer *lexer, enum type type, uint64_t *bits)
{
    if (lexer_integer(lexer, bits)) {
        if (type_is_float(type))
            *bits = soft_convert(&(struct soft){.type = type}, TYPE_S64, *bits);
        return true;
    }
    bool negative = lexer_accept(lexer, "-");
    struct token token = lexer_next(lexer);
    if (token.kind != TOKEN_NUMBER)
        return false;
    // PTX ISA, "Floating-Point Constants": 0f and 0d give exact bits, and a decimal is a double.
    char *end, prefix = (char)(token.size > 2 && token.text[0] == '0' ? token.text[1] | 0x20 : 0);
    enum type written = prefix == 'f' ? TYPE_F32 : TYPE_F64;
    *bits = prefix == 'f' || prefix == 'd' ? strtoull(token.text + 2, &end, 16)
                                           : number_from(TYPE_F64, strtod(token.text, &end));
    *bits ^= (uint64_t)negative << (type_bits(written) - 1);
    if (type_bits(type) != type_bits(written) && (type_is_float(type) || type_bits(type) == 32))
        *bits = number_from(type_is_float(type) ? type : TYPE_F32, number_value(written, *bits));
    return end == token.text + token.size;
}

bool ptx_declarator(struct lexer *lexer, struct declaration *declaration)
{
    declaration->name = lexer_next(lexer);
    declaration->size = declaration->element_size;
    declaration->range = 0;
    declaration->is_array = false;
    if (lexer_accept(lexer, "<") && !(lexer_integer(lexer, &declaration->range) && lexer_accept(lexer, ">")))
        return false;
    while (lexer_accept(lexer, "[")) {
        uint64_t length = 0;
        lexer_integer(lexer, &length);
        declaration->is_array = true;
        if (!lexer_accept(lexer, "]") || __builtin_mul_overflow(declaration->size, length, &declaration->size))
            return false;
    }
    declaration->has_initializer = lexer_accept(lexer, "=");
    declaration->initializer = *lexer;
    if (declaration->has_initializer && lexer_accept(lexer, "{"))
        lexer_skip_group(lexer, '{', '}');
    else if (declaration->has_initializer)
        while (lexer->token.kind != TOKEN_END && !token_is(lexer->token, ";") && !token_is(lexer->token, ","))
            lexer_next(lexer);
    return declaration->name.kind == TOKEN_WORD && declaration->size <= MAX_VARIABLE_BYTES;
}

bool ptx_declaration(struct lexer *lexer, struct declaration *declaration)
{
    *declaration = (struct declaration){0};
    if (!ptx_storage(lexer_next(lexer), &declaration->storage))
        return false;
    uint64_t alignment = 0, element_size = 0, lanes = 1, number;
    bool describes_pointee = false;
    while (lexer->token.kind == TOKEN_DIRECTIVE) {
        struct token token = lexer_next(lexer);
        unsigned count;
        enum type type = ptx_type(token.text + 1, token.size - 1, &count);
        if (type) {
            declaration->type = count == 2 ? TYPE_U32 : type;
            element_size = type_size(declaration->type);
        } else if (token_is(token, ".align") && lexer_integer(lexer, &number)) {
            alignment = describes_pointee ? alignment : number;
        } else if (token_is(token, ".attribute") && lexer_accept(lexer, "(")) {
            lexer_skip_group(lexer, '(', ')');
        } else if (token_is(token, ".b128")) {
            element_size = 16;
        } else if (token_is(token, ".v2") || token_is(token, ".v4")) {
            lanes = (uint64_t)(token.text[2] - '0');
        }
        describes_pointee |= token_is(token, ".ptr");
    }
    declaration->element_size = element_size * lanes;
    alignment = alignment ? alignment : MAX(declaration->element_size, 1);
    declaration->alignment = (uint32_t)alignment;
    return alignment <= MAX_ALIGNMENT && !(alignment & (alignment - 1)) && ptx_declarator(lexer, declaration);
}
