// Runs NVIDIA's nvdisasm. For one thread at a time.
#pragma once
#include "kernel/image/disassembler.h"

// Its path, or NULL.
const char *nvdisasm_find(struct arena *arena);
// What it prints for the pieces, laid end to end; the caller frees it. NULL when it did not start or end in time.
char *nvdisasm_run(const char *program, const char *machine, const struct machine_code *pieces, size_t count);
// The same, without the third of a second that it takes to start: processes are started ahead for the calls to come.
// NULL when none is waiting. The text may be only a complaint where the other call would succeed.
char *nvdisasm_run_early_starter(const char *program, const char *machine, const struct machine_code *piece);
// Reads to the end; the caller frees the text. NULL when the writer falls silent for `patience` milliseconds.
char *read_to_end(int descriptor, int patience);
