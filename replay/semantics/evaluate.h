// What one lane of a pure instruction computes, as compiled or under a reference meaning.
// This is the definition: the SIMD paths are shortcuts for lanes that raise no event.
#pragma once
#include "kernel/ir/instruction.h"

// Each meaning replaces one GPU rule at one site. The empty set is "as compiled".
enum meaning {
    MEANING_SUBNORMALS = 1 << 0,    // nothing is flushed to zero
    MEANING_KEEP_NAN = 1 << 1,      // min, max, saturate and relu give NaN for a NaN operand or result
    MEANING_NAN_LOWEST = 1 << 2,    // a comparison that is no explicit test orders NaN below every number
    MEANING_NAN_HIGHEST = 1 << 3,   // or above
    MEANING_ACCURATE = 1 << 4,      // an approximate instruction is correctly rounded outside its accurate range
    MEANING_EXACT_INTEGER = 1 << 5, // an approximate instruction whose true result is a whole number gives it
    MEANING_UNFUSED = 1 << 6,       // a multiply-add that is exactly 0 with a rounded product gives 0
    MEANING_HOST_CONVERSION =
        1 << 7, // NaN or out of range to an integer gives x86's answer, or else 0 if that is the GPU's
    MEANING_OTHER_QUOTIENT = 1 << 8, // integer x / 0, x % 0 and INT_MIN / -1 give some other value than the GPU's
    MEANING_KEEP_PAYLOAD = 1 << 9    // a tagged NaN operand comes out as it would on the host
};

// A set of events holds each meaning that would change the lane's as-compiled result, and these.
enum event {
    EVENT_NAN_COMPARED = MEANING_NAN_LOWEST | MEANING_NAN_HIGHEST,
    EVENT_SPECIAL = 1 << 10,      // a float operand or result is NaN or infinite (moves and selects do not look)
    EVENT_INVALID = 1 << 11,      // a NaN was made from operands that were not NaN, even if saturation then hid it
    EVENT_OVERFLOW = 1 << 12,     // an infinity was made from finite operands by overflow, likewise
    EVENT_POLE = 1 << 13,         // or by a division by zero (1/0, rsqrt(0), log2(0))
    EVENT_SIGNED_ZEROS = 1 << 14, // +0 met -0 in a comparison, a min or a max
    EVENT_UNSPECIFIED = 1 << 15   // the GPU's result is not one fixed value, or there is no exact model of it
};

// Sources and results are whole operands; results come widened as by type_extend(). Returns the events, which
// describe the as-compiled operation whatever `meanings` is.
unsigned evaluate(const struct instruction *instruction, unsigned meanings, const uint64_t sources[MAX_SOURCES],
                  uint64_t results[MAX_RESULTS]);

// The value that an OP_ATOMIC leaves in memory, or that one step of an OP_REDUCE gives. `space` is where the address
// led, since float atomics flush subnormals in some spaces only. Adds to *events.
uint64_t evaluate_atomic(const struct instruction *instruction, enum space space, unsigned meanings, uint64_t old,
                         uint64_t b, uint64_t c, unsigned *events);
