#include "blame/tensors.h"

#include <stdlib.h>
#include <string.h>

enum { ELEMENTS_MAX = 1 << 22, TENSORS_MAX = 1 << 14 };

struct placed_tensor {
    struct range range;
    struct tensor tensor;
};

// False for an address between its elements.
static bool locate(const struct tensor *tensor, uint64_t address, uint64_t index[TENSOR_RANK_MAX])
{
    uint64_t rest = (address - tensor->address) / tensor->element_size;
    unsigned placed = 0;
    for (unsigned i = 0; i < tensor->rank; i++) {
        unsigned widest = TENSOR_RANK_MAX;
        for (unsigned axis = 0; axis < tensor->rank; axis++)
            if (!(placed >> axis & 1) && (widest == TENSOR_RANK_MAX || tensor->strides[axis] > tensor->strides[widest]))
                widest = axis;
        uint64_t stride = tensor->strides[widest];
        placed |= 1U << widest;
        index[widest] = stride ? MIN(rest / stride, tensor->shape[widest] - 1) : 0;
        rest -= index[widest] * stride;
    }
    return !rest;
}

static void count_element(struct tensor_view *view, const struct tensor *tensor, uint64_t address)
{
    uint64_t index[TENSOR_RANK_MAX];
    if (!locate(tensor, address, index))
        return;
    unsigned differing = 0;
    while (differing < view->rank && index[differing] == view->axes[differing].first)
        differing++;
    bool is_first = !view->count || (differing < view->rank && index[differing] < view->axes[differing].first);
    for (unsigned i = 0; i < view->rank; i++) {
        struct axis *axis = &view->axes[i];
        axis->first = is_first ? index[i] : axis->first;
        axis->lowest = view->count ? MIN(axis->lowest, index[i]) : index[i];
        axis->highest = MAX(axis->highest, index[i]);
        axis->bins[(unsigned __int128)index[i] * MIN(axis->size, GRID_BINS) / axis->size]++;
    }
    view->count++;
}

// A mark from before the operation is of the block's previous use.
static bool is_marked_by(const struct mark *mark, const struct finding *finding)
{
    return !mark->slight && mark->trail && mark->trail->chain == (const struct chain *)finding &&
           mark->trail->event >= mark->trail->chain->described_in;
}

static size_t view_size(unsigned rank)
{
    return sizeof(struct tensor_view) + rank * sizeof(struct axis);
}

static struct tensor_view *start_view(const struct tensor *tensor, struct archive *archive)
{
    struct tensor_view *view = allocate(1, view_size(tensor->rank));
    *view = (struct tensor_view){archive_text(archive, tensor->dtype), tensor->rank, .event = tensor->event};
    for (unsigned axis = 0; axis < tensor->rank; axis++)
        view->axes[axis].size = tensor->shape[axis];
    return view;
}

// NULL for one without an element.
static const struct tensor_view *keep_view(struct tensor_view *view, struct archive *archive)
{
    const struct tensor_view *kept = view->count ? arena_copy(&archive->arena, view, view_size(view->rank)) : NULL;
    free(view);
    return kept;
}

static double bad_share(const struct tensor_view *view)
{
    double share = (double)view->count;
    for (unsigned axis = 0; axis < view->rank; axis++)
        share /= (double)view->axes[axis].size;
    return share;
}

static void view_finding(const struct memory_map *map, struct archive *archive, const struct tensor *tensor,
                         struct finding *finding)
{
    uint64_t end = tensor->address + tensor_extent(tensor), room = ELEMENTS_MAX;
    struct tensor_view *view = start_view(tensor, archive);
    RANGES_IN(const struct mark, mark, map->marks, tensor->address, end)
        for (uint64_t at = MAX(mark->range.start, tensor->address);
             room && at < MIN(mark->range.end, end) && is_marked_by(mark, finding); at += tensor->element_size, room--)
            count_element(view, tensor, at);
    const struct tensor_view *kept = keep_view(view, archive);
    // A fused kernel may store what it has spread the values to as well.
    bool is_later_stage =
        kept && finding->tensor && finding->place.source.file && bad_share(kept) > bad_share(finding->tensor);
    if (kept && !is_later_stage) {
        finding->tensor = kept;
        finding_add_event(finding, tensor->event);
    }
}

const struct tensor_view *map_element_at(const struct memory_map *map, struct archive *archive, uint64_t operation,
                                         uint64_t address)
{
    const struct placed_tensor *placed = ranges_at(&map->tensors, address);
    if (!placed || placed->tensor.operation != operation)
        return NULL;
    struct tensor_view *view = start_view(&placed->tensor, archive);
    count_element(view, &placed->tensor, address);
    return keep_view(view, archive);
}

static bool are_one_tensor(const void *first, const void *second)
{
    return ((const struct placed_tensor *)first)->tensor.event == ((const struct placed_tensor *)second)->tensor.event;
}

void map_spread_loosely(struct memory_map *map, const struct launch *launch, struct spread spread)
{
    struct loose_spreads *loose = &map->loose;
    if (loose->operation != launch->call.names.operation) {
        loose->operation = launch->call.names.operation;
        loose->first_event = launch->event;
        loose->arrays.count = loose->covered.count = 0;
    }
    RANGES_IN(const struct spread, older, map->spreads, spread.range.start, spread.range.end)
        if (loose->operation && older->event < loose->first_event)
            LIST_ADD(loose->covered, *older);
    if (loose->operation)
        LIST_ADD(loose->arrays, spread.range);
    map_spread(map, spread);
}

// What the operation's launches seemed to have written after the tensor's storage, and through no other pointer.
static struct range overshoot_of(const struct loose_spreads *loose, const struct tensor *tensor)
{
    struct range past = {tensor->storage_end, tensor->storage_end, NULL};
    LIST_EACH(array, loose->arrays)
        if (array->start >= tensor->address && array->start < past.start)
            past.end = MAX(past.end, array->end);
    LIST_EACH(array, loose->arrays)
        if ((array->start < tensor->address || array->start >= past.start) && array->end > past.start)
            past.end = MIN(past.end, MAX(array->start, past.start));
    return past;
}

static enum type float_type_of(const struct tensor *tensor)
{
    for (unsigned type = 0; type < TYPE_COUNT; type++)
        if (type_is_float((enum type)type) && strcmp(type_facts[type].ptx_name, tensor->dtype) == 0)
            return (enum type)type;
    return TYPE_NONE;
}

static void tighten(struct memory_map *map, const struct tensor *tensor)
{
    const struct loose_spreads *loose = &map->loose;
    struct range past = overshoot_of(loose, tensor);
    if (past.start < past.end)
        ranges_clear(&map->spreads, past.start, past.end);
    LIST_EACH(older, loose->covered) {
        struct spread part = *older;
        part.range = (struct range){MAX(older->range.start, past.start), MIN(older->range.end, past.end), NULL};
        if (part.range.start < part.range.end)
            map_spread(map, part);
    }
    enum type type = float_type_of(tensor);
    RANGES_IN(struct spread, spread, map->spreads, tensor->address, tensor->storage_end)
        if (type && spread->event >= loose->first_event && spread->range.start >= tensor->address &&
            spread->range.end <= tensor->storage_end)
            spread->type = type;
    map_settle(map);
}

// The operator that the user called returns last, so its tensor is the one that stays.
void map_take_tensor(struct memory_map *map, struct judge *judge, const struct tensor *tensor)
{
    struct placed_tensor placed = {{tensor->address, tensor->address + tensor_extent(tensor), NULL}, *tensor};
    if (!tensor->operation || placed.range.end <= placed.range.start)
        return;
    if (map->tensors.count > TENSORS_MAX)
        ranges_release(&map->tensors);
    ranges_put(&map->tensors, &placed, sizeof placed, are_one_tensor);
    LIST_EACH(finding, judge->findings)
        if ((*finding)->place.names.operation == tensor->operation)
            view_finding(map, judge->archive, tensor, *finding);
    if (map->loose.operation == tensor->operation && tensor->storage_end >= placed.range.end)
        tighten(map, tensor);
}
