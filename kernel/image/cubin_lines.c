// A cubin's line table, through libdw.
#include "kernel/image/cubin.h"

#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

// Beyond this a site keeps the library's own line.
enum { MAX_INLINING = 256 };

// Every function starts at address 0 until it is loaded. In this copy, an address's high word is its section.
static char *relocated_copy(const struct cubin *cubin, uint32_t table)
{
    const struct section *section = cubin_section(cubin, table);
    char *copy = memcpy(allocate(cubin->code.size, 1), cubin->code.bytes, cubin->code.size);
    struct cubin_relocation relocation;
    struct cubin_symbol symbol;
    for (size_t i = 0; cubin_relocation(cubin, table, i, &relocation); i++) {
        if (!cubin_symbol(cubin, relocation.symbol, &symbol) || relocation.offset > section->size - sizeof(uint64_t))
            continue;
        uint64_t address = ((uint64_t)symbol.section << 32) + symbol.offset + relocation.addend;
        memcpy(copy + section->header.sh_offset + relocation.offset, &address, sizeof address);
    }
    return copy;
}

static struct location own_location(struct cubin *cubin, struct table *files, Dwarf_Line *line)
{
    const char *path = dwarf_linesrc(line, NULL, NULL);
    int number = 0;
    if (!path || dwarf_lineno(line, &number) != 0)
        return (struct location){0};
    void **file = table_at(files, hash_text(path));
    *file = *file ? *file : arena_text(&cubin->arena, path);
    return (struct location){*file, (uint32_t)number, 0, is_library_path(path)};
}

// The row of the call that this one was inlined at, or NULL. The table counts rows from the start of each function,
// which is row `first`, but libdw counts them from the start of the table.
static Dwarf_Line *caller_of(Dwarf_Lines *lines, size_t first, Dwarf_Line *line)
{
    const char *context = (char *)dwarf_linecontext(lines, line), *start = (char *)dwarf_onesrcline(lines, 0);
    const char *second = (char *)dwarf_onesrcline(lines, 1);
    return context && second ? dwarf_onesrcline(lines, first + (size_t)((context - start) / (second - start))) : NULL;
}

static void add_lines(struct cubin *cubin, struct table *files, Dwarf_Lines *lines, size_t count)
{
    struct cubin_line *latest = NULL;
    for (size_t i = 0, first = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        bool ends;
        if (dwarf_lineaddr(line, &address) != 0 || dwarf_lineendsequence(line, &ends) != 0 || ends) {
            first = i + 1;
            continue;
        }
        struct location location = own_location(cubin, files, line);
        for (unsigned depth = 0; location.in_library && depth < MAX_INLINING; depth++) {
            if (!(line = caller_of(lines, first, line)))
                break;
            struct location outer = own_location(cubin, files, line);
            location = outer.file && !outer.in_library ? outer : location;
        }
        // Of the rows for one address, the last is the innermost frame.
        struct cubin_line row = {(uint32_t)(address >> 32), (uint32_t)address, location};
        if (latest && latest->text == row.text && latest->offset == row.offset) {
            *latest = row;
            continue;
        }
        LIST_ADD(cubin->lines, row);
        latest = &cubin->lines.items[cubin->lines.count - 1];
    }
}

static int by_address(const void *first, const void *second)
{
    const struct cubin_line *a = first, *b = second;
    return a->text != b->text ? (a->text > b->text) - (a->text < b->text)
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

void cubin_read_lines(struct cubin *cubin)
{
    uint32_t table = (uint32_t)cubin->file.sections.count;
    while (table && strcmp(cubin_section(cubin, table)->name, ".debug_line") != 0)
        table--;
    if (cubin_section(cubin, table)->size < sizeof(uint64_t))
        return;
    char *copy = relocated_copy(cubin, table);
    Elf *elf = elf_memory(copy, cubin->code.size);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    struct table files = {0};
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;
    for (Dwarf_Off at = 0; dwarf && dwarf_next_lines(dwarf, at, &at, &unit, NULL, NULL, &lines, &count) == 0;)
        add_lines(cubin, &files, lines, count);
    if (cubin->lines.count)
        qsort(cubin->lines.items, cubin->lines.count, sizeof *cubin->lines.items, by_address);
    table_release(&files);
    dwarf_end(dwarf);
    elf_end(elf);
    free(copy);
}

struct location cubin_location(const struct cubin *cubin, uint32_t text, uint32_t offset)
{
    const struct cubin_line wanted = {.text = text, .offset = offset};
    size_t low = 0, high = cubin->lines.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (by_address(&cubin->lines.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && cubin->lines.items[low - 1].text == text ? cubin->lines.items[low - 1].location
                                                           : (struct location){0};
}
