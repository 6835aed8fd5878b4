// What a cubin says about its kernels, apart from their instructions. Damaged parts read as absent.
#pragma once
#include "base/table.h"
#include "kernel/image/elf_file.h"
#include "kernel/image/image.h"
#include "kernel/ir/kernel.h"

enum { CONSTANT_BANKS = 5, SASS_BYTES = 16 };

// A .text section, and the sections that belong to it, by ELF index. 0 is none.
struct cubin_function {
    uint32_t text, attributes, shared, banks[CONSTANT_BANKS];
    const char *disassembly; // when the whole cubin was disassembled at once
};

struct cubin_line {
    uint32_t text, offset;
    struct location location;
};

struct cubin {
    struct code code;
    struct elf_file file;
    struct table functions; // by name
    uint32_t symbols, banks[CONSTANT_BANKS];
    uint32_t *relocations;         // for each section, the one that relocates it
    LIST(struct cubin_line) lines; // ascending
    const char *problem;           // why it could not be disassembled at once
    struct arena arena;
};

struct cubin_symbol {
    const char *name;
    uint32_t section; // 0 when another module defines it
    uint64_t offset, size;
    unsigned type; // STT_FUNC, STT_OBJECT...
};

struct cubin_relocation {
    uint64_t offset, addend;
    uint32_t symbol, type;
};

struct cubin *cubin_open(const struct code *code);
void cubin_close(struct cubin *cubin);

// NULL when the cubin has no code by this name.
struct cubin_function *cubin_function(const struct cubin *cubin, const char *name);
const struct section *cubin_section(const struct cubin *cubin, uint32_t index);
// These two are false past the last one.
bool cubin_symbol(const struct cubin *cubin, size_t index, struct cubin_symbol *symbol);
bool cubin_relocation(const struct cubin *cubin, uint32_t section, size_t index, struct cubin_relocation *relocation);

// Where the indirect branch at this offset can go. Returns how many targets there are, and copies at most `limit`.
size_t cubin_branch_targets(const struct cubin *cubin, const struct cubin_function *function, uint32_t offset,
                            uint32_t *targets, size_t limit);

struct cubin_shape {
    uint32_t block[3], cluster[3]; // that the function requires, or zeros
    bool grid_of_clusters;         // a launch's grid counts clusters, and not blocks
    uint32_t release;              // of the assembler: 126 for CUDA 12.6, or 0
};

struct cubin_shape cubin_shape(const struct cubin *cubin, const struct cubin_function *function);

// cubin_lines.c
void cubin_read_lines(struct cubin *cubin);
struct location cubin_location(const struct cubin *cubin, uint32_t text, uint32_t offset);
