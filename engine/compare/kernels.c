#include "engine/compare/kernels.h"
#include "engine/compare/side.h"
#include "engine/writer.h"

#include <stdlib.h>
#include <string.h>

struct kernel_reader {
    struct codes codes;
};

struct kernel_reader *kernels_create(void)
{
    return allocate(1, sizeof(struct kernel_reader));
}

void kernels_free(struct kernel_reader *reader)
{
    code_unload(&reader->codes, UINT64_MAX);
    free(reader);
}

void kernels_unload(struct kernel_reader *reader, uint64_t module_id)
{
    code_unload(&reader->codes, module_id);
}

// The float that most of its stores to global memory are of.
static enum sketch_format format_stored_by(const struct kernel *kernel)
{
    size_t counts[SKETCH_FORMATS] = {0};
    enum sketch_format best = SKETCH_NONE;
    for (size_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *store = &kernel->code.items[site];
        for (enum sketch_format format = SKETCH_F16; format < SKETCH_FORMATS; format++)
            if ((store->op == OP_STORE || store->op == OP_ATOMIC) && store->space <= SPACE_GLOBAL &&
                strcmp(type_facts[kernel->sites.items[site].format].ptx_name, sketch_types[format]) == 0 &&
                ++counts[format] > counts[best])
                best = format;
    }
    return best;
}

void kernels_describe(struct kernel_reader *reader, const struct launch *launch, struct launch_site *site,
                      struct digest_board *board)
{
    if (code_load(&reader->codes, launch, NULL))
        return;
    const struct kernel *kernel = code_of(&reader->codes, launch)->kernel;
    uint32_t atomic = ordered_atomic_in(kernel);
    struct location location = atomic == NO_SITE ? (struct location){0} : kernel->sites.items[atomic].location;
    site->code = kernel_fingerprint(kernel);
    site->has_atomics = atomic != NO_SITE;
    if (!location.in_library)
        site->atomic = (struct source_line){location.file, location.line, 0};
    board->format = format_stored_by(kernel);
    // The driver does not locate the compiler's own strings.
    LIST_EACH(symbol, kernel->symbols)
        if (symbol->entry == NO_SITE && *symbol->name != '$' && board->variable_count++ < PLAN_VARIABLES)
            snprintf(board->variables[board->variable_count - 1], VARIABLE_NAME_BYTES, "%s", symbol->name);
}

void kernels_capture(struct kernel_reader *reader, const struct launch *launch, struct snapshot *snapshot, FILE *file)
{
    struct run_side side = {0};
    side_replay(&side, &reader->codes, launch, snapshot);
    struct capture_writer writer = writer_start(file, (struct run_facts){.program = ""});
    writer_add(&writer, (struct record){.type = RECORD_LAUNCH, .launch = *launch, .snapshot = snapshot});
    writer_finish(&writer);
    side_release(&side);
}
