// SIMD shortcuts for floats and doubles. They cover ordinary numbers, and leave every other lane to evaluate().
#include "replay/simd/vector_float.h"

enum { HALF_SHIFT = 13, HALF_REBIAS = 0x38000000 };

#define BINARY(name, operator) \
    HANDLER(name, A | B) \
    { \
        out[0] = (words)((floats)in[0] operator(floats) in[2]); \
        return beyond(out[0], FLOAT_LARGEST) | flushed(variant, in[0], in[2], out[0]); \
    } \
    HANDLER(name##_double, A64 | B64 | WIDE) \
    { \
        longs a[2], b[2]; \
        pair_up(in[0], in[1], a); \
        pair_up(in[2], in[3], b); \
        pair_split( \
            (longs[2]){(longs)((doubles)a[0] operator(doubles) b[0]), (longs)((doubles)a[1] operator(doubles) b[1])}, \
            out); \
        return beyond(out[1], DOUBLE_LARGEST); \
    }
BINARY(add, +)
BINARY(subtract, -)
BINARY(multiply, *)

HANDLER(divide, A | B)
{
    out[0] = (words)((floats)in[0] / (floats)in[2]);
    return beyond(out[0], FLOAT_LARGEST) | beyond(in[2], FLOAT_LARGEST) | flushed(variant, in[0], in[2], out[0]);
}

HANDLER(reciprocal, A)
{
    out[0] = (words)(1 / (floats)in[0]);
    return beyond(out[0], FLOAT_LARGEST) | beyond(in[0], FLOAT_LARGEST) | flushed(variant, in[0], in[0], out[0]);
}

HANDLER(root, A)
{
    out[0] = (words)root_floats((floats)in[0]);
    return beyond(out[0], FLOAT_LARGEST) | flushed(variant, in[0], in[0], in[0]);
}

// A lane whose rounded product cancels the addend may raise MEANING_UNFUSED.
INLINE lane_set cancelled(words product, words addend, words fused)
{
    return where_equal(product ^ addend, broadcast(SIGN)) & where_unequal(magnitude(fused), broadcast(0));
}

HANDLER(multiply_add, A | B | C)
{
    floats a = (floats)in[0], b = (floats)in[2], c = (floats)in[4];
    out[0] = (words)fused_floats(a, b, c);
    // One test for cancelled() and beyond(): where the rounded product cancels, the largest result to pass is 0.
    words slack = (words)(a * b + c == 0) >> 1 | (INT32_MAX - FLOAT_LARGEST);
    return where_negative(magnitude(out[0]) + slack) | flushed(variant, in[0], in[2], in[4]) |
           flushed(variant, out[0], out[0], out[0]);
}

HANDLER(multiply_add_double, A64 | B64 | C64 | WIDE)
{
    longs a[2], b[2], c[2], fused[2], products[2];
    words rounded[2];
    pair_up(in[0], in[1], a);
    pair_up(in[2], in[3], b);
    pair_up(in[4], in[5], c);
    for (unsigned i = 0; i < 2; i++) {
        fused[i] = (longs)fused_doubles((doubles)a[i], (doubles)b[i], (doubles)c[i]);
        products[i] = (longs)((doubles)a[i] * (doubles)b[i]);
    }
    pair_split(fused, out);
    pair_split(products, rounded);
    return beyond(out[1], DOUBLE_LARGEST) |
           (cancelled(rounded[1], in[5], out[1] | (words)(out[0] != 0)) & where_equal(rounded[0], in[4]));
}

HANDLER(divide_double, A64 | B64 | WIDE)
{
    longs a[2], b[2];
    pair_up(in[0], in[1], a);
    pair_up(in[2], in[3], b);
    pair_split((longs[2]){(longs)((doubles)a[0] / (doubles)b[0]), (longs)((doubles)a[1] / (doubles)b[1])}, out);
    return beyond(out[1], DOUBLE_LARGEST) | beyond(in[3], DOUBLE_LARGEST);
}

HANDLER(root_double, A64 | WIDE)
{
    longs a[2];
    pair_up(in[0], in[1], a);
    pair_split((longs[2]){(longs)root_doubles((doubles)a[0]), (longs)root_doubles((doubles)a[1])}, out);
    return beyond(out[1], DOUBLE_LARGEST);
}

// Lanes with a NaN, an infinity, a flush or a -0.
INLINE lane_set awkward(const struct variant *variant, words a, words b)
{
    words larger = larger_of(magnitude(a), magnitude(b));
    return where_above(larger, broadcast(FLOAT_LARGEST + variant->infinity_noted)) |
           where_equal(a | b, broadcast(SIGN)) | flushed(variant, a, b, b);
}

#define ORDINARY(name, shape, second, expression) \
    HANDLER(name, shape) \
    { \
        out[0] = (words)(expression); \
        return awkward(variant, in[0], second); \
    }
ORDINARY(negate, A, in[0], in[0] ^ SIGN)
ORDINARY(absolute, A, in[0], magnitude(in[0]))
ORDINARY(saturate, A, in[0],
         choose((integers)in[0] < 0, broadcast(0), choose(in[0] > FLOAT_ONE, broadcast(FLOAT_ONE), in[0])))
ORDINARY(copy_sign, A | B, in[2], (in[0] & SIGN) | magnitude(in[2]))
ORDINARY(minimum, A | B | PASSES_INFINITY, in[2], choose((floats)in[0] < (floats)in[2], in[0], in[2]))
ORDINARY(maximum, A | B | PASSES_INFINITY, in[2], choose((floats)in[0] > (floats)in[2], in[0], in[2]))
ORDINARY(compare, A | B | PASSES_INFINITY, in[2],
         in_relation(variant, (floats)in[0] < (floats)in[2], (floats)in[0] == (floats)in[2]))

// All ones where a < b, and where a == b. Returns the lanes that are not finite, or hold a -0.
INLINE lane_set order_doubles(const words in[SOURCE_CELLS], integers *less, integers *equal)
{
    longs a[2], b[2];
    words halves[2];
    pair_up(in[0], in[1], a);
    pair_up(in[2], in[3], b);
    pair_split((longs[2]){(longs)((doubles)a[0] < (doubles)b[0]), (longs)((doubles)a[1] < (doubles)b[1])}, halves);
    *less = (integers)halves[0];
    *equal = (in[0] == in[2]) & (in[1] == in[3]);
    return beyond(in[1], DOUBLE_LARGEST) | beyond(in[3], DOUBLE_LARGEST) | where_equal(in[1] | in[3], broadcast(SIGN));
}

HANDLER(compare_double, A64 | B64)
{
    integers less, equal;
    lane_set redo = order_doubles(in, &less, &equal);
    out[0] = in_relation(variant, less, equal);
    return redo;
}

#define EXTREME_DOUBLE(name, lower, higher) \
    HANDLER(name, A64 | B64 | WIDE) \
    { \
        integers less, equal; \
        lane_set redo = order_doubles(in, &less, &equal); \
        out[0] = choose(less, in[lower], in[higher]); \
        out[1] = choose(less, in[(lower) + 1], in[(higher) + 1]); \
        return redo; \
    }
EXTREME_DOUBLE(minimum_double, 0, 2)
EXTREME_DOUBLE(maximum_double, 2, 0)

#define SIGN_DOUBLE(name, high) \
    HANDLER(name, A64 | WIDE) \
    { \
        out[0] = in[0]; \
        out[1] = high; \
        return beyond(in[1], DOUBLE_LARGEST); \
    }
SIGN_DOUBLE(negate_double, in[1] ^ SIGN)
SIGN_DOUBLE(absolute_double, magnitude(in[1]))

HANDLER(from_integer, A)
{
    out[0] = (words) __builtin_convertvector((integers)in[0], floats);
    return variant->source_type == TYPE_U32 ? where_above(in[0], broadcast(INT32_MAX)) : NOWHERE;
}

// For magnitudes below 2^31.
INLINE floats whole(const struct variant *variant, words a)
{
    floats shift = (floats)choose(magnitude(a) < FLOAT_2_TO_23, broadcast(FLOAT_2_TO_23), broadcast(0));
    floats size = (floats)magnitude(a), nearest = size + shift - shift;
    integers negative = (integers)a < 0, always = ~(integers){0};
    integers outward = variant->rounding == ROUND_DOWN ? negative : variant->rounding == ROUND_UP ? ~negative : ~always;
    if (variant->rounding != ROUND_NEAREST)
        nearest += (floats)((words)(outward & (nearest < size)) & FLOAT_ONE) -
                   (floats)((words)(~outward & (nearest > size)) & FLOAT_ONE);
    return (floats)((words)nearest | (a & SIGN));
}

HANDLER(round_to_whole, A)
{
    out[0] = (words)whole(variant, in[0]);
    return beyond(in[0], FLOAT_LARGEST) | flushed(variant, in[0], in[0], in[0]);
}

HANDLER(to_integer, A)
{
    words safe = choose(magnitude(in[0]) < FLOAT_2_TO_31, in[0], broadcast(0));
    out[0] = (words) __builtin_convertvector(variant->rounding == ROUND_ZERO ? (floats)safe : whole(variant, safe),
                                             integers);
    return where_above(variant->type == TYPE_U32 ? in[0] : magnitude(in[0]), broadcast(FLOAT_2_TO_31 - 1)) |
           flushed(variant, in[0], in[0], in[0]);
}

typedef double all_doubles __attribute__((vector_size(8 * WIDTH)));
typedef uint64_t all_longs __attribute__((vector_size(8 * WIDTH)));

HANDLER(widen, A | WIDE)
{
    all_longs wide =
        (all_longs)(variant->source_type == TYPE_F32 ? __builtin_convertvector((floats)in[0], all_doubles)
                                                     : __builtin_convertvector((integers)in[0], all_doubles));
    out[0] = __builtin_convertvector(wide, words);
    out[1] = __builtin_convertvector(wide >> 32, words);
    return variant->source_type == TYPE_F32 ? awkward(variant, in[0], in[0]) : NOWHERE;
}

HANDLER(narrow, A64)
{
    all_longs wide = __builtin_convertvector(in[1], all_longs) << 32 | __builtin_convertvector(in[0], all_longs);
    out[0] = (words) __builtin_convertvector((all_doubles)wide, floats);
    return awkward(variant, out[0], out[0]);
}

HANDLER(from_half, A)
{
    const uint32_t half_largest = 0x7bff;
    words size = in[0] & 0x7fff;
    out[0] = (words)((floats)(size << HALF_SHIFT) * 0x1p112F) | (in[0] << 16 & SIGN);
    return where_above(size, broadcast(half_largest));
}

INLINE words round_off(words bits, unsigned dropped)
{
    return (bits + ((1U << dropped) / 2 - 1) + (bits >> dropped & 1)) >> dropped;
}

// Adding 0.5 rounds a float that is a subnormal half, and leaves its bits at the end of the sum.
HANDLER(to_half, A)
{
    const uint32_t half_normal = 0x38800000, below_overflow = 0x477fefff, one_half = 0x3f000000;
    words size = magnitude(in[0]), subnormal = (words)((floats)size + 0.5F) - one_half;
    out[0] = choose(size < half_normal, subnormal, round_off(size - HALF_REBIAS, HALF_SHIFT)) | (in[0] & SIGN) >> 16;
    return beyond(in[0], below_overflow) | flushed(variant, in[0], in[0], in[0]);
}

HANDLER(from_brain_float, A)
{
    out[0] = in[0] << 16;
    return awkward(variant, out[0], out[0]);
}

HANDLER(to_brain_float, A)
{
    const uint32_t below_overflow = 0x7f7f7fff;
    out[0] = round_off(in[0], 16);
    return beyond(in[0], below_overflow) | flushed(variant, in[0], in[0], in[0]);
}

// expf() rounds down, to split off the exponent. Inside one binade, the residual of the nearest result shows its side.
HANDLER(multiply_add_down, A | B | C)
{
    floats a = (floats)in[0], b = (floats)in[2], c = (floats)in[4], nearest = fused_floats(a, b, c);
    floats residual = fused_floats(a, b, c - nearest);
    out[0] = (words)nearest + (words)((integers)residual < 0); // it may have underflowed to -0
    words binade = ~broadcast(FLOAT_NORMAL - 1);
    return where_unequal((out[0] ^ in[4]) & binade, broadcast(0)) |
           where_unequal(((words)nearest ^ in[4]) & binade, broadcast(0)) |
           where_above(in[4] - FLOAT_2_TO_23, broadcast(FLOAT_2_TO_31 - FLOAT_2_TO_23)) | tiny(in[0]) | tiny(in[2]);
}

static handler *conversion(const struct instruction *instruction)
{
    enum type to = instruction->type, from = instruction->source_type;
    bool to_word = to == TYPE_S32 || to == TYPE_U32;
    if (instruction->flags & FLAG_SATURATE)
        return to == TYPE_F32 && from == TYPE_F32 && !(instruction->flags & FLAG_INTEGRAL) ? saturate : NULL;
    if (from == TYPE_F32 && (to_word || (to == TYPE_F32 && instruction->flags & FLAG_INTEGRAL)))
        return instruction->rounding == ROUND_NEAREST_AWAY ? NULL : to_word ? to_integer : round_to_whole;
    if (instruction->rounding != ROUND_NEAREST || instruction->flags & FLAG_INTEGRAL)
        return NULL;
    if (to == TYPE_F64)
        return from == TYPE_F32 || from == TYPE_S32 ? widen : NULL;
    if (from == TYPE_F32)
        return to == TYPE_F16 ? to_half : to == TYPE_BF16 ? to_brain_float : NULL;
    static handler *const to_float[TYPE_COUNT] = {[TYPE_S32] = from_integer,
                                                  [TYPE_U32] = from_integer,
                                                  [TYPE_F64] = narrow,
                                                  [TYPE_F16] = from_half,
                                                  [TYPE_BF16] = from_brain_float};
    return to == TYPE_F32 ? to_float[from] : NULL;
}

handler *SIMD_NAME(float_shortcut)(const struct instruction *instruction)
{
    static handler *const for_floats[OP_COUNT] = {[OP_ADD] = add,           [OP_SUBTRACT] = subtract,
                                                  [OP_MULTIPLY] = multiply, [OP_MULTIPLY_ADD] = multiply_add,
                                                  [OP_DIVIDE] = divide,     [OP_RECIPROCAL] = reciprocal,
                                                  [OP_SQUARE_ROOT] = root,  [OP_NEGATE] = negate,
                                                  [OP_ABSOLUTE] = absolute, [OP_COPY_SIGN] = copy_sign,
                                                  [OP_MINIMUM] = minimum,   [OP_MAXIMUM] = maximum,
                                                  [OP_COMPARE] = compare};
    static handler *const for_doubles[OP_COUNT] = {
        [OP_ADD] = add_double,           [OP_SUBTRACT] = subtract_double,
        [OP_MULTIPLY] = multiply_double, [OP_MULTIPLY_ADD] = multiply_add_double,
        [OP_DIVIDE] = divide_double,     [OP_SQUARE_ROOT] = root_double,
        [OP_NEGATE] = negate_double,     [OP_ABSOLUTE] = absolute_double,
        [OP_MINIMUM] = minimum_double,   [OP_MAXIMUM] = maximum_double,
        [OP_COMPARE] = compare_double};
    unsigned flags = instruction->flags &
                     ~(unsigned)(FLAG_TEMPORARY | FLAG_FUSABLE | FLAG_FLUSH | FLAG_EXPLICIT_TEST | FLAG_KEEP_NAN);
    if (!has_plain_result(instruction))
        return NULL;
    if (instruction->op == OP_CONVERT)
        return flags & ~(unsigned)(FLAG_SATURATE | FLAG_INTEGRAL) ? NULL : conversion(instruction);
    if (flags)
        return NULL;
    if (instruction->op == OP_MULTIPLY_ADD && instruction->type == TYPE_F32 && instruction->rounding == ROUND_DOWN)
        return multiply_add_down;
    if (instruction->rounding != ROUND_NEAREST)
        return NULL;
    return instruction->source_type == TYPE_F32   ? for_floats[instruction->op]
           : instruction->source_type == TYPE_F64 ? for_doubles[instruction->op]
                                                  : NULL;
}
