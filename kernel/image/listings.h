// The user's cache of disassembled machine code. A file is named by its code's bytes, and any process may write one.
#pragma once
#include "kernel/image/disassembler.h"

// NULL when there is none, or it is damaged.
const char *listing_find(struct arena *arena, const char *machine, const struct machine_code *piece);
// Keeps the piece's disassembly if it can. The listings that were used longest ago make room.
void listing_keep(struct arena *arena, const char *machine, const struct machine_code *piece);
