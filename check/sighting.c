// A launch that was watched from outside: a scan saw a new NaN or infinity in its output.
#include "blame/effects.h"
#include "blame/products.h"
#include "blame/specials/specials.h"
#include "check/examine.h"
#include "check/kinds.h"
#include "ieee/format.h"
#include "scout/scan.h"

// A step uploads a few tensors.
enum { RECENT_UPLOADS = 16 };

// A small output leaves most of its block of a pool as it was, so its neighbours say nothing where this holds.
static bool is_surely_float(const struct trial *trial)
{
    if (is_open(map_handed(trial->map, trial->launch, ~0U, NULL).trail))
        return true;
    const struct kernel *kernel = trial->kernel;
    if (!kernel || trial->launch->obstacle || kernel_obstacle(kernel) || kernel_is_asynchronous(kernel))
        return false;
    for (size_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *access = &kernel->code.items[site];
        bool counts = access->op == OP_ATOMIC && (access->mode == ATOMIC_ADD || access->mode == ATOMIC_INCREMENT);
        if ((access->op == OP_STORE || access->op == OP_ATOMIC) && access->space <= SPACE_GLOBAL && !counts &&
            kernel->sites.items[site].format != TYPE_F32)
            return false;
    }
    return true;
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
        (pattern.type == TYPE_F32 && !lies_among_floats(page, place, allocation) && !is_surely_float(trial)))
        return outputs;
    for (uint64_t at = place; at - place < SCAN_VECTOR; at += type_size(pattern.type)) {
        const struct mark *mark = marks_at(&trial->map->marks, at);
        if ((!mark || mark->trail->event < trial->subject->examined_in) &&
            snapshot_holds(trial->snapshot, at, type_size(pattern.type), pattern.bits))
            LIST_ADD(outputs.words, (struct change){at, pattern, .writer.site = NO_SITE});
    }
    return outputs;
}

// The upload that an argument points into and that holds such a value, as the start of a trail; or NULL.
static const struct trail *uploaded_input(struct trial *trial, const struct changes *outputs, enum type type, bool nan)
{
    uint64_t room = trial->budgets.download_bytes;
    EACH_ARGUMENT(word, trial->launch) {
        const struct write *upload = map_upload_at(trial->map, word);
        if (!upload || upload->author != AUTHOR_UPLOAD ||
            (!nan && !map_is_fresh_upload_but_for(trial->map, word, trial->launch)) ||
            (outputs->words.items->address >= word && outputs->words.items->address < upload->range.end))
            continue;
        uint64_t end = MIN(upload->range.end, word + room);
        room -= end - word;
        struct change found = find_special(trial->snapshot, word, end, type, nan);
        if (found.address)
            return trail_of_upload(trial, upload, found.address, found.gpu);
        if (end < upload->range.end)
            trial_limit(trial, "an upload was too large to search for the NaN or infinity that came out");
    }
    return NULL;
}

// Copies and conversions raise no flag, so an upload's NaN can come this far unseen, and in another type.
static const struct trail *latest_uploaded_nan(struct trial *trial)
{
    uint64_t room = trial->budgets.download_bytes;
    for (uint64_t before = UINT64_MAX, tries = 0; room && tries < RECENT_UPLOADS; tries++) {
        const struct write *latest = NULL;
        RANGES_EACH(const struct write, write, trial->map->writes)
            if (write->author == AUTHOR_UPLOAD && write->event < before && (!latest || write->event > latest->event))
                latest = write;
        if (!latest)
            break;
        uint64_t end = MIN(latest->range.end, latest->range.start + room);
        struct change found = find_special(trial->snapshot, latest->range.start, end, TYPE_F64, true);
        found = found.address ? found : find_special(trial->snapshot, latest->range.start, end, TYPE_F32, true);
        if (found.address)
            return trail_at(trial, trail_of_upload(trial, latest, found.address, found.gpu), NO_SITE, found.gpu,
                            "its way from there was not seen: that is the latest upload with a NaN");
        room -= end - latest->range.start;
        before = latest->event;
    }
    return NULL;
}

static void describe(struct trial *trial, struct finding *finding, bool nan, bool inherited)
{
    finding->message = lasting(trial, "%s first showed in this kernel's output", nan ? "a NaN" : "an infinity");
    finding->reference_remark = "not known: the launch was watched from outside, and not replayed";
    if (inherited)
        add_detail(trial, finding, "doubt", "memory behind its arguments held NaNs before, whose origin was not seen");
    if (trial->launch->screening.lack)
        add_detail(trial, finding, "why", "it has no screen: %s", trial->launch->screening.lack);
    if (!kernel_obstacle(trial->kernel))
        add_detail(trial, finding, "next", "replay=all:blocks=all finds the operation and its line");
    finding->fix = nan ? "look in this kernel's inputs for infinities, and for values outside its functions' domains"
                       : "scale the kernel's inputs down, or keep its output in a wider type";
}

// Whether one output can come of many inputs. Code that could not be read to its end may do anything.
static bool sums_across_threads(const struct kernel *kernel)
{
    if (kernel_obstacle(kernel) || kernel_is_asynchronous(kernel))
        return true;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        if (instruction->op == OP_MATRIX || instruction->op == OP_SHUFFLE || instruction->op == OP_BARRIER ||
            (instruction->op == OP_ATOMIC && type_is_float(instruction->type)) || unknown_product_at(kernel, site))
            return true;
    }
    return false;
}

// A NaN may come of a NaN or an infinity, and an infinity only of an infinity.
static const struct trail *source_of(struct trial *trial, const struct scan_hit *sighting,
                                     const struct changes *outputs, bool nan)
{
    enum type type = outputs->words.items->gpu.type;
    unsigned classes = (sighting->inherited ? 1U << (nan ? NUMBER_NAN : NUMBER_INFINITE) : 0) | (unsigned)nan
                                                                                                    << NUMBER_INFINITE;
    struct handed handed = map_handed(trial->map, trial->launch, classes, trial->snapshot);
    if (handed.is_exact && is_open(handed.trail))
        return handed.trail;
    const struct trail *uploaded = handed.uploaded;
    for (int of_nan = nan; of_nan >= 0 && !uploaded && !is_open(handed.trail); of_nan--)
        if (classes >> (of_nan ? NUMBER_NAN : NUMBER_INFINITE) & 1)
            uploaded = uploaded_input(trial, outputs, type, of_nan);
    if (!uploaded && !handed.trail && nan && sighting->inherited)
        uploaded = latest_uploaded_nan(trial);
    return uploaded && !is_open(handed.trail) ? uploaded : handed.trail;
}

static void report(struct trial *trial, const struct scan_hit *sighting, const struct changes *outputs)
{
    struct value value = outputs->words.items->gpu;
    bool nan = is_nan(value);
    const struct trail *source = source_of(trial, sighting, outputs, nan);
    // An infinity that was there already, with no finding, is a mask or a limit that the program wrote.
    if (!source && sighting->inherited && !nan)
        return;
    if (!source && kernel_is_asynchronous(trial->kernel) &&
        replay_tile_of(trial, outputs->words.items->address, value) && blame_sighted_specials(trial, outputs))
        return;
    const struct trail *trail =
        source && sighting->inherited
            ? trail_passing(trial, source, NO_SITE, value, "passed on by a kernel that was watched from outside")
            : trail_at(trial, source, NO_SITE, value, "%s showed in the kernel's output", show(trial, value));
    bool is_input = source && !chain_of(source);
    if (is_input && sighting->inherited && !trial->launch->clustered && !sums_across_threads(trial->kernel)) {
        LIST_EACH(output, outputs->words)
            marks_add(&trial->marks, output->address, (struct mark){.gpu = output->gpu, .trail = trail});
        trial->blamed = true;
        return;
    }
    struct cause cause = {is_input ? &bad_input
                          : nan    ? &nan_born
                                   : &inf_born,
                          {.site = NO_SITE},
                          trail,
                          .needs_host = !source && sighting->inherited};
    struct finding *finding = source && !is_input && sighting->inherited ? NULL : blame(trial, cause, outputs);
    if (source && !is_input && sighting->inherited)
        blame_earlier(trial, trail, outputs);
    else if (finding && is_input)
        bad_input.describe(trial, finding, &(struct origin){.trail = trail}, NULL);
    else if (finding)
        describe(trial, finding, nan, sighting->inherited);
}

static void search(struct trial *trial)
{
    const struct screening *screening = &trial->launch->screening;
    for (unsigned i = 0; i < screening->sighting_count && !trial->blamed; i++) {
        struct changes outputs = find_outputs(trial, &screening->sightings[i]);
        if (outputs.words.count)
            (trial->launch->obstacle ? report_from_afar : report)(trial, &screening->sightings[i], &outputs);
        changes_release(&outputs);
    }
    scope_release(&trial->all);
}

struct result examine_sightings(struct trial *trial)
{
    trial->stage_kinds = kinds_of_stages;
    return trial_search(trial, search);
}
