// What machine code reads from constant banks and special registers: arguments, variables and the launch's shape.
#include "kernel/ir/spellings.h"
#include "kernel/sass/lowering.h"

#include <string.h>

enum { BANK_LAUNCH = 0, BANK_VARIABLES = 3, BANK_ADDRESSES = 4, MAX_BANK_VARIABLES = 64 };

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

// Which word of a field this is, or -1.
static int word_of(uint64_t offset, uint32_t field, unsigned words)
{
    return offset % 4 == 0 && (offset - field) / 4 < words ? (int)((offset - field) / 4) : -1;
}

// The value of a field that is an address; false when the offset is in none.
static bool window_word(struct lowering *lowering, uint64_t offset, struct operand *value)
{
    const struct launch_bank *bank = lowering->target.bank;
    const struct {
        uint32_t field, low, high;
    } windows[] = {{bank->shared_window, 0, WINDOW_SHARED},
                   {bank->local_window, 0, WINDOW_LOCAL},
                   {bank->parameter_window, 0, WINDOW_PARAMETER},
                   {bank->bank_window, 0U - lowering->target.parameters, WINDOW_PARAMETER - 1}};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        int word = windows[i].field ? word_of(offset, windows[i].field, 2) : -1;
        if (word < 0)
            continue;
        *value = word ? window(lowering, windows[i].high) : sass_constant(lowering, windows[i].low);
        return true;
    }
    return false;
}

static struct operand launch_word(struct lowering *lowering, uint64_t offset)
{
    const struct launch_bank *bank = lowering->target.bank;
    const struct {
        uint32_t field, words;
        enum special first;
    } fields[] = {{bank->block_size, 3, SPECIAL_BLOCK_SIZE},
                  {bank->grid_size, 3, SPECIAL_GRID_SIZE},
                  {bank->dynamic_shared, 1, SPECIAL_DYNAMIC_SHARED_SIZE},
                  {bank->workspace, 2, SPECIAL_GRID_WORKSPACE_HIGH},
                  {bank->has_clusters, 1, SPECIAL_HAS_CLUSTERS},
                  {bank->cluster_size, 3, SPECIAL_CLUSTER_SIZE},
                  {bank->cluster_share, 3, SPECIAL_CLUSTER_SHARE},
                  {bank->cluster_count, 3, SPECIAL_CLUSTER_COUNT},
                  {bank->cluster_blocks, 1, SPECIAL_CLUSTER_BLOCKS}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        int word = fields[i].field || !i ? word_of(offset, fields[i].field, fields[i].words) : -1;
        if (word >= 0)
            return special(lowering, fields[i].first + (unsigned)word);
    }
    struct operand value = NONE;
    if (offset == bank->stack_top)
        return (struct operand){lowering->stack_top, CELL_ZERO};
    if (word_of(offset, bank->descriptor, 2) >= 0 || window_word(lowering, offset, &value))
        return value;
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
    bool of_shape = operand->bank == BANK_LAUNCH && lowering->known[operand->cell].kind == KNOWN_SHAPE;
    struct operand index = {of_shape ? CELL_ZERO : operand->cell, CELL_ZERO};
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
    lowering->chooses_shape = !strcmp(name, "SR_CgaSize");
    // The other two are 0 as well: where the stack and the shared window start.
    if (!lowering->chooses_shape && strcmp(name, "SR_LMEMHIOFF") != 0 && strcmp(name, "SR_SWINLO") != 0)
        sass_refuse(lowering, arena_format(&lowering->kernel->arena, "replay does not know the register %s", name));
    return NONE;
}

// From sm_100 on, a launch may have clusters of two sizes, and bank 0 has its shape once for each. The code scales
// SR_CgaSize to an index that chooses one. Replay knows a single shape, at index 0.
bool sass_scales_shape(const struct lowering *lowering)
{
    const struct sass_line *line = &lowering->line;
    bool scales = strstr(line->opcode, "IMAD") && line->count == 4 && line->operands[3].kind == SASS_REGISTER &&
                  !line->operands[3].cell;
    return (scales || !strcmp(line->opcode, "R2UR")) && !lowering->guard &&
           lowering->known[line->operands[1].cell].kind == KNOWN_SHAPE;
}
