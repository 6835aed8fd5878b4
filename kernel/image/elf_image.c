// Device code in ELF files: cubins, and the host binaries that carry fatbins or GCC's offloaded PTX.
#include "kernel/image/containers.h"
#include "kernel/image/elf_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SYMBOL_IS_KERNEL = 0x10, FIRST_ABI_WITH_SHIFTED_ARCHITECTURE = 8 };

bool is_elf(const void *bytes, size_t size)
{
    return size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
}

bool is_cubin(const void *bytes, size_t size)
{
    Elf64_Ehdr header;
    if (!is_elf(bytes, size) || size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    return header.e_machine == EM_CUDA;
}

static const char *list_sections(struct arena *arena, Elf *elf, const uint8_t *bytes, size_t size,
                                 struct elf_file *file)
{
    size_t names;
    if (!elf || !gelf_getehdr(elf, &file->header) || elf_getshdrstrndx(elf, &names) != 0)
        return arena_format(arena, "the ELF file is damaged: %s", elf_errmsg(-1));
    if (file->header.e_shoff && !elf_nextscn(elf, NULL))
        return "the ELF file is truncated: its section table is missing";
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each));) {
        struct section section = {0};
        if (gelf_getshdr(each, &section.header))
            section.name = arena_text(arena, elf_strptr(elf, names, section.header.sh_name));
        if (!section.name)
            return "the ELF file is damaged: a section has no name";
        // A cubin has section types of its own that take no room in the file. The first, for attributes, does.
        if (section.header.sh_type != SHT_NOBITS && section.header.sh_type <= SHT_LOPROC) {
            if (section.header.sh_offset > size || section.header.sh_size > size - section.header.sh_offset)
                return "the ELF file is truncated: a section runs past its end";
            section.bytes = bytes + section.header.sh_offset;
            section.size = section.header.sh_size;
        }
        LIST_ADD(file->sections, section);
    }
    return NULL;
}

const char *elf_file_open(struct arena *arena, const void *bytes, size_t size, struct elf_file *file)
{
    *file = (struct elf_file){0};
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)bytes, size);
    const char *problem = list_sections(arena, elf, bytes, size, file);
    elf_end(elf);
    return problem;
}

// The section holds the PTX with a NUL for each line's end.
static struct code debugger_ptx(struct arena *arena, const struct section *section)
{
    char *text = allocate(section->size, 1);
    for (size_t i = 0; i < section->size; i++)
        text[i] = (char)(section->bytes[i] ? section->bytes[i] : '\n');
    struct code code = ptx_code(arena, text, section->size);
    code.from_cubin = true;
    free(text);
    return code;
}

// The older ABI has it in the header's flags. The newer has one note with the PTX's target, and one with the tools'
// options.
static void read_source_target(const struct elf_file *file, struct code *cubin)
{
    enum { SOURCE_SHIFT = 16, FLAG_SPECIFIC = 0x800, SOURCE_IN_NOTE = 26 };
    static const char option[] = "-arch sm_";
    if (file->header.e_ident[EI_ABIVERSION] < FIRST_ABI_WITH_SHIFTED_ARCHITECTURE) {
        cubin->source_architecture = file->header.e_flags >> SOURCE_SHIFT & UINT8_MAX;
        cubin->specific = file->header.e_flags & FLAG_SPECIFIC;
        return;
    }
    LIST_EACH(section, file->sections) {
        if (!strcmp(section->name, ".note.nv.cuinfo") && section->size > SOURCE_IN_NOTE)
            cubin->source_architecture = section->bytes[SOURCE_IN_NOTE];
        if (strcmp(section->name, ".note.nv.tkinfo") != 0 || !section->size)
            continue;
        const uint8_t *end = section->bytes + section->size,
                      *at = memmem(section->bytes, section->size, option, strlen(option));
        for (at = at ? at + strlen(option) : end; at < end && isdigit(*at);)
            at++;
        cubin->specific = at < end && (*at == 'a' || *at == 'f');
    }
}

const char *cubin_find_code(struct arena *arena, const void *bytes, size_t size, code_list *found)
{
    if (!is_cubin(bytes, size))
        return "the cubin is damaged: it has no CUDA ELF header";
    struct elf_file file;
    const char *problem = elf_file_open(arena, bytes, size, &file);
    if (!problem) {
        unsigned shift = file.header.e_ident[EI_ABIVERSION] >= FIRST_ABI_WITH_SHIFTED_ARCHITECTURE ? 8 : 0;
        struct code cubin = {CODE_SASS, file.header.e_flags >> shift & UINT8_MAX, bytes, .size = size};
        read_source_target(&file, &cubin);
        LIST_ADD(*found, cubin);
        LIST_EACH(section, file.sections)
            if (section->size && strncmp(section->name, ".nv_debug_ptx_txt", strlen(".nv_debug_ptx_txt")) == 0)
                LIST_ADD(*found, debugger_ptx(arena, section));
    }
    free(file.sections.items);
    return problem;
}

static void list_kernels(struct arena *arena, const struct section *symbols, const struct section *strings,
                         name_list *names)
{
    for (size_t i = 0; i < symbols->size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols->bytes + i * sizeof symbol, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & SYMBOL_IS_KERNEL) ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_name >= strings->size)
            continue;
        const char *name = (const char *)strings->bytes + symbol.st_name;
        LIST_ADD(*names, arena_copy(arena, name, strnlen(name, strings->size - symbol.st_name)));
    }
}

const char *cubin_kernel_names(struct arena *arena, const struct code *cubin, name_list *names)
{
    struct elf_file file;
    const char *problem = elf_file_open(arena, cubin->bytes, cubin->size, &file);
    if (!problem)
        LIST_EACH(section, file.sections)
            if (section->header.sh_type == SHT_SYMTAB && section->header.sh_link - 1 < file.sections.count)
                list_kernels(arena, section, &file.sections.items[section->header.sh_link - 1], names);
    free(file.sections.items);
    return problem;
}

// GCC keeps each PTX unit as a C string, and links them all when the program starts.
static void find_gcc_units(struct arena *arena, const struct section *section, code_list *units)
{
    static const char opening[] = "// BEGIN PREAMBLE\n.version";
    const char *at = (const char *)section->bytes, *end = at + section->size;
    while (at < end && (at = memmem(at, (size_t)(end - at), opening, strlen(opening)))) {
        struct code unit = ptx_code(arena, at, (size_t)(end - at));
        LIST_ADD(*units, unit);
        at += unit.size;
    }
}

// Objects built with -rdc are linked into one module.
static const char *find_relocatable(struct arena *arena, const struct section *section, unsigned architecture,
                                    code_list *linked)
{
    code_groups objects = {0};
    const char *problem = fatbin_find_code(arena, section->bytes, section->size, architecture, &objects);
    LIST_EACH(object, objects)
        LIST_EACH(code, *object)
            LIST_ADD(*linked, *code);
    code_groups_release(&objects);
    return problem;
}

const char *host_binary_find_code(struct arena *arena, const void *bytes, size_t size, unsigned architecture,
                                  code_groups *groups)
{
    struct elf_file file;
    const char *problem = elf_file_open(arena, bytes, size, &file);
    code_list linked = {0};
    LIST_EACH(section, file.sections) {
        if (problem || !section->size)
            continue;
        if (strcmp(section->name, "__nv_relfatbin") == 0)
            problem = find_relocatable(arena, section, architecture, &linked);
        else if (strcmp(section->name, ".rodata") == 0)
            find_gcc_units(arena, section, &linked);
    }
    LIST_ADD(*groups, linked);
    LIST_EACH(section, file.sections)
        if (!problem && section->size && strcmp(section->name, ".nv_fatbin") == 0)
            problem = fatbin_find_code(arena, section->bytes, section->size, architecture, groups);
    free(file.sections.items);
    return problem;
}
