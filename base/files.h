// Whole files, in memory.
#pragma once
#include <stddef.h>

struct image {
    const void *bytes;
    size_t size;
};

// These return NULL, or why the file cannot be read. Only regular files are.
const char *map_file(const char *path, struct image *file);
const char *map_descriptor(int descriptor, struct image *file);
void unmap_file(struct image file);
