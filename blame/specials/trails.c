// The origins of NaNs and infinities, as the steps of a path.
#include "blame/specials/specials.h"
#include "ieee/format.h"

const char *show_origin(struct trial *trial, const struct origin *origin)
{
    return origin->routine ? show_call(trial, origin->routine, origin->sources)
                           : show_operation(trial, instruction_at(trial, origin->where.site), origin->sources);
}

static const struct trail *supplied(struct trial *trial, const struct trail *trail)
{
    struct trail *copy = arena_copy(&trial->archive->arena, trail, sizeof *trail);
    copy->supplied = format_is_nan(trail->step.value.type, trail->step.value.bits);
    return copy;
}

// An origin has the address of its first load, whose bits may only have looked like such a value.
static uint64_t place_in_upload(struct trial *trial, const struct origin *origin)
{
    unsigned size = MAX(type_size(origin->value.type), 1);
    uint64_t first = origin->address - origin->address % size,
             end = MIN(origin->upload->range.end, first + trial->budgets.backstop_bytes);
    for (uint64_t at = first; at + size <= end; at += size)
        if (snapshot_holds(trial->snapshot, at, size, origin->value.bits))
            return at;
    return origin->address;
}

static const struct trail *next_step(struct trial *trial, const struct origin *origin, const struct trail *previous)
{
    const char *value = show(trial, origin->value);
    uint32_t site = origin->where.site;
    switch (origin->stage) {
    case STAGE_CONSTANT:
        return supplied(
            trial, trail_at(trial, NULL, site, origin->value, "%s is a constant or an argument of the kernel", value));
    case STAGE_LOADED:
        return origin->upload ? trail_of_upload(trial, origin->upload, place_in_upload(trial, origin), origin->value)
                              : supplied(trial, trail_at(trial, NULL, site, origin->value,
                                                         "%s was loaded; how it got into memory is unknown", value));
    case STAGE_POISON:
        return trail_on_host(trial->archive, NULL, origin->upload->call, origin->upload->event, origin->value,
                             "%s returned memory that nothing then wrote", origin->upload->call.name);
    case STAGE_INFINITY_BORN:
        // The program's own minus sign may have been folded into a math function.
        return trail_at(trial, previous, site, origin->value, "%s gave %s", show_origin(trial, origin),
                        origin->routine ? "an infinity" : value);
    case STAGE_NAN_BORN:
    case STAGE_TIMES_ZERO:
    case STAGE_TAG_LOST:
        return trail_at(trial, previous, site, origin->value, "%s gave %s", show_origin(trial, origin), value);
    case STAGE_POISON_USED:
        return trail_at(trial, previous, site, origin->value, "its poison was used in %s", show_origin(trial, origin));
    default: return previous;
    }
}

const struct trail *specials_trail(struct specials *specials,
                                   tag name) // NOLINT(misc-no-recursion): a site is in a chain once
{
    struct origin *origin = name ? origin_at(specials, name) : NULL;
    if (origin && !origin->trail)
        origin->trail = next_step(specials->trial, origin, specials_trail(specials, origin->parent));
    return origin ? origin->trail : NULL;
}
