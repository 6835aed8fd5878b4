// Writes the scan, which watches a kernel that has no scout from outside. It reads the memory behind the kernel's
// pointers before and after a launch, and tells where a NaN or an infinity is new.
#pragma once
#include "event/patterns.h"
#include "kernel/ir/kernel.h"

extern const struct value scan_patterns[SCAN_PATTERN_COUNT];

// PTX, which the caller frees.
char *scan_write(void);
// The patterns that would be news in this kernel's output: those of the types it computes in, but for the values that
// it has as constants or arguments. 0 for a kernel that does no floating-point arithmetic.
uint32_t scan_choose(const struct kernel *kernel, const uint8_t *parameters, size_t parameters_size);
bool scan_leaves_out_patterns(const struct kernel *kernel, const uint8_t *parameters, size_t parameters_size);

// The scan's own tests, for memory on the host: whether it looks for a value, and whether it would take the words
// around a match, which are so many bytes at most, for pairs of 16-bit floats.
enum { SCAN_NEIGHBOURHOOD = 256 };
bool scan_has_pattern(struct value value);
bool scan_finds_halves(const uint8_t *bytes, size_t size);
