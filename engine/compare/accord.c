// Whether two pieces of work wrote the same.
#include "engine/compare/align.h"

#include <math.h>
#include <string.h>

enum type type_of_digest(const struct digest *digest)
{
    for (unsigned type = TYPE_NONE + 1; type < TYPE_COUNT; type++)
        if (strcmp(digest->type, type_facts[type].ptx_name) == 0)
            return (enum type)type;
    return TYPE_NONE;
}

bool digests_agree(const struct digest *first, const struct digest *second)
{
    if (first->layout != second->layout)
        return first->sketch && second->sketch && first->sketch->bag == second->sketch->bag &&
               !(gap_between(first, second) > 0x1p-40);
    return first->value == second->value || first->value - first->addresses == second->value - second->addresses;
}

double gap_between(const struct digest *first, const struct digest *second)
{
    const struct sketch *a = first->sketch, *b = second->sketch;
    if (!a || !b || type_size(type_of_digest(first)) < 2 || !type_is_float(type_of_digest(first)) ||
        type_size(type_of_digest(second)) < 2 || !type_is_float(type_of_digest(second)))
        return NAN;
    if (a->specials != b->specials)
        return INFINITY;
    double distance = 0, norm = sqrt(fmax(a->squares, b->squares));
    for (unsigned i = 0; i < SKETCH_BUCKETS; i++)
        distance = hypot(distance, a->buckets[i] - b->buckets[i]);
    return distance == 0 ? 0 : isfinite(norm) ? distance / norm : NAN;
}

bool launch_alike(const struct recording *const runs[RUNS], const struct work_record *const works[RUNS])
{
    bool alike = works[0]->launch_count == works[1]->launch_count;
    for (uint32_t i = 0; alike && i < works[0]->launch_count; i++)
        alike = site_of_launch(runs[0], works[0]->launches[i])->kernel_hash ==
                site_of_launch(runs[1], works[1]->launches[i])->kernel_hash;
    return alike;
}

// Two kernels need not take their arrays in the same order, as an operator returns its tensors.
const struct digest *counterpart_of(const struct recording *const runs[RUNS],
                                    const struct work_record *const works[RUNS], const struct digest *output)
{
    const struct digest *others = works[1]->outputs, *best = NULL;
    size_t index = (size_t)(output - works[0]->outputs), count = works[1]->output_count;
    bool by_place = !output->has_before || launch_alike(runs, works);
    if (by_place && index < count && others[index].place == output->place)
        return &others[index];
    for (size_t i = 0; i < count; i++) {
        const struct digest *other = &others[i];
        if (by_place ? other->place == output->place : digests_agree(output, other))
            return other;
        if (!by_place && is_changed(output) && is_changed(other) && other->size == output->size &&
            (!best || gap_between(output, other) < gap_between(output, best)))
            best = other;
    }
    return best;
}

// Bytes that neither run wrote put the same distance between the digests before the launch and after it.
static enum accord accord_of(const struct digest *a, const struct digest *b, bool is_crowded)
{
    bool has_befores = a->has_before && b->has_before;
    if ((!is_changed(a) && !is_changed(b)) || digests_agree(a, b) ||
        (has_befores && a->value - a->before == b->value - b->before))
        return ACCORD_SAME;
    bool has_garbage = a->garbage != b->garbage && (!has_befores || a->before != b->before);
    bool is_reordered = a->layout != b->layout && !(a->sketch && b->sketch);
    return has_garbage || is_reordered || is_crowded || a->is_unsure || b->is_unsure ? ACCORD_DOUBTFUL
                                                                                     : ACCORD_DIFFERENT;
}

struct pair pair_of(const struct recording *const runs[RUNS], const struct work_record *first,
                    const struct work_record *second)
{
    struct pair pair = {{first, second}, .gap = 0};
    bool has_compared = false, is_unmeasured = false;
    for (uint32_t i = 0; i < first->output_count; i++) {
        const struct digest *a = &first->outputs[i], *b = counterpart_of(runs, pair.works, a);
        enum accord accord = b ? accord_of(a, b, first->is_crowded || second->is_crowded) : ACCORD_SAME;
        has_compared |= b && (is_changed(a) || is_changed(b) || launch_alike(runs, pair.works));
        if (accord == ACCORD_SAME || accord < pair.accord)
            continue;
        double gap = gap_between(a, b);
        if (accord > pair.accord) {
            is_unmeasured = false;
            pair.gap = -1;
        }
        if (gap > pair.gap || accord > pair.accord)
            pair = (struct pair){{first, second}, {a, b}, accord, fmax(gap, 0)};
        is_unmeasured |= isnan(gap);
    }
    pair.gap = is_unmeasured ? NAN : pair.gap;
    if (pair.accord == ACCORD_SAME && (!has_compared || first->is_partial || second->is_partial))
        pair.accord = ACCORD_UNKNOWN;
    return pair;
}
