// The sections of an ELF file in memory.
#pragma once
#include "base/memory.h"

#include <gelf.h>

struct section {
    const char *name;
    const uint8_t *bytes; // NULL when it takes no room in the file
    size_t size;          // of `bytes`
    GElf_Shdr header;
};

struct elf_file {
    GElf_Ehdr header;
    LIST(struct section) sections; // by ELF index, less one
};

// NULL, or why the file is refused. The caller frees the list of sections, also after a refusal.
const char *elf_file_open(struct arena *arena, const void *bytes, size_t size, struct elf_file *file);

// An empty section for an index that the file does not have.
static inline const struct section *elf_file_section(const struct elf_file *file, size_t index)
{
    static const struct section none = {.name = ""};
    return index - 1 < file->sections.count ? &file->sections.items[index - 1] : &none;
}
