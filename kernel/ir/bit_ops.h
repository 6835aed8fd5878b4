// The rows of OPS (kernel/ir/instruction.h) for operations that only replay/semantics/evaluate.h looks into.
#pragma once

#define BIT_OPS(X) \
    X(DIVIDE_ADD, "divide", PURE, 3) /* a / b + c: an approximate division whose last multiply was fused */ \
    X(MATRIX_SUM, "mma", PURE, 4) \
    X(POPULATION_COUNT, "popc", PURE, 1) /* these three count in source_type */ \
    X(LEADING_ZEROS, "clz", PURE, 1) \
    X(FIND_BIT, "bfind", PURE, 1) /* mode 1 counts from the top */ \
    X(FIND_NTH_BIT, "fns", PURE, 3) \
    X(BIT_REVERSE, "brev", PURE, 1) \
    X(BIT_EXTRACT, "bit field", PURE, 3)    /* c bits of a, from bit b */ \
    X(BIT_INSERT, "bit field", PURE, 4)     /* b, with d bits from bit c replaced by a */ \
    X(FUNNEL_LEFT, "funnel shift", PURE, 3) /* of b:a by c; mode 1 clamps c at 32, and mode 0 wraps it */ \
    X(FUNNEL_RIGHT, "funnel shift", PURE, 3) \
    X(LOGIC, "lop3", PURE, 3)              /* mode is the truth table */ \
    X(ADD_CARRY, "add", PURE, 3)           /* c is the carry in; results: the sum, the carry out */ \
    X(MULTIPLY_24, "multiply", PURE, 2)    /* mode is the first bit taken of the 48-bit product */ \
    X(DOT_PRODUCT, "dot product", PURE, 3) /* mode is a set of enum dot */

enum dot { DOT_SIGNED_A = 1, DOT_SIGNED_B = 2, DOT_HALVES = 4, DOT_HIGH_BYTES = 8 };

// Modes of an instruction with FLAG_APPROXIMATE.
enum {
    APPROXIMATION_FOLDED = 1, // the assembler knew its last operand to be a constant
    APPROXIMATION_BARE        // nothing surrounds the unit: an angle is in turns, and a subnormal divisor is flushed
};

// The float by which machine code scales an angle for the unit.
enum { TURNS_PER_RADIAN = 0x3e22f983 };

// The mode of a float OP_NEGATE or OP_ABSOLUTE that is an operand's modifier, and so changes nothing but the sign bit.
enum { SIGN_ONLY = 1 };

// For each of prmt's modes (f4e, b4e, rc8, ecl, ecr, rc16), the 16-bit selectors that its four choices stand for.
extern const uint64_t permute_mode_selectors[6];

// Selectors of OP_PERMUTE.
enum { PACK_HALVES = 0x5410, HIGH_HALF = 0x3232 };

// An element of a tensor core's product takes two instructions.
// OP_MATRIX reads the mask, the lane's parts of a row and of a column, whose type is the immediate, and the addend. Its
// results are the element, and the two factors that say most about it.
// OP_MATRIX_SUM reads those factors, the addend and the element. It gives the element, and the events of a
// multiply-add.
enum { MATRIX_ODD_COLUMN = 1, MATRIX_HALF_SUMS = 2 }; // the mode of an OP_MATRIX
