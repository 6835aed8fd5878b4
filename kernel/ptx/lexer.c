#include "kernel/ptx/lexer.h"

#include "base/table.h"

#include <stdlib.h>
#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (*at && ((unsigned char)*at <= ' ' || (unsigned char)*at > '~')) {
            at++;
        } else if (at[0] == '/' && at[1] == '/') {
            at = strchrnul(at, '\n');
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static const char *end_of_word(const char *at, bool with_dots)
{
    for (;; at++) {
        if (at[0] == ':' && at[1] == ':')
            at++;
        else if (!is_name(*at) && !(with_dots && *at == '.'))
            return at;
    }
}

static const char *end_of_number(const char *start)
{
    const char *end = end_of_word(start, true);
    bool is_hexadecimal = start[0] == '0' && start[1] && strchr("xXfFdD", start[1]);
    if (!is_hexadecimal && (end[-1] == 'e' || end[-1] == 'E') && (*end == '+' || *end == '-'))
        end = end_of_word(end + 1, false);
    return end;
}

static const char *end_of_string(const char *at)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == '"');
}

struct token lexer_next(struct lexer *lexer)
{
    struct token taken = lexer->token;
    const char *start = skip_blanks(lexer->at), *end = start + 1;
    enum token_kind kind = TOKEN_MARK;
    if (!*start) {
        kind = TOKEN_END;
        end = start;
    } else if (is_digit(*start)) {
        kind = TOKEN_NUMBER;
        end = end_of_number(start);
    } else if (is_name(*start)) {
        kind = TOKEN_WORD;
        end = end_of_word(start, true);
    } else if (*start == '.' && is_name(start[1])) {
        kind = TOKEN_DIRECTIVE;
        end = end_of_word(start + 1, false);
    } else if (*start == '"') {
        kind = TOKEN_STRING;
        end = end_of_string(start);
    }
    lexer->token = (struct token){kind, (uint32_t)(end - start), start};
    lexer->at = end;
    return taken;
}

struct lexer lexer_open(const char *text)
{
    struct lexer lexer = {.at = text};
    lexer_next(&lexer);
    return lexer;
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
    if (!token_is(lexer->token, text))
        return false;
    lexer_next(lexer);
    return true;
}

bool lexer_integer(struct lexer *lexer, uint64_t *value)
{
    struct lexer ahead = *lexer;
    bool negative = lexer_accept(&ahead, "-");
    struct token token = lexer_next(&ahead);
    if (token.kind != TOKEN_NUMBER)
        return false;
    char *end;
    bool binary = token.size > 2 && token.text[0] == '0' && (token.text[1] == 'b' || token.text[1] == 'B');
    uint64_t magnitude = binary ? strtoull(token.text + 2, &end, 2) : strtoull(token.text, &end, 0);
    if (end + (*end == 'U') != token.text + token.size)
        return false;
    *value = negative ? -magnitude : magnitude;
    *lexer = ahead;
    return true;
}

void lexer_skip_group(struct lexer *lexer, char opening, char closing)
{
    for (size_t depth = 1; depth && lexer->token.kind != TOKEN_END;) {
        struct token token = lexer_next(lexer);
        if (token.kind == TOKEN_MARK)
            depth += (size_t)((*token.text == opening) - (*token.text == closing));
    }
}

void lexer_skip_statement(struct lexer *lexer)
{
    while (lexer->token.kind != TOKEN_END && !token_is(lexer_next(lexer), ";"))
        continue;
}

bool token_is(struct token token, const char *text)
{
    return token.size && *token.text == *text && !strncmp(token.text, text, token.size) && !text[token.size];
}

uint64_t token_hash(struct token token)
{
    return hash_bytes(token.text, token.size);
}
