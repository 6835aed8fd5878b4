#include "blame/digits/residues.h"

#include "blame/describe.h"

// Further on, two runs of a training loop differ for no one reason. A value that is left out counts as an input.
enum { MOST_LAUNCHES = 6 };
// A capture can show a later launch's finding only with this one. It is worth keeping in advance if it is small.
enum { KEPT_LAUNCHES = 2 };

static const struct trail *trail_of_rounding(struct trial *trial, struct table *trails, const struct precise *value)
{
    void **trail = table_at(trails, line_key(trial->kernel, value->origin));
    if (!*trail)
        *trail = (void *)trail_at(trial, NULL, value->origin, (struct value){0}, "an operand was rounded to %s",
                                  type_facts[value->rounded_to].name);
    return *trail;
}

// The step makes this launch part of a later finding's capture.
static const struct trail *trail_onwards(struct trial *trial, struct table *trails, const struct output *output)
{
    void **trail = table_at(trails, (uintptr_t)output->value.earlier);
    if (!*trail)
        *trail =
            (void *)trail_passing(trial, output->value.earlier, output->writer.site, (struct value){0}, "passed on");
    return *trail;
}

// False when a later launch should take the value as it is.
static bool settle(struct trial *trial, struct table *trails, const struct output *output, enum loss loss,
                   struct precise *value)
{
    const struct mark *mark = loss > LOSS_EXCUSED ? marks_at(&trial->marks, output->address) : NULL;
    if (mark && chain_of(mark->trail)) {
        value->source = SOURCE_FINDING;
        value->earlier = mark->trail;
        return isfinite(value->computed);
    }
    if (++value->launches > MOST_LAUNCHES || !isfinite(value->computed))
        return false;
    if (value->source == SOURCE_FINDING)
        return true;
    if (loss || value->source == SOURCE_CLIPPING)
        value->source = value->source == SOURCE_EXTRACTED ? SOURCE_EXTRACTED : SOURCE_NONE;
    if (value->source < SOURCE_ROUNDING || value->earlier) {
        value->earlier = value->source < SOURCE_ROUNDING ? NULL : trail_onwards(trial, trails, output);
        return true;
    }
    value->earlier = value->source == SOURCE_CONVERSION ? table_get(&trial->digits->merges, value->origin) : NULL;
    if (!value->earlier && value->source == SOURCE_CONVERSION && type_facts[value->rounded_to].fraction_bits < 23)
        return false;
    value->earlier = value->earlier ? value->earlier : trail_of_rounding(trial, trails, value);
    return true;
}

void leave_residues(struct trial *trial)
{
    const struct digits *digits = trial->digits;
    struct table trails = {0};
    uint64_t kernel = hash_text(trial->launch->kernel);
    for (size_t i = 0; digits && i < MIN(digits->tracker.outputs.count, trial->budgets.carried / 2); i++) {
        const struct output *output = &digits->tracker.outputs.items[i];
        struct residue residue = {{output->address, output->address + type_size(output->stored.type), NULL},
                                  output->stored.bits,
                                  kernel,
                                  output->value};
        if (!digits->verdicts[i].neighbours || output->reference.type || is_invented_address(output->address) ||
            !settle(trial, &trails, output, digits->verdicts[i].loss, &residue.value))
            continue;
        residue.value.origin = residue.value.made_at = residue.value.magnifier = NO_SITE;
        residue.value.gain = 1;
        residue.value.how = (struct magnification){0};
        LIST_ADD(trial->carried.residues, residue);
    }
    trial->blamed |= trails.entries.count && trial->launch->ordinal <= KEPT_LAUNCHES &&
                     trial->all.replay.cost <= trial->budgets.digit_steps;
    table_release(&trails);
}
