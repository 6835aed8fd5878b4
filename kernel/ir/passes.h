// What the passes share, and the passes that kernel/program.c runs, in their order.
#pragma once
#include "kernel/ir/kernel.h"

// How often each cell is written and read, and where it is written last.
struct usage {
    uint32_t writes, reads, writer;
};

#define LIMIT_ORIGIN "some values were not followed back to where they are made"

enum { READ_CELLS = 1 + 2 * MAX_SOURCES, ALL_CELLS = READ_CELLS + 2 * MAX_RESULTS };

// The cells that an instruction reads, from its guard on, then those that it writes.
cell *cell_at(struct instruction *instruction, unsigned index);
bool instruction_reads(const struct instruction *instruction, cell name);
bool instruction_writes(const struct instruction *instruction, cell wanted);
// One entry for each cell; the caller frees it.
struct usage *count_usage(const struct kernel *kernel);
// The site whose result `site` reads in this cell, when only one can be; else NO_SITE. Needs `leads`.
uint32_t reaching_writer(struct kernel *kernel, const struct usage *usage, uint32_t site, cell read);
// The same, looking back through moves. Both set the kernel's `limit` when they give up.
uint32_t origin_of(struct kernel *kernel, const struct usage *usage, uint32_t site, cell read);
// Whether some lane may go on at the next site.
bool falls_through(const struct instruction *instruction);
// Sets `leads`.
void mark_blocks(struct kernel *kernel);
// Makes every branch, call and entry go to instead[site] in place of `site`.
void redirect_sites(struct kernel *kernel, const uint32_t *instead);
// Keeps the listed sites in the listed order, and renumbers everything that refers to one.
void reorder_sites(struct kernel *kernel, const uint32_t *order, size_t count);

// Fills `routines` and each site's `routine`. Sites are still in the front end's order, with its cells.
void find_routines(struct kernel *kernel);
void mark_explicit_tests(struct kernel *kernel);
void infer_tensor_types(struct kernel *kernel);
void infer_formats(struct kernel *kernel);
void infer_bulk_formats(struct kernel *kernel);
// Sets APPROXIMATION_FOLDED.
void mark_folded_approximations(struct kernel *kernel);
void find_fusions(struct kernel *kernel);
// Orders blocks so that always running the lowest waiting site brings lanes back together. Drops unreachable code.
void lay_out_blocks(struct kernel *kernel);
// Sets `rejoin`.
void find_rejoins(struct kernel *kernel);
// Lets short-lived values share cells, so that a block's registers stay in the cache, and sets FLAG_TEMPORARY.
void pack_cells(struct kernel *kernel);
