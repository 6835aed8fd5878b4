// The sums of a tile, a vector of threads at a time.
#include "replay/machine/tile.h"

#include "replay/machine/narrow.h"
#include "replay/simd/tensor.h"

enum { VECTORS = TILE_THREADS / WIDTH };

INLINE words integer_sums(const struct tile *tile, const struct factor *a, const struct factor *b, words addend)
{
    integers products = {0};
    for (unsigned i = 0; i < tile->terms && tile->form.factors[0] != TYPE_U32; i++)
        products += a[i].exponent * b[i].exponent;
    for (unsigned i = 0; i < tile->terms && tile->form.factors[0] == TYPE_U32; i++)
        for (unsigned lane = 0; lane < WIDTH; lane++)
            products[lane] += __builtin_popcount((uint32_t)(a[i].exponent[lane] & b[i].exponent[lane]));
    words sum = addend + (words)products;
    if (!(tile->mode & TILE_SATURATE))
        return sum;
    return choose((integers)((addend ^ sum) & ((words)products ^ sum)) < 0, (addend >> 31) + INT32_MAX, sum);
}

// The number of a thread's sum in a strand, in its first row or its second.
static inline unsigned sum_of(unsigned strand, unsigned half)
{
    return strand / 2 * 4 + 2 * half + strand % 2;
}

// Each lane's value from one of the rows that it has sums in.
INLINE words of_rows(const uint32_t rows[TILE_ROWS], unsigned vector, unsigned half)
{
    unsigned first = tile_row_of(vector * WIDTH, 2 * half);
    return permute_warp(rows + first / WARP_SIZE * WARP_SIZE, lane_numbers() / TILE_QUAD + first % WARP_SIZE);
}

// The same, of the columns of a strand.
INLINE words scales_of_strand(const struct tile *tile, unsigned strand)
{
    enum { AT_HAND = WARP_SIZE / TILE_QUAD };
    return permute_warp(tile->column_scales[strand - strand % AT_HAND],
                        lane_numbers() % TILE_QUAD + strand % AT_HAND * TILE_QUAD);
}

// Of the lowest byte.
INLINE struct factor unpack_scale(const struct tile *tile, words scales)
{
    const struct encoding e4m3 = encoding_of(TYPE_E4M3);
    if (tile->narrow.has_e4m3_scales)
        return unpack(&e4m3, scales & INT8_MAX);
    scales &= UINT8_MAX;
    return (struct factor){power_of_two((integers){0}),
                           (integers)choose(scales == SCALE_NAN, broadcast(OF_SPECIAL), scales - SCALE_BIAS)};
}

// Factors in bytes have one scale, which is a power of two.
INLINE void scale_line(const struct tile *tile, struct factor *line, words scales)
{
    integers exponent = unpack_scale(tile, scales).exponent;
    for (unsigned i = 0; i < tile->terms; i++)
        line[i].exponent += exponent;
}

// A term's depths all lie among the same eight.
INLINE void read_strand(const struct tile *tile, const struct rule *rule, unsigned strand, unsigned vector,
                        unsigned half, struct factor *b)
{
    enum { AT_HAND = WARP_SIZE / TILE_QUAD };
    bool sparse = tile->mode & TILE_SPARSE;
    for (unsigned i = 0; i < tile->terms; i++) {
        words depth = sparse ? of_rows(tile->places[i], vector, half) : broadcast(i);
        words bits = permute_warp(tile->b[strand][(i << sparse) / AT_HAND * AT_HAND],
                                  depth % AT_HAND * TILE_QUAD + lane_numbers() % TILE_QUAD);
        b[i] = unpack(&rule->factors[1], bits);
    }
    if (tile->narrow.scales)
        scale_line(tile, b, scales_of_strand(tile, strand));
}

// A row or a column of fp4 in nibbles.
struct fp4_line {
    floats values[FP4_TERMS];
    struct factor scales[FP4_TERMS / FP4_GROUP];
};

INLINE void put_fp4_pair(struct fp4_line *line, unsigned pair, words bits)
{
    enum { HALF = 0x3f000000 };
    for (unsigned i = 0; i < 2; i++, bits >>= 4) {
        words magnitude = bits & 7, size = choose(magnitude < 2, magnitude * HALF, (magnitude << 22) + HALF);
        line->values[2 * pair + i] = (floats)(size | (bits & 8) << 28);
    }
}

INLINE void put_fp4_scales(const struct tile *tile, struct fp4_line *line, words scales)
{
    for (unsigned group = 0; group < FP4_TERMS / FP4_GROUP; group++)
        line->scales[group] = unpack_scale(tile, scales >> group * tile->narrow.scales / (FP4_TERMS / FP4_GROUP) * 8);
}

// A group's products, their sum, and that times two scales all fit a float.
INLINE words fp4_sums(const struct rule *rule, const struct fp4_line *a, const struct fp4_line *b, words addend,
                      lane_mask *left)
{
    struct factor terms[FP4_TERMS / FP4_GROUP + 1] = {[FP4_TERMS / FP4_GROUP] = unpack(&rule->sums, addend)};
    for (unsigned group = 0; group < FP4_TERMS / FP4_GROUP; group++) {
        floats sum = {0};
        for (unsigned i = group * FP4_GROUP; i < (group + 1) * FP4_GROUP; i++)
            sum += a->values[i] * b->values[i];
        terms[group] = (struct factor){sum * a->scales[group].significand * b->scales[group].significand,
                                       a->scales[group].exponent + b->scales[group].exponent};
    }
    return long_sums(rule, terms, COUNT_OF(terms), left);
}

static void make_fp4_sums(struct tile *tile, const struct rule *rule, unsigned half)
{
    struct fp4_line a[VECTORS], b;
    for (unsigned vector = 0; vector < VECTORS; vector++) {
        for (unsigned i = 0; i < tile->terms; i++)
            put_fp4_pair(&a[vector], i, of_rows(tile->a[i], vector, half));
        put_fp4_scales(tile, &a[vector], of_rows(tile->row_scales, vector, half));
    }
    for (unsigned strand = 0; strand < tile->form.columns / TILE_QUAD; strand++) {
        for (unsigned i = 0; i < tile->terms; i++)
            put_fp4_pair(&b, i,
                         permute_warp(tile->b[strand][i - i % 8], lane_numbers() % TILE_QUAD + i % 8 * TILE_QUAD));
        put_fp4_scales(tile, &b, scales_of_strand(tile, strand));
        for (unsigned lane = 0, sum = sum_of(strand, half); lane < TILE_THREADS; lane += WIDTH) {
            lane_mask left;
            *(words *)(tile->sums[sum] + lane) =
                fp4_sums(rule, &a[lane / WIDTH], &b, *(const words *)(tile->addends[sum] + lane), &left);
            tile->left[sum][lane / WARP_SIZE] |= (uint32_t)left << lane % WARP_SIZE;
        }
    }
}

// In its byte, an fp4 reads as the fp6 with as many bits of exponent.
static struct rule rule_of_tile(const struct tile *tile)
{
    static const struct encoding e2m3 = {26, 0, 3, 31, 32, 1, 0.125F}, e3m2 = {26, 0, 2, 31, 32, 3, 0.25F};
    struct rule rule = rule_of(tile->unit, tile->form.factors[0], tile->form.factors[1], tile->form.sums);
    for (unsigned side = 0; side < 2; side++)
        if (tile->narrow.formats[side] >= NARROW_SMALL)
            rule.factors[side] = tile->narrow.formats[side] == NARROW_E3M2 ? e3m2 : e2m3;
    return rule;
}

void SIMD_NAME(tile_sums)(struct tile *tile)
{
    union tile_form form = tile->form;
    const struct rule rule = rule_of_tile(tile);
    struct factor a[VECTORS][TENSOR_TERMS], b[TENSOR_TERMS];
    memset(tile->left, 0, sizeof tile->left);
    for (unsigned half = 0; half < 2; half++) {
        if (tile->narrow.in_nibbles) {
            make_fp4_sums(tile, &rule, half);
            continue;
        }
        for (unsigned vector = 0; vector < VECTORS; vector++) {
            for (unsigned i = 0; i < tile->terms; i++)
                a[vector][i] = unpack(&rule.factors[0], of_rows(tile->a[i], vector, half));
            if (tile->narrow.scales)
                scale_line(tile, a[vector], of_rows(tile->row_scales, vector, half));
        }
        for (unsigned strand = 0; strand < form.columns / TILE_QUAD; strand++)
            for (unsigned lane = 0, sum = sum_of(strand, half); lane < TILE_THREADS; lane += WIDTH) {
                if (!lane || tile->mode & TILE_SPARSE)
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
