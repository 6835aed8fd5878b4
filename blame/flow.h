// Follows marked values through a launch: replays it with their reference values in their place, and marks what moves.
#pragma once
#include "blame/judge.h"

// The elements of one finding that memory held when the launch began, on pages that it touched.
struct inputs {
    LIST(struct input_element {
        uint64_t address;
        const struct mark *mark;
    })
    elements;
    const struct trail *trail; // the latest of theirs
    struct memory memory;      // with their reference values
};

// The rule behind a finding, which holds in later launches too.
typedef void later_rule(struct trial *trial, const struct chain *chain, struct replay_request request,
                        struct replay *replay);

// For each finding whose values the launch may have read.
void follow_marks(struct trial *trial);
struct inputs inputs_of(const struct trial *trial, const struct chain *chain);
void put_input(const struct trial *trial, struct memory *memory, uint64_t address, struct value value);
// Releases the inputs. The rule may be NULL.
struct result follow_values(struct trial *trial, struct chain *chain, struct inputs *inputs, later_rule *rule);
