#include "replay/machine/tensor_map.h"

// Bits that are set in no map that replay knows. Of the others, some only steer caches or say who built the map.
static const uint32_t unknown_bits[TENSOR_MAP_WORDS] = {
    BULK_UNIT - 1, [2] = 0xffd0180c, [7] = 0xffff0000, [13] = 0x00ff8000, [15] = 0xfffffc00};
// Blackwell's codes for small floats and for wide atoms are as ptxv measured them (its docs/tensormap.md).
enum { TYPE_CODE_FLUSHING = 8, TYPE_CODE_FP4 = 11, TYPE_CODE_PADDED_FP4, TYPE_CODE_PADDED_FP6 };

static uint32_t field(const uint32_t *words, unsigned bit, unsigned size)
{
    return words[bit / 32] << (32 - bit % 32 - size) >> (32 - size);
}

static int32_t signed_field(const uint32_t *words, unsigned bit, unsigned size)
{
    return (int32_t)(field(words, bit, size) << (32 - size)) >> (32 - size);
}

static void read_axis(const uint32_t *words, unsigned axis, struct tensor_map *map)
{
    map->sizes[axis] = (uint64_t)field(words, MAP_SIZES + 32 * axis, 32) + 1;
    map->steps[axis] = field(words, MAP_STEPS + 3 * axis, 3) + 1;
    map->box[axis] = field(words, MAP_BOX + 8 * axis, 8) + 1;
    map->strides[axis] = type_size(map->type);
    if (!axis--)
        return;
    map->strides[axis + 1] =
        ((uint64_t)field(words, MAP_STRIDE_TOPS + 4 * axis, 4) << 32 | field(words, MAP_STRIDES + 32 * axis, 32)) *
        BULK_UNIT;
    if (!map->im2col) {
        map->rows = MIN(map->rows * ((map->box[axis + 1] - 1) / map->steps[axis + 1] + 1), MAX_SHARED_BYTES);
    } else if (axis + 2 < map->rank) {
        unsigned bits = im2col_bits(map->rank);
        map->lower[axis + 1] = signed_field(words, MAP_LOWER_CORNER + bits * axis, bits);
        map->upper[axis + 1] = signed_field(words, MAP_UPPER_CORNER + bits * axis, bits);
    }
}

const char *tensor_map_read(const uint32_t words[TENSOR_MAP_WORDS], struct tensor_map *map)
{
    static const enum type types[16] = {TYPE_U8,  TYPE_U16, TYPE_U32, TYPE_S32,  TYPE_U64, TYPE_S64, TYPE_F16,
                                        TYPE_F32, TYPE_F32, TYPE_F64, TYPE_BF16, TYPE_U8,  TYPE_U8,  TYPE_U8};
    uint32_t code = field(words, MAP_TYPE, 4), unknown = 0;
    *map = (struct tensor_map){.address = (uint64_t)words[1] << 32 | words[0],
                               .rank = field(words, MAP_RANK, 3) + 1,
                               .type = types[code],
                               .im2col = field(words, MAP_IM2COL, 1),
                               .fills_nan = field(words, MAP_FILL, 1),
                               .flushes = code == TYPE_CODE_FLUSHING,
                               .has_wide_atoms = field(words, MAP_WIDE_ATOMS, 1),
                               .filled = code == TYPE_CODE_PADDED_FP4   ? 8
                                         : code == TYPE_CODE_PADDED_FP6 ? 12
                                                                        : BULK_UNIT,
                               .counts_nibbles = code == TYPE_CODE_FP4,
                               .swizzle = (uint32_t)BULK_UNIT << field(words, MAP_SWIZZLE, 2),
                               .rows = field(words, MAP_PIXELS, 10) + 1};
    if (field(words, MAP_ROUNDING, 1))
        map->type = map->type == TYPE_F32 ? TYPE_TF32 : TYPE_NONE;
    for (unsigned i = 0; i < TENSOR_MAP_WORDS; i++)
        unknown |= words[i] & unknown_bits[i];
    if (unknown || !map->type || map->rank > TENSOR_RANKS || (map->im2col ? map->rank < 3 : map->rows > 1) ||
        (map->fills_nan && !type_is_float(map->type)) || (map->has_wide_atoms && map->swizzle != 128))
        return "is interleaved, or has a field that replay does not know";
    for (unsigned axis = 0; axis < map->rank; axis++)
        read_axis(words, axis, map);
    bool splits = code >= TYPE_CODE_FP4 && (map->box[0] % 2 || map->sizes[0] % (map->counts_nibbles ? 2 : BULK_UNIT));
    map->box[0] >>= map->counts_nibbles;
    map->sizes[0] >>= map->counts_nibbles;
    uint64_t row = map->box[0] * map->strides[0];
    if (splits || row % BULK_UNIT || map->steps[0] != 1 || (map->swizzle > BULK_UNIT && row > map->swizzle))
        return "has rows of a kind that replay does not know";
    return NULL;
}

const char *tensor_walk_start(struct tensor_walk *walk, const struct tensor_map *map, const uint32_t cells[BULK_CELLS],
                              bool loads)
{
    *walk = (struct tensor_walk){.map = map};
    for (unsigned axis = 0; axis < map->rank; axis++) {
        int64_t at = walk->at[axis] = walk->start[axis] = (int32_t)cells[BULK_COORDINATES + axis];
        if (!loads && at < 0)
            return "is stored to at a negative coordinate";
        if (!map->im2col || !axis || axis + 1 == map->rank)
            continue;
        walk->offsets[axis] = field(&cells[BULK_OFFSETS], im2col_bits(map->rank) * (axis - 1), im2col_bits(map->rank));
        walk->start[axis] = map->lower[axis];
        if (at < map->lower[axis] || at >= (int64_t)map->sizes[axis] + map->upper[axis])
            return "is copied from a pixel outside its corners";
    }
    if (!loads && map->filled != BULK_UNIT)
        return "of padded small floats is stored to, which is not supported";
    if (walk->start[0] * type_size(map->type) % (BULK_UNIT << map->counts_nibbles))
        return "is copied from a coordinate that is not aligned";
    walk->at[0] = walk->start[0] /= 1 << map->counts_nibbles;
    return NULL;
}

static void advance(struct tensor_walk *walk)
{
    const struct tensor_map *map = walk->map;
    for (unsigned axis = 1; axis < map->rank; axis++) {
        int64_t end = map->im2col ? (int64_t)map->sizes[axis] + map->upper[axis] : walk->start[axis] + map->box[axis];
        if ((walk->at[axis] += map->steps[axis]) < end || axis + 1 == map->rank)
            return;
        walk->at[axis] = walk->start[axis];
    }
}

struct tensor_row tensor_walk_next(struct tensor_walk *walk)
{
    const struct tensor_map *map = walk->map;
    uint64_t address = map->address;
    bool within = true;
    for (unsigned axis = 0; axis < map->rank; axis++) {
        uint64_t at = (uint64_t)(walk->at[axis] + walk->offsets[axis]);
        address +=
            axis ? at * map->strides[axis] : (uint64_t)(walk->at[0] * type_size(map->type) / BULK_UNIT * map->filled);
        within &= !axis || at < map->sizes[axis];
    }
    int64_t first = MIN(MAX(-walk->at[0], 0), (int64_t)map->box[0]);
    int64_t end = within ? MIN(MAX((int64_t)map->sizes[0] - walk->at[0], first), (int64_t)map->box[0]) : first;
    advance(walk);
    return (struct tensor_row){address, (uint32_t)first * type_size(map->type), (uint32_t)end * type_size(map->type)};
}
