// nan-born, inf-born, zero-times-nan and nan-payload: a NaN or an infinity was stored, and its last step names it.
#include "check/checks.h"
#include "check/specials.h"
#include "check/wide.h"
#include "ieee/format.h"
#include "ieee/soft.h"

#include <stdlib.h>
#include <string.h>

static const char *fix_for_nan(const struct origin *origin, enum op op)
{
    if (origin->routine)
        return "keep the argument within the function's domain";
    switch (op) {
    case OP_SQUARE_ROOT:
    case OP_RECIPROCAL_ROOT:
    case OP_LOG2: return "keep the argument from going negative, for instance with fmax(x, 0)";
    case OP_DIVIDE:
    case OP_DIVIDE_ADD:
        return origin->parent ? "keep the operands finite, or test them with isinf() first"
                              : "test the divisor for 0 first";
    default: return "keep the operands finite, or test them with isinf() first";
    }
}

static void describe_infinity(struct trial *trial, struct finding *finding, const struct origin *origin,
                              const char *operation)
{
    const struct instruction *instruction = instruction_at(trial, origin->where.site);
    enum type type = origin->value.type;
    struct wide operands[3] = {0}, exact;
    char digits[VALUE_TEXT_SIZE];
    for (unsigned i = 0; i < COUNT_OF(operands); i++)
        operands[i] = wide_value(origin->routine ? type : instruction->source_type, origin->sources[i]);
    bool known =
        origin->routine ? wide_call(origin->routine, operands, &exact) : wide_operation(instruction, operands, &exact);
    if (known && isfinite(exact.high)) {
        finding->message = lasting(trial, "%s overflowed to %s", operation, show(trial, origin->value));
        add_detail(trial, finding, "exact", "%s, and the largest %s is %s", wide_text(exact, digits),
                   type_facts[type].name, show(trial, (struct value){type, number_largest(type, false)}));
        finding->fix = "scale the values down first, or keep them in a wider type";
    } else if (origin->routine) {
        finding->message = lasting(trial, "%s is infinite", operation);
        finding->fix = "keep the argument where the function is finite";
    } else {
        finding->message = lasting(trial, "division by zero: %s gave %s", operation, show(trial, origin->value));
        finding->fix = "test for 0 first";
    }
}

static void describe_lost_tag(struct trial *trial, struct finding *finding, const struct origin *origin,
                              const char *operation)
{
    finding->message = lasting(trial, "a NaN lost its tag in %s", operation);
    finding->reference = result_under(instruction_at(trial, origin->where.site), MEANING_KEEP_PAYLOAD, origin->sources);
    finding->reference_remark = "a host keeps the tag";
    add_detail(trial, finding, "why", "on the GPU, %s arithmetic gives one NaN, 0x%llx, for all",
               type_facts[origin->value.type].name, (unsigned long long)origin->value.bits);
    finding->fix = "pass NaNs around the arithmetic (isnan(x) ? x : ...), or compute in double, which keeps tags";
}

static void describe(struct trial *trial, struct finding *finding, const struct origin *origin)
{
    const struct instruction *instruction = instruction_at(trial, origin->where.site);
    const char *operation = show_origin(trial, origin);
    if (!origin->routine)
        set_operands(finding, instruction, origin->sources);
    for (unsigned i = 0; origin->routine && i < origin->routine->argument_count; i++)
        if (origin->routine->arguments[i].site != NO_SITE)
            finding->operands[i] = (struct value){origin->routine->type, origin->sources[i]};
    finding->gpu = finding->gpu.type ? finding->gpu : origin->value;
    finding->reference = finding->gpu;
    if (format_is_nan(finding->gpu.type, finding->gpu.bits) && !number_nan_tag(finding->gpu.type, finding->gpu.bits))
        finding->reference.bits = soft_nan(finding->gpu.type);
    finding->reference_remark = "so the GPU is not at fault";
    switch (origin->stage) {
    case STAGE_INFINITY_BORN: describe_infinity(trial, finding, origin, operation); break;
    case STAGE_TAG_LOST: describe_lost_tag(trial, finding, origin, operation); break;
    case STAGE_TIMES_ZERO:
        finding->message = lasting(trial, "a weight of 0 does not mask a NaN or an infinity: %s gave nan", operation);
        finding->fix = "select instead of multiplying (weight != 0 ? weight * x : 0), or fill the padding with zeros";
        break;
    case STAGE_POISON_USED:
        finding->message = "the kernel computes with memory that nothing has written";
        finding->fault = FAULT_UNDEFINED_BEHAVIOUR;
        finding->reference = (struct value){0};
        finding->reference_remark = "no value: without poison=1 it is whatever the memory held";
        finding->fix = "write the memory first, for instance with cudaMemset()";
        break;
    default:
        finding->message = lasting(trial, "%s made a NaN", operation);
        finding->fix = fix_for_nan(origin, instruction->op);
    }
}

static tag last_event(const struct specials *specials, tag name)
{
    while (origin_at(specials, name)->stage == STAGE_CONVERTED)
        name = origin_at(specials, name)->parent;
    return name;
}

static void add_output(struct specials *specials, struct changes *outputs, tag name, uint64_t top)
{
    struct trial *trial = specials->trial;
    enum type type = origin_at(specials, name)->value.type;
    struct change change = {top + UNIT_BYTES - type_size(type), {type, 0}, .writer.site = NO_SITE};
    const struct mark *explained = marks_at(&trial->marks, change.address);
    if (type_size(type) >= UNIT_BYTES && change.address % type_size(type) == 0 && (!explained || explained->slight) &&
        read_actual(trial, change.address, type_size(type), &change.gpu.bits) &&
        !format_is_finite(type, change.gpu.bits))
        LIST_ADD(outputs[last_event(specials, name) - 1].words, change);
}

// For each origin, the outputs that it was the last step of.
static struct changes *outputs_by_origin(struct specials *specials)
{
    struct changes *outputs = allocate(specials->origins.count, sizeof *outputs);
    size_t pages = 0;
    TABLE_EACH(entry, specials->shadow.global) {
        const tag *tags = entry->value;
        specials->trial->marks_missing |= ++pages > MAX_MARKED_PAGES;
        for (unsigned unit = 0; unit < PAGE_BYTES / UNIT_BYTES && pages <= MAX_MARKED_PAGES; unit++)
            if (tags[unit])
                add_output(specials, outputs, tags[unit], entry->key + (uint64_t)unit * UNIT_BYTES);
    }
    LIST_EACH(name, specials->printed)
        outputs[last_event(specials, *name) - 1].printed = !specials->trial->print_explained;
    return outputs;
}

static enum kind kind_of(enum stage stage)
{
    switch (stage) {
    case STAGE_INFINITY_BORN: return KIND_INF_BORN;
    case STAGE_TIMES_ZERO: return KIND_ZERO_TIMES_NAN;
    case STAGE_TAG_LOST: return KIND_NAN_PAYLOAD;
    default: return KIND_NAN_BORN;
    }
}

static void report(struct specials *specials, tag name, const struct changes *outputs)
{
    struct trial *trial = specials->trial;
    struct origin *origin = origin_at(specials, name);
    const struct trail *trail = specials_trail(specials, name);
    const struct change *first = changes_first(outputs);
    if (origin->stage >= STAGE_NAN_BORN) {
        struct finding *finding =
            blame(trial, (struct cause){kind_of(origin->stage), origin->where, trail, false}, outputs);
        if (finding)
            describe(trial, finding, origin);
        // Origins that follow from this one continue its finding.
        const struct mark *mark = first ? marks_at(&trial->marks, first->address) : NULL;
        origin->trail = mark ? mark->trail : trail;
    } else if (record_of(trail)) {
        blame_earlier(trial,
                      trail_at(trial, trail, origin->where.site, first ? first->gpu : origin->value, "passed on"),
                      outputs);
    } else if (origin->stage != STAGE_POISON) {
        // The program's own NaN is no finding, but a later one can name its source.
        LIST_EACH(output, outputs->words)
            marks_add(&trial->marks, (struct mark){output->address, output->gpu, .trail = trail});
    }
}

static bool outputs_specials(const struct trial *trial)
{
    LIST_EACH(print, trial->all.replay.prints)
        if (strcasestr(print->text, "nan") || strcasestr(print->text, "inf"))
            return true;
    struct table pages = pages_with_specials(trial);
    bool any = pages.entries.count;
    table_release(&pages);
    return any;
}

void check_stored_specials(struct trial *trial)
{
    bool possible =
        trial->all.replay.all_events & EVENT_SPECIAL || trial->kernel->routines.count || trial->session->regions.count;
    if (!possible || !outputs_specials(trial))
        return;
    struct specials *specials = specials_of(trial);
    struct changes *outputs = outputs_by_origin(specials);
    for (tag name = 1; name <= specials->origins.count; name++) {
        if (changes_matter(&outputs[name - 1]))
            report(specials, name, &outputs[name - 1]);
        changes_release(&outputs[name - 1]);
    }
    free(outputs);
}
