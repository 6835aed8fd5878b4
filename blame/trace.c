// For `fpwatch trace`: the operations of one block that fed a finding's blamed instruction, and its first output.
#include "blame/describe.h"
#include "replay/shadow/shadow.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PARENTS = 3, SHOWN_FOR_EACH_ROOT = 16 };

// Its tag is its index plus one.
struct operation {
    uint32_t site, thread;
    enum type type; // of the result. Bits that were only moved take the type in which they are used
    enum space space;
    tag parents[PARENTS];
    uint64_t sources[PARENTS], result, address;
};

struct tracer {
    struct shadow shadow;
    struct writer blamed;
    uint64_t output; // an address, or 0
    LIST(struct operation) operations;
    tag culprit, store;
    bool culprit_raised; // an event, so a later run of the same instruction is not the one
};

typedef LIST(tag) tag_list;

static void add_parent(struct operation *operation, tag parent)
{
    for (size_t i = 0; parent && i < PARENTS && operation->parents[i] != parent; i++)
        if (!operation->parents[i])
            operation->parents[i] = parent, parent = 0;
}

// A math function is one operation, so each of its instructions descends straight from the function's inputs.
static void descend(const struct tracer *tracer, struct operation *operation, tag parent)
{
    const struct site *sites = tracer->shadow.kernel->sites.items;
    const struct operation *earlier = parent ? &tracer->operations.items[parent - 1] : NULL;
    uint32_t routine = sites[operation->site].routine;
    if (!earlier || !routine || sites[earlier->site].routine != routine)
        add_parent(operation, parent);
    else
        for (size_t i = 0; i < PARENTS; i++)
            add_parent(operation, earlier->parents[i]);
}

static void note_use(struct tracer *tracer, tag name, enum type type)
{
    struct operation *used = name ? &tracer->operations.items[name - 1] : NULL;
    if (used && tracer->shadow.kernel->code.items[used->site].op == OP_LOAD && type_is_float(type) &&
        type_bits(type) == type_bits(used->type))
        used->type = type;
}

// Whether the operation carries on the call of a math function that is to blame.
static bool continues_culprit(const struct tracer *tracer, const struct operation *operation)
{
    const struct site *sites = tracer->shadow.kernel->sites.items;
    const struct operation *culprit = tracer->culprit ? &tracer->operations.items[tracer->culprit - 1] : NULL;
    return culprit && operation->thread == culprit->thread && operation->site > culprit->site &&
           sites[culprit->site].routine && sites[operation->site].routine == sites[culprit->site].routine;
}

static bool only_carries(const struct tracked *tracked)
{
    enum op op = tracked->step->instruction->op;
    if (op == OP_STORE)
        return tracked->step->space != SPACE_GLOBAL && tracked->stored.of[0];
    if (op == OP_LOAD || op == OP_PERMUTE)
        return tracked->results[0].of[0];
    return op == OP_MOVE || op == OP_SHUFFLE || op_facts[op].class == CLASS_CONTROL;
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct tracer *tracer = (struct tracer *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    bool blamed = step->where.site == tracer->blamed.site && step->where.thread == tracer->blamed.thread;
    if (step->skipped || (!blamed && only_carries(tracked)))
        return;
    bool accesses = op_facts[instruction->op].class == CLASS_MEMORY, writes = accesses && instruction->op != OP_LOAD;
    enum type format = shadow->kernel->sites.items[step->where.site].format;
    struct operation operation = {step->where.site,
                                  step->where.thread,
                                  type_bits(format) == type_bits(instruction->type) ? format : instruction->type,
                                  step->space,
                                  .result = writes ? step->stored : step->results[0],
                                  .address = step->address};
    memcpy(operation.sources, step->sources, sizeof operation.sources);
    if (accesses && instruction->op != OP_STORE) {
        operation.sources[0] = step->old;
        descend(tracer, &operation, tag_of(tracked->old, instruction->type));
    }
    for (unsigned i = accesses; i < PARENTS; i++) {
        descend(tracer, &operation, tracked->sources[i].of[0]);
        note_use(tracer, tracked->sources[i].of[0], instruction_source_type(instruction, i));
    }
    LIST_ADD(tracer->operations, operation);
    tag name = (tag)tracer->operations.count;
    *(writes ? &tracked->stored : &tracked->results[0]) = tags_all(name);
    if (blamed && !tracer->culprit_raised) {
        tracer->culprit = name;
        tracer->culprit_raised = step->events & ~(unsigned)EVENT_SPECIAL;
    } else if (continues_culprit(tracer, &operation)) {
        tracer->culprit = name;
    }
    if (writes && step->space == SPACE_GLOBAL && tracer->output - step->address < step->size)
        tracer->store = name;
}

// From 1; 0 for an operation that is not listed.
static size_t position_of(const tag_list *list, tag name)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == name)
            return i + 1;
    return 0;
}

static bool gives_special(const struct operation *operation)
{
    return is_special((struct value){operation->type, type_truncate(operation->type, operation->result)});
}

static void add_nearest(const struct tracer *tracer, tag_list *found, bool only_special)
{
    for (size_t next = 0; next < found->count; next++)
        for (size_t i = 0; i < PARENTS && found->count < SHOWN_FOR_EACH_ROOT; i++) {
            tag parent = tracer->operations.items[found->items[next] - 1].parents[i];
            if (parent && !position_of(found, parent) &&
                (!only_special || gives_special(&tracer->operations.items[parent - 1])))
                LIST_ADD(*found, parent);
        }
}

// The way of a NaN or an infinity comes first, since the finite terms of a sum would crowd it out.
static void add_ancestry(const struct tracer *tracer, tag root, tag_list *shown)
{
    tag_list found = {0};
    if (root)
        LIST_ADD(found, root);
    add_nearest(tracer, &found, true);
    add_nearest(tracer, &found, false);
    LIST_EACH(name, found)
        if (!position_of(shown, *name))
            LIST_ADD(*shown, *name);
    free(found.items);
}

static int compare_tags(const void *first, const void *second)
{
    tag a = *(const tag *)first, b = *(const tag *)second;
    return (a > b) - (a < b);
}

static const char *operation_words(struct trial *trial, const struct operation *operation, const char *result)
{
    const struct instruction *instruction = instruction_at(trial, operation->site);
    struct arena *arena = &trial->arena;
    uint32_t routine = trial->kernel->sites.items[operation->site].routine;
    if (routine)
        return arena_format(arena, "%s() gives %s", trial->kernel->routines.items[routine - 1].name, result);
    if (instruction->op == OP_LOAD && operation->space == SPACE_PARAMETER)
        return arena_format(arena, "an argument is %s", result);
    if (instruction->op == OP_LOAD || instruction->op == OP_STORE)
        return arena_format(arena, "%s %s at %s0x%" PRIx64, op_facts[instruction->op].name, result,
                            operation->space == SPACE_SHARED   ? "shared "
                            : operation->space == SPACE_LOCAL  ? "local "
                            : operation->space == SPACE_TENSOR ? "tensor memory "
                                                               : "",
                            operation->address);
    if (op_facts[instruction->op].class == CLASS_CONTROL)
        return op_facts[instruction->op].name;
    if (op_facts[instruction->op].class == CLASS_STATE)
        return arena_format(arena, "%s gives %s", place_of(trial, operation->site).instruction, result);
    return arena_format(arena, "%s = %s", show_operation(trial, instruction, operation->sources), result);
}

static struct step describe(struct trial *trial, const struct tracer *tracer, const tag_list *shown, tag name)
{
    const struct operation *operation = &tracer->operations.items[name - 1];
    struct value value = {operation->type, operation->type ? type_truncate(operation->type, operation->result) : 0};
    const char *text = operation_words(trial, operation, value.type ? show(trial, value) : "");
    for (size_t i = 0; i < PARENTS && operation->parents[i]; i++) {
        size_t position = position_of(shown, operation->parents[i]);
        text = arena_format(&trial->arena, "%s%s%s", text, i ? ", " : "  from ",
                            position ? arena_format(&trial->arena, "#%zu", position) : "earlier");
    }
    if (operation->thread != tracer->blamed.thread)
        text = arena_format(&trial->arena, "%s  in thread %u", text, operation->thread);
    return (struct step){lasting(trial, "%s%s", text, name == tracer->culprit ? "  <- the cause" : ""),
                         place_of(trial, operation->site), .value = value};
}

void trace_finding(struct trial *trial, struct writer blamed, struct finding *finding)
{
    struct tracer tracer = {.blamed = blamed, .output = finding->address};
    tag_list shown = {0};
    shadow_start(&tracer.shadow, trial->kernel, track);
    memset(tracer.shadow.watched, true, trial->kernel->code.count);
    trial_observe_block(trial, blamed.block, &tracer.shadow.observer, NULL);
    add_ancestry(&tracer, tracer.culprit, &shown);
    add_ancestry(&tracer, tracer.store, &shown);
    if (shown.count)
        qsort(shown.items, shown.count, sizeof *shown.items, compare_tags);
    struct step *steps = arena_allocate(&trial->archive->arena, shown.count, sizeof *steps);
    for (size_t i = 0; i < shown.count; i++)
        steps[i] = describe(trial, &tracer, &shown, shown.items[i]);
    finding->trace = (struct trace){steps, shown.count, !tracer.shadow.observer.steps_left};
    shadow_release(&tracer.shadow);
    free(tracer.operations.items);
    free(shown.items);
}
