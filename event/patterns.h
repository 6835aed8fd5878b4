// What a scan looks for, and what it is told and answers. Both halves of fpwatch read this, so it uses only libc.
#pragma once
#include <stdint.h>

// X(type, class, bits). A scan does not know what memory holds, so it takes only the NaNs that hosts and GPUs make, and
// no integer but INT_MAX looks like one. Of two patterns that match, the earlier is the likelier. Captures hold the
// rows' positions.
#define SCAN_PATTERNS(X) \
    X(F64, INFINITE, 0x7ff0000000000000) \
    X(F64, INFINITE, 0xfff0000000000000) \
    X(BF16, INFINITE, 0x7f80) \
    X(BF16, INFINITE, 0xff80) \
    X(F16, INFINITE, 0x7c00) \
    X(F16, INFINITE, 0xfc00) \
    X(F32, INFINITE, 0x7f800000) \
    X(F32, INFINITE, 0xff800000) \
    X(F64, NAN, 0xfff8000000000000) \
    X(F64, NAN, 0x7ff8000000000000) \
    X(F32, NAN, 0x7fffffff) \
    X(F32, NAN, 0x7fc00000) \
    X(F32, NAN, 0xffc00000) \
    X(BF16, NAN, 0x7fff) \
    X(BF16, NAN, 0x7fc0) \
    X(F16, NAN, 0x7fff) \
    X(F16, NAN, 0x7e00)

enum { SCAN_INFINITE, SCAN_NAN, SCAN_CLASSES };
enum { SCAN_PATTERN_COUNT = 17, SCAN_FIRST_NAN = 8, SCAN_RANGES = 64, SCAN_VECTOR = 16, SCAN_BLOCK = 256 };
// A kernel that computes in floats may take 16-bit inputs, of which its code says nothing. So the scan before a launch
// also looks for their NaNs, which are the last rows.
enum { SCAN_EVERY_PATTERN = (1 << SCAN_PATTERN_COUNT) - 1, SCAN_NARROW_NANS = SCAN_EVERY_PATTERN >> 13 << 13 };

// The parameter of a scan. Row y of its grid reads ranges[y].
struct scan_orders {
    uint64_t answer;   // the device's address of a struct scan_answer
    uint32_t ticket;   // the same before and after one launch, and never 0
    uint32_t patterns; // a bit for each that is wanted
    uint32_t after, spare;
    struct scan_range {
        uint64_t start, end; // start is a multiple of SCAN_VECTOR
    } ranges[SCAN_RANGES];
};

// Written by the scan after the launch.
struct scan_answer {
    uint64_t before[SCAN_CLASSES];       // a digest of where memory held each class before the launch; 0 for nowhere
    uint64_t places[SCAN_PATTERN_COUNT]; // one vector that holds the pattern and did not hold its class before; or 0
};

static const char SCAN_NAME[] = "fpwatch_scan";

static inline unsigned scan_class(unsigned pattern)
{
    return pattern < SCAN_FIRST_NAN ? SCAN_INFINITE : SCAN_NAN;
}
