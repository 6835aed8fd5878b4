// Most blocks of a launch take the same way through the code, with the same lanes and the same shared addresses. A
// script is what is left of one block's run without all that: later blocks of its group run only their own part.
#pragma once
#include "replay/machine/block.h"

// NULL where a script would not pay, or cannot be exact.
struct script *script_create(const struct plan *plan, uint64_t block_count);
void script_free(struct script *script);

// For a block that has not run yet. True when it is now over. Otherwise it is as it was, and may be recorded: for as
// long as block->recorded is set, each of its instructions has to pass through the calls below.
bool script_perform(struct script *script, struct block *block);
// Comes before the guard is looked at.
void script_note_control(struct script *script, struct block *block, const struct instruction *instruction);
// Runs the computation for the active lanes.
void script_note_computation(struct script *script, struct block *block, handler *run);
void script_note_end(struct script *script, struct block *block);
