// The GPU's clock, which counts the host's nanoseconds. Replay's own clock races, so PTX is made to read this one from
// memory. It stands still while a kernel runs, and catches up whenever one starts or waits.
#pragma once
#include "kernel/image/image.h"

// Leaves machine code as it is. The new text lives in the arena.
void clock_redirect(struct arena *arena, struct code *code);
void clock_catch_up(void);
