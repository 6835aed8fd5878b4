// The body of ieee/approximate_many.c, which includes it once for each instruction set with TARGET, NAMED and the
// vector type `words` defined. Each function sets *unusual in the lanes that it gets wrong.

// The sum in units of 2^-24, cut. The offset is multiplied in two parts, so that all of it fits in 32 bits.
TARGET INLINE words NAMED(interpolate)(const struct segments *table, unsigned count, words index, words offset)
{
    words top = offset >> 9, slope = NAMED(look_up)(table->slopes, index, count);
    words low = slope * (offset & 511) + table->bias +
                TRUNCATED_SQUARE(offset, top) * 2 * NAMED(look_up)(table->curves, index, count);
    return (NAMED(look_up)(table->constants, index, count) + ((slope * top + (low >> 9)) >> (BIAS_BITS - 9))) >> 2;
}

TARGET INLINE words NAMED(reciprocal)(words input, words *unusual)
{
    words field = input >> FRACTION_BITS & 255;
    *unusual = (field == 0) | (field > 2 * BIAS - 2);
    words sum = NAMED(interpolate)(&segments_reciprocal, 128, input >> 16 & 127, (input & 0xffff) << 1);
    return (input & ~MAGNITUDE) | ((((2 * BIAS - 2 - field) & ~*unusual) << FRACTION_BITS) + sum);
}

TARGET INLINE words NAMED(root)(words input, words *unusual, bool inverse)
{
    words field = input >> FRACTION_BITS, half = ((field & 255) - BIAS) >> 1;
    words index = (input >> OFFSET_BITS & 127) ^ 64, offset = input & ((1 << OFFSET_BITS) - 1);
    *unusual = (field <= 0) | (field == 255);
    if (!inverse)
        return ((BIAS - 1 + half) << FRACTION_BITS) +
               (NAMED(interpolate)(&segments_square_root, 128, index, offset) >> 1);
    words exact = (index | offset) == 0, sum = NAMED(interpolate)(&segments_reciprocal_root, 128, index, offset);
    return ((BIAS - 2 - half) << FRACTION_BITS) + ((sum & ~exact) | (exact & 1 << 24));
}

TARGET INLINE words NAMED(square_root)(words input, words *unusual)
{
    return NAMED(root)(input, unusual, false);
}

TARGET INLINE words NAMED(reciprocal_root)(words input, words *unusual)
{
    return NAMED(root)(input, unusual, true);
}

TARGET INLINE words NAMED(power_of_two)(words input, words *unusual)
{
    typedef float floats __attribute__((vector_size(sizeof(words))));
    enum { LIMIT = 0x43000000, INFINITE = 0x7f800000 }; // 128, and infinity
    words magnitude = input & MAGNITUDE, negative = input >> 31, beyond = magnitude >= LIMIT;
    *unusual = (magnitude > INFINITE) | (beyond & ~negative);
    words fixed = __builtin_convertvector((floats)((magnitude & ~beyond) + (FRACTION_BITS << FRACTION_BITS)), words);
    fixed = (fixed ^ negative) - (negative & ((fixed & FRACTION) == 0));
    words sum = NAMED(interpolate)(&segments_exp2, 64, fixed >> OFFSET_BITS & 63, fixed & ((1 << OFFSET_BITS) - 1));
    words result = (fixed & ~FRACTION) + ((BIAS - 1) << FRACTION_BITS) + (sum >> 1);
    return result & (result > FRACTION) & ~beyond;
}

TARGET INLINE size_t NAMED(loop)(enum approximation function, words (*on_vector)(words, words *), const uint32_t *in,
                                 uint32_t *out, size_t count)
{
    enum { LANES = sizeof(words) / sizeof *in };
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) {
        words input, unusual;
        memcpy(&input, in + done, sizeof input);
        words result = on_vector(input, &unusual);
        memcpy(out + done, &result, sizeof result);
        if (!NAMED(any)(unusual))
            continue;
        for (unsigned lane = 0; lane < LANES; lane++)
            if (unusual[lane])
                out[done + lane] = approximate(function, (uint32_t)input[lane]);
    }
    return done;
}

// Returns how many of the inputs it did.
TARGET static size_t NAMED(whole_vectors)(enum approximation function, const uint32_t *in, uint32_t *out, size_t count)
{
    switch (function) {
    case APPROXIMATE_RECIPROCAL: return NAMED(loop)(function, NAMED(reciprocal), in, out, count);
    case APPROXIMATE_SQUARE_ROOT: return NAMED(loop)(function, NAMED(square_root), in, out, count);
    case APPROXIMATE_RECIPROCAL_ROOT: return NAMED(loop)(function, NAMED(reciprocal_root), in, out, count);
    case APPROXIMATE_EXP2: return NAMED(loop)(function, NAMED(power_of_two), in, out, count);
    default: return 0;
    }
}

#undef TARGET
#undef NAMED
#undef words
