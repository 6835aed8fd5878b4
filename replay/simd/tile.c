// The sums of a warpgroup's product, a vector of threads at a time.
#include "replay/machine/tile.h"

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
    const struct rule rule = rule_of(&tensor_hopper, form.factors[0], form.factors[1], form.sums);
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
