#include "blame/digits/losses.h"

#include "blame/flow.h"
#include "blame/specials/specials.h"

// A repair counts when the output is tolerated after it, or has only this share of its error left.
static const double ERROR_LEFT = 1.0 / 16;
enum { MOST_LINES = 4 }; // each costs up to two replays

static struct change change_of(const struct output *output)
{
    enum type type = output->stored.type;
    struct value reference = output->reference;
    // A NaN or an infinity is followed for what it is.
    if (!reference.type && !is_special(output->stored))
        reference = (struct value){type, wide_round(type, output->value.exact)};
    if (is_special(reference))
        reference.bits = output->stored.bits;
    return (struct change){output->address, output->stored, reference, output->writer, false};
}

bool changes_are_grave(const struct changes *changes)
{
    LIST_EACH(change, changes->words)
        if (changes_class(change))
            return true;
    return false;
}

static bool is_unexplained(const struct trial *trial, size_t index, enum loss loss)
{
    if (trial->digits->verdicts[index].loss != loss)
        return false;
    const struct mark *mark = marks_at(&trial->marks, trial->digits->tracker.outputs.items[index].address);
    return !mark || mark->slight;
}

static uint32_t suspect_of(const struct precise *value, enum loss loss)
{
    return loss == LOSS_CANCELLED ? value->magnifier : value->origin;
}

static uint64_t key_of(const struct trial *trial, const struct precise *value, enum loss loss)
{
    uint32_t site = suspect_of(value, loss);
    return site == NO_SITE ? (uintptr_t)chain_of(value->earlier) : line_key(trial->kernel, site);
}

// The suspects of one line, or of all.
static bool *sites_to_repair(struct trial *trial, enum loss loss, uint64_t key, bool alone)
{
    const struct tracker *tracker = &trial->digits->tracker;
    bool *sites = arena_allocate(&trial->arena, trial->kernel->code.count, sizeof *sites);
    for (size_t i = 0; i < tracker->outputs.count; i++) {
        const struct precise *value = &tracker->outputs.items[i].value;
        if (trial->digits->verdicts[i].loss == loss && suspect_of(value, loss) != NO_SITE)
            sites[suspect_of(value, loss)] |= !alone || key_of(trial, value, loss) == key;
    }
    TABLE_EACH(entry, tracker->conversions)
        sites[entry->key] |= loss == LOSS_NARROWED && (!alone || line_key(trial->kernel, (uint32_t)entry->key) == key);
    return sites;
}

static bool is_restored(const struct output *output, const struct output *repaired)
{
    double left = repaired ? fabs(repaired->value.errors[VARIANT_REPAIRED]) : INFINITY;
    double error = fabs(precise_error(&output->value));
    return left <= tolerance_of(&output->value) * fabs(precise_true(&output->value)) ||
           (isfinite(error) && left <= ERROR_LEFT * error);
}

// The assembler may put some copies of a conversion on the line that uses them. They spoil the same outputs.
static void add_alike(struct trial *trial, struct culprit *culprit, uint64_t key)
{
    const struct digits *digits = trial->digits;
    const struct neighbours *spoilt = digits->verdicts[culprit->output - digits->tracker.outputs.items].neighbours;
    for (size_t i = 0; i < digits->tracker.outputs.count && culprit->site != NO_SITE; i++) {
        const struct output *output = &digits->tracker.outputs.items[i];
        if (is_unexplained(trial, i, LOSS_NARROWED) && digits->verdicts[i].neighbours == spoilt &&
            output->value.rounded_to == culprit->output->value.rounded_to && !output->value.earlier &&
            key_of(trial, &output->value, LOSS_NARROWED) != key)
            LIST_ADD(culprit->changes.words, change_of(output));
    }
}

// Returns whether the repair brought any digits back.
static bool try_repair(struct trial *trial, enum loss loss, const struct output *first, bool alone,
                       void (*report)(struct trial *, const struct culprit *))
{
    const struct digits *digits = trial->digits;
    uint64_t key = key_of(trial, &first->value, loss);
    struct tracker experiment;
    digits_start_tracker(trial, &experiment);
    experiment.repaired = sites_to_repair(trial, loss, key, alone);
    experiment.repaired_chain = loss == LOSS_NARROWED ? chain_of(first->value.earlier) : NULL;
    experiment.wanted = first->writer;
    tracker_run(&experiment, digits->blocks, NULL);
    struct culprit culprit = {.alone = alone, .witness = &experiment.witness, .sites = experiment.repaired};
    for (size_t i = 0; i < digits->tracker.outputs.count; i++) {
        const struct output *output = &digits->tracker.outputs.items[i],
                            *repaired = output_at(&experiment, output->address);
        if (!is_unexplained(trial, i, loss) || key_of(trial, &output->value, loss) != key ||
            !is_restored(output, repaired))
            continue;
        LIST_ADD(culprit.changes.words, change_of(output));
        if (culprit.output)
            continue;
        culprit.output = output;
        culprit.site = suspect_of(&output->value, loss);
        culprit.repaired_digits = precise_digits(&output->value, repaired->value.errors[VARIANT_REPAIRED]);
    }
    if (culprit.output && loss == LOSS_NARROWED)
        add_alike(trial, &culprit, key);
    if (culprit.output)
        report(trial, &culprit);
    specials_put_down_to(trial, &culprit.changes);
    changes_release(&culprit.changes);
    tracker_release(&experiment, NULL);
    return culprit.output;
}

bool has_suspects(struct trial *trial)
{
    const struct digits *digits = digits_of(trial);
    for (size_t i = 0; i < digits->tracker.outputs.count; i++)
        if (is_unexplained(trial, i, LOSS_CANCELLED) || is_unexplained(trial, i, LOSS_NARROWED))
            return true;
    return false;
}

void find_culprits(struct trial *trial, enum loss loss, void (*report)(struct trial *, const struct culprit *))
{
    const struct digits *digits = digits_of(trial);
    struct table tried = {0};
    for (size_t i = 0; i < digits->tracker.outputs.count; i++) {
        const struct output *output = &digits->tracker.outputs.items[i];
        if (!is_unexplained(trial, i, loss) || table_get(&tried, key_of(trial, &output->value, loss)))
            continue;
        if (tried.entries.count == MOST_LINES) {
            trial_limit(trial, "%s had more suspect lines than were tried", digits_purpose);
            break;
        }
        *table_at(&tried, key_of(trial, &output->value, loss)) = &tried;
        if (!try_repair(trial, loss, output, true, report))
            try_repair(trial, loss, output, false, report);
    }
    table_release(&tried);
}

bool try_remedy(struct trial *trial, const struct culprit *culprit, struct remedy remedy, double *fewest)
{
    const struct digits *digits = trial->digits;
    const struct output *outputs = digits->tracker.outputs.items;
    const struct neighbours *spoilt = digits->verdicts[culprit->output - outputs].neighbours;
    struct tracker experiment;
    digits_start_tracker(trial, &experiment);
    experiment.repaired = culprit->sites;
    experiment.remedy = &remedy;
    tracker_run(&experiment, digits->blocks, NULL);
    bool helps = true;
    *fewest = INFINITY;
    for (size_t i = 0; i < digits->tracker.outputs.count && helps; i++) {
        const struct output *tried = output_at(&experiment, outputs[i].address);
        if (digits->verdicts[i].neighbours != spoilt)
            continue;
        double error = tried ? tried->value.errors[VARIANT_REPAIRED] : INFINITY;
        helps = !is_inaccurate_by(&outputs[i].value, error, spoilt->scale);
        if (digits->verdicts[i].loss == LOSS_NARROWED)
            *fewest = MIN(*fewest, precise_digits(&outputs[i].value, error));
    }
    tracker_release(&experiment, NULL);
    return helps;
}

static double fewest_digits(const struct trial *trial, const struct culprit *culprit, enum variant variant,
                            enum type type)
{
    double fewest = INFINITY;
    LIST_EACH(change, culprit->changes.words) {
        struct precise widened = output_at(&trial->digits->tracker, change->address)->value;
        widened.type = type;
        fewest = MIN(fewest, precise_digits(&widened, widened.errors[variant]));
    }
    return fewest;
}

enum type describe_loss(struct trial *trial, struct finding *finding, const struct culprit *culprit)
{
    static const enum type wider[] = {[VARIANT_FLOAT] = TYPE_F32, [VARIANT_DOUBLE] = TYPE_F64};
    const struct precise *value = &culprit->output->value;
    char exact[VALUE_TEXT_SIZE];
    // The output's own type may be the one that cannot hold it.
    enum type shown = value->type == TYPE_F64 ? TYPE_F64 : TYPE_F32;
    if (!culprit->output->reference.type)
        finding->reference = (struct value){shown, wide_round(shown, value->exact)};
    finding->reference_remark = "on the same path in higher precision";
    add_detail(trial, finding, "digits", "%.1f are good: the true value is %s, and the GPU has %.9g",
               precise_digits(value, precise_error(value)), wide_text(value->exact, exact), value->computed);
    add_detail(trial, finding, "blame", "with %s repaired, %.1f digits are good",
               culprit->alone ? "this line alone" : "this line and others like it", culprit->repaired_digits);
    for (unsigned variant = 0; variant < COUNT_OF(wider); variant++) {
        double fewest = fewest_digits(trial, culprit, variant, wider[variant]);
        if (fewest < ENOUGH_DIGITS)
            continue;
        add_detail(trial, finding, "tested", "with the values on their way in %s, at least %.1f digits are good",
                   type_facts[wider[variant]].name, fewest);
        return wider[variant];
    }
    return TYPE_NONE;
}

static bool has_grave_marks(const struct trial *trial, const struct chain *chain)
{
    RANGES_EACH(const struct mark, mark, trial->marks)
        if (chain_of(mark->trail) == chain && !mark->slight && changes_class(&(struct change){.gpu = mark->gpu}))
            return true;
    return false;
}

// The higher precision sees values that their type cannot hold. A replay on the true inputs sees branches and integers.
void follow_lost_digits(struct trial *trial, struct chain *chain)
{
    const struct digits *digits = digits_of(trial);
    const struct trail *loaded = table_get(&digits->tracker.findings, (uintptr_t)chain);
    uint64_t finds = trial->finds, passed_in = chain->passed_in;
    struct changes changes = {0};
    for (size_t i = 0; loaded && i < digits->tracker.outputs.count; i++)
        if (is_unexplained(trial, i, LOSS_INHERITED) &&
            chain_of(digits->tracker.outputs.items[i].value.earlier) == chain)
            LIST_ADD(changes.words, change_of(&digits->tracker.outputs.items[i]));
    const struct change *first = changes_first(&changes);
    if (first)
        blame_earlier(trial, trail_at(trial, loaded, first->writer.site, first->gpu, "passed on"), &changes);
    specials_put_down_to(trial, &changes);
    changes_release(&changes);
    struct inputs inputs = inputs_of(trial, chain);
    struct result result = follow_values(trial, chain, &inputs, NULL);
    if (chain->capped && has_grave_marks(trial, chain)) {
        chain->capped = false;
        chain->finding.read_by.name = NULL;
    }
    if (trial->finds > finds)
        chain->washed_out = false;
    else if (loaded && loaded->event >= passed_in && result.ending == RESULT_CLEAN && digits->tracker.finished)
        chain->washed_out = true;
}
