// The two kinds that explain a difference from the GPU. The verdict calls them.
#pragma once
#include "blame/doubts/doubts.h"
#include "blame/judge.h"
#include "check/kinds.h"

enum side {
    SIDE_EITHER,     // the replayed code is all there is, or its machine code does not tell
    SIDE_ASSEMBLER,  // the GPU did as the machine code says
    SIDE_HARDWARE,   // it did not
    SIDE_UNCONFIRMED // the machine code that ran cannot be replayed
};

// For a launch that differs from its PTX: replays the machine code that ran.
enum side side_at_fault(struct trial *trial);
void report_wrong_result(struct trial *trial, const struct comparison *comparison, const struct changes *mismatches,
                         enum side side);
// Reports a conflict that changes an output in another schedule, or did on the GPU.
void check_race(struct trial *trial, const struct scope *scope, const struct conflicts *conflicts,
                const struct taint *taint, const struct comparison *comparison);
