// What a texture unit makes of a coordinate, and of a narrow channel. CUDA C++ Programming Guide, "Texture Fetching".
#include "base/memory.h"
#include "event/texture.h"
#include "ieee/format.h"
#include "ieee/number.h"
#include "replay/semantics/lane.h"

#include <math.h>
#include <string.h>

// The unit keeps a position in fixed point, with 8 bits of fraction. Beyond the largest texture it has few left.
enum { FRACTIONS = 256, FARTHEST = 1 << 18, OUTSIDE = -1 };

static int64_t within(struct texture_axis axis, int64_t index)
{
    int64_t size = MAX(axis.size, 1), period = axis.edge == EDGE_MIRROR ? 2 * size : size;
    if (axis.edge == EDGE_BORDER)
        return index >= 0 && index < size ? index : OUTSIDE;
    if (axis.edge == EDGE_CLAMP)
        return MAX(MIN(index, size - 1), 0);
    index = (index % period + period) % period;
    return index < size ? index : period - 1 - index;
}

static int64_t nearest(struct lane *lane, struct texture_axis axis, double position)
{
    const double slack = 1.0 / FRACTIONS;
    int64_t index = within(axis, (int64_t)floor(position));
    if (index != within(axis, (int64_t)floor(position + slack)) ||
        (axis.scaled && index != within(axis, (int64_t)floor(position - slack))))
        lane->events |= EVENT_UNSPECIFIED;
    return index;
}

// An element with no weight takes no part, so there both sides are the other one.
static uint64_t between(struct lane *lane, struct texture_axis axis, double position, enum texel_place place)
{
    double fixed = floor((position - 0.5) * FRACTIONS + 0.5) / FRACTIONS, below = floor(fixed), weight = fixed - below;
    if (place != TEXEL_WEIGHT)
        return (uint64_t)within(axis, (int64_t)below + (place == TEXEL_ABOVE && weight > 0));
    // The precision of the blend is not documented.
    lane->events |= EVENT_UNSPECIFIED;
    return float_bits(weight > 0 ? (float)weight : 0.5F);
}

uint64_t texel_place(struct lane *lane)
{
    struct texture_axis axis;
    memcpy(&axis, &lane->sources[1], sizeof axis);
    enum texel_place place = lane->instruction->mode;
    uint32_t bits = (uint32_t)lane->sources[0];
    if (place == TEXEL_LAYER)
        return MIN(bits, axis.size - 1);
    if (place == TEXEL_WHOLE && bits >= axis.size && axis.edge != EDGE_BORDER)
        lane->events |= EVENT_UNSPECIFIED;
    if (place == TEXEL_WHOLE || place == TEXEL_BOUNDED)
        return bits < axis.size ? bits : (uint64_t)OUTSIDE;
    double position = number_value(TYPE_F32, bits) * (axis.scaled ? axis.size : 1);
    if (!(fabs(position) < FARTHEST)) {
        lane->events |= EVENT_UNSPECIFIED;
        position = isnan(position) ? 0 : copysign(FARTHEST, position);
    }
    return place == TEXEL_NEAREST ? (uint64_t)nearest(lane, axis, position) : between(lane, axis, position, place);
}

uint64_t texel_value(uint64_t bits, uint32_t format, uint32_t bytes)
{
    bool is_signed = format == TEXEL_SIGNED || format == TEXEL_SIGNED_FRACTION;
    enum type type = bytes == 1 ? (is_signed ? TYPE_S8 : TYPE_U8) : (is_signed ? TYPE_S16 : TYPE_U16);
    int64_t value = (int64_t)type_extend(type, bits), largest = (bytes == 1 ? UINT8_MAX : UINT16_MAX) >> is_signed;
    return format < TEXEL_FRACTION ? (uint64_t)value
                                   : float_bits((float)((double)MAX(value, -largest) / (double)largest));
}
