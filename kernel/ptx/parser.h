// What the files of the PTX parser share. One parser builds one kernel, and inlines the functions that it calls.
#pragma once
#include "kernel/ptx/lower.h"
#include "kernel/ptx/unit.h"

enum { MAX_MODIFIERS = 16, MAX_OPERANDS = 12, MAX_ELEMENTS = 8, MAX_SCOPE_DEPTH = 256, MAX_ARGUMENTS = 256 };

// What a name stands for inside a function.
struct binding {
    enum binding_kind {
        BINDING_REGISTER,
        BINDING_RANGE,
        BINDING_MEMORY,
        BINDING_SYMBOL,
        BINDING_LABEL,
        BINDING_TARGETS
    } kind;
    struct declaration declaration;
    struct operand cells; // of a register; for memory, the register that `offset` is relative to
    enum space space;
    uint32_t offset; // of memory; a symbol's index; a label's site
};

// A function's body, as it is being read: inlined into its caller, or on its own.
struct body {
    const struct definition *function;
    const struct body *caller; // when inlined
    size_t first_scope;
    struct location call_location;
    struct table inlined_frames; // the location that each (file, line, column) last stood for
    LIST(uint32_t) returns;      // branches to the end
};

struct label_use {
    uint32_t site;
    struct token name;
};

struct scope {
    uint64_t id;
    uint32_t frame_size; // on entry
    size_t first_label_use;
};

struct parser {
    struct program *program;
    struct kernel *kernel;
    struct arena arena;
    struct lexer lexer;
    struct body *body;
    struct location location;
    struct table bindings;        // by scope and name
    struct table module_bindings; // by definition, or by the text of a shared variable's declaration
    struct table constants;       // by bits
    LIST(struct scope) scopes;
    uint64_t scopes_opened;
    LIST(struct label_use) label_uses;
    LIST(const struct definition *) symbol_definitions; // one for each of the kernel's symbols
    LIST(uint32_t) calls;                               // branches whose immediate is still a symbol
    cell frame; // where its local variables start; CELL_ZERO in the kernel itself
    uint32_t frame_size;
    cell callee_frame, return_site, carry, dynamic_shared;
    cell shared_origin; // the address of the block's shared memory, where that is not 0; see RANK_SHIFT
    uint32_t dynamic_shared_alignment;
    uint64_t statements;
    bool calls_indirectly;
};

struct statement {
    struct parser *parser;
    const char *text;
    uint32_t text_size;
    struct token opcode, whole_opcode;
    struct token modifiers[MAX_MODIFIERS]; // a taken one has size 0
    size_t modifier_count, operand_count;
    struct lexer operands[MAX_OPERANDS];
    cell guard;
    bool guard_negated;
    const char *refusal; // why it is unsupported, or NULL
};

// For the statement, under its guard.
#define BUILDER(from) \
    (&(struct builder){(from)->parser->kernel, \
                       &(from)->parser->constants, \
                       {(from)->parser->location, .text = (from)->text, .text_size = (from)->text_size}, \
                       (from)->guard, \
                       (from)->guard_negated})

// names.c
// Ends the parse: the kernel gets this problem, unless it has one.
__attribute__((format(printf, 2, 3))) void parser_fail(struct parser *parser, const char *format, ...);
void parser_open_scope(struct parser *parser);
void parser_close_scope(struct parser *parser);
struct binding *parser_bind(struct parser *parser, struct token name, struct binding binding);
// Gives a declared name its registers or memory, in the innermost scope.
struct binding *parser_declare(struct parser *parser, const struct declaration *declaration);
// NULL when the name is not declared.
struct binding *parser_lookup(struct parser *parser, struct token name);
uint32_t parser_symbol(struct parser *parser, const struct definition *definition);
// Reads the initializers of the kernel's variables, which may add more symbols.
void parser_read_initializers(struct parser *parser, size_t first_symbol);

// body.c
// Reads from just after the opening brace to just after the closing one.
void parser_read_body(struct parser *parser);

// decode.c
void parser_read_statement(struct parser *parser);

// statement.c
// Notes where each comma-separated item starts, up to the closing mark. False when there are too many.
bool ptx_split(struct lexer *lexer, const char *closing, struct lexer *items, size_t room, size_t *count);
void statement_trap(struct statement *statement, const char *reason);
__attribute__((format(printf, 2, 3))) void statement_refuse_because(struct statement *statement, const char *format,
                                                                    ...);
// These read one operand, or one element of a vector, at the cursor.
struct operand statement_read_source(struct statement *statement, struct lexer *cursor, enum type type);
struct operand statement_read_result(struct statement *statement, struct lexer *cursor);
// The elements of `{a, b}`, or the operand itself. Returns how many.
size_t statement_elements(struct statement *statement, size_t index, struct lexer elements[MAX_ELEMENTS]);
// The value of a name: a register's content, or a variable's address within its space.
struct operand statement_value_of(struct statement *statement, const struct binding *binding);
void statement_move(struct statement *statement, enum type type, struct operand to, struct operand from);
// An operand that is a vector of `count` registers; and the same as the destination.
void ptx_read_fragment(struct statement *statement, size_t index, size_t count, enum type type,
                       struct operand *registers);
void ptx_write_fragment(struct statement *statement, size_t count, enum type type, const struct operand *values);

// memory.c
// Reads [name + offset], [register + offset] or [number] into the access.
void statement_read_address(struct statement *statement, size_t index, struct instruction *access);
// The same, as one value.
struct operand statement_address(struct statement *statement, size_t index, enum space space);

// exact_product.c
// False, having taken nothing, for an mma of narrow floats.
bool ptx_decode_exact_product(struct statement *statement);

// call.c
struct signature {
    size_t result_count, count; // results come first
    struct declaration declarations[MAX_ARGUMENTS];
};
// Leaves the lexer just after the body's opening brace, where there is one.
bool ptx_read_signature(struct lexer *lexer, struct signature *signature);
// Reads a function that is called through a frame, because it is recursive, called indirectly, or too much to inline.
void parser_read_function(struct parser *parser, uint32_t symbol);
// Reads the body at the lexer, whose parameters are bound in the innermost scope, and closes that scope.
void parser_read_bound_body(struct parser *parser, struct body *body);
