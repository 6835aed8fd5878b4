#include "kernel/ir/passes.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

// Looking further back for a value's origin finds nothing new in real code, and would be quadratic in other code.
enum { LOOK_BACK = 4096, MOVE_CHAIN = 16 };

// Inductor names a file by its hash in base 32, wherever TORCHINDUCTOR_CACHE_DIR has it put them.
bool is_generated_path(const char *path)
{
    enum { HASH_DIGITS = 51 };
    return fnmatch("*/[a-z2-7][a-z2-7]/c+([a-z2-7]).py", path, FNM_EXTMATCH) == 0 &&
           strlen(strrchr(path, '/')) == strlen("/c.py") + HASH_DIGITS;
}

bool is_library_path(const char *path)
{
    static const char *const folders[] = {"/include/cccl/",  "/include/cub/",   "/include/thrust/", "/include/cuda/",
                                          "/include/crt/",   "/include/c++/",   "-linux/include/",  "/usr/include/",
                                          "/usr/lib/",       "/site-packages/", "/dist-packages/",  "/lib/clang/",
                                          "/bin/../include/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    const char *toolkit = strstr(path, "/local/cuda");
    return *path == '<' || is_generated_path(path) || (toolkit && strstr(toolkit, "/include/"));
}

struct usage *count_usage(const struct kernel *kernel)
{
    struct usage *usage = allocate(kernel->cell_count, sizeof *usage);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        usage[instruction->guard].reads++;
        EACH_CELL(name, instruction->sources, MAX_SOURCES)
            usage[name].reads++;
        EACH_CELL(name, instruction->results, MAX_RESULTS) {
            usage[name].writes++;
            usage[name].writer = site;
        }
    }
    usage[CELL_ZERO] = (struct usage){0};
    return usage;
}

cell *cell_at(struct instruction *instruction, unsigned index)
{
    if (index-- == 0)
        return &instruction->guard;
    struct operand *operand =
        index / 2 < MAX_SOURCES ? &instruction->sources[index / 2] : &instruction->results[index / 2 - MAX_SOURCES];
    return index % 2 ? &operand->high : &operand->low;
}

bool instruction_reads(const struct instruction *instruction, cell name)
{
    bool found = instruction->guard == name;
    for (unsigned i = 0; i < MAX_SOURCES; i++)
        found |= instruction->sources[i].low == name || instruction->sources[i].high == name;
    return found;
}

bool instruction_writes(const struct instruction *instruction, cell wanted)
{
    for (unsigned i = 0; i < MAX_RESULTS; i++)
        if (wanted && (instruction->results[i].low == wanted || instruction->results[i].high == wanted))
            return true;
    return false;
}

uint32_t reaching_writer(struct kernel *kernel, const struct usage *usage, uint32_t site, cell read)
{
    if (usage[read].writes <= 1)
        return usage[read].writes ? usage[read].writer : NO_SITE;
    uint32_t at = site;
    for (; at && site - at < LOOK_BACK && !kernel->sites.items[at].leads; at--)
        if (instruction_writes(&kernel->code.items[at - 1], read))
            return kernel->code.items[at - 1].guard ? NO_SITE : at - 1;
    kernel->limit = site - at == LOOK_BACK ? LIMIT_ORIGIN : kernel->limit;
    return NO_SITE;
}

uint32_t origin_of(struct kernel *kernel, const struct usage *usage, uint32_t site, cell read)
{
    uint32_t writer = reaching_writer(kernel, usage, site, read);
    for (unsigned step = 0; step < MOVE_CHAIN && writer != NO_SITE; step++) {
        const struct instruction *move = &kernel->code.items[writer];
        uint32_t earlier = move->op == OP_MOVE ? reaching_writer(kernel, usage, writer, move->sources[0].low) : NO_SITE;
        if (earlier == NO_SITE)
            return writer;
        writer = earlier;
    }
    kernel->limit = writer == NO_SITE ? kernel->limit : LIMIT_ORIGIN;
    return writer;
}

struct operand kernel_new_cells(struct kernel *kernel, enum type type)
{
    cell low = kernel->cell_count++;
    return (struct operand){low, type_bits(type) == 64 ? kernel->cell_count++ : CELL_ZERO};
}

static bool constant_cell(const struct kernel *kernel, cell wanted, uint32_t *bits)
{
    // Constants are listed in the order of their cells.
    size_t low = 0, high = kernel->constants.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (kernel->constants.items[middle].cell < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low < kernel->constants.count && kernel->constants.items[low].cell == wanted;
    *bits = found ? kernel->constants.items[low].bits : 0;
    return found || wanted == CELL_ZERO;
}

bool kernel_constant(const struct kernel *kernel, struct operand operand, uint64_t *bits)
{
    uint32_t low, high;
    if (!constant_cell(kernel, operand.low, &low) || !constant_cell(kernel, operand.high, &high))
        return false;
    *bits = (uint64_t)high << 32 | low;
    return true;
}

enum type instruction_source_type(const struct instruction *instruction, unsigned source)
{
    if (source >= op_facts[instruction->op].source_count ||
        (instruction->op == OP_ATOMIC && source == 2 && instruction->mode != ATOMIC_COMPARE_SWAP))
        return TYPE_NONE;
    switch (op_facts[instruction->op].sources[source]) {
    case 't': return instruction->type;
    case 'p': return TYPE_PRED;
    case 'u': return TYPE_U32;
    case 'w': return TYPE_U64;
    default: return instruction->source_type;
    }
}

const char *kernel_obstacle(const struct kernel *kernel)
{
    if (kernel->problem)
        return kernel->problem;
    for (size_t site = 0; site < kernel->code.count; site++)
        if (kernel->code.items[site].op == OP_STOP && kernel->code.items[site].mode == STOP_UNKNOWN)
            return kernel->sites.items[site].text;
    return NULL;
}

bool kernel_is_asynchronous(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code)
        if (op_is_asynchronous(instruction->op) || instruction->space == SPACE_TENSOR)
            return true;
    return false;
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    free(kernel->code.items);
    free(kernel->sites.items);
    free(kernel->constants.items);
    free(kernel->symbols.items);
    free(kernel->routines.items);
    free(kernel->fusions.items);
    free(kernel->hidden.constants.items);
    arena_release(&kernel->arena);
    free(kernel);
}
