#include "cupti/peek.h"
#include "event/patterns.h"
#include "interpose/host.h"

#include <string.h>

// Each costs a wait for the engine. After the first few, they are shown ever more rarely.
enum { MOST_BYTES = 256, FIRST_SHOWN = 4 };

static _Thread_local struct transfer latest;

bool peek_later(const struct transfer *download)
{
    bool is_short = download->rows == 1 && download->size >= sizeof(uint32_t) && download->size <= MOST_BYTES;
    if (is_short)
        latest = *download;
    return is_short;
}

static bool has_nan(const uint8_t *bytes, size_t size)
{
    static const struct {
        bool is_nan;
        uint64_t bits;
    } patterns[] = {
#define X(type, class, bits) {SCAN_##class == SCAN_NAN, bits},
        SCAN_PATTERNS(X)
#undef X
    };
    for (size_t i = 0; i < SCAN_PATTERN_COUNT; i++) {
        size_t width = patterns[i].bits > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
        for (size_t at = 0; patterns[i].is_nan && patterns[i].bits > UINT16_MAX && at + width <= size; at += width)
            if (memcmp(bytes + at, &patterns[i].bits, width) == 0)
                return true;
    }
    return false;
}

// The program may have unmapped the destination without waiting, which fails this read and must not fault.
bool peek_finds_nan(struct transfer *download)
{
    static _Atomic uint64_t sightings;
    uint8_t bytes[MOST_BYTES];
    *download = latest;
    latest.size = 0;
    if (!download->size || !read_own_memory(download->destination, bytes, download->size) ||
        !has_nan(bytes, download->size))
        return false;
    uint64_t count = ++sightings;
    return count <= FIRST_SHOWN || !(count & (count - 1));
}
