// cudaGraphSetConditional(). As on a GPU, a handle is an index into a table of the running executable graph, and a
// kernel that runs outside such a graph faults.
#pragma once
#include "kernel/image/image.h"

// Gives PTX that declares the function a definition of it. The new text is in the arena.
void conditions_define(struct arena *arena, struct code *code);
// For the kernel that is about to run, or to go on. The table may be NULL.
void conditions_choose(uint32_t *table);
