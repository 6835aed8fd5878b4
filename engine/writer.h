// Writes a capture that holds everything its events refer to, and no code that their GPU would not use.
#pragma once
#include "base/table.h"
#include "capture/file.h"

struct capture_writer {
    FILE *file;
    struct table devices, modules; // those written so far
};

struct capture_writer writer_start(FILE *file, struct run_facts run);
// Writes them unless they have been. The module may be NULL.
void writer_introduce(struct capture_writer *writer, const struct device *device, const struct module *module);
// For a module's record that is kept elsewhere, and copied in. The second is true once for each key.
void writer_write_module(FILE *file, const struct module *module, unsigned architecture);
bool writer_lacks_module(struct capture_writer *writer, uint64_t key);
void writer_add(struct capture_writer *writer, struct record record);
// Leaves the file open.
void writer_finish(struct capture_writer *writer);
