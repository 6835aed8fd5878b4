// Which writes a read may see. A register of machine code, or a variable of PTX, is written in many places.
#pragma once
#include "kernel/ir/passes.h"

// More are left out, which can only keep a call from being recognised.
enum { MAX_WRITERS = 32 };

struct reaching;

// The kernel's blocks must be marked. The result lives in the arena.
struct reaching *reaching_create(const struct kernel *kernel, struct arena *arena);
// In order. Returns how many.
uint32_t reaching_writers(struct reaching *reaching, uint32_t site, cell read, uint32_t writers[MAX_WRITERS]);
