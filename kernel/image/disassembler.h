// Machine code into text, by NVIDIA's nvdisasm.
//
// A disassembly is a line with the address that nvdisasm gave the first instruction, then a line for each instruction.
#pragma once
#include "base/memory.h"

struct machine_code {
    const uint8_t *bytes;
    size_t size;
    const char *disassembly;
};

// Fills in each piece's disassembly. `machine` is nvdisasm's name for the architecture. Returns NULL, or why it failed.
const char *disassemble(struct arena *arena, const char *machine, struct machine_code *pieces, size_t count);
// The same for one piece, through the cache in the user's cache folder.
const char *disassemble_cached(struct arena *arena, const char *machine, struct machine_code *piece);
