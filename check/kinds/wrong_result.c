// wrong-result: the GPU stored or printed something that its code cannot produce.
#include "check/kinds/differences.h"

#include <stdlib.h>
#include <string.h>

enum { RING_NODES = 1 << 18, SHOWN_OPERATIONS = 8, MAX_SHOWN_TEXT = 200, MACHINE_CODE_GROWTH = 8 };

struct operation {
    tag name; // its number; the ring has dropped it when that differs
    uint32_t site;
    tag parents[3];
    uint64_t sources[MAX_SOURCES], result;
};

// Remembers a block's latest operations, and copies those that fed one store or printf.
struct feeders {
    struct shadow shadow;
    struct writer target;
    uint64_t address; // 0 for a printf
    struct operation *ring, found[SHOWN_OPERATIONS];
    tag latest;
    unsigned count;
};

static void add_feeder(struct feeders *feeders, tag name)
{
    for (unsigned i = 0; i < feeders->count; i++)
        if (feeders->found[i].name == name)
            return;
    if (name && feeders->count < SHOWN_OPERATIONS && feeders->ring[name % RING_NODES].name == name)
        feeders->found[feeders->count++] = feeders->ring[name % RING_NODES];
}

static void collect(struct feeders *feeders, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    feeders->count = 0;
    if (feeders->address)
        add_feeder(feeders, tag_of(tracked->sources[1], step->instruction->type));
    for (unsigned offset = 0; !feeders->address && offset < step->size; offset += UNIT_BYTES)
        add_feeder(feeders, shadow_memory(&feeders->shadow, tracked, step->address + offset, UNIT_BYTES).of[0]);
    for (unsigned i = 0; i < feeders->count; i++)
        for (unsigned parent = 0; parent < COUNT_OF(feeders->found[i].parents); parent++)
            add_feeder(feeders, feeders->found[i].parents[parent]);
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct feeders *feeders = (struct feeders *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (step->skipped)
        return;
    if (step->where.site == feeders->target.site && step->where.thread == feeders->target.thread &&
        (!feeders->address || feeders->address - step->address < step->size))
        collect(feeders, tracked);
    if (op_facts[instruction->op].class != CLASS_PURE || instruction->op == OP_MOVE || instruction->op == OP_SELECT ||
        instruction->op == OP_PERMUTE)
        return;
    tag name = ++feeders->latest;
    struct operation *operation = &feeders->ring[name % RING_NODES];
    *operation = (struct operation){name, step->where.site, .result = step->results[0]};
    memcpy(operation->sources, step->sources, sizeof operation->sources);
    for (unsigned i = 0; i < COUNT_OF(operation->parents); i++)
        operation->parents[i] = tracked->sources[i].of[0];
    tracked->results[0] = tags_all(name);
}

static int compare_operations(const void *a, const void *b)
{
    tag first = ((const struct operation *)a)->name, second = ((const struct operation *)b)->name;
    return (first > second) - (first < second);
}

static const struct trail *feeding_operations(struct trial *trial, struct writer writer, uint64_t address)
{
    struct feeders feeders = {
        .target = writer, .address = address, .ring = allocate(RING_NODES, sizeof(struct operation))};
    shadow_start(&feeders.shadow, trial->kernel, track);
    memset(feeders.shadow.watched, true, trial->kernel->code.count);
    trial_observe_block(trial, writer.block, &feeders.shadow.observer, NULL);
    qsort(feeders.found, feeders.count, sizeof *feeders.found, compare_operations);
    const struct trail *trail = NULL;
    for (const struct operation *operation = feeders.found; operation < feeders.found + feeders.count; operation++) {
        const struct instruction *instruction = instruction_at(trial, operation->site);
        struct value result = {instruction->type, type_truncate(instruction->type, operation->result)};
        trail = trail_at(trial, trail, operation->site, result, "%s should be %s",
                         show_operation(trial, instruction, operation->sources), show(trial, result));
    }
    shadow_release(&feeders.shadow);
    free(feeders.ring);
    return trail;
}

static void show_text(struct trial *trial, struct finding *finding, const char *label, const char *text, size_t size)
{
    size -= size && text[size - 1] == '\n';
    add_detail(trial, finding, label, "\"%.*s%s\"", (int)MIN(size, MAX_SHOWN_TEXT), size ? text : "",
               size > MAX_SHOWN_TEXT ? "..." : "");
}

enum side side_at_fault(struct trial *trial)
{
    struct kernel *machine = trial->kernel->machine_code
                                 ? NULL
                                 : program_machine_kernel(trial->subject->program, trial->launch->kernel,
                                                          snapshot_disassembly(trial->snapshot));
    if (!machine || machine->problem) {
        enum side side = machine ? SIDE_UNCONFIRMED : SIDE_EITHER;
        kernel_free(machine);
        return side;
    }
    snapshot_put_disassembly(trial->snapshot, machine->disassembly);
    struct replay_request request = trial_request(trial, &trial->all);
    struct replay replay;
    request.kernel = machine;
    request.budget *= MACHINE_CODE_GROWTH;
    replay_run(&request, &replay);
    struct comparison comparison = compare_with_gpu(trial, &replay, NULL);
    enum side side = replay.ending                                  ? SIDE_UNCONFIRMED
                     : !comparison_disagrees(&comparison)           ? SIDE_ASSEMBLER
                     : replay.depends_on_order || machine->unproved ? SIDE_EITHER
                                                                    : SIDE_HARDWARE;
    comparison_release(&comparison);
    replay_release(&replay);
    kernel_free(machine);
    return side;
}

static void describe(struct trial *trial, struct finding *finding, const struct print *misprint, bool printed,
                     enum side side)
{
    const struct device *device = trial->launch->device;
    enum answer repeats = snapshot_ask(trial->snapshot, QUESTION_REPEATS);
    finding->message = printed ? "the GPU printed text that this kernel's code cannot produce"
                               : "the GPU stored a value that this kernel's code cannot produce";
    finding->fault = FAULT_TOOLCHAIN;
    finding->reference_remark = printed                       ? NULL
                                : trial->kernel->machine_code ? "what the machine code computes"
                                                              : "what the PTX computes";
    finding->details.count = 0;
    if (printed)
        show_text(trial, finding, "GPU", trial->outcome.printed, trial->outcome.printed_size);
    if (printed && misprint)
        show_text(trial, finding, trial->kernel->machine_code ? "code" : "PTX", misprint->text, strlen(misprint->text));
    add_detail(trial, finding, "again", "%s",
               repeats == ANSWER_YES
                   ? "a second run of the launch gave the same, which points to the assembler or to a lasting fault"
               : repeats == ANSWER_NO
                   ? "a second run of the launch gave something else, which points to a passing fault of the hardware"
                   : "the launch could not be run a second time");
    if (side == SIDE_ASSEMBLER)
        add_detail(trial, finding, "side", "the assembler: a replay of the machine code agrees with the GPU");
    else if (side == SIDE_HARDWARE)
        add_detail(trial, finding, "side",
                   "the hardware, or the assembler's timing: the machine code does not give it either");
    add_detail(trial, finding, "setup", "%s (sm_%u), driver %s, %s", device->name, device->architecture,
               device->driver_version, trial->kernel->compiler ? trial->kernel->compiler : "an unknown compiler");
    finding->fix = "try another toolkit version or -Xptxas -O0; `fpwatch rerun` runs this finding's capture on other "
                   "GPUs, and is a reproducer for the vendor";
}

// Text that the replay never printed has no thread, so the kernel's first printf stands for it.
static struct writer first_print(const struct kernel *kernel)
{
    for (uint32_t site = 0; site < kernel->code.count; site++)
        if (kernel->code.items[site].op == OP_PRINT)
            return (struct writer){.site = site};
    return (struct writer){.site = kernel->entry};
}

void report_wrong_result(struct trial *trial, const struct comparison *comparison, const struct changes *mismatches,
                         enum side side)
{
    const struct change *first = changes_first(mismatches);
    struct writer writer = first                  ? first->writer
                           : comparison->misprint ? comparison->misprint->where
                                                  : first_print(trial->kernel);
    if (writer.site == NO_SITE)
        writer = (struct writer){.site = trial->kernel->entry};
    struct cause cause = {&wrong_result, writer, feeding_operations(trial, writer, first ? first->address : 0),
                          .capped = false};
    struct finding *finding = blame(trial, cause, mismatches);
    if (finding)
        describe(trial, finding, comparison->misprint, !first, side);
}

const struct kind wrong_result = {
    .name = "wrong-result",
    .summary = "The GPU stored or printed something that its code cannot produce",
    .role = ROLE_CAUSE,
};
