// The top-level declarations of PTX units: what unit.c finds and the parser looks up.
#pragma once
#include "base/table.h"
#include "kernel/ir/kernel.h"
#include "kernel/ptx/lexer.h"

enum storage { STORAGE_REGISTER, STORAGE_PARAMETER, STORAGE_LOCAL, STORAGE_SHARED, STORAGE_GLOBAL, STORAGE_FUNCTION };

// One declared variable, register or parameter.
struct declaration {
    enum storage storage;
    struct token name;
    enum type type;     // of an element; TYPE_NONE for a type that has no scalar here, such as a texture reference
    uint32_t alignment; // a power of two
    uint64_t element_size;
    uint64_t size;  // 0 for an array of unknown length
    uint64_t range; // the N of %r<N>, or 0
    bool is_array, has_initializer;
    struct lexer initializer;
};

struct source_file {
    const char *path;
    bool is_library;
};

struct unit {
    struct table definitions; // by name
    struct table files;       // by number
    const char *compiler;
    unsigned architecture, release;
    bool unoptimised;
};

struct definition {
    struct declaration declaration;
    const struct unit *unit;
    const char *name;
    bool is_external, is_kernel;
    struct lexer signature; // of a function: just after .func or .entry
};

struct program {
    struct table exported; // definitions by name, over all units
    LIST(struct definition *) kernels;
    LIST(struct definition *) initialized; // variables with an initializer
    LIST(struct unit *) units;
    LIST(struct cubin *) cubins;
    const char *problem;
    struct arena arena;
};

// Whether the token starts a declaration, and of what.
bool ptx_storage(struct token token, enum storage *storage);
// Reads a declaration from its state space through its first name. False when it is malformed.
bool ptx_declaration(struct lexer *lexer, struct declaration *declaration);
// Reads a further name, after a comma, with the same type.
bool ptx_declarator(struct lexer *lexer, struct declaration *declaration);
// "u32", "b16", "f16x2"... without the dot; `count` as for statement_take_type().
enum type ptx_type(const char *text, size_t size, unsigned *count);
// Reads a number as bits of this type.
bool ptx_literal(struct lexer *lexer, enum type type, uint64_t *bits);

// Adds the unit's declarations, or gives the program a problem.
void ptx_read_unit(struct program *program, const char *text);
// Never NULL. The passes have yet to run.
struct kernel *ptx_kernel(struct program *program, const char *name);
// What a name in this unit refers to: its own definition, or else another unit's. NULL when it is not declared.
const struct definition *program_find(const struct program *program, const struct unit *unit, struct token name);
