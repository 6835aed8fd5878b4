#include "kernel/image/cubin.h"

#include <stdlib.h>
#include <string.h>

// An attribute is a format, a kind and a 16-bit value. In one format, that value is the size of what follows.
enum { FORMAT_SIZED = 4, ATTRIBUTE_BRANCH_TARGETS = 0x34, ATTRIBUTE_HEADER = 4 };
enum { ATTRIBUTE_BLOCK_SIZE = 0x10, ATTRIBUTE_CLUSTER_SIZE = 0x3d, ATTRIBUTE_GRID_OF_CLUSTERS = 0x5b };
enum { ATTRIBUTE_RELEASE = 0x37 };

const struct section *cubin_section(const struct cubin *cubin, uint32_t index)
{
    return elf_file_section(&cubin->file, index);
}

struct cubin_function *cubin_function(const struct cubin *cubin, const char *name)
{
    struct cubin_function *function = table_get(&cubin->functions, hash_text(name));
    return function && function->text ? function : NULL;
}

// The function whose section this is, when the name starts with the prefix.
static struct cubin_function *owner(struct cubin *cubin, const char *name, const char *prefix)
{
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return NULL;
    void **function = table_at(&cubin->functions, hash_text(name + strlen(prefix)));
    return *function ? *function : (*function = arena_allocate(&cubin->arena, 1, sizeof(struct cubin_function)));
}

static void index_section(struct cubin *cubin, uint32_t index)
{
    static const char constant[] = ".nv.constant";
    const struct section *section = cubin_section(cubin, index);
    const char *name = section->name;
    unsigned type = section->header.sh_type;
    struct cubin_function *function;
    if (type == SHT_SYMTAB) {
        cubin->symbols = index;
    } else if ((type == SHT_REL || type == SHT_RELA) && section->header.sh_info <= cubin->file.sections.count) {
        if (section->size)
            cubin->relocations[section->header.sh_info] = index;
    } else if ((function = owner(cubin, name, ".text."))) {
        function->text = index;
    } else if ((function = owner(cubin, name, ".nv.info."))) {
        function->attributes = index;
    } else if ((function = owner(cubin, name, ".nv.shared."))) {
        function->shared = index;
    } else if (!strncmp(name, constant, strlen(constant))) {
        unsigned bank = (unsigned)(name[strlen(constant)] - '0');
        if (bank >= CONSTANT_BANKS)
            return;
        function = owner(cubin, name + strlen(constant) + 1, ".");
        (function ? function->banks : cubin->banks)[bank] = index;
    }
}

struct cubin *cubin_open(const struct code *code)
{
    struct cubin *cubin = allocate(1, sizeof *cubin);
    cubin->code = *code;
    if (elf_file_open(&cubin->arena, code->bytes, code->size, &cubin->file))
        cubin->file.sections.count = 0;
    cubin->relocations = arena_allocate(&cubin->arena, cubin->file.sections.count + 1, sizeof *cubin->relocations);
    for (uint32_t index = 1; index <= cubin->file.sections.count; index++)
        index_section(cubin, index);
    cubin_read_lines(cubin);
    return cubin;
}

void cubin_close(struct cubin *cubin)
{
    free(cubin->file.sections.items);
    free(cubin->lines.items);
    table_release(&cubin->functions);
    arena_release(&cubin->arena);
    free(cubin);
}

bool cubin_symbol(const struct cubin *cubin, size_t index, struct cubin_symbol *symbol)
{
    const struct section *symbols = cubin_section(cubin, cubin->symbols);
    const struct section *names = cubin_section(cubin, symbols->header.sh_link);
    Elf64_Sym entry;
    if (index >= symbols->size / sizeof entry)
        return false;
    memcpy(&entry, symbols->bytes + index * sizeof entry, sizeof entry);
    bool named = entry.st_name < names->size && !names->bytes[names->size - 1];
    *symbol = (struct cubin_symbol){named ? (const char *)names->bytes + entry.st_name : "", entry.st_shndx,
                                    entry.st_value, entry.st_size, ELF64_ST_TYPE(entry.st_info)};
    return true;
}

bool cubin_relocation(const struct cubin *cubin, uint32_t section, size_t index, struct cubin_relocation *relocation)
{
    const struct section *list =
        cubin_section(cubin, section <= cubin->file.sections.count ? cubin->relocations[section] : 0);
    Elf64_Rela entry = {0};
    size_t size = list->header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    if (index >= list->size / size)
        return false;
    memcpy(&entry, list->bytes + index * size, size);
    *relocation = (struct cubin_relocation){entry.r_offset, (uint64_t)entry.r_addend,
                                            (uint32_t)ELF64_R_SYM(entry.r_info), (uint32_t)ELF64_R_TYPE(entry.r_info)};
    return true;
}

size_t cubin_branch_targets(const struct cubin *cubin, const struct cubin_function *function, uint32_t offset,
                            uint32_t *targets, size_t limit)
{
    const struct section *section = cubin_section(cubin, function->attributes);
    for (size_t at = 0, end; at + ATTRIBUTE_HEADER <= section->size; at = end) {
        const uint8_t *header = section->bytes + at;
        at += ATTRIBUTE_HEADER;
        end = MIN(section->size, at + (header[0] == FORMAT_SIZED ? header[2] + 256U * header[3] : 0));
        struct {
            uint32_t branch, unused, count;
        } entry;
        while (header[1] == ATTRIBUTE_BRANCH_TARGETS && at + sizeof entry <= end) {
            memcpy(&entry, section->bytes + at, sizeof entry);
            at += sizeof entry;
            if (entry.branch == offset && entry.count <= (end - at) / sizeof *targets) {
                memcpy(targets, section->bytes + at, MIN(entry.count, limit) * sizeof *targets);
                return entry.count;
            }
            at += entry.count * sizeof *targets;
        }
    }
    return 0;
}

struct cubin_shape cubin_shape(const struct cubin *cubin, const struct cubin_function *function)
{
    const struct section *section = cubin_section(cubin, function->attributes);
    struct cubin_shape shape = {0};
    for (size_t at = 0, end; at + ATTRIBUTE_HEADER <= section->size; at = end) {
        const uint8_t *header = section->bytes + at;
        at += ATTRIBUTE_HEADER;
        end = MIN(section->size, at + (header[0] == FORMAT_SIZED ? header[2] + 256U * header[3] : 0));
        shape.grid_of_clusters |= header[1] == ATTRIBUTE_GRID_OF_CLUSTERS;
        if (header[1] == ATTRIBUTE_RELEASE && end - at == sizeof shape.release)
            memcpy(&shape.release, section->bytes + at, end - at);
        if (end - at == sizeof shape.block &&
            (header[1] == ATTRIBUTE_BLOCK_SIZE || header[1] == ATTRIBUTE_CLUSTER_SIZE))
            memcpy(header[1] == ATTRIBUTE_BLOCK_SIZE ? shape.block : shape.cluster, section->bytes + at, end - at);
    }
    return shape;
}
