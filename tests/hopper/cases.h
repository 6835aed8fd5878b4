// The kernels that hold replay of Hopper's asynchronous instructions to a GPU. Each block has an input of its own.
//
// A kernel starts with the block's `words` in %w0-15, its `image` in shared memory at %s, four mbarriers' room at %bar,
// %in and %out at the block's input and output, and %t the thread. It may use %r0-15, %d0-3, %h0-2 and %p0-3.
#pragma once
#include "base/memory.h"
#include "ieee/type.h"
#include "tests/support/tensor_maps.h"

enum { CASE_THREADS = 128, CASE_WORDS = 32, IMAGE_BYTES = 16 << 10 };

struct case_input {
    uint32_t words[CASE_WORDS], map[MAP_WORDS];
    uint8_t image[IMAGE_BYTES], more[];
};

struct hopper_case {
    const char *name, *group; // results are counted by group
    const char *body;
    unsigned cluster;      // blocks, or 0
    unsigned more, output; // bytes for each block
    unsigned result_size;  // in bytes
    unsigned live_blocks;  // against a GPU
    void (*fill)(const struct hopper_case *which, struct case_input *input, uint64_t *seed);
    const void *details;
};

struct cases {
    struct arena arena;
    LIST(struct hopper_case) list;
};

void add_products(struct cases *cases);
void add_copies(struct cases *cases);
void add_signals(struct cases *cases);

// PTX in which the threads copy `size` bytes between two places, each a space and a register, and then meet.
const char *case_copy(struct arena *arena, const char *to_space, const char *to, const char *from_space,
                      const char *from, unsigned size);
// PTX that waits for phase 0 of the first mbarrier, but not for ever, and leaves in %p1 whether it ended.
extern const char case_wait[];

// values.c
enum spread {
    SPREAD_NEAR,
    SPREAD_WIDE,
    SPREAD_ALL,
    SPREAD_TINY,
    SPREAD_ROOT_OF_TINY,
    SPREAD_HUGE,
    SPREAD_ROOT_OF_HUGE,
    SPREAD_SPECIAL,
    SPREAD_ZEROS,
    SPREAD_POWERS
};
void fill_values(void *bytes, size_t size, enum type type, enum spread spread, uint64_t *seed);
// A map that the driver accepts, for a tensor of at most `room` bytes, and a box that fits half an image.
struct map_request random_map(unsigned rank, bool im2col, bool loads, enum map_type type, size_t room, uint64_t *seed);
