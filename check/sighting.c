// nan-born and inf-born in a launch that was watched from outside: a scan saw a new NaN or infinity in its output.
#include "blame/judge.h"
#include "check/examine.h"
#include "check/kinds.h"
#include "ieee/format.h"
#include "scout/scan.h"

#include <string.h>

// INT_MAX has the bits of the GPU's NaN, and the low word of a double may have any. Their neighbours give them away:
// read as floats, small integers are tiny and negative ones are NaNs. A pool hands out no less than a neighbourhood,
// so it holds one array.
enum { NEIGHBOURHOOD = 512, WORDS_FOR_EACH_ODD = 20 };
static const double TINY = 0x1p-60;

static uint64_t element_at(const uint8_t *page, uint64_t address, enum type type)
{
    uint64_t bits = 0;
    memcpy(&bits, page + offset_in_page(address), type_size(type));
    return bits;
}

static bool lies_among_floats(const uint8_t *page, uint64_t place, struct allocation allocation)
{
    unsigned words = 0, odd = 0;
    uint64_t first = place - place % NEIGHBOURHOOD;
    for (uint64_t at = first; at - first < NEIGHBOURHOOD; at += sizeof(float)) {
        if (at - allocation.base >= allocation.size)
            continue;
        uint64_t bits = element_at(page, at, TYPE_F32);
        double value = number_value(TYPE_F32, bits);
        words += value != 0;
        odd += number_nan_tag(TYPE_F32, bits) || (value != 0 && value > -TINY && value < TINY);
    }
    return odd * WORDS_FOR_EACH_ODD <= words;
}

// The matches in the sighted vector that no finding explains.
static struct changes find_outputs(struct trial *trial, const struct scan_hit *sighting)
{
    struct changes outputs = {0};
    struct value pattern = scan_patterns[sighting->pattern % SCAN_PATTERN_COUNT];
    uint64_t place = sighting->place - sighting->place % SCAN_VECTOR;
    const uint8_t *page = snapshot_before(trial->snapshot, page_of(place));
    struct allocation allocation;
    if (!page || !snapshot_allocation(trial->snapshot, place, &allocation) ||
        (pattern.type == TYPE_F32 && !lies_among_floats(page, place, allocation)))
        return outputs;
    for (uint64_t at = place; at - place < SCAN_VECTOR; at += type_size(pattern.type)) {
        const struct mark *mark = marks_at(&trial->map->marks, at);
        if ((!mark || mark->trail->event < trial->subject->examined_in) &&
            snapshot_holds(trial->snapshot, at, type_size(pattern.type), pattern.bits))
            LIST_ADD(outputs.words, (struct change){at, pattern, .writer.site = NO_SITE});
    }
    return outputs;
}

// The way so far of a NaN or an infinity that the launch was handed, or NULL.
static const struct trail *handed_trail(const struct trial *trial, enum number_class class)
{
    const struct trail *latest = NULL;
    LIST_EACH(holding, trial->map->holdings) {
        struct value value = holding->trail->step.value;
        if (chain_of(holding->trail) && type_is_float(value.type) && number_classify(value.type, value.bits) == class &&
            launch_is_handed(trial->launch, holding) && (!latest || holding->trail->event > latest->event))
            latest = holding->trail;
    }
    return latest;
}

static void describe(struct trial *trial, struct finding *finding, bool nan)
{
    finding->message = lasting(trial, "%s first showed in this kernel's output", nan ? "a NaN" : "an infinity");
    finding->reference_remark = "not known: the launch was watched from outside, and not replayed";
    if (trial->launch->screening.lack)
        add_detail(trial, finding, "why", "it has no scout: %s", trial->launch->screening.lack);
    if (!kernel_obstacle(trial->kernel) && !trial->launch->clustered)
        add_detail(trial, finding, "next", "replay=all:blocks=all finds the operation and its line");
    finding->fix = nan ? "look in this kernel's inputs for infinities, and for values outside its functions' domains"
                       : "scale the kernel's inputs down, or keep its output in a wider type";
}

static void report(struct trial *trial, const struct scan_hit *sighting, const struct changes *outputs)
{
    struct value value = outputs->words.items->gpu;
    bool nan = format_is_nan(value.type, value.bits);
    const struct trail *handed = handed_trail(trial, sighting->inherited && nan ? NUMBER_NAN : NUMBER_INFINITE);
    if (sighting->inherited && handed) {
        blame_earlier(trial,
                      trail_at(trial, handed, NO_SITE, value, "passed on by a kernel that was watched from outside"),
                      outputs);
    } else if (!sighting->inherited) {
        const struct trail *trail = trail_at(trial, nan ? handed : NULL, NO_SITE, value,
                                             "%s showed in the kernel's output", show(trial, value));
        struct finding *finding =
            blame(trial, (struct cause){nan ? &nan_born : &inf_born, {.site = NO_SITE}, trail, false}, outputs);
        if (finding)
            describe(trial, finding, nan);
    }
}

static void search(struct trial *trial)
{
    const struct screening *screening = &trial->launch->screening;
    for (unsigned i = 0; i < screening->sighting_count && !trial->blamed; i++) {
        struct changes outputs = find_outputs(trial, &screening->sightings[i]);
        if (outputs.words.count)
            report(trial, &screening->sightings[i], &outputs);
        changes_release(&outputs);
    }
}

struct result examine_sightings(struct trial *trial)
{
    return trial_search(trial, search);
}
