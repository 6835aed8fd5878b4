// Seeded numbers and tensor maps.
#include "ieee/format.h"
#include "tests/hopper/cases.h"
#include "tests/support/seeded.h"

#include <string.h>

static uint64_t float_value(enum type type, enum spread spread, uint64_t random)
{
    int bias = format_bias(type), top = 2 * bias + (type == TYPE_E4M3);
    const int ranges[][2] = {[SPREAD_NEAR] = {bias - 2, bias + 1},
                             [SPREAD_WIDE] = {bias - 14, bias + 6},
                             [SPREAD_ALL] = {0, top},
                             [SPREAD_TINY] = {0, 2},
                             [SPREAD_ROOT_OF_TINY] = {bias / 2 - 14, bias / 2},
                             [SPREAD_HUGE] = {top - 2, top},
                             [SPREAD_ROOT_OF_HUGE] = {bias * 3 / 2 - 3, bias * 3 / 2},
                             [SPREAD_SPECIAL] = {bias - 4, bias + 4},
                             [SPREAD_ZEROS] = {bias - 8, bias + 2},
                             [SPREAD_POWERS] = {bias - 13, bias + 4}};
    uint64_t least = (uint64_t)MAX(ranges[spread][0], 0), count = (uint64_t)MIN(ranges[spread][1], top) + 1 - least;
    uint64_t sign = random >> 63 ? format_sign(type) : 0, fraction = random & (format_unit(type) - 1),
             dice = random >> 55 & 0xff;
    if (spread == SPREAD_SPECIAL && dice < 4)
        return sign | format_beyond(type) | (dice ? 0 : fraction);
    if (dice >= (spread == SPREAD_ZEROS ? 40 : 240))
        return sign;
    uint64_t field = least + ((random * 0x9e3779b97f4a7c15 >> 48) * count >> 16);
    return sign | field * format_unit(type) | (spread == SPREAD_POWERS && dice % 4 ? 0 : fraction);
}

void fill_values(void *bytes, size_t size, enum type type, enum spread spread, uint64_t *seed)
{
    for (size_t offset = 0; offset < size; offset += type_size(type)) {
        uint64_t value = seeded_next(seed);
        if (type_is_float(type))
            value = float_value(type, spread, value);
        else if (spread == SPREAD_HUGE && type == TYPE_S32)
            value = INT32_MAX - (1 << 16) + value % (1 << 17);
        else if (spread == SPREAD_SPECIAL && value >> 63)
            value = value % 8 - 2;
        memcpy((uint8_t *)bytes + offset, &value, type_size(type));
    }
}

static struct map_request any_map(unsigned rank, bool im2col, bool loads, enum map_type type, uint64_t *seed,
                                  size_t *size)
{
    static const unsigned longest[] = {0, 0, 40, 12, 7, 4};
    struct map_request map = {type,
                              rank,
                              seeded_below(seed, 4),
                              seeded_below(seed, 4),
                              im2col,
                              .fills_nan = type >= MAP_F16 && seeded_below(seed, 2)};
    unsigned element = map_element_size(type), most_steps = seeded_below(seed, 3) ? 1 : 3;
    map.box[0] = (map.swizzle ? 16U << map.swizzle : 16 * (1 + seeded_below(seed, 9))) / element;
    map.sizes[0] = 1 + seeded_below(seed, 160 / element);
    map.steps[0] = 1;
    *size = (map.sizes[0] * element + 15) / 16 * 16;
    for (unsigned axis = 1; axis < rank; axis++) {
        map.sizes[axis] = 1 + seeded_below(seed, longest[rank]);
        map.strides[axis - 1] = *size + 16 * (size_t)seeded_below(seed, 2);
        *size = map.strides[axis - 1] * map.sizes[axis];
        map.box[axis] =
            im2col ? 1 + seeded_below(seed, axis == 1 ? 48 : 1) : 1 + seeded_below(seed, longest[rank] * 2 / 3);
        map.steps[axis] = im2col && axis + 1 == rank ? 1 : 1 + seeded_below(seed, most_steps);
        if (im2col && axis + 1 < rank && loads) {
            map.lower[axis - 1] = -(int)seeded_below(seed, 3);
            map.upper[axis - 1] = map.lower[axis - 1] + (int)seeded_below(seed, 4) - (map.sizes[axis] > 1);
        }
    }
    return map;
}

struct map_request random_map(unsigned rank, bool im2col, bool loads, enum map_type type, size_t room, uint64_t *seed)
{
    for (;;) {
        size_t size, box = map_element_size(type);
        struct map_request map = any_map(rank, im2col, loads, type, seed, &size);
        for (unsigned axis = 0; axis < rank; axis++)
            box *= map.box[axis];
        if (size <= room && box <= IMAGE_BYTES / 2)
            return map;
    }
}
