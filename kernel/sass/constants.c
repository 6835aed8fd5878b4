// What machine code reads from constant banks and special registers: arguments, variables and the launch's shape.
#include "kernel/ir/spellings.h"
#include "kernel/sass/lowering.h"

#include <string.h>

enum { BANK_LAUNCH = 0, BANK_VARIABLES = 3, BANK_ADDRESSES = 4, MAX_BANK_VARIABLES = 64 };
// In bank 0, on every architecture that replay knows.
enum {
    BLOCK_SIZE = 0,
    GRID_SIZE = 0xc,
    SHARED_WINDOW = 0x18,
    LOCAL_WINDOW = 0x20,
    STACK_TOP = 0x28,
    DYNAMIC_SHARED = 0x2c
};

// Where there are clusters (tests/hopper: cluster registers).
enum { BANK_WINDOW = 0xc0, PARAMETER_WINDOW = 0x198 }; // the generic addresses of the bank and of its parameters
static const struct cluster_word {
    uint32_t offset;
    enum special special;
} cluster_words[] = {{0x140, SPECIAL_HAS_CLUSTERS},
                     {0x144, SPECIAL_CLUSTER_SIZE},
                     {0x150, SPECIAL_CLUSTER_SHARE},
                     {0x15c, SPECIAL_CLUSTER_COUNT},
                     {0x188, SPECIAL_CLUSTER_BLOCKS}};

static struct operand special(struct lowering *lowering, unsigned which)
{
    return sass_value(lowering, (struct instruction){.op = OP_SPECIAL, .type = TYPE_U32, .mode = (uint8_t)which});
}

static struct operand window(struct lowering *lowering, enum window which)
{
    return sass_value(lowering, (struct instruction){.op = OP_MOVE,
                                                     .type = TYPE_U32,
                                                     .flags = FLAG_LAYOUT,
                                                     .sources = {sass_constant(lowering, which)}});
}

static struct operand launch_word(struct lowering *lowering, uint64_t offset)
{
    const struct target *target = &lowering->target;
    if (offset < SHARED_WINDOW && offset % 4 == 0)
        return special(lowering,
                       (offset < GRID_SIZE ? SPECIAL_BLOCK_SIZE : SPECIAL_GRID_SIZE) + (unsigned)offset / 4 % 3);
    if (offset == SHARED_WINDOW || offset == LOCAL_WINDOW || offset == target->descriptor ||
        offset == target->descriptor + 4)
        return NONE;
    if (offset == SHARED_WINDOW + 4 || offset == LOCAL_WINDOW + 4)
        return window(lowering, offset == SHARED_WINDOW + 4 ? WINDOW_SHARED : WINDOW_LOCAL);
    if (offset == STACK_TOP)
        return (struct operand){lowering->stack_top, CELL_ZERO};
    if (offset == DYNAMIC_SHARED)
        return special(lowering, SPECIAL_DYNAMIC_SHARED_SIZE);
    if (offset == target->workspace || offset == target->workspace + 4)
        return special(lowering,
                       offset == target->workspace ? SPECIAL_GRID_WORKSPACE_HIGH : SPECIAL_GRID_WORKSPACE_LOW);
    if (target->has_clusters && (offset == PARAMETER_WINDOW || offset == PARAMETER_WINDOW + 4))
        return offset == PARAMETER_WINDOW ? NONE : window(lowering, WINDOW_PARAMETER);
    if (target->has_clusters && (offset == BANK_WINDOW || offset == BANK_WINDOW + 4))
        return offset == BANK_WINDOW ? sass_constant(lowering, 0U - target->parameters)
                                     : window(lowering, WINDOW_PARAMETER - 1);
    for (size_t i = 0; i < COUNT_OF(cluster_words) && target->has_clusters && offset % 4 == 0; i++) {
        uint64_t axis = (offset - cluster_words[i].offset) / 4;
        if (axis < (special_has_axes(cluster_words[i].special) ? 3 : 1))
            return special(lowering, cluster_words[i].special + (unsigned)axis);
    }
    sass_refuse(lowering, arena_format(&lowering->kernel->arena,
                                       "replay does not know what the driver puts at c[0x0][%#x]", (unsigned)offset));
    return NONE;
}

static struct operand load(struct lowering *lowering, enum type type, enum space space, struct operand address,
                           int64_t offset)
{
    return sass_value(
        lowering,
        (struct instruction){.op = OP_LOAD, .type = type, .space = space, .sources = {address}, .immediate = offset});
}

// The assembler reads whole words, though the last argument may be shorter.
static struct operand argument(struct lowering *lowering, enum type type, struct operand index, int64_t offset)
{
    int64_t left = (int64_t)lowering->kernel->parameter_size - offset;
    if (index.low || left >= type_size(type) || left <= 0)
        return load(lowering, type, SPACE_PARAMETER, index, offset);
    struct operand value = NONE;
    for (int64_t byte = left; byte--;) {
        value = COMPUTE(lowering, SHIFT_LEFT, TYPE_U64, value, sass_constant(lowering, 8));
        value = COMPUTE(lowering, OR, TYPE_U64, value, load(lowering, TYPE_U8, SPACE_PARAMETER, NONE, offset + byte));
    }
    return type_bits(type) == 64 ? value : low_word(value);
}

struct operand sass_address_of(struct lowering *lowering, uint64_t key, struct cubin_symbol variable)
{
    struct kernel *kernel = lowering->kernel;
    void **index = table_at(&lowering->symbols, key);
    if (!*index) {
        const struct section *section = cubin_section(lowering->cubin, variable.section);
        bool known =
            section->bytes && variable.offset <= section->size && variable.size <= section->size - variable.offset;
        struct cubin_relocation pointer;
        for (size_t i = 0; cubin_relocation(lowering->cubin, variable.section, i, &pointer); i++)
            known &= pointer.offset - variable.offset >= variable.size;
        LIST_ADD(kernel->symbols, (struct symbol){.name = variable.name,
                                                  .entry = NO_SITE,
                                                  .size = MIN(variable.size, MAX_INITIALIZER_BYTES),
                                                  .initial = known ? section->bytes + variable.offset : NULL});
        *index = (void *)(uintptr_t)kernel->symbols.count;
    }
    return sass_value(
        lowering, (struct instruction){.op = OP_SYMBOL, .type = TYPE_U64, .immediate = (int64_t)(uintptr_t)*index - 1});
}

// The loader fills this bank with the addresses of global variables and of the driver's functions.
static struct operand relocated(struct lowering *lowering, uint32_t bank, enum type type, uint64_t offset)
{
    struct cubin_relocation relocation;
    struct cubin_symbol symbol;
    for (size_t i = 0; cubin_relocation(lowering->cubin, bank, i, &relocation); i++) {
        if (relocation.offset != (offset & ~UINT64_C(4)) || !cubin_symbol(lowering->cubin, relocation.symbol, &symbol))
            continue;
        lowering->symbol = relocation.symbol;
        if (symbol.type == STT_FUNC)
            return (struct operand){special(lowering, SPECIAL_PLACEMENT).low, special(lowering, SPECIAL_PLACEMENT).low};
        struct operand address = COMPUTE(lowering, ADD, TYPE_U64, sass_address_of(lowering, relocation.symbol, symbol),
                                         sass_constant(lowering, relocation.addend));
        return type_bits(type) == 64 ? address : offset % 8 ? high_word(address) : low_word(address);
    }
    sass_refuse(lowering, "the kernel reads an address that its cubin does not name");
    return NONE;
}

// The host may have changed a __constant__ variable, so it is read where the driver keeps it.
static struct operand variable(struct lowering *lowering, uint32_t bank, enum type type, struct operand index,
                               int64_t offset)
{
    struct operand place = COMPUTE(lowering, ADD, TYPE_U32, index, sass_constant(lowering, (uint32_t)offset)),
                   base = NONE;
    struct cubin_symbol symbol;
    unsigned count = 0;
    for (size_t i = 0; cubin_symbol(lowering->cubin, i, &symbol) && count <= MAX_BANK_VARIABLES; i++) {
        if (symbol.section != bank || symbol.type == STT_SECTION ||
            (!index.low && (uint64_t)offset - symbol.offset >= symbol.size))
            continue;
        struct operand start = sass_constant(lowering, (uint32_t)symbol.offset);
        struct operand own = COMPUTE(lowering, SUBTRACT, TYPE_U64, sass_address_of(lowering, i, symbol), start);
        struct operand within = COMPUTE(lowering, SUBTRACT, TYPE_U32, place, start);
        within =
            sass_compare(lowering, TYPE_U32, RELATION_LESS, within, sass_constant(lowering, (uint32_t)symbol.size));
        base = count++ ? COMPUTE(lowering, SELECT, TYPE_U64, own, base, within) : own;
    }
    if (!count || count > MAX_BANK_VARIABLES)
        sass_refuse(lowering, "replay cannot tell which constant variable the kernel reads");
    return load(lowering, type, SPACE_GLOBAL, COMPUTE(lowering, ADD, TYPE_U64, base, place), 0);
}

// The assembler's own tables and literals.
static struct operand literal(struct lowering *lowering, uint32_t bank, enum type type, struct operand index,
                              int64_t offset)
{
    const struct section *section = cubin_section(lowering->cubin, bank);
    struct cubin_relocation relocation;
    uint64_t bits = 0;
    if (!section->bytes || cubin_relocation(lowering->cubin, bank, 0, &relocation) ||
        (!index.low && (offset < 0 || (uint64_t)offset + type_size(type) > section->size))) {
        sass_refuse(lowering, "the kernel reads a constant bank that its cubin does not fill");
        return NONE;
    }
    if (!index.low) {
        memcpy(&bits, section->bytes + offset, type_size(type));
        return sass_constant(lowering, type_bits(type) == 64 ? bits : (uint32_t)type_extend(type, bits));
    }
    struct operand base = sass_address_of(lowering, UINT64_MAX - bank,
                                          (struct cubin_symbol){section->name, bank, 0, section->size, STT_OBJECT});
    index = COMPUTE(lowering, ADD, TYPE_U32, index, sass_constant(lowering, (uint32_t)offset));
    return load(lowering, type, SPACE_GLOBAL, COMPUTE(lowering, ADD, TYPE_U64, base, index), 0);
}

struct operand sass_read_constant(struct lowering *lowering, const struct sass_operand *operand, enum type type)
{
    struct operand index = {operand->cell, CELL_ZERO};
    int64_t offset = (int32_t)operand->number;
    if (operand->bank == BANK_ADDRESSES && lowering->known[index.low].kind == KNOWN_NUMBER) {
        offset += lowering->known[index.low].value;
        index = NONE;
    }
    if (operand->bank >= CONSTANT_BANKS || operand->uniform || (operand->bank == BANK_ADDRESSES && index.low)) {
        sass_refuse(lowering, NULL);
        return NONE;
    }
    uint32_t own = lowering->function->banks[operand->bank], bank = own ? own : lowering->cubin->banks[operand->bank];
    if (operand->bank == BANK_ADDRESSES)
        return relocated(lowering, bank, type, (uint64_t)offset);
    if (operand->bank != BANK_LAUNCH)
        return (operand->bank == BANK_VARIABLES ? variable : literal)(lowering, bank, type, index, offset);
    if (index.low || offset >= lowering->target.parameters)
        return argument(lowering, type, index, offset - lowering->target.parameters);
    struct operand low = launch_word(lowering, (uint64_t)offset);
    if (type_bits(type) < 32)
        return sass_value(
            lowering, (struct instruction){.op = OP_CONVERT, .type = TYPE_U32, .source_type = type, .sources = {low}});
    return type_bits(type) == 64 ? pair_of(low, launch_word(lowering, (uint64_t)offset + 4)) : low;
}

struct operand sass_read_special(struct lowering *lowering, const char *name)
{
    const char *dot = strchrnul(name, '.');
    bool has_axis = *dot && dot[1] >= 'X' && dot[1] <= 'Z' && !dot[2];
    size_t size = has_axis ? (size_t)(dot - name) : strlen(name);
    for (const struct special_name *row = special_names; size && row < special_names + COUNT_OF(special_names); row++)
        if (!strncmp(name, row->sass, size) && !row->sass[size] && has_axis == (row->special < SPECIAL_LANE))
            return special(lowering, row->special + (has_axis ? (unsigned)(dot[1] - 'X') : 0));
    if (!strcmp(name, "SR_SWINHI"))
        return window(lowering, WINDOW_SHARED);
    // Nearly every kernel with shared memory reads its rank, for the top of an address. A constant keeps those simple.
    if (!strcmp(name, "SR_CgaCtaId")) {
        lowering->kernel->takes_rank_zero = !lowering->knows_clusters;
        return lowering->knows_clusters ? special(lowering, SPECIAL_RANK) : NONE;
    }
    // These are 0: where the stack and the shared window start.
    if (strcmp(name, "SR_LMEMHIOFF") != 0 && strcmp(name, "SR_SWINLO") != 0)
        sass_refuse(lowering, arena_format(&lowering->kernel->arena, "replay does not know the register %s", name));
    return NONE;
}
