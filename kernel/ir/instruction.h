// The instruction form that every front end produces and everything else consumes.
//
// Registers are untyped 32-bit cells. A 64-bit value is two cells, a predicate is a cell that holds 0 or 1, and an
// immediate is a constant cell. Bits above an operand's type are unspecified, so an operation reads only its type's
// width. Front ends split packed pairs and vector accesses, so every operation here is scalar.
#pragma once
#include "ieee/type.h"

typedef uint32_t cell;

// Reads as 0. As a result's cell it discards that part.
enum { CELL_ZERO = 0 };

struct operand {
    cell low, high;
};

enum op_class {
    CLASS_PURE,   // results are a function of this lane's sources: see replay/semantics/evaluate.h
    CLASS_STATE,  // reads the machine
    CLASS_MEMORY, // sources[0] + immediate is an address in `space`
    CLASS_WARP,   // sources[0] is the mask of lanes that take part
    CLASS_CONTROL
};

// X(constant, name for people, class, number of sources). The sources are a, b, c, d in that order.
#define OPS(X) \
    X(MOVE, "move", PURE, 1) \
    X(SELECT, "select", PURE, 3)   /* c ? a : b */ \
    X(PERMUTE, "permute", PURE, 3) /* bytes of b:a chosen by c; packs and unpacks halves too */ \
    X(ADD, "add", PURE, 2) \
    X(SUBTRACT, "subtract", PURE, 2) \
    X(MULTIPLY, "multiply", PURE, 2)         /* integers: the low half */ \
    X(MULTIPLY_ADD, "multiply-add", PURE, 3) /* floats: fused. Integers: the low half */ \
    X(MULTIPLY_HIGH, "multiply", PURE, 2) \
    X(MULTIPLY_WIDE, "multiply", PURE, 3) /* a * b in source_type, widened to type, + c */ \
    X(DIVIDE, "divide", PURE, 2) \
    X(REMAINDER, "remainder", PURE, 2) \
    X(NEGATE, "negate", PURE, 1) \
    X(ABSOLUTE, "abs", PURE, 1) \
    X(MINIMUM, "min", PURE, 2) \
    X(MAXIMUM, "max", PURE, 2) \
    X(COMPARE, "compare", PURE, 2) /* in source_type; mode is a set of enum relation */ \
    X(CONVERT, "convert", PURE, 1) /* from source_type */ \
    X(AND, "and", PURE, 2) \
    X(OR, "or", PURE, 2) \
    X(XOR, "xor", PURE, 2) \
    X(SHIFT_LEFT, "shift", PURE, 2) /* b is a uint32, and may exceed the width */ \
    X(SHIFT_RIGHT, "shift", PURE, 2) \
    X(COPY_SIGN, "copysign", PURE, 2)  /* b with the sign of a */ \
    X(TEST_CLASS, "classify", PURE, 1) /* in source_type; mode has a bit for each enum number_class */ \
    X(RECIPROCAL, "reciprocal", PURE, 1) \
    X(SQUARE_ROOT, "sqrt", PURE, 1) \
    X(RECIPROCAL_ROOT, "rsqrt", PURE, 1) \
    X(EXP2, "exp2", PURE, 1) \
    X(LOG2, "log2", PURE, 1) \
    X(SINE, "sin", PURE, 1) \
    X(COSINE, "cos", PURE, 1) \
    X(TANH, "tanh", PURE, 1) \
    BIT_OPS(X) \
    X(SPECIAL, "special register", STATE, 0) /* mode is an enum special */ \
    X(SYMBOL, "address", STATE, 0)           /* of kernel->symbols[immediate] */ \
    X(ACTIVE_MASK, "activemask", STATE, 0) \
    X(LOAD, "load", MEMORY, 1) \
    X(STORE, "store", MEMORY, 2) \
    X(ATOMIC, "atomic", MEMORY, 3) /* mode is an enum atomic; the result is the old value */ \
    X(SHUFFLE, "shuffle", WARP, 4) /* mask, value, lane, clamp; results: the value, whether the lane was in range */ \
    X(VOTE, "vote", WARP, 2) \
    X(MATCH, "match", WARP, 2) \
    X(REDUCE, "warp reduction", WARP, 2) /* mode is an enum atomic */ \
    X(MATRIX, "matrix product", WARP, 4) /* see kernel/ir/bit_ops.h */ \
    X(WARP_BARRIER, "__syncwarp", WARP, 1) \
    X(BARRIER, "__syncthreads", CONTROL, 3) /* number, thread count or 0, predicate; mode is an enum barrier */ \
    X(FENCE, "fence", CONTROL, 0)           /* mode is an enum fence */ \
    X(BRANCH, "branch", CONTROL, 0)         /* to the site in immediate */ \
    X(JUMP, "indirect branch", CONTROL, 1)  /* mode is an enum jump */ \
    X(PRINT, "printf", CONTROL, 2)          /* generic addresses of the format and of the arguments */ \
    X(EXIT, "exit", CONTROL, 0) \
    X(STOP, "stop", CONTROL, 0) /* reaching it ends the replay; the site's text says why */

#include "kernel/ir/bit_ops.h"

enum __attribute__((packed)) op {
#define X(constant, ...) OP_##constant,
    OPS(X)
#undef X
        OP_COUNT
};

struct op_facts {
    const char *name;
    enum op_class class;
    unsigned source_count;
};

static const struct op_facts op_facts[OP_COUNT] = {
#define X(constant, name, class, source_count) {name, CLASS_##class, source_count},
    OPS(X)
#undef X
};

enum flag {
    FLAG_FLUSH = 1 << 0,         // .ftz
    FLAG_SATURATE = 1 << 1,      // floats: to [0, 1]. Integers: to the type's range
    FLAG_KEEP_NAN = 1 << 2,      // min.NaN, max.NaN
    FLAG_APPROXIMATE = 1 << 3,   // .approx
    FLAG_FULL_RANGE = 1 << 4,    // with FLAG_APPROXIMATE: div.full
    FLAG_FUSABLE = 1 << 5,       // a float add, subtract or multiply with no rounding mode: the assembler may fuse it
    FLAG_INTEGRAL = 1 << 6,      // a conversion from a float that rounds to a whole number
    FLAG_RELU = 1 << 7,          // negative results become 0
    FLAG_FINITE = 1 << 8,        // .satfinite
    FLAG_XOR_SIGN = 1 << 9,      // min.xorsign.abs, max.xorsign.abs
    FLAG_ORDERED = 1 << 10,      // a volatile, relaxed, acquire or release access
    FLAG_LAYOUT = 1 << 11,       // the result is an address that the assembler chooses, so the GPU's may differ
    FLAG_TEMPORARY = 1 << 12,    // no lane outside the running ones will read the results' old values
    FLAG_EXPLICIT_TEST = 1 << 13 // a comparison that asks whether a value is NaN, infinite or finite
};

// A comparison is true when the operands' relation is in its set.
enum relation { RELATION_LESS = 1, RELATION_EQUAL = 2, RELATION_GREATER = 4, RELATION_UNORDERED = 8 };

enum __attribute__((packed)) space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_PARAMETER };

enum atomic {
    ATOMIC_ADD,
    ATOMIC_MINIMUM,
    ATOMIC_MAXIMUM,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_XOR,
    ATOMIC_INCREMENT,
    ATOMIC_DECREMENT,
    ATOMIC_EXCHANGE,
    ATOMIC_COMPARE_SWAP // stores c where it finds b
};

enum shuffle { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum vote { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT };
enum barrier { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_COUNT, BARRIER_ALL, BARRIER_ANY };
// The assembler leaves a NOP for a __syncwarp() among lanes that are in step anyway. Replay keeps them so. A scout has
// to ask for it again, and may wait for the whole warp only where no lane can be elsewhere.
enum fence { FENCE_MEMORY, FENCE_ACTIVE_LANES, FENCE_WHOLE_WARP };
enum jump { JUMP_CALL, JUMP_RETURN };

enum special {
    SPECIAL_THREAD, // these four are followed by their y and z
    SPECIAL_BLOCK_SIZE = SPECIAL_THREAD + 3,
    SPECIAL_BLOCK = SPECIAL_BLOCK_SIZE + 3,
    SPECIAL_GRID_SIZE = SPECIAL_BLOCK + 3,
    SPECIAL_LANE = SPECIAL_GRID_SIZE + 3,
    SPECIAL_LANES_EQUAL,
    SPECIAL_LANES_BELOW,
    SPECIAL_LANES_UP_TO,
    SPECIAL_LANES_ABOVE,
    SPECIAL_LANES_FROM,
    SPECIAL_DYNAMIC_SHARED_SIZE,
    SPECIAL_SITE,                // the site in immediate, as a return address
    SPECIAL_GRID_WORKSPACE_HIGH, // where a cooperative launch keeps its grid barrier
    SPECIAL_GRID_WORKSPACE_LOW,
    SPECIAL_WARP, // from here on, the hardware chooses the value
    SPECIAL_PLACEMENT,
    SPECIAL_CLOCK
};

enum { MAX_SOURCES = 4, MAX_RESULTS = 2 };

// An instruction's index in its kernel is its site.
struct instruction {
    enum op op;
    enum type type;        // of the result, or of the value in memory
    enum type source_type; // of the sources; the same as `type` unless the operation says otherwise
    enum rounding rounding;
    enum space space;
    uint8_t mode;
    uint16_t flags;
    bool guard_negated;
    cell guard; // the predicate that lets a lane run it; CELL_ZERO for none
    struct operand results[MAX_RESULTS], sources[MAX_SOURCES];
    int64_t immediate;
};
