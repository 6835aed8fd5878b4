// Where the factors of a warpgroup's product lie: in shared memory, by a descriptor, or in registers.
#include "ieee/format.h"
#include "replay/machine/tensor_map.h"
#include "replay/machine/tile.h"

// A core matrix has eight lines of one unit each.
enum { CORE = 8, FIELD_MASK = 0x3fff, ADDRESS_MASK = (FIELD_MASK + 1) * BULK_UNIT - 1 };
static const uint64_t DESCRIPTOR_KNOWN = 0xc00e3fff3fff3fff;

// PTX ISA, "Matrix Descriptor Format". Each warp names the whole matrix.
static bool read_layout(struct block *block, struct tile *tile, unsigned side)
{
    static const uint32_t swizzles[] = {BULK_UNIT, 128, 64, 32};
    struct operand operand = tile->instruction->sources[side ? TILE_B : TILE_A];
    uint64_t bits = operand_read(block, operand, tile->first_lane), strange = bits & ~DESCRIPTOR_KNOWN;
    for (uint32_t warp = 1; warp < TILE_WARPS; warp++)
        strange |= bits ^ operand_read(block, operand, tile->first_lane + warp * WARP_SIZE);
    tile->layouts[side] = (struct tile_layout){(uint32_t)(bits & FIELD_MASK) * BULK_UNIT,
                                               (uint32_t)(bits >> 16 & FIELD_MASK) * BULK_UNIT,
                                               (uint32_t)(bits >> 32 & FIELD_MASK) * BULK_UNIT,
                                               swizzles[bits >> 62],
                                               bits >> 49 & 7,
                                               tile->instruction->mode & TILE_TRANSPOSE_A << side};
    if (strange)
        block_stop(block, tile->first_lane, ENDING_UNSUPPORTED,
                   "a matrix descriptor differs between warps, or has a field that replay does not know");
    return !strange;
}

// PTX ISA, "Shared Memory Matrix Layout". `across` counts lines of the layout, and `along` the bytes within one.
static inline uint32_t address_in(const struct tile_layout *layout, uint32_t across, uint32_t along)
{
    bool swapped = layout->transposed && layout->swizzle == BULK_UNIT;
    uint32_t address = layout->start + across / CORE * (swapped ? layout->leading : layout->stride) +
                       across % CORE * layout->swizzle +
                       (along >> __builtin_ctz(layout->swizzle)) * (swapped ? layout->stride : layout->leading) +
                       (along & (layout->swizzle - 1));
    return swizzled(address, layout->swizzle, layout->phase) & ADDRESS_MASK;
}

struct factor_place tile_place_of(const struct tile *tile, unsigned side, unsigned line, unsigned index)
{
    const struct tile_layout *layout = &tile->layouts[side];
    uint32_t size = type_size(tile->form.factors[side]), byte = index * size + size - 1;
    if (side || !(tile->instruction->mode & TILE_A_IN_REGISTERS))
        return (struct factor_place){CELL_ZERO, 0,
                                     layout->transposed ? address_in(layout, index, line * size + size - 1)
                                                        : address_in(layout, line, byte)};
    // PTX ISA, "Register fragment for multiplicand A".
    struct operand pair = tile->instruction->sources[TILE_A + byte / BULK_UNIT];
    return (struct factor_place){
        line / CORE % 2 ? pair.high : pair.low,
        tile->first_lane + line / 16 * WARP_SIZE + line % CORE * TILE_QUAD + byte % BULK_UNIT / 4, byte % 4};
}

static inline uint32_t *factor_at(struct tile *tile, unsigned side, unsigned line, unsigned index)
{
    return side ? &tile->b[tile_strand_of(line)][index][line % CORE / 2] : &tile->a[index][line];
}

// What turns a factor's bits into those that `struct tile` holds: (bits ^ flip) - bias.
struct widening {
    uint32_t flip, bias;
};

static struct widening widening_of(const struct tile *tile, unsigned side)
{
    enum type type = tile->form.factors[side];
    uint32_t sign = (uint32_t)format_sign(type), bias = type_facts[type].is_signed ? sign : 0;
    return (struct widening){tile->instruction->mode & TILE_NEGATE_A << side ? sign : bias, bias};
}

// False when a unit lies outside shared memory.
static inline __attribute__((always_inline)) bool fetch_units(const struct block *block, struct tile *tile,
                                                              unsigned side, unsigned size, bool transposed)
{
    const struct tile_layout layout = tile->layouts[side];
    struct widening widening = widening_of(tile, side);
    unsigned lines = side ? tile->form.columns : TILE_ROWS,
             depth = tile->terms << (side && tile->instruction->mode & TILE_SPARSE);
    for (unsigned across = 0; across < (transposed ? depth : lines); across++)
        for (unsigned along = 0; along < (transposed ? lines : depth); along += BULK_UNIT / size) {
            uint32_t address = address_in(&layout, across, along * size);
            if (address + BULK_UNIT > block->plan->shared_size)
                return false;
            for (unsigned i = 0; i < BULK_UNIT / size; i++) {
                uint32_t bits = 0;
                memcpy(&bits, block->shared + address + (size_t)i * size, size);
                *factor_at(tile, side, transposed ? along + i : across, transposed ? across : along + i) =
                    (bits ^ widening.flip) - widening.bias;
            }
        }
    return true;
}

static inline __attribute__((always_inline)) bool fetch_shared(struct block *block, struct tile *tile, unsigned side)
{
    unsigned size = type_size(tile->form.factors[side]);
    if (!read_layout(block, tile, side))
        return false;
    bool within = tile->layouts[side].transposed ? fetch_units(block, tile, side, 2, true)
                  : size == 1                    ? fetch_units(block, tile, side, 1, false)
                  : size == 2                    ? fetch_units(block, tile, side, 2, false)
                                                 : fetch_units(block, tile, side, 4, false);
    if (!within)
        block_stop(block, tile->first_lane, ENDING_UNSUPPORTED, "a matrix descriptor leads outside shared memory");
    return within;
}

static void fetch_registers(const struct block *block, struct tile *tile)
{
    enum type type = tile->form.factors[0];
    struct widening widening = widening_of(tile, 0);
    for (unsigned row = 0; row < TILE_ROWS; row++)
        for (unsigned term = 0; term < tile->terms; term++) {
            struct factor_place place = tile_place_of(tile, 0, row, term);
            uint32_t bits = cell_read(block, place.name, place.thread) >> 8 * (place.offset + 1 - type_size(type));
            tile->a[term][row] = ((uint32_t)type_truncate(type, bits) ^ widening.flip) - widening.bias;
        }
}

// PTX ISA, "Sparse matrix storage": of every four places along a row, two bits name each of the two that A holds. A
// tf32 takes up two places.
static bool fetch_places(struct block *block, struct tile *tile)
{
    unsigned size = type_size(tile->form.factors[0]), upper = tile->instruction->mode & TILE_UPPER_LANES ? 2 : 0;
    bool known = true;
    for (unsigned row = 0; row < TILE_ROWS; row++)
        for (unsigned term = 0; term < tile->terms; term++) {
            unsigned chunk = size == 4 ? term : term / 2, half = row / CORE % 2;
            unsigned neighbour = size == 1 ? chunk / 8 * 2 + half : upper + chunk / 4,
                     nibble = size == 1 ? chunk % 8 : chunk % 4 + 4 * half;
            uint32_t lane = tile->first_lane + row / 16 * WARP_SIZE + row % CORE * TILE_QUAD + neighbour;
            uint32_t both = cell_read(block, tile->instruction->sources[TILE_CONTROLS].high, lane) >> 4 * nibble & 0xf;
            tile->places[term][row] = size == 4 ? 2 * chunk + both % 4 / 2 : 4 * chunk + (both >> term % 2 * 2) % 4;
            known &= size == 4 ? both == 0x4 || both == 0xe : both % 4 < both / 4;
        }
    if (!known)
        block_stop(block, tile->first_lane, ENDING_UNSUPPORTED, "a sparse matrix names its places out of order");
    return known;
}

bool tile_fetch(struct block *block, struct tile *tile)
{
    unsigned mode = tile->instruction->mode;
    if (mode & TILE_A_IN_REGISTERS)
        fetch_registers(block, tile);
    return (mode & TILE_A_IN_REGISTERS || fetch_shared(block, tile, 0)) && fetch_shared(block, tile, 1) &&
           (!(mode & TILE_SPARSE) || fetch_places(block, tile));
}
