// The NaNs and infinities that a launch stored, each put down to its last step.
#include "blame/specials/specials.h"
#include "ieee/soft.h"

#include <stdlib.h>
#include <string.h>

static void describe(struct trial *trial, struct finding *finding, const struct origin *origin)
{
    const struct instruction *instruction = instruction_at(trial, origin->where.site);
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
    finding->kind->describe(trial, finding, origin, show_origin(trial, origin));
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
        if (++pages > specials->trial->budgets.changed_pages) {
            specials->trial->marks_missing = true;
            trial_limit(specials->trial, "more outputs moved than were counted");
            break;
        }
        for (unsigned unit = 0; unit < PAGE_BYTES / UNIT_BYTES; unit++)
            if (tags[unit])
                add_output(specials, outputs, tags[unit], entry->key + (uint64_t)unit * UNIT_BYTES);
    }
    LIST_EACH(name, specials->printed)
        outputs[last_event(specials, *name) - 1].printed = !specials->trial->print_explained;
    return outputs;
}

static void report(struct specials *specials, tag name, const struct changes *outputs,
                   const struct kind *const kinds[STAGE_COUNT])
{
    struct trial *trial = specials->trial;
    struct origin *origin = origin_at(specials, name);
    const struct trail *trail = specials_trail(specials, name);
    const struct change *first = changes_first(outputs);
    if (origin->stage >= STAGE_NAN_BORN) {
        struct finding *finding =
            blame(trial, (struct cause){kinds[origin->stage], origin->where, trail, false}, outputs);
        if (finding)
            describe(trial, finding, origin);
        // Origins that follow from this one continue its finding.
        const struct mark *mark = first ? marks_at(&trial->marks, first->address) : NULL;
        origin->trail = mark ? mark->trail : trail;
    } else if (chain_of(trail)) {
        blame_earlier(trial,
                      trail_at(trial, trail, origin->where.site, first ? first->gpu : origin->value, "passed on"),
                      outputs);
    } else if (origin->stage != STAGE_POISON) {
        // The program's own NaN is no finding, but a later one can name its source.
        LIST_EACH(output, outputs->words)
            marks_add(&trial->marks, output->address, (struct mark){.gpu = output->gpu, .trail = trail});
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

void blame_stored_specials(struct trial *trial, const struct kind *const kinds[STAGE_COUNT])
{
    bool possible =
        trial->all.replay.all_events & EVENT_SPECIAL || trial->kernel->routines.count || trial->map->holdings.count;
    if (!possible || !outputs_specials(trial))
        return;
    struct specials *specials = specials_of(trial);
    struct changes *outputs = outputs_by_origin(specials);
    for (tag name = 1; name <= specials->origins.count; name++) {
        if (changes_matter(&outputs[name - 1]))
            report(specials, name, &outputs[name - 1], kinds);
        changes_release(&outputs[name - 1]);
    }
    free(outputs);
}
