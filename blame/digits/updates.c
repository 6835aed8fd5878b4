// Most launches are not replayed, so an element's total is its least update times the launches in which it kept its
// bits.
#include "blame/digits/updates.h"

#include "blame/digits/digits.h"
#include "blame/flow.h"
#include "ieee/format.h"

// The total has to pass this share of the value, and a whole step: a compensated sum moves at half a step.
static const double TOLERATED = 0.01;
// A dithered element stays put for a total of n steps once in e^n. So most of an array has to, for many steps in all.
static const double FROZEN_SHARE = 0.75, STEPS_IN_ALL = 16;
// An update that has shrunk to this share of the largest is that of a value that is settling.
static const double SETTLING = 0.25;
// Updates that change in size have to be seen more often before they are taken to go on in between.
static const double STEADY = 0.5;
enum { STEADY_SIGHTINGS = 2, SIGHTINGS = 5 };
// An update below this share of the value would need a million launches to matter.
static const double WORTH_WATCHING = 1e-8;
enum { ELEMENTS_OF_AN_ARRAY = 1024 };

struct frozen {
    const struct output *output;
    struct update update;
    double now, total; // this launch's update
    uint64_t launches;
};

struct array {
    uint64_t updated, lost;
    LIST(struct frozen) frozen;
};

static double update_of(const struct output *output)
{
    struct wide update = wide_subtract(output->value.exact, output->old_exact);
    return fabs(wide_double(&update)) > output->value.doubt && isfinite(output->value.computed) ? wide_double(&update)
                                                                                                : 0;
}

// The distance to the next number in the direction of the update.
static double step_from(struct value value, double update)
{
    uint64_t size = format_magnitude(value.type, value.bits);
    bool inwards = size && number_is_negative(value.type, value.bits) != (update < 0);
    return fabs(number_value(value.type, inwards ? size - 1 : size + 1) - number_value(value.type, size));
}

static struct update extended(const struct trial *trial, const struct output *output, double now, uint64_t kernel)
{
    const struct update *known = ranges_at(&trial->map->updates, output->address);
    uint64_t ordinal = trial->launch->ordinal;
    bool lost = output->stored.bits == output->old_bits;
    struct update update = {{output->address, output->address + type_size(output->stored.type), NULL},
                            output->stored.bits,
                            kernel,
                            ordinal + !lost,
                            ordinal,
                            0,
                            lost,
                            !lost,
                            now,
                            fabs(now)};
    if (!known || known->range.start != update.range.start || known->range.end != update.range.end)
        return update;
    // Of two kernels that update one element, the one with the larger updates is followed.
    if (known->kernel != kernel || known->latest >= ordinal)
        return lost && known->bits == update.bits && fabs(known->least) > fabs(now) ? *known : update;
    update.period = known->period ? MIN(known->period, ordinal - known->latest) : ordinal - known->latest;
    update.largest = MAX(update.largest, known->largest);
    update.has_moved |= known->has_moved || known->bits != output->old_bits;
    if (!lost || known->bits != update.bits || (known->least < 0) != (now < 0))
        return update;
    update.first = known->first;
    update.sightings = known->sightings + 1;
    update.least = fabs(known->least) < fabs(now) ? known->least : now;
    return update;
}

static bool is_beyond_tolerance(const struct output *output, double total)
{
    return fabs(total) > TOLERATED * fabs(output->value.computed) && fabs(total) > step_from(output->stored, total);
}

static void add_element(struct trial *trial, struct array *array, const struct output *output, double now,
                        uint64_t kernel)
{
    struct update update = extended(trial, output, now, kernel);
    LIST_ADD(trial->carried.updates, update);
    array->updated++;
    if (output->stored.bits != output->old_bits || update.kernel != kernel)
        return;
    array->lost += fabs(now) > WORTH_WATCHING * fabs(output->value.computed) &&
                   (update.sightings > 1 || !update.period || fabs(now) >= STEADY * update.largest);
    uint64_t launches = update.period ? (update.latest - update.first) / update.period + 1 : 1;
    double total = update.least * (double)launches;
    if (update.sightings >= (fabs(update.least) >= STEADY * update.largest ? STEADY_SIGHTINGS : SIGHTINGS) &&
        is_beyond_tolerance(output, total))
        LIST_ADD(array->frozen, (struct frozen){output, update, now, total, launches});
}

static bool is_frozen(const struct array *array)
{
    double steps = 0;
    LIST_EACH(frozen, array->frozen)
        steps += fabs(frozen->total) / step_from(frozen->output->stored, frozen->total);
    return (double)array->frozen.count >= FROZEN_SHARE * (double)array->updated && steps >= STEPS_IN_ALL;
}

static double power(double base, uint64_t exponent)
{
    double result = 1;
    for (; exponent; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

// Where the value's own movement shrinks its updates, as in a moving average, the total is a geometric series.
static double total_with_feedback(const struct frozen *frozen, const struct output *moved)
{
    if (!moved || !moved->in_place)
        return 0;
    double distance = wide_double(&moved->old_exact) - frozen->output->value.computed;
    double rate = (frozen->now - update_of(moved)) / distance;
    if (rate * (double)frozen->launches > TOLERATED)
        return frozen->update.least * (1 - power(1 - MIN(rate, 1), frozen->launches)) / rate;
    return frozen->update.has_moved && fabs(frozen->now) < SETTLING * frozen->update.largest ? 0 : frozen->total;
}

// The experiment: each element starts where its updates would have taken it, to see whether they go on from there.
static void try_moved(struct trial *trial, struct array *array)
{
    struct memory inputs = {0};
    struct tracker experiment;
    LIST_EACH(frozen, array->frozen) {
        const struct output *output = frozen->output;
        double distance = copysign(
            MAX(TOLERATED * fabs(output->value.computed), step_from(output->stored, frozen->total)), frozen->total);
        put_input(
            trial, &inputs, output->address,
            (struct value){output->stored.type, number_from(output->stored.type, output->value.computed + distance)});
    }
    tracker_start(&experiment, trial, trial->digits->steps);
    tracker_run(&experiment, trial->digits->blocks, &inputs);
    size_t count = 0;
    LIST_EACH(frozen, array->frozen) {
        frozen->total = total_with_feedback(frozen, output_at(&experiment, frozen->output->address));
        if (is_beyond_tolerance(frozen->output, frozen->total))
            array->frozen.items[count++] = *frozen;
    }
    array->frozen.count = count;
    tracker_release(&experiment, NULL);
    memory_release(&inputs);
}

static struct lost_updates describe(const struct array *array)
{
    static const enum type wider[] = {[VARIANT_FLOAT] = TYPE_F32, [VARIANT_DOUBLE] = TYPE_F64};
    const struct frozen *first = array->frozen.items;
    const struct output *output = first->output;
    struct lost_updates lost = {output->writer,  first->update.least,     step_from(output->stored, first->total),
                                first->launches, first->update.sightings, .elements = array->updated};
    lost.where.site = output->value.origin == NO_SITE ? lost.where.site : output->value.origin;
    for (unsigned variant = COUNT_OF(wider); variant--;) {
        struct precise update = precise_input(wider[variant], first->now, TYPE_NONE);
        if (fabs(output->value.errors[variant]) <= TOLERATED * fabs(first->now)) {
            lost.wider = wider[variant];
            lost.wider_digits = precise_digits(&update, output->value.errors[variant]);
        }
    }
    return lost;
}

static void judge_array(struct trial *trial, struct array *array,
                        void (*report)(struct trial *, const struct lost_updates *, const struct changes *))
{
    if (is_frozen(array))
        try_moved(trial, array);
    if (!is_frozen(array))
        return;
    struct changes changes = {0};
    LIST_EACH(frozen, array->frozen) {
        const struct output *output = frozen->output;
        struct value reference = {output->stored.type,
                                  number_from(output->stored.type, output->value.computed + frozen->total)};
        LIST_ADD(changes.words, (struct change){output->address, output->stored, reference, output->writer, false});
    }
    struct lost_updates lost = describe(array);
    report(trial, &lost, &changes);
    changes_release(&changes);
}

void find_lost_updates(struct trial *trial,
                       void (*report)(struct trial *, const struct lost_updates *, const struct changes *))
{
    const struct digits *digits = digits_of(trial);
    struct table arrays = {0};
    uint64_t kernel = hash_text(trial->launch->kernel);
    for (size_t i = 0; i < digits->tracker.outputs.count && !digits->extracts_errors; i++) {
        const struct output *output = &digits->tracker.outputs.items[i];
        double now = output->in_place && digits->verdicts[i].neighbours ? update_of(output) : 0;
        if (now == 0 || is_invented_address(output->address) || digits->verdicts[i].loss > LOSS_EXCUSED)
            continue;
        struct array **array = (struct array **)table_at(&arrays, (uintptr_t)digits->verdicts[i].neighbours);
        *array = *array ? *array : arena_allocate(&trial->arena, 1, sizeof **array);
        if ((*array)->updated < ELEMENTS_OF_AN_ARRAY)
            add_element(trial, *array, output, now, kernel);
    }
    trial->subject->loses_updates &= !digits->blocks;
    TABLE_EACH(entry, arrays) {
        struct array *array = entry->value;
        trial->subject->loses_updates |= (double)array->lost >= FROZEN_SHARE * (double)array->updated;
        judge_array(trial, array, report);
        free(array->frozen.items);
    }
    table_release(&arrays);
}
