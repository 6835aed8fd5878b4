// PTX text as tokens. Comments and white space are skipped.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,      // a name or an opcode, with its dots: %tid.x, ld.global.f32
    TOKEN_DIRECTIVE, // up to the next dot: .reg
    TOKEN_NUMBER,
    TOKEN_STRING, // with its quotes
    TOKEN_MARK    // one character
};

struct token {
    enum token_kind kind;
    uint32_t size;
    const char *text;
};

// A copy of a lexer is a bookmark.
struct lexer {
    const char *at;     // in NUL-ended text
    struct token token; // the next one
};

struct lexer lexer_open(const char *text);
struct token lexer_next(struct lexer *lexer);
// Consumes the next token if it has this text.
bool lexer_accept(struct lexer *lexer, const char *text);
// Consumes an integer with an optional minus sign.
bool lexer_integer(struct lexer *lexer, uint64_t *value);
// Skips to just past the mark that closes an opening one which has been consumed.
void lexer_skip_group(struct lexer *lexer, char opening, char closing);
// Skips to just past the next semicolon.
void lexer_skip_statement(struct lexer *lexer);

bool token_is(struct token token, const char *text);
uint64_t token_hash(struct token token);
