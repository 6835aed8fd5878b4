// narrowing: a conversion to a narrower float merged, zeroed or saturated values, and an output has under two good
// digits for it.
#include "blame/digits/losses.h"
#include "check/kinds.h"

static const char leave_it_out[] = "leave this conversion out";

// What a site did to its values, in words.
struct harm {
    struct converted example;
    const char *message, *why;
};

static double percent(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)whole;
}

static struct harm harm_of(struct trial *trial, const struct conversions *site, bool clipped)
{
    const char *name = type_facts[site->to].name;
    struct arena *arena = &trial->archive->arena;
    if (clipped && conversions_saturate(site))
        return (struct harm){site->a_saturated,
                             arena_format(arena, "a conversion to %s saturated %.0f%% of its values: %.9g became %.9g",
                                          name, percent(site->saturated, site->count), site->a_saturated.value,
                                          site->a_saturated.result),
                             arena_format(arena, "the largest %s is %.9g", name, fabs(site->a_saturated.result))};
    if (clipped)
        return (struct harm){site->a_zeroed,
                             arena_format(arena, "a conversion to %s zeroed %.0f%% of its values, up to %.3g", name,
                                          percent(site->zeroed, site->count), site->a_zeroed.value),
                             arena_format(arena, "the smallest %s is %.3g", name,
                                          number_value(site->to, site->to == TYPE_TF32 ? 1 << 13 : 1))};
    struct converted example = site->merged ? site->a_merged : site->a_rounded;
    return (struct harm){
        example,
        site->merged
            ? arena_format(arena, "a conversion to %s merged values: %.9g and %.9g both became %.9g", name,
                           example.other, example.value, example.result)
            : arena_format(arena, "a conversion to %s blurred the differences between values: %.9g became %.9g", name,
                           example.value, example.result),
        arena_format(arena, "a %s has %d significant bits, and the values differ only in the last of those or beyond",
                     name, type_facts[site->to].fraction_bits + 1)};
}

static struct cause cause_of(struct trial *trial, const struct conversions *site, struct converted example, bool capped)
{
    struct value result = {site->to, number_from(site->to, example.result)};
    return (struct cause){&narrowing, example.where,
                          trail_at(trial, NULL, example.where.site, result, "%.9g became the %s %s", example.value,
                                   type_facts[site->to].name, show(trial, result)),
                          .capped = capped};
}

static void describe(struct trial *trial, struct finding *finding, const struct conversions *site, struct harm harm)
{
    finding->message = harm.message;
    finding->fix = leave_it_out;
    if (type_is_float(site->from))
        finding->operands[0] = (struct value){site->from, number_from(site->from, harm.example.value)};
    add_detail(trial, finding, "why", "%s", harm.why);
}

// The power of two that brings the largest value of the culprit's conversions just within the type's range.
static int fitting_exponent(const struct trial *trial, const struct culprit *culprit, enum type type)
{
    double largest = 0, limit = number_value(type, format_beyond(type) - 1);
    TABLE_EACH(entry, trial->digits->tracker.conversions)
        if (culprit->sites[entry->key])
            largest = MAX(largest, ((const struct conversions *)entry->value)->largest);
    int exponent = ilogb(limit) - ilogb(largest);
    return exponent - (ldexp(largest, exponent) > limit);
}

// How to keep the narrow type, where a replay shows that it works; or NULL.
static const char *tested_remedy(struct trial *trial, struct finding *finding, const struct culprit *culprit)
{
    const struct conversions *site = table_get(&trial->digits->tracker.conversions, culprit->site);
    double fewest, mean = site->first + site->sum / (double)site->count;
    if (culprit->output->value.source != SOURCE_CLIPPING) {
        if (!try_remedy(trial, culprit, (struct remedy){mean, 1}, &fewest))
            return NULL;
        add_detail(trial, finding, "tested", "with %.9g taken away first, at least %.1f digits are good", mean, fewest);
        return "take what the values have in common away first";
    }
    int exponent = fitting_exponent(trial, culprit, site->to);
    if (!try_remedy(trial, culprit, (struct remedy){0, ldexp(1, exponent)}, &fewest))
        return NULL;
    add_detail(trial, finding, "tested", "with the values scaled by 2^%d first, at least %.1f digits are good",
               exponent, fewest);
    return "scale the values first, by a factor taken from their own largest";
}

// The repair that named the line has left the conversion out, so that advice is always tested.
static void describe_effect(struct trial *trial, struct finding *finding, const struct culprit *culprit)
{
    enum type wider = describe_loss(trial, finding, culprit);
    const char *keep = wider ? lasting(trial, "keep the values in %s", type_facts[wider].name) : leave_it_out;
    if (wider == TYPE_F64 && culprit->output->value.rounded_to != TYPE_F32)
        keep = lasting(trial, "%s, or %s", leave_it_out, keep);
    const char *remedy = culprit->site == NO_SITE ? NULL : tested_remedy(trial, finding, culprit);
    finding->absorbed = false;
    finding->fix = remedy ? lasting(trial, "%s, or %s", keep, remedy) : keep;
}

static void report_earlier(struct trial *trial, const struct culprit *culprit)
{
    const struct output *output = culprit->output;
    struct chain *chain = chain_of(output->value.earlier);
    bool fresh = chain->finding.severity == SEVERITY_NOTE;
    blame_earlier(trial,
                  trail_at(trial, output->value.earlier, output->value.magnifier, output->stored,
                           "its error was magnified %.2g times", (double)output->value.gain),
                  &culprit->changes);
    chain->capped &= !changes_are_grave(&culprit->changes);
    chain->washed_out = false;
    if (fresh)
        describe_effect(trial, &chain->finding, culprit);
}

static void report(struct trial *trial, const struct culprit *culprit)
{
    if (culprit->site == NO_SITE) {
        report_earlier(trial, culprit);
        return;
    }
    const struct conversions *site = table_get(&trial->digits->tracker.conversions, culprit->site);
    struct harm harm = harm_of(trial, site, culprit->output->value.source == SOURCE_CLIPPING);
    struct finding *finding =
        blame(trial, cause_of(trial, site, harm.example, !changes_are_grave(&culprit->changes)), &culprit->changes);
    if (!finding)
        return;
    describe(trial, finding, site, harm);
    describe_effect(trial, finding, culprit);
}

// Merged values do their harm in a later launch, if any. Until then their finding is not reported, even as a note.
static void enter_merges(struct trial *trial, struct digits *digits)
{
    LIST_EACH(output, digits->tracker.outputs) {
        uint32_t origin = output->value.origin;
        if (output->value.source != SOURCE_CONVERSION || origin == NO_SITE || table_get(&digits->merges, origin))
            continue;
        const struct conversions *site = table_get(&digits->tracker.conversions, origin);
        if (!conversions_merge(site))
            continue;
        struct finding *fresh;
        *table_at(&digits->merges, origin) = (void *)blame_in_advance(
            trial, cause_of(trial, site, site->merged ? site->a_merged : site->a_rounded, true), &fresh);
        if (!fresh)
            continue;
        describe(trial, fresh, site, harm_of(trial, site, false));
        fresh->absorbed = trial->blamed = true;
    }
}

static void search(struct trial *trial)
{
    // A sum that got stuck is the cause of all that a later step makes of it.
    if (has_suspects(trial))
        accuracy_loss.search(trial);
    find_culprits(trial, LOSS_NARROWED, report);
    enter_merges(trial, digits_of(trial));
}

const struct kind narrowing = {
    .name = "narrowing",
    .summary = "A conversion to a narrower float merged, zeroed or saturated values",
    .role = ROLE_CAUSE,
    .search = search,
    .follow = follow_lost_digits,
};
