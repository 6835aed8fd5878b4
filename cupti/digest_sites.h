// A site is a place in the program with the kernel and shape that it launches, or the transfer that it makes. The
// engine hears of each once, and gives it a number.
#pragma once
#include "cupti/calls.h"
#include "cupti/known.h"
#include "interpose/work.h"

struct digest_site {
    uint64_t key;
    uint32_t number;
    enum sketch_format format;
    uint32_t variable_count, output_count;
    struct allocation variables[PLAN_VARIABLES];
    struct tensor outputs[]; // see struct digest_board
};

// The kernel is NULL for a transfer. NULL when there are too many sites, or no memory or engine.
const struct digest_site *site_of_call(const struct call *call, enum deed deed, const struct known_kernel *kernel,
                                       const struct wire_shape *shape, const struct torch_place *place);
struct turn_at_site site_take_turn(const struct digest_site *site);
bool is_wanted(struct turn_at_site launch);
