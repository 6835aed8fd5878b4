#include "blame/digits/digits.h"

#include "blame/describe.h"

const char digits_purpose[] = "the search for lost digits";

// Two good digits; or in a type that has few more, so many roundings. What was clipped is held to a quarter at most.
static const double TOLERATED = 0.01, TOLERATED_ROUNDINGS = 16, TOLERATED_CLIPPING = 0.25;
// The inputs decide a true value that is so many times its drift. An error has to be some times that drift.
static const double DECIDED = 32, BEYOND_DRIFT = 8;
// Where the inputs' digits were lost, a wider type would have had better constants too. Their drift then only excuses a
// true value that may be 0 but for their rounding.
static const double BEYOND_CONSTANTS = 2;
// From this gain on, a drift may be its own rounding error. An error so many times the doubt is surely all there is.
static const double GAIN_BEYOND_DRIFTS = 0x1p40, FAR_BEYOND_DOUBT = 0x1p64;
// From this depth on a difference is taken for an iteration's residual. So is one from an input that is all noise.
enum { ITERATED_DEPTH = 8, NOISE_OVER_RESIDUAL = 1000 };
// Among outputs that are all noise, a few pass the other tests by chance.
enum { CHANCE_PARTS = 16 };
// One part in so many: of neighbours that merged, of the values' spread that is error, and of values that were clipped.
enum { FEWEST_CONVERSIONS = 8, MERGED_PARTS = 4, SPREAD_PARTS = 32, ZEROED_PARTS = 8, SATURATED_PARTS = 64 };

bool conversions_merge(const struct conversions *site)
{
    if (!site || site->pairs + 1 < FEWEST_CONVERSIONS)
        return false;
    double spread = site->squares - site->sum * site->sum / (double)site->count;
    return site->merged * MERGED_PARTS >= site->pairs || site->errors * SPREAD_PARTS * SPREAD_PARTS > spread;
}

bool conversions_zero(const struct conversions *site)
{
    return site && site->zeroed * ZEROED_PARTS >= site->count;
}

bool conversions_saturate(const struct conversions *site)
{
    return site && site->saturated * SATURATED_PARTS >= site->count;
}

double tolerance_of(const struct precise *value)
{
    double tolerated = MAX(TOLERATED, TOLERATED_ROUNDINGS * rounding_of(value->narrowest));
    return value->source >= SOURCE_CLIPPING ? MIN(tolerated, TOLERATED_CLIPPING) : tolerated;
}

uint64_t line_key(const struct kernel *kernel, uint32_t site)
{
    struct location location = kernel->sites.items[site].location;
    return hash_pair(location.file ? hash_text(location.file) : 0, location.line);
}

static void add_neighbour(struct neighbours *neighbours, double size)
{
    if (size == 0 || !isfinite(size))
        return;
    double ratio = MIN(size, neighbours->largest) / MAX(size, neighbours->largest);
    neighbours->squares =
        size > neighbours->largest ? neighbours->squares * ratio * ratio + 1 : neighbours->squares + ratio * ratio;
    neighbours->largest = MAX(neighbours->largest, size);
    neighbours->count++;
}

static double scale_of(const struct neighbours *neighbours)
{
    return neighbours->count ? neighbours->largest * sqrt(neighbours->squares / (double)neighbours->count) : 0;
}

// The blocks that were replayed but not followed may have stored far larger values.
static double scale_in_all_blocks(const struct trial *trial, const struct neighbours *followed)
{
    struct neighbours all = {0};
    uint64_t end = array_end(trial->launch, UINT64_MAX, followed->array), pages = 0;
    unsigned size = type_size(followed->type);
    TABLE_EACH(entry, trial->all.replay.written.pages) {
        const struct page *page = entry->value;
        if (entry->key + PAGE_BYTES <= followed->array || entry->key >= end || ++pages > trial->budgets.changed_pages)
            continue;
        for (unsigned offset = 0; offset < PAGE_BYTES; offset += size) {
            uint64_t bits = 0;
            memcpy(&bits, page->bytes + offset, size);
            if (page_is_written(page, offset) && entry->key + offset - followed->array < end - followed->array)
                add_neighbour(&all, fabs(number_value(followed->type, bits)));
        }
    }
    return scale_of(&all);
}

bool is_inaccurate_by(const struct precise *value, double error, double scale)
{
    return !(fabs(error) <= tolerance_of(value) * MAX(fabs(precise_true(value)), scale));
}

static bool is_inaccurate(const struct precise *value, double scale)
{
    return is_inaccurate_by(value, precise_error(value), scale);
}

// Where a rounding of the inputs would change the true value as much, no formula could have done better. That excuses
// residuals, and sums that fall near zero.
static bool is_decided(const struct precise *value)
{
    double by_constants = precise_drift_by_constants(value);
    double uncertain = precise_drift(value) + value->doubt + (value->how.of_inputs ? 0 : by_constants);
    return fabs(precise_true(value)) > DECIDED * uncertain + BEYOND_CONSTANTS * by_constants &&
           fabs(precise_error(value)) > BEYOND_DRIFT * uncertain;
}

static bool is_magnified(const struct precise *value)
{
    double error = fabs(precise_error(value)), size = fabs(precise_true(value));
    bool is_residual = value->how.depth >= ITERATED_DEPTH ||
                       (value->how.meets_input && isfinite(error) && error > NOISE_OVER_RESIDUAL * size);
    return value->gain >= LEAST_GAIN && !(value->how.subtracts && is_residual) &&
           (!isfinite(error) || value->gain >= MOST_GAIN || error <= value->gain * tolerance_of(value) * size);
}

static enum loss loss_of(const struct tracker *tracker, const struct precise *value)
{
    if (value->source == SOURCE_FINDING)
        return LOSS_INHERITED;
    if (value->source < SOURCE_ROUNDING || !is_decided(value))
        return LOSS_EXCUSED;
    const struct conversions *site = value->earlier ? NULL : table_get(&tracker->conversions, value->origin);
    if (value->source == SOURCE_CLIPPING)
        return conversions_zero(site) || conversions_saturate(site) ? LOSS_NARROWED : LOSS_EXCUSED;
    if (!is_magnified(value))
        return LOSS_EXCUSED;
    if (value->source == SOURCE_CONVERSION && (chain_of(value->earlier) || conversions_merge(site)))
        return LOSS_NARROWED;
    // An ordinary conversion to less than a float is how a program says what precision it wants.
    bool chosen = value->source == SOURCE_CONVERSION && value->rounded_to != TYPE_F32 && value->rounded_to != TYPE_F64;
    return value->how.subtracts && !value->how.compares && !chosen ? LOSS_CANCELLED : LOSS_EXCUSED;
}

// A library's authors have chosen what happens within one of its kernels, and its user cannot change that.
static bool is_librarys(const struct trial *trial, uint32_t site)
{
    return is_prebuilt(trial, site) || fault_at(trial, site) == FAULT_LIBRARY;
}

static void gather_neighbours(struct trial *trial, struct digits *digits, struct table *groups)
{
    uint64_t *lines = allocate(trial->kernel->code.count, sizeof *lines);
    LIST_EACH(output, digits->tracker.outputs) {
        uint64_t actual, array = array_start(trial->launch, 0, output->address), *line = &lines[output->writer.site];
        if (!read_actual(trial, output->address, type_size(output->stored.type), &actual) ||
            actual != output->stored.bits)
            continue;
        *line = *line ? *line : line_key(trial->kernel, output->writer.site);
        struct neighbours **group =
            (struct neighbours **)table_at(groups, hash_pair(array, *line + output->stored.type));
        if (!*group)
            *group =
                arena_copy(&trial->arena, &(struct neighbours){array, .type = output->stored.type}, sizeof **group);
        double size = fabs(precise_true(&output->value)), computed = fabs(output->value.computed);
        add_neighbour(*group, isfinite(computed) ? MAX(size, computed) : size);
        digits->verdicts[output - digits->tracker.outputs.items].neighbours = *group;
        digits->extracts_errors |= output->value.source == SOURCE_EXTRACTED;
    }
    TABLE_EACH(entry, *groups)
        ((struct neighbours *)entry->value)->scale = scale_of(entry->value);
    free(lines);
}

static bool has_array_to_itself(const struct table *groups, const struct neighbours *group)
{
    TABLE_EACH(entry, *groups)
        if (entry->value != group && ((const struct neighbours *)entry->value)->array == group->array)
            return false;
    return true;
}

static void judge_outputs(struct trial *trial, struct digits *digits)
{
    const struct tracker *tracker = &digits->tracker;
    struct table groups = {0};
    digits->verdicts = arena_allocate(&trial->arena, tracker->outputs.count, sizeof *digits->verdicts);
    gather_neighbours(trial, digits, &groups);
    for (size_t i = 0; i < tracker->outputs.count; i++) {
        const struct output *output = &tracker->outputs.items[i];
        struct verdict_on_output *verdict = &digits->verdicts[i];
        if (!verdict->neighbours || !is_inaccurate(&output->value, 0))
            continue;
        bool counts = is_inaccurate(&output->value, verdict->neighbours->scale) &&
                      (!output->reference.type || output->reference.bits != output->stored.bits);
        verdict->loss = counts ? loss_of(tracker, &output->value) : LOSS_EXCUSED;
        if (verdict->loss == LOSS_CANCELLED && !output->value.earlier && is_librarys(trial, output->value.magnifier))
            verdict->loss = LOSS_EXCUSED;
        verdict->neighbours->inaccurate += counts;
        verdict->neighbours->at_fault += verdict->loss > LOSS_EXCUSED;
    }
    TABLE_EACH(entry, groups) {
        struct neighbours *group = entry->value;
        if (group->at_fault && (digits->blocks < trial->all.count || tracker->left_outputs) &&
            type_is_float(group->type) && has_array_to_itself(&groups, group))
            group->scale = fmax(group->scale, scale_in_all_blocks(trial, group));
    }
    for (size_t i = 0; i < tracker->outputs.count; i++) {
        struct verdict_on_output *verdict = &digits->verdicts[i];
        const struct neighbours *group = verdict->neighbours;
        if (group && verdict->loss > LOSS_EXCUSED &&
            (!is_inaccurate(&tracker->outputs.items[i].value, group->scale) ||
             group->at_fault * CHANCE_PARTS < group->inaccurate))
            verdict->loss = LOSS_EXCUSED;
    }
    table_release(&groups);
}

// Whether the value may have lost its digits, and 100 bits are too few to say.
static bool is_too_deep(const struct precise *value, double scale)
{
    double error = fabs(precise_error(value));
    if (!isfinite(value->computed) || !is_inaccurate_by(value, error + value->doubt, scale))
        return false;
    if (!(fabs(precise_true(value)) > DECIDED * value->doubt))
        return !(error > FAR_BEYOND_DOUBT * value->doubt);
    return !is_decided(value) && (value->gain >= GAIN_BEYOND_DRIFTS || !(error > DECIDED * value->doubt));
}

static bool needs_depth(const struct trial *trial, const struct digits *digits)
{
    for (size_t i = 0; i < digits->tracker.outputs.count; i++) {
        const struct output *output = &digits->tracker.outputs.items[i];
        const struct neighbours *neighbours = digits->verdicts[i].neighbours;
        if (neighbours && is_too_deep(&output->value, neighbours->scale) && !is_librarys(trial, output->writer.site))
            return true;
    }
    return false;
}

// The same first blocks in every launch, since a kernel's first block tends to read what another's first block wrote.
static void choose_blocks(struct trial *trial, struct digits *digits)
{
    const struct budgets *budgets = &trial->budgets;
    uint64_t threads = launch_block_threads(trial->launch);
    uint64_t each = trial->all.replay.cost / trial->all.count / WARP_SIZE * MIN(threads, WARP_SIZE);
    bool called_for = trial->subject->loses_updates || trial->handed_marks;
    uint64_t longest = MAX(budgets->digit_block_steps, called_for ? budgets->update_steps : 0);
    if (each >= longest) {
        trial_leave_blocks(trial, digits_purpose, "was left out");
        return;
    }
    digits->blocks = MIN(MAX(budgets->digit_steps / MAX(each, 1), 1), trial->all.count);
    digits->steps = MAX(longest, budgets->digit_steps);
    if (digits->blocks < trial->all.count)
        trial_leave_blocks(trial, digits_purpose, "covered only some of the replayed blocks");
}

static void tally_outputs(struct digits *digits)
{
    struct tracker *tracker = &digits->tracker;
    for (size_t i = 0; i < tracker->outputs.count; i++) {
        const struct output *output = &tracker->outputs.items[i];
        if (digits->verdicts[i].neighbours && type_is_float(output->stored.type))
            tally_store(tracker->tally, &output->value, output->writer.site);
    }
    tally_finish(tracker->tally, digits->blocks);
    tracker->tally = NULL;
}

// The table has the first look's digits.
static void follow(struct trial *trial, struct digits *digits)
{
    digits_start_tracker(trial, &digits->tracker);
    digits->tracker.tally = trial->digits_table && !digits->deep_operations ? tally_create(trial) : NULL;
    tracker_run(&digits->tracker, digits->blocks, NULL);
    judge_outputs(trial, digits);
    if (digits->tracker.tally)
        tally_outputs(digits);
}

void digits_start_tracker(struct trial *trial, struct tracker *tracker)
{
    tracker_start(tracker, trial, trial->digits->steps);
    if (trial->digits->deep_operations)
        tracker->depth = depth_create(trial->digits->deep_operations);
}

struct digits *digits_of(struct trial *trial)
{
    if (trial->digits)
        return trial->digits;
    struct digits *digits = trial->digits = allocate(1, sizeof *digits);
    if (rounds_floats(trial->kernel))
        choose_blocks(trial, digits);
    if (!digits->blocks)
        return digits;
    follow(trial, digits);
    if (trial->budgets.deep_operations && needs_depth(trial, digits)) {
        tracker_release(&digits->tracker, NULL);
        digits->deep_operations = trial->budgets.deep_operations;
        follow(trial, digits);
    }
    if (!digits->tracker.finished || digits->tracker.left_suspects)
        trial_leave_blocks(trial, digits_purpose, "was cut short");
    if (digits->tracker.names.values->forgot)
        trial_limit(trial, "%s lost track of some values", digits_purpose);
    LIST_EACH(instruction, trial->kernel->code)
        if (op_is_tile(instruction->op) && !is_followed_tile(instruction)) {
            trial_limit(trial, "%s took the sums of warpgroup products for exact", digits_purpose);
            break;
        }
    return digits;
}

void digits_free(struct trial *trial)
{
    if (trial->digits && trial->digits->blocks) {
        tracker_release(&trial->digits->tracker, NULL);
        table_release(&trial->digits->merges);
    }
    free(trial->digits);
    trial->digits = NULL;
}
