// The sums of a warpgroup's product, a vector of threads at a time. ieee/tensor.c is the definition.
#include "replay/machine/tile.h"

#include "ieee/format.h"
#include "replay/simd/vector.h"

enum { FLOAT_FRACTION = 23, FLOAT_BIAS = 127, VECTORS = TILE_THREADS / WIDTH };
// Exponents that no number has. A zero's term never decides the alignment, and a NaN or infinity's always does.
enum { OF_ZERO = -1000, OF_SPECIAL = 4000, SPECIAL_FROM = 1000 };

// significand * 2^exponent. Of an integer, only its bits, in `exponent`.
struct factor {
    floats significand;
    integers exponent;
};

INLINE integers most_of(integers a, integers b)
{
    for (unsigned i = 0; i < WIDTH; i++)
        a[i] = MAX(a[i], b[i]);
    return a;
}

INLINE floats power_of_two(integers exponent)
{
    return (floats)((words)(exponent + FLOAT_BIAS) << FLOAT_FRACTION);
}

// What unpacking needs to know of a type.
struct shape {
    unsigned sign_shift, padding, fraction_bits;
    uint32_t magnitude_mask, beyond;
    int bias;
    float last_bit;
};

static struct shape shape_of(enum type type)
{
    unsigned fraction_bits = type_facts[type].fraction_bits;
    return (struct shape){32 - type_bits(type),
                          format_padding(type) % 32,
                          fraction_bits,
                          (uint32_t)format_sign(type) - 1,
                          (uint32_t)format_beyond(type),
                          format_bias(type),
                          1.0F / (float)(1U << fraction_bits)};
}

INLINE struct factor unpack(const struct shape *shape, words bits)
{
    if (!shape->fraction_bits)
        return (struct factor){.exponent = (integers)bits};
    integers magnitude = (integers)((bits & shape->magnitude_mask) >> shape->padding);
    integers field = most_of(magnitude >> shape->fraction_bits, (integers)broadcast(1));
    floats significand =
        __builtin_convertvector(magnitude - ((field - 1) << shape->fraction_bits), floats) * shape->last_bit;
    words exponent = choose(magnitude == 0, broadcast((uint32_t)OF_ZERO), (words)(field - shape->bias));
    exponent = choose(magnitude >= (int32_t)(shape->beyond >> shape->padding), broadcast(OF_SPECIAL), exponent);
    return (struct factor){(floats)((words)significand | (bits << shape->sign_shift & 1U << 31)), (integers)exponent};
}

// The term in units of 2^unit, cut toward zero. Its significand is below 4, so nothing is left of one far below.
INLINE integers cut(floats significand, integers exponent, integers unit)
{
    return __builtin_convertvector(
        significand * power_of_two(most_of(exponent - unit, (integers)broadcast((uint32_t)-3))), integers);
}

// From a float that was cut toward zero, and whether that lost anything.
INLINE words nearest_half(words bits, integers inexact)
{
    enum { LOST = FLOAT_FRACTION - 10 };
    return (bits + (1U << (LOST - 1)) - 1 + ((bits >> LOST | (words)inexact) & 1)) >> LOST;
}

struct rule {
    struct shape factors[2], sums;
    int kept, lowest;
    bool halves;
};

INLINE words float_sums(const struct rule *rule, const struct factor *a, const struct factor *b, unsigned terms,
                        words addend, lane_mask *left)
{
    struct factor c = unpack(&rule->sums, addend);
    integers top = most_of(c.exponent, (integers)broadcast((uint32_t)rule->lowest)), products = {0};
#pragma GCC unroll 16
    for (unsigned i = 0; i < terms; i++)
        top = most_of(top, a[i].exponent + b[i].exponent);
    integers unit = top - rule->kept;
#pragma GCC unroll 16
    for (unsigned i = 0; i < terms; i++)
        products += cut(a[i].significand * b[i].significand, a[i].exponent + b[i].exponent, unit);
    words last = (words)cut(c.significand, c.exponent, unit), sum = (words)products + last;
    words sign = (words)((integers)sum >> 31), magnitude = (sum ^ sign) - sign;
    words wrapped = (((words)products ^ sum) & (last ^ sum)) | magnitude;
    // With the first bit that does not fit cleared, the conversion rounds toward zero.
    floats rough =
        __builtin_convertvector((integers)(magnitude & INT32_MAX & ~(magnitude >> (FLOAT_FRACTION + 1))), floats);
    words bits = (words)rough;
    if (rule->halves)
        bits = nearest_half(bits, __builtin_convertvector(rough, integers) != (integers)magnitude);
    else
        bits &= UINT32_MAX << MAX(FLOAT_FRACTION - rule->kept, 0);
    integers shift = unit + rule->sums.bias - FLOAT_BIAS, field = (integers)(bits >> rule->sums.fraction_bits) + shift;
    integers unusual = ((field < 1) | (field > 2 * rule->sums.bias)) & (sum != 0);
    *left = mask_unequal((words)(unusual | (top > SPECIAL_FROM) | ((integers)wrapped < 0)), broadcast(0));
    return choose(sum == 0, sum,
                  (bits + ((words)shift << rule->sums.fraction_bits)) | (sign & (rule->sums.magnitude_mask + 1)));
}

INLINE words integer_sums(const struct tile *tile, const struct factor *a, const struct factor *b, words addend)
{
    integers products = {0};
    for (unsigned i = 0; i < tile->terms && tile->form.factors[0] != TYPE_U32; i++)
        products += a[i].exponent * b[i].exponent;
    for (unsigned i = 0; i < tile->terms && tile->form.factors[0] == TYPE_U32; i++)
        for (unsigned lane = 0; lane < WIDTH; lane++)
            products[lane] += __builtin_popcount((uint32_t)(a[i].exponent[lane] & b[i].exponent[lane]));
    words sum = addend + (words)products;
    if (!(tile->instruction->mode & TILE_SATURATE))
        return sum;
    return choose((integers)((addend ^ sum) & ((words)products ^ sum)) < 0, (addend >> 31) + INT32_MAX, sum);
}

// Each lane's value from one of the rows that it has sums in.
INLINE words of_rows(const uint32_t rows[TILE_ROWS], unsigned vector, unsigned half)
{
    unsigned first = tile_row_of(vector * WIDTH, 2 * half);
    return permute_warp(rows + first / WARP_SIZE * WARP_SIZE, lane_numbers() / TILE_QUAD + first % WARP_SIZE);
}

// A term's depths all lie among the same eight.
INLINE void read_strand(const struct tile *tile, const struct rule *rule, unsigned strand, unsigned vector,
                        unsigned half, struct factor *b)
{
    enum { AT_HAND = WARP_SIZE / TILE_QUAD };
    bool sparse = tile->instruction->mode & TILE_SPARSE;
    for (unsigned i = 0; i < tile->terms; i++) {
        words depth = sparse ? of_rows(tile->places[i], vector, half) : broadcast(i);
        words bits = permute_warp(tile->b[strand][(i << sparse) / AT_HAND * AT_HAND],
                                  depth % AT_HAND * TILE_QUAD + lane_numbers() % TILE_QUAD);
        b[i] = unpack(&rule->factors[1], bits);
    }
}

void SIMD_NAME(tile_sums)(struct tile *tile)
{
    union tile_form form = tile->form;
    const struct rule rule = {{shape_of(form.factors[0]), shape_of(form.factors[1])},
                              shape_of(form.sums),
                              tensor_kept_bits(form.factors[0]),
                              tensor_lowest_exponent(form.sums),
                              form.sums == TYPE_F16};
    struct factor a[VECTORS][TENSOR_TERMS], b[TENSOR_TERMS];
    memset(tile->left, 0, sizeof tile->left);
    for (unsigned half = 0; half < 2; half++) {
        for (unsigned vector = 0; vector < VECTORS; vector++)
            for (unsigned i = 0; i < tile->terms; i++)
                a[vector][i] = unpack(&rule.factors[0], of_rows(tile->a[i], vector, half));
        for (unsigned strand = 0; strand < form.columns / TILE_QUAD; strand++)
            for (unsigned lane = 0, sum = strand / 2 * 4 + 2 * half + strand % 2; lane < TILE_THREADS; lane += WIDTH) {
                if (!lane || tile->instruction->mode & TILE_SPARSE)
                    read_strand(tile, &rule, strand, lane / WIDTH, half, b);
                words addend = *(const words *)(tile->addends[sum] + lane);
                lane_mask left = 0;
                *(words *)(tile->sums[sum] + lane) =
                    form.sums == TYPE_S32 ? integer_sums(tile, a[lane / WIDTH], b, addend)
                    : tile->terms == 16   ? float_sums(&rule, a[lane / WIDTH], b, 16, addend, &left)
                                          : float_sums(&rule, a[lane / WIDTH], b, tile->terms, addend, &left);
                tile->left[sum][lane / WARP_SIZE] |= (uint32_t)left << lane % WARP_SIZE;
            }
    }
}
