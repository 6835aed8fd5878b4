// The instruction form that every front end produces and everything else consumes.
//
// Registers are untyped 32-bit cells. A 64-bit value is two cells, a predicate is a cell that holds 0 or 1, and an
// immediate is a constant cell. Bits above an operand's type are unspecified, so an operation reads only its type's
// width. Front ends split packed pairs and vector accesses, so every operation here is scalar.
#pragma once
#include "ieee/approximate.h"

typedef uint32_t cell;

// Reads as 0. As a result's cell it discards that part.
enum { CELL_ZERO = 0 };

struct operand {
    cell low, high;
};

#define EACH_CELL(name, operands, count) \
    for (cell name##_index = 0, name; \
         name##_index < 2 * (count) && \
         (name = name##_index % 2 ? (operands)[name##_index / 2].high : (operands)[name##_index / 2].low, true); \
         name##_index++)

enum op_class {
    CLASS_PURE,   // results are a function of this lane's sources: see replay/semantics/evaluate.h
    CLASS_STATE,  // reads the machine
    CLASS_MEMORY, // sources[0] + immediate is an address in `space`
    CLASS_WARP,   // sources[0] is the mask of lanes that take part
    CLASS_CONTROL
};

enum op_trait {
    // What a PTX statement may say.
    ON_INTEGERS = 1 << 0, // an integer type of 16 bits or more, or a pair
    ON_FLOATS = 1 << 1,   // a float type or a pair, with .ftz, .sat and the like
    ON_BITS = 1 << 2,     // any one integer type, or .pred
    GIVES_COUNT = 1 << 3, // whatever that type is, the result is a uint32
    IS_ROUNDED = 1 << 4,  // a rounding mode
    IS_FUSABLE = 1 << 5,  // or none, which lets the assembler fuse it
    HAS_UNIT = 1 << 6,    // .approx, unless it has a rounding mode
    HAS_CARRY = 1 << 7,   // .cc or .sat, on integers
    IS_EXTREME = 1 << 8,  // .NaN and .xorsign.abs, or .relu on integers. It chooses one operand
    // What it does to values, which decides where a scout looks.
    IS_COPY = 1 << 9,         // the result is a source's bits, whatever their type
    SETS_SIGN = 1 << 10,      // it changes only a sign
    IS_FINAL = 1 << 11,       // no flush, saturation or NaN rule applies to the result
    HAS_DIVISOR = 1 << 12,    // by b
    HAS_POLE = 1 << 13,       // 0 gives an infinity
    TAMES_INFINITY = 1 << 14, // an infinity may give a number
    MAY_UNDERFLOW = 1 << 15,  // normal operands may give a result far below the normal range
    TAKES_ANGLE = 1 << 16     // it loses accuracy on large operands
};

enum __attribute__((packed)) op {
#define PURE(constant, ...) OP_##constant,
#define MACHINE PURE
#include "kernel/ir/ops.h"
    OP_COUNT
};

struct op_facts {
    const char *name, *sources;
    enum op_class class;
    unsigned source_count, traits;
    const char *ptx; // the opcode that is read as this operation, and that a scout writes for floats
    // What a scout writes for integers, in mode 0 and in other modes. A width follows, and `?` is the type's s or u.
    const char *twin[2];
    const char *ptx_modes[2]; // with ON_BITS, the modifiers for modes 0 and 1; the first may be NULL
    unsigned hands_on;        // a bit for each source whose bits it passes on unchanged
    enum approximation unit;  // what the special function unit computes for it
};

static const struct op_facts op_facts[OP_COUNT] = {
#define PURE(constant, name, sources, on_integers, on_floats, ...) MACHINE(constant, name, PURE, sources, __VA_ARGS__)
#define MACHINE(constant, name, kind, sources, ...) \
    {name, sources, CLASS_##kind, .source_count = sizeof(sources) - 1, __VA_ARGS__},
#include "kernel/ir/ops.h"
};

static inline bool op_has(enum op op, unsigned traits)
{
    return (op_facts[op].traits & traits) != 0;
}

static inline bool op_joins_warpgroup(enum op op)
{
    return op == OP_TILE || op == OP_GROUP_BARRIER;
}

// A product that is followed by the parts that make its sums.
static inline bool op_is_tile(enum op op)
{
    return op == OP_TILE || op == OP_TENSOR_TILE;
}

// It belongs to work that goes on beside a block's threads, or to blocks that meet.
static inline bool op_is_asynchronous(enum op op)
{
    return op_joins_warpgroup(op) || (op >= OP_BULK && op <= OP_TENSOR_TILE);
}

enum flag {
    FLAG_FLUSH = 1 << 0,          // .ftz
    FLAG_SATURATE = 1 << 1,       // floats: to [0, 1]. Integers: to the type's range
    FLAG_KEEP_NAN = 1 << 2,       // min.NaN, max.NaN
    FLAG_APPROXIMATE = 1 << 3,    // .approx
    FLAG_FULL_RANGE = 1 << 4,     // with FLAG_APPROXIMATE: div.full
    FLAG_FUSABLE = 1 << 5,        // a float add, subtract or multiply with no rounding mode: the assembler may fuse it
    FLAG_INTEGRAL = 1 << 6,       // a conversion from a float that rounds to a whole number
    FLAG_RELU = 1 << 7,           // negative results become 0
    FLAG_FINITE = 1 << 8,         // .satfinite
    FLAG_XOR_SIGN = 1 << 9,       // min.xorsign.abs, max.xorsign.abs
    FLAG_ORDERED = 1 << 10,       // a volatile, relaxed, acquire or release access
    FLAG_LAYOUT = 1 << 11,        // the result is an address that the assembler chooses, so the GPU's may differ
    FLAG_TEMPORARY = 1 << 12,     // no lane outside the running ones will read the results' old values
    FLAG_EXPLICIT_TEST = 1 << 13, // a comparison that asks whether a value is NaN, infinite or finite
    // It never runs by itself. The product or copy that it follows runs it, as often as it needs and on values of
    // its own, so that passes and observers see ordinary loads, stores and sums.
    FLAG_PART = 1 << 14
};

// A comparison is true when the operands' relation is in its set.
enum relation { RELATION_LESS = 1, RELATION_EQUAL = 2, RELATION_GREATER = 4, RELATION_UNORDERED = 8 };

enum __attribute__((packed)) space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAMETER,
    SPACE_TENSOR
};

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

enum dot { DOT_SIGNED_A = 1, DOT_SIGNED_B = 2, DOT_HALVES = 4, DOT_HIGH_BYTES = 8 };

// An OP_TEXEL_PLACE gives an element's index, which is -1 beyond a border; or the weight of the one above, as a float.
enum texel_place {
    TEXEL_NEAREST,
    TEXEL_BELOW,
    TEXEL_ABOVE,
    TEXEL_WEIGHT,
    TEXEL_WHOLE,   // from here on, the coordinate is an integer
    TEXEL_BOUNDED, // of a surface
    TEXEL_LAYER    // is clamped
};

// Modes of an instruction with FLAG_APPROXIMATE.
enum {
    APPROXIMATION_FOLDED = 1, // the assembler knew its last operand to be a constant
    APPROXIMATION_BARE        // nothing surrounds the unit: an angle is in turns, and a subnormal divisor is flushed
};

// The float by which machine code scales an angle for the unit.
enum { TURNS_PER_RADIAN = 0x3e22f983 };

// The mode of a float OP_NEGATE or OP_ABSOLUTE that is an operand's modifier, and so changes nothing but the sign bit.
enum { SIGN_ONLY = 1 };

// Selectors of OP_PERMUTE.
enum { PACK_HALVES = 0x5410, HIGH_HALF = 0x3232 };

// An element of a tensor core's product takes two instructions.
// OP_MATRIX reads the mask, the lane's parts of a row and of a column, whose type is the immediate, and the addend. Its
// results are the element, and the two factors that say most about it.
// OP_MATRIX_SUM reads those factors, the addend and the element. It gives the element, and the events of a
// multiply-add.
// With MATRIX_NARROW in its mode, the immediate holds a struct narrow_factors above the type, and the high words of the
// mask and the addend hold the row's and the column's block scales.
enum { MATRIX_ODD_COLUMN = 1, MATRIX_HALF_SUMS = 2, MATRIX_NARROW = 4 };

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
    SPECIAL_CLUSTER, // these five are followed by their y and z
    SPECIAL_CLUSTER_COUNT = SPECIAL_CLUSTER + 3,
    SPECIAL_IN_CLUSTER = SPECIAL_CLUSTER_COUNT + 3,
    SPECIAL_CLUSTER_SIZE = SPECIAL_IN_CLUSTER + 3,
    SPECIAL_CLUSTER_SHARE = SPECIAL_CLUSTER_SIZE + 3, // 1 / size, as a float
    SPECIAL_RANK = SPECIAL_CLUSTER_SHARE + 3,         // of the block in its cluster
    SPECIAL_CLUSTER_BLOCKS,
    SPECIAL_HAS_CLUSTERS, // the launch or the kernel names a size
    SPECIAL_WARP,         // from here on, the hardware chooses the value
    SPECIAL_PLACEMENT,
    SPECIAL_CLOCK
};

static inline bool special_has_axes(unsigned special)
{
    return special < SPECIAL_LANE || (special >= SPECIAL_CLUSTER && special < SPECIAL_RANK);
}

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
