// Separate compilation leaves each function in a section of its own, and the loader patches their addresses in. Replay
// lays those that a kernel can reach behind it, and reads the patches from their relocations.
#include "kernel/sass/lowering.h"

#include <string.h>

enum { RELOCATES_LOW_WORD = 0x38, RELOCATES_HIGH_WORD = 0x39, RELOCATES_CALL = 0x4b };
// The disassembler takes seconds for this much, and a library's table of functions can lead to far more.
enum { MOST_LINKED_BYTES = 1 << 20 };

const struct piece *sass_piece_of(const struct lowering *lowering, uint32_t text)
{
    LIST_EACH(piece, lowering->pieces)
        if (piece->function->text == text)
            return piece;
    return NULL;
}

const struct piece *sass_piece_at(const struct lowering *lowering, uint32_t offset)
{
    const struct piece *piece = lowering->pieces.items + lowering->pieces.count - 1;
    while (piece->start > offset)
        piece--;
    return piece;
}

static uint32_t size_of_text(const struct cubin *cubin, uint32_t text)
{
    return (uint32_t)MIN(cubin_section(cubin, text)->size / SASS_BYTES, MAX_SITES) * SASS_BYTES;
}

// False for a variable, and for a function of the driver's.
static bool find_function(const struct lowering *lowering, struct cubin_relocation relocation,
                          struct cubin_symbol *symbol)
{
    const struct cubin_function *function =
        cubin_symbol(lowering->cubin, relocation.symbol, symbol) ? cubin_function(lowering->cubin, symbol->name) : NULL;
    return function && symbol->type == STT_FUNC && function->text == symbol->section && !symbol->offset;
}

static void add_piece(struct lowering *lowering, struct cubin_symbol symbol)
{
    uint32_t size = size_of_text(lowering->cubin, symbol.section);
    if (sass_piece_of(lowering, symbol.section) || !size || lowering->size > MOST_LINKED_BYTES)
        return;
    LIST_ADD(lowering->pieces,
             (struct piece){cubin_function(lowering->cubin, symbol.name), symbol.name, lowering->size, size});
    lowering->size += size;
}

static bool find_variable(const struct cubin *cubin, uint32_t section, uint64_t offset, struct function_slot *slot)
{
    for (slot->variable = 0; cubin_symbol(cubin, slot->variable, &slot->symbol); slot->variable++)
        if (slot->symbol.section == section && slot->symbol.type != STT_SECTION &&
            (slot->offset = offset - slot->symbol.offset) < slot->symbol.size)
            return true;
    return false;
}

// An address that code takes may be stored anywhere, over a table too, so then no table tells which function it is.
static void add_functions_in_tables(struct lowering *lowering)
{
    const struct cubin *cubin = lowering->cubin;
    struct cubin_relocation relocation;
    struct cubin_symbol function;
    struct function_slot slot;
    for (uint32_t section = 1; section <= cubin->file.sections.count; section++) {
        uint64_t flags = cubin_section(cubin, section)->header.sh_flags;
        for (size_t i = 0; flags & SHF_ALLOC && cubin_relocation(cubin, section, i, &relocation); i++) {
            if (relocation.addend || relocation.type == RELOCATES_CALL ||
                !find_function(lowering, relocation, &function))
                continue;
            if (flags & SHF_EXECINSTR || !find_variable(cubin, section, relocation.offset, &slot)) {
                lowering->slots.count = 0;
                return;
            }
            slot.function = function;
            LIST_ADD(lowering->slots, slot);
        }
    }
    LIST_EACH(each, lowering->slots)
        add_piece(lowering, each->function);
}

// Every call is given its return address, and only a direct one names its callee. Returns whether there are others.
static bool add_callees(struct lowering *lowering, uint32_t text)
{
    struct cubin_relocation relocation;
    struct cubin_symbol symbol;
    size_t direct = 0, returns = 0;
    for (size_t i = 0; cubin_relocation(lowering->cubin, text, i, &relocation); i++) {
        bool is_function = find_function(lowering, relocation, &symbol);
        direct += relocation.type == RELOCATES_CALL;
        returns += relocation.type == RELOCATES_LOW_WORD && is_function && relocation.addend;
        if (relocation.type == RELOCATES_CALL && is_function)
            add_piece(lowering, symbol);
    }
    return returns > direct;
}

const uint8_t *sass_link(struct lowering *lowering, bool alone)
{
    const struct cubin *cubin = lowering->cubin;
    lowering->size = size_of_text(cubin, lowering->function->text);
    lowering->pieces.count = lowering->slots.count = 0;
    LIST_ADD(lowering->pieces, (struct piece){lowering->function, lowering->kernel->name, 0, lowering->size});
    bool has_tables = false;
    for (size_t i = 0; i < lowering->pieces.count && !alone; i++) {
        if (!add_callees(lowering, lowering->pieces.items[i].function->text) || has_tables)
            continue;
        has_tables = true;
        add_functions_in_tables(lowering);
    }
    if (lowering->size > MOST_LINKED_BYTES) {
        lowering->pieces.count = 1;
        lowering->size = lowering->pieces.items->size;
    }
    if (lowering->pieces.count == 1)
        return cubin_section(cubin, lowering->function->text)->bytes;
    uint8_t *bytes = arena_allocate(&lowering->arena, lowering->size, 1);
    LIST_EACH(piece, lowering->pieces)
        memcpy(bytes + piece->start, cubin_section(cubin, piece->function->text)->bytes, piece->size);
    return bytes;
}

bool sass_take_callee(struct lowering *lowering, struct cubin_symbol *callee)
{
    struct cubin_relocation *relocation = &lowering->relocation;
    bool is_direct = relocation->type == RELOCATES_CALL && cubin_symbol(lowering->cubin, relocation->symbol, callee);
    if (is_direct)
        *relocation = (struct cubin_relocation){0};
    return is_direct;
}

bool sass_lower_patched_move(struct lowering *lowering)
{
    struct cubin_relocation relocation = lowering->relocation;
    bool is_low = relocation.type == RELOCATES_LOW_WORD;
    if ((!is_low && relocation.type != RELOCATES_HIGH_WORD) ||
        (strcmp(lowering->line.opcode, "MOV") != 0 && strcmp(lowering->line.opcode, "UMOV") != 0))
        return false;
    struct cubin_symbol symbol = {0};
    const struct piece *piece = find_function(lowering, relocation, &symbol) && relocation.addend
                                    ? sass_piece_of(lowering, symbol.section)
                                    : NULL;
    if (!piece && (symbol.type == STT_FUNC || !symbol.section))
        return false;
    struct operand address =
        piece ? sass_constant(lowering, (uint32_t)(piece->start + relocation.addend))
              : COMPUTE(lowering, ADD, TYPE_U64, sass_address_of(lowering, relocation.symbol, symbol),
                        sass_constant(lowering, relocation.addend));
    sass_set(lowering, sass_target(lowering, SASS_REGISTER), is_low ? low_word(address) : high_word(address));
    sass_next(lowering, SASS_NUMBER);
    lowering->relocation = (struct cubin_relocation){0};
    return true;
}
