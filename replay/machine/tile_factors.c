// Where the factors of a tile lie: in shared memory, by a descriptor; in registers; or in tensor memory.
#include "ieee/format.h"
#include "kernel/ir/small_floats.h"
#include "replay/machine/tile.h"

enum { CORE = 8, SMALL_FLOAT_SIGN = 0x20, BOTH_NIBBLES_SIGNS = 0x88 };
static const uint64_t DESCRIPTOR_KNOWN = 0xc00e3fff3fff3fff;

void tile_layout_read(uint64_t descriptor, struct tile_layout *layout)
{
    layout->start = (uint32_t)(descriptor & DESCRIPTOR_FIELD) * BULK_UNIT;
    layout->leading = (uint32_t)(descriptor >> 16 & DESCRIPTOR_FIELD) * BULK_UNIT;
    layout->stride = (uint32_t)(descriptor >> 32 & DESCRIPTOR_FIELD) * BULK_UNIT;
    layout->phase = descriptor >> 49 & 7;
}

// PTX ISA, "Matrix Descriptor Format". Each warp names the whole matrix.
static bool read_layout(struct block *block, struct tile *tile, unsigned side)
{
    static const uint32_t swizzles[] = {BULK_UNIT, 128, 64, 32};
    struct operand operand = tile->instruction->sources[side ? TILE_B : TILE_A];
    uint64_t bits = operand_read(block, operand, tile->first_lane), strange = bits & ~DESCRIPTOR_KNOWN;
    for (uint32_t warp = 1; warp < TILE_WARPS; warp++)
        strange |= bits ^ operand_read(block, operand, tile->first_lane + warp * WARP_SIZE);
    tile->layouts[side] = (struct tile_layout){
        .swizzle = swizzles[bits >> 62], .transposed = tile->mode & (unsigned)TILE_TRANSPOSE_A << side, .owner = block};
    tile_layout_read(bits, &tile->layouts[side]);
    if (strange)
        block_stop(block, tile->first_lane, ENDING_UNSUPPORTED,
                   "a matrix descriptor differs between warps, or has a field that replay does not know");
    return !strange;
}

// PTX ISA, "Packing format used for matrix A and B by .kind::mxf8f6f4 in Shared Memory": 16 small floats start a unit,
// and padding fills it. Returns the bits of one, or 0 where the factors fill their units.
static unsigned padded_bits(const struct tile *tile, unsigned side)
{
    if (tile->narrow.formats[side] < NARROW_SMALL || tile->narrow.in_nibbles)
        return 0;
    const struct small_float *format = &small_floats[tile->narrow.formats[side] - NARROW_SMALL];
    return 1 + format->exponent_bits + format->fraction_bits;
}

struct factor_place tile_place_of(const struct tile *tile, unsigned side, unsigned line, unsigned index)
{
    const struct tile_layout *layout = &tile->layouts[side];
    uint32_t size = type_size(tile->form.factors[side]), byte = index * size + size - 1, bits = padded_bits(tile, side);
    if (!side && tile->mode & TILE_A_IN_TENSOR_MEMORY)
        return (struct factor_place){.offset = tile_word_of(tile, line, tile->home.a + byte / 4) * 4 + byte % 4,
                                     SPACE_TENSOR,
                                     tile->home.holder->observed};
    if (side || !(tile->mode & TILE_A_IN_REGISTERS)) {
        line += layout->first_line;
        byte = bits ? byte - byte % BULK_UNIT + byte % BULK_UNIT * bits / 8 : byte;
        return (struct factor_place){.offset = layout->transposed
                                                   ? tile_address_in(layout, index, line * size + size - 1)
                                                   : tile_address_in(layout, line, byte),
                                     SPACE_SHARED,
                                     layout->owner->observed};
    }
    // PTX ISA, "Register fragment for multiplicand A".
    struct operand pair = tile->instruction->sources[TILE_A + byte / BULK_UNIT];
    return (struct factor_place){.name = line / CORE % 2 ? pair.high : pair.low,
                                 tile->first_lane + line / 16 * WARP_SIZE + line % CORE * TILE_QUAD +
                                     byte % BULK_UNIT / 4,
                                 byte % 4};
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
    if (tile->narrow.formats[side] >= NARROW_SMALL)
        sign = tile->narrow.in_nibbles ? BOTH_NIBBLES_SIGNS : SMALL_FLOAT_SIGN;
    return (struct widening){tile->mode & (unsigned)TILE_NEGATE_A << side ? sign : bias, bias};
}

// Gives each small float of a unit a byte, whose sign is in the same place for all.
static const uint8_t *spread_unit(const uint8_t *packed, unsigned bits, uint8_t bytes[BULK_UNIT])
{
    for (unsigned i = 0; i < BULK_UNIT; i++) {
        unsigned pair = packed[i * bits / 8] | (unsigned)packed[i * bits / 8 + 1] << 8;
        bytes[i] = (uint8_t)((pair >> i * bits % 8) % (1U << bits) << (6 - bits));
    }
    return bytes;
}

// False when a unit lies outside shared memory.
static inline __attribute__((always_inline)) bool fetch_units(const struct block *block, struct tile *tile,
                                                              unsigned side, unsigned size, bool transposed)
{
    const struct tile_layout layout = tile->layouts[side];
    struct widening widening = widening_of(tile, side);
    unsigned lines = side ? tile->form.columns : TILE_ROWS, depth = tile->terms << (side && tile->mode & TILE_SPARSE);
    unsigned padded = size == 1 ? padded_bits(tile, side) : 0;
    for (unsigned across = 0; across < (transposed ? depth : lines); across++)
        for (unsigned along = 0; along < (transposed ? lines : depth); along += BULK_UNIT / size) {
            uint32_t address = transposed ? tile_address_in(&layout, across, (layout.first_line + along) * size)
                                          : tile_address_in(&layout, layout.first_line + across, along * size);
            if (address + BULK_UNIT > block->plan->shared_size)
                return false;
            uint8_t spread[BULK_UNIT];
            const uint8_t *unit = layout.owner->shared + address;
            unit = padded ? spread_unit(unit, padded, spread) : unit;
            for (unsigned i = 0; i < BULK_UNIT / size; i++) {
                uint32_t bits = 0;
                memcpy(&bits, unit + (size_t)i * size, size);
                *factor_at(tile, side, transposed ? along + i : across, transposed ? across : along + i) =
                    (bits ^ widening.flip) - widening.bias;
            }
        }
    return true;
}

static inline __attribute__((always_inline)) bool fetch_of_size(const struct block *block, struct tile *tile,
                                                                unsigned side, unsigned size)
{
    return tile->layouts[side].transposed ? fetch_units(block, tile, side, size, true)
                                          : fetch_units(block, tile, side, size, false);
}

static inline __attribute__((always_inline)) bool fetch_shared(struct block *block, struct tile *tile, unsigned side)
{
    unsigned size = type_size(tile->form.factors[side]);
    if (!tile->home.holder && !read_layout(block, tile, side))
        return false;
    bool within = size == 1   ? fetch_of_size(block, tile, side, 1)
                  : size == 2 ? fetch_of_size(block, tile, side, 2)
                              : fetch_of_size(block, tile, side, 4);
    if (!within)
        block_stop(block, tile->first_lane, ENDING_UNSUPPORTED, "a matrix descriptor leads outside shared memory");
    return within;
}

// From registers, or from tensor memory.
static void fetch_words(const struct block *block, struct tile *tile)
{
    enum type type = tile->form.factors[0];
    struct widening widening = widening_of(tile, 0);
    for (unsigned row = 0; row < TILE_ROWS; row++)
        for (unsigned term = 0; term < tile->terms; term++) {
            struct factor_place place = tile_place_of(tile, 0, row, term);
            uint32_t word = tile->home.holder ? tile->home.holder->tensor[place.offset / 4]
                                              : cell_read(block, place.name, place.thread);
            uint32_t bits = word >> 8 * (place.offset % 4 + 1 - type_size(type));
            tile->a[term][row] = ((uint32_t)type_truncate(type, bits) ^ widening.flip) - widening.bias;
        }
}

// PTX ISA, "Sparse matrix storage": of every four places along a row, two bits name each of the two that A holds. A
// tf32 takes up two places.
static bool fetch_places(struct block *block, struct tile *tile)
{
    unsigned size = type_size(tile->form.factors[0]), upper = tile->mode & TILE_UPPER_LANES ? 2 : 0;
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
    bool in_words = tile->mode & (TILE_A_IN_REGISTERS | TILE_A_IN_TENSOR_MEMORY);
    if (in_words)
        fetch_words(block, tile);
    return (in_words || fetch_shared(block, tile, 0)) && fetch_shared(block, tile, 1) &&
           (!(tile->mode & TILE_SPARSE) || fetch_places(block, tile));
}
