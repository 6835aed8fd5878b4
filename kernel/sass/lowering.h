// What the files of the machine code front end share. One lowering builds one kernel, a line at a time.
#pragma once
#include "kernel/ir/builder.h"
#include "kernel/sass/line.h"
#include "kernel/sass/sass.h"
#include "kernel/target/target.h"

enum { MAX_PENDING = 12 };

struct way_back {
    uint32_t offset, site;
};

// A function's code, once for each call of it.
struct instance {
    struct instance *caller;
    uint32_t first, end;              // offsets
    uint32_t *sites;                  // for each line
    const struct location *location;  // of the call, for one of the compiler's own functions
    LIST(uint32_t) branches;          // sites whose immediate is still an offset
    LIST(struct way_back) recursions; // where its recursive calls go on
    LIST(uint32_t) returns;           // the branches by which it returns
};

// The slow path of a division or a square root, inlined at sites `first` up to `end`.
struct slow_path {
    const char *function;
    uint32_t first, end;
};

// A section of code: the kernel's own, or that of a function which it calls.
struct piece {
    const struct cubin_function *function;
    const char *name;
    uint32_t start, size;
};

// A place in a variable that the loader fills with a function's address.
struct function_slot {
    uint32_t variable; // the index of its symbol
    struct cubin_symbol symbol, function;
    uint64_t offset;
};

struct lowering {
    struct kernel *kernel;
    const struct cubin *cubin;
    const struct cubin_function *function;
    struct target target;
    struct arena arena;
    const char **texts; // of each line, and where the last one ends
    uint32_t size;      // of the code
    uint64_t origin;    // the address that the text gives the first line
    const uint8_t *bytes;
    LIST(struct piece) pieces; // in the order of their offsets
    LIST(struct function_slot) slots;
    struct cubin_relocation *relocations; // for each line; zero where the loader leaves it alone
    bool *entered;                        // for each line: an earlier branch goes to it
    LIST(struct cubin_symbol) functions;  // that lie within the kernel's code
    struct table constants;               // cells, by bits
    struct table symbols;                 // 1 + an index into the kernel's, by the cubin's
    struct instance *instance;
    LIST(struct slow_path) slow_paths;
    uint64_t stack_size;
    cell stack_top;
    bool names_members; // some line waits for a part of the warp
    bool stores_shared;
    bool knows_clusters;   // some line makes sense only if the block's rank is its true one
    uint64_t parted_until; // the offset up to which the kernel's own lines may run with a part of the warp

    // The current line.
    struct sass_line line;
    unsigned variant; // of its opcode
    uint32_t offset, first_site;
    size_t next; // operand
    struct location location;
    cell guard;
    bool guard_negated;
    const char *refusal;
    struct pending {
        cell to, from;
    } pending[MAX_PENDING];
    size_t pending_count;
    uint32_t symbol;                    // whose address it loads, or 0
    bool chooses_shape;                 // its result does; see sass_scales_shape()
    struct cubin_relocation relocation; // until something has taken it

    // What the lines since the last branch have left in registers.
    struct operand active; // the lanes that were counted as active, or zero
    struct known {
        enum { KNOWN_NOTHING, KNOWN_NUMBER, KNOWN_SYMBOL, KNOWN_SHAPE } kind;
        uint32_t value; // a symbol by its index in the cubin
    } known[MACHINE_CELLS];
};

struct opcode {
    const char *name;
    void (*lower)(struct lowering *lowering);
    unsigned variant; // tells apart the opcodes that share a function
};

// Each ends with a row that has no name.
extern const struct opcode sass_integer_opcodes[], sass_logic_opcodes[], sass_float_opcodes[],
    sass_conversion_opcodes[], sass_memory_opcodes[], sass_warp_opcodes[], sass_control_opcodes[],
    sass_matrix_opcodes[], sass_tile_opcodes[], sass_async_opcodes[], sass_exact_product_opcodes[],
    sass_texture_opcodes[], sass_tensor_memory_opcodes[];

#define NONE ((struct operand){CELL_ZERO, CELL_ZERO})
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define COMPUTE(lowering, ...) sass_value(lowering, OPERATION(__VA_ARGS__))
// For the current line, under its guard.
#define BUILDER(from) \
    (&(struct builder){(from)->kernel, \
                       &(from)->constants, \
                       {(from)->location, .text = (from)->line.text, .text_size = (from)->line.size}, \
                       (from)->guard, \
                       (from)->guard_negated})

static inline struct operand low_word(struct operand value)
{
    return (struct operand){value.low, CELL_ZERO};
}

static inline struct operand high_word(struct operand value)
{
    return (struct operand){value.high, CELL_ZERO};
}

static inline struct operand pair_of(struct operand low, struct operand high)
{
    return (struct operand){low.low, high.low};
}

static inline bool is_too_large(const struct kernel *kernel)
{
    return kernel->code.count > MAX_SITES / 2 || kernel->cell_count > MAX_CELLS / 2;
}

// emit.c
// Makes the line an OP_STOP, with the instruction's name as the reason unless `reason` is given.
void sass_refuse(struct lowering *lowering, const char *reason);
bool sass_take(struct lowering *lowering, const char *modifier);
// Takes every modifier and operand that is left.
void sass_ignore_rest(struct lowering *lowering);
// The index of the first of these that the line has, or -1.
int sass_take_one_of(struct lowering *lowering, const char *const *modifiers);
struct operand sass_constant(struct lowering *lowering, uint64_t bits);
bool sass_is(const struct lowering *lowering, struct operand value, uint64_t bits);
// Under the line's guard. Returns the site.
uint32_t sass_emit(struct lowering *lowering, struct instruction instruction);
// Emits into a new cell, unless the result is plain without.
struct operand sass_value(struct lowering *lowering, struct instruction instruction);
struct operand sass_compare(struct lowering *lowering, enum type type, unsigned relations, struct operand a,
                            struct operand b);
struct operand sass_permute(struct lowering *lowering, struct operand a, struct operand b, uint32_t selector);
struct operand sass_not(struct lowering *lowering, struct operand predicate);
// Narrows the guard, for the rest of the line.
void sass_guard_also(struct lowering *lowering, struct operand predicate);
// Results are written when the line has read all that it needs.
void sass_set(struct lowering *lowering, cell to, struct operand value);
// One register, or two for a wide type.
void sass_set_typed(struct lowering *lowering, cell to, enum type type, struct operand value);
void sass_commit(struct lowering *lowering);

// operands.c: each of these takes the line's next operand, and refuses the line when it is of another kind.
bool sass_next_is(const struct lowering *lowering, enum sass_kind kind);
struct sass_operand *sass_next(struct lowering *lowering, enum sass_kind kind); // of any kind, for SASS_NONE
// A register or a predicate, to write or to read in parts.
cell sass_target(struct lowering *lowering, enum sass_kind kind);
// The same, or CELL_ZERO when the next operand is no predicate.
cell sass_optional_target(struct lowering *lowering);
struct operand sass_predicate(struct lowering *lowering);
// An operand's 32 or 64 bits, without its modifiers.
struct operand sass_bits(struct lowering *lowering, const struct sass_operand *operand, enum type type);
struct operand sass_integer(struct lowering *lowering, enum type type);
// For a 16-bit type, `half` says which element of the pair.
struct operand sass_real_of(struct lowering *lowering, struct sass_operand *operand, enum type type, unsigned half);
struct operand sass_real(struct lowering *lowering, enum type type);
enum type sass_take_signedness(struct lowering *lowering);
// The same, for an instruction that may be 64 bits wide.
enum type sass_take_integer_type(struct lowering *lowering);
// Takes .FTZ, .SAT, a rounding and the like.
struct instruction sass_float_instruction(struct lowering *lowering, enum op op, enum type type);
// Takes .LT, .GEU and the like, as a set of enum relation.
unsigned sass_take_relations(struct lowering *lowering);
// Takes .AND, .OR or .XOR.
enum op sass_take_combination(struct lowering *lowering);
struct operand sass_combine(struct lowering *lowering, enum op op, struct operand a, struct operand b);

static inline struct operand next_word(struct lowering *lowering)
{
    return sass_integer(lowering, TYPE_U32);
}

// Of an instruction that is 64 bits wide, whose immediate is printed in full.
static inline struct operand next_pair(struct lowering *lowering)
{
    return sass_next_is(lowering, SASS_NUMBER)
               ? sass_constant(lowering, (uint64_t)sass_next(lowering, SASS_NUMBER)->number)
               : sass_integer(lowering, TYPE_U64);
}

static inline struct operand next_integer(struct lowering *lowering, enum type type)
{
    return type_bits(type) == 64 ? next_pair(lowering) : next_word(lowering);
}

static inline uint32_t next_number(struct lowering *lowering)
{
    return (uint32_t)sass_next(lowering, SASS_NUMBER)->number;
}

// memory.c
// An access of a word at the next operand, which is an address.
struct instruction sass_access(struct lowering *lowering, enum op op, enum space space);

// link.c
// Finds the pieces, and returns their bytes. With `alone`, or when there is too much, that is only the kernel's own.
const uint8_t *sass_link(struct lowering *lowering, bool alone);
const struct piece *sass_piece_at(const struct lowering *lowering, uint32_t offset);
// NULL when the section is no piece.
const struct piece *sass_piece_of(const struct lowering *lowering, uint32_t text);
// These two take the line's relocation; or are false, having taken nothing.
bool sass_take_callee(struct lowering *lowering, struct cubin_symbol *callee);
bool sass_lower_patched_move(struct lowering *lowering);

// constants.c
// `key` tells the variable from the kernel's other symbols.
struct operand sass_address_of(struct lowering *lowering, uint64_t key, struct cubin_symbol variable);
struct operand sass_read_constant(struct lowering *lowering, const struct sass_operand *operand, enum type type);
struct operand sass_read_special(struct lowering *lowering, const char *name);
bool sass_scales_shape(const struct lowering *lowering);

// warp.c
// Waits for these lanes, which are the members from then on.
void sass_meet(struct lowering *lowering, struct operand lanes);

// tensor_memory.c
// Does what the driver has done before a kernel that allocates tensor memory starts.
void sass_prepare_allocations(struct lowering *lowering);

// function.c
// Lowers the function at these offsets. It returns to whatever is emitted next.
void sass_lower_function(struct lowering *lowering, uint32_t first, uint32_t end, const struct location *location);

// control.c
void sass_close_instance(struct lowering *lowering, struct instance *instance);

// The passes that make machine code look like a compiler's intermediate code, in the order they first run.
// registers.c
void sass_split_registers(struct kernel *kernel);
// tidy.c
void sass_propagate_constants(struct kernel *kernel);
// Notes the code behind unknown instructions in `hidden`, before it is dropped.
void sass_outline_hidden_code(struct kernel *kernel);
// Drops unreachable code, branches to the next site, and computations that nothing reads.
void sass_drop_dead_code(struct kernel *kernel);
// divisions.c
void sass_lift_divisions(struct lowering *lowering);
// idioms.c
void sass_lift_idioms(struct lowering *lowering);
