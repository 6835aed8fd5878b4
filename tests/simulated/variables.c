// A module's global and constant variables, from its PTX or else from its cubin.
#include "kernel/image/cubin.h"
#include "kernel/ptx/unit.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/modules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STT_CUDA_OBJECT = 13 };
static const char LISTING_KERNEL[] = "simulated_variables";

// The real driver does not locate string literals. Replay finds their bytes in the code.
static bool is_hidden(const char *name)
{
    return *name == '$';
}

const struct variable *variable_named(const struct loaded *loaded, const char *name)
{
    LIST_EACH(variable, loaded->variables)
        if (!is_hidden(name) && strcmp(variable->name, name) == 0)
            return variable;
    return NULL;
}

// Returns its address, or 0.
static uint64_t place(struct loaded *loaded, const char *name, const uint8_t *initial, size_t size)
{
    const struct variable *known = variable_named(loaded, name);
    if (known)
        return known->address;
    uint64_t address = memory_allocate(MAX(size, 1), MEMORY_VARIABLE);
    if (!address)
        return 0;
    if (initial)
        memcpy((void *)address, initial, size);
    else
        memset((void *)address, 0, size);
    LIST_ADD(loaded->variables, (struct variable){arena_text(&loaded->arena, name), address, size});
    if (!is_hidden(name))
        snapshot_put_symbol(loaded->addresses, name, address);
    return address;
}

// A function's address only has to differ from the others': replay learns it from the table that holds it.
static uint64_t function_address(const char *name)
{
    return hash_text(name) >> 24;
}

static bool place_symbols(struct loaded *loaded, const struct kernel *kernel)
{
    uint64_t *addresses = allocate(kernel->symbols.count, sizeof *addresses);
    bool placed = true;
    for (size_t i = 0; placed && i < kernel->symbols.count; i++) {
        const struct symbol *symbol = &kernel->symbols.items[i];
        addresses[i] =
            symbol->size ? place(loaded, symbol->name, symbol->initial, symbol->size) : function_address(symbol->name);
        placed = addresses[i];
    }
    for (size_t i = 0; placed && i < kernel->symbols.count; i++) {
        const struct symbol *symbol = &kernel->symbols.items[i];
        for (size_t each = 0; each < symbol->relocation_count; each++) {
            const struct relocation *relocation = &symbol->relocations[each];
            uint64_t value;
            memcpy(&value, symbol->initial + relocation->offset, sizeof value);
            value += addresses[relocation->symbol];
            memcpy((void *)(addresses[i] + relocation->offset), &value, sizeof value);
        }
    }
    free(addresses);
    return placed;
}

// The parser reads only the variables that a kernel uses, so each unit gets a kernel that uses all of its own.
static struct code with_listing_kernel(struct arena *arena, struct code code, const struct unit *unit, size_t number)
{
    char *body = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&body, &size);
    TABLE_EACH(entry, unit->definitions) {
        const struct definition *definition = entry->value;
        if (definition->declaration.storage == STORAGE_GLOBAL && !definition->is_external &&
            !is_hidden(definition->name))
            fprintf(stream, "mov.u64 address, %s;\n", definition->name);
    }
    fclose(stream);
    code.bytes = arena_format(arena, "%s\n.entry %s%zu()\n{\n.reg .u64 address;\n%sret;\n}\n", code.bytes,
                              LISTING_KERNEL, number, body);
    code.size = strlen(code.bytes);
    free(body);
    return code;
}

static bool place_from_ptx(struct loaded *loaded)
{
    struct arena arena = {0};
    struct code *units = arena_allocate(&arena, loaded->code.count, sizeof *units);
    size_t count = 0;
    LIST_EACH(code, loaded->code)
        if (code->kind == CODE_PTX) {
            units[count] = with_listing_kernel(&arena, *code, loaded->program->units.items[count], count);
            count++;
        }
    struct program *program = program_open(units, count);
    bool placed = true;
    for (size_t i = 0; placed && i < count; i++) {
        struct kernel *kernel = program_kernel(program, arena_format(&arena, "%s%zu", LISTING_KERNEL, i));
        placed = place_symbols(loaded, kernel);
        kernel_free(kernel);
    }
    program_close(program);
    arena_release(&arena);
    return placed;
}

// Any number will do for a function's address. Those of variables are not filled in.
static void fill_in_functions(const struct cubin *cubin, struct cubin_symbol variable, uint64_t address)
{
    struct cubin_relocation relocation;
    struct cubin_symbol target;
    for (size_t i = 0; cubin_relocation(cubin, variable.section, i, &relocation); i++)
        if (relocation.offset - variable.offset < variable.size && cubin_symbol(cubin, relocation.symbol, &target) &&
            target.type == STT_FUNC)
            memcpy((void *)(address + relocation.offset - variable.offset), &(uint64_t){hash_text(target.name)},
                   sizeof(uint64_t));
}

static bool place_from_cubin(struct loaded *loaded, const struct cubin *cubin)
{
    struct cubin_symbol symbol;
    for (size_t i = 0; cubin_symbol(cubin, i, &symbol); i++) {
        const struct section *section = cubin_section(cubin, symbol.section);
        bool in_memory = strstr(section->name, ".nv.global") == section->name ||
                         (symbol.section && symbol.section == cubin->banks[3]);
        if (!in_memory || !symbol.size || (symbol.type != STT_OBJECT && symbol.type != STT_CUDA_OBJECT))
            continue;
        bool has_bytes = section->bytes && symbol.offset + symbol.size <= section->size;
        uint64_t address = place(loaded, symbol.name, has_bytes ? section->bytes + symbol.offset : NULL, symbol.size);
        if (!address)
            return false;
        fill_in_functions(cubin, symbol, address);
    }
    return true;
}

bool variables_create(struct loaded *loaded)
{
    if (loaded->program->units.count)
        return place_from_ptx(loaded);
    LIST_EACH(cubin, loaded->program->cubins)
        if (!place_from_cubin(loaded, *cubin))
            return false;
    return true;
}
