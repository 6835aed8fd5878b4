// What a launch is handed. A caching allocator keeps many arrays in one allocation, so that is not all of it.
#include "blame/memory_map.h"
#include "ieee/number.h"

static bool is_near(const struct memory_map *map, const struct launch *launch)
{
    LIST_EACH(holding, map->holdings)
        if (launch_is_handed(launch, holding))
            return true;
    return false;
}

// What the latest question about an array came to. Thousands of marks share an array, and a list of tensors is hundreds
// of arguments.
struct asked_array {
    uint64_t allocation, start;
    uint64_t least_end; // of a range from the start that the launch is handed; 0 before the first question
};

// The start of an allocation may lead to any array in it, unless another argument points into it too.
static bool is_handed(const struct launch *launch, struct asked_array *asked, struct allocation allocation,
                      uint64_t start, uint64_t end)
{
    if (!asked->least_end || asked->allocation != allocation.base || asked->start != start) {
        bool is_whole = launch_points_into(launch, allocation.base, 1) &&
                        !launch_points_into(launch, allocation.base + 1, allocation.size - 1);
        *asked = (struct asked_array){allocation.base, start,
                                      is_whole ? 1 : array_end(launch, UINT64_MAX - 1, start - (start != 0)) + 1};
    }
    return end >= asked->least_end;
}

static unsigned rank_of(const struct trail *trail, bool is_exact)
{
    bool open = is_open(trail);
    return !trail ? 0 : 1U + is_exact + 2U * open + 4U * (open && !chain_of(trail)->discarded);
}

static void offer(struct handed *best, const struct trail *trail, enum type type, bool is_exact)
{
    unsigned rank = rank_of(trail, is_exact), best_rank = rank_of(best->trail, best->is_exact);
    if (rank > best_rank || (rank == best_rank && best->trail && trail->event > best->trail->event))
        *best = (struct handed){trail, type, is_exact, best->uploaded};
}

static bool is_of(unsigned classes, struct value value)
{
    enum number_class class = type_is_float(value.type) ? number_classify(value.type, value.bits) : NUMBER_NORMAL;
    return class >= NUMBER_INFINITE && classes >> class & 1;
}

struct handed map_handed(const struct memory_map *map, const struct launch *launch, unsigned classes,
                         struct snapshot *snapshot)
{
    struct handed best = {0};
    const struct mark *tried = NULL;
    struct asked_array asked = {0};
    if (!is_near(map, launch))
        return best;
    RANGES_EACH(const struct mark, mark, map->marks) {
        if (!is_of(classes, mark->gpu) || (tried && tried->trail == mark->trail && tried->array == mark->array) ||
            !is_handed(launch, &asked, mark->allocation, mark->array, mark->range.end))
            continue;
        tried = mark;
        if (snapshot && !mark_holds(mark, mark->range.start, snapshot))
            continue;
        if (chain_of(mark->trail))
            offer(&best, mark->trail, mark->gpu.type, true);
        else if (mark->trail && mark->trail->uploaded && (!best.uploaded || mark->trail->event > best.uploaded->event))
            best.uploaded = mark->trail;
    }
    // A spread of infinities may have NaNs by now.
    RANGES_EACH(const struct spread, spread, map->spreads)
        if (chain_of(spread->trail) && is_of(classes | classes >> 1, spread->trail->step.value) &&
            is_handed(launch, &asked, spread->allocation, spread->range.start, spread->range.end))
            offer(&best, spread->trail, spread->type, false);
    return best;
}

static struct chain *mixed(struct chain *first, struct chain *second)
{
    chains_mix(first, second);
    return first ? first : second;
}

struct chain *map_mix_handed(const struct memory_map *map, const struct launch *launch, struct chain *chain)
{
    const struct mark *tried = NULL;
    struct asked_array asked = {0};
    if (!is_near(map, launch))
        return chain;
    RANGES_EACH(const struct mark, mark, map->marks)
        if (!(tried && tried->trail == mark->trail && tried->array == mark->array) && is_of(~0U, mark->gpu) &&
            is_handed(launch, &asked, mark->allocation, mark->array, mark->range.end))
            chain = mixed(chain, chain_of((tried = mark)->trail));
    RANGES_EACH(const struct spread, spread, map->spreads)
        if (is_handed(launch, &asked, spread->allocation, spread->range.start, spread->range.end))
            chain = mixed(chain, chain_of(spread->trail));
    return chain;
}
