#include "replay/machine/narrow.h"

#include <math.h>

// PTX ISA, "mma": an fp6 lies at the bottom of its byte, and an fp4 in the middle.
struct tensor_factor narrow_unpack(struct narrow_factors narrow, unsigned side, uint64_t bits)
{
    if (narrow.formats[side] < NARROW_SMALL)
        return tensor_unpack(narrow.formats[side] == NARROW_E4M3 ? TYPE_E4M3 : TYPE_E5M2, bits);
    const struct small_float *format = &small_floats[narrow.formats[side] - NARROW_SMALL];
    bits >>= narrow.formats[side] == NARROW_E2M1 && !narrow.in_nibbles ? 2 : 0;
    unsigned unit = 1U << format->fraction_bits, fields = 1U << format->exponent_bits,
             field = (unsigned)(bits / unit % fields);
    int exponent = (int)MAX(field, 1) - (int)(fields / 2 - 1);
    double size = ldexp((double)(bits % unit + (field ? unit : 0)), exponent - (int)format->fraction_bits);
    return (struct tensor_factor){bits / unit / fields % 2 ? -size : size, exponent};
}

static struct tensor_factor scale_of(struct narrow_factors narrow, uint32_t scales, unsigned index)
{
    int code = (uint8_t)(scales >> 8 * index);
    if (narrow.has_e4m3_scales)
        return tensor_unpack(TYPE_E4M3, (uint64_t)code & INT8_MAX);
    return (struct tensor_factor){code == SCALE_NAN ? NAN : ldexp(1, code - SCALE_BIAS), code - SCALE_BIAS};
}

unsigned narrow_apply_scales(struct narrow_factors narrow, const uint32_t scales[2],
                             struct tensor_factor lines[2][FP4_TERMS], unsigned count)
{
    for (unsigned group = 0; narrow.in_nibbles && group < FP4_TERMS / FP4_GROUP; group++) {
        double sum = 0;
        for (unsigned term = group * FP4_GROUP; term < (group + 1) * FP4_GROUP; term++)
            sum += lines[0][term].value * lines[1][term].value;
        lines[0][group] = (struct tensor_factor){sum, 0};
        lines[1][group] = (struct tensor_factor){1, 0};
    }
    count = narrow.in_nibbles ? FP4_TERMS / FP4_GROUP : count;
    for (unsigned at = 0; at < 2 * count && narrow.scales; at++) {
        struct tensor_factor scale = scale_of(narrow, scales[at % 2], at / 2 * narrow.scales / count),
                             *factor = &lines[at % 2][at / 2];
        *factor = (struct tensor_factor){factor->value * scale.value, factor->exponent + scale.exponent};
    }
    return count;
}
