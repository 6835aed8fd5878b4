#include "blame/describe.h"
#include "replay/shadow/observer.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_EXPONENT = -1074, EXPONENTS = 2098 };

struct tally {
    uint64_t total, classes[NUMBER_CLASSES], exponents[EXPONENTS];
};

struct census {
    struct observer observer;
    const struct kernel *kernel;
    uint32_t blamed;
    struct tally loads, operands;
};

static void count(struct tally *tally, enum type type, uint64_t bits)
{
    if (!type_is_float(type))
        return;
    enum number_class class = number_classify(type, bits);
    tally->total++;
    tally->classes[class]++;
    if (class == NUMBER_NORMAL || class == NUMBER_SUBNORMAL)
        tally->exponents[ilogb(number_value(type, bits)) - LEAST_EXPONENT]++;
}

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)state, (void)running;
    const struct census *census = (struct census *)observer;
    const struct instruction *instruction = &census->kernel->code.items[site];
    return site == census->blamed || (instruction->op == OP_LOAD && type_is_float(instruction->type));
}

static void step(struct observer *observer, void *state, struct lane_step *step)
{
    (void)state;
    struct census *census = (struct census *)observer;
    const struct instruction *instruction = step->instruction;
    if (step->skipped)
        return;
    if (instruction->op == OP_LOAD && step->space == SPACE_GLOBAL)
        count(&census->loads, instruction->type, step->old);
    for (unsigned i = 0; step->where.site == census->blamed && i < op_facts[instruction->op].source_count; i++)
        count(&census->operands, instruction_source_type(instruction, i), step->sources[i]);
}

static void draw_inputs(struct picture *picture, const struct tally *tally)
{
    int first = 0, last = EXPONENTS - 1;
    while (first < last && !tally->exponents[first])
        first++;
    while (first < last && !tally->exponents[last])
        last--;
    for (size_t i = 0; i < NUMBER_CLASSES; i++)
        picture->classes[i] = tally->classes[i];
    picture->exponents_in_a_bin = (last - first) / EXPONENT_BINS + 1;
    picture->lowest_exponent = first + LEAST_EXPONENT;
    for (int i = first; i <= last; i++)
        picture->exponents[(i - first) / picture->exponents_in_a_bin] += tally->exponents[i];
}

// Outputs that were found by their tags come without their writers.
static void attribute(struct trial *trial, const struct changes *changes, struct replay *attributed)
{
    struct table pages = {0};
    LIST_EACH(change, changes->words)
        if (change->writer.site == NO_SITE)
            *table_at(&pages, page_of(change->address)) = &pages;
    *attributed = (struct replay){0};
    if (pages.entries.count)
        trial_attribute(trial, &trial->all, &pages, attributed);
    table_release(&pages);
}

static void draw_outputs(struct picture *picture, struct trial *trial, const struct changes *changes)
{
    const struct launch *launch = trial->launch;
    struct replay attributed;
    attribute(trial, changes, &attributed);
    picture->of_threads = launch_block_count(launch) == 1;
    picture->places = picture->of_threads ? launch_block_threads(launch) : launch_block_count(launch);
    LIST_EACH(change, changes->words) {
        struct writer writer =
            change->writer.site == NO_SITE ? writer_at(&attributed, change->address) : change->writer;
        unsigned __int128 place = picture->of_threads ? writer.thread : writer.block;
        if (!change->slight && writer.site != NO_SITE && place < picture->places)
            picture->moved[place * MIN(picture->places, GRID_BINS) / picture->places]++;
    }
    replay_release(&attributed);
}

const struct picture *picture_of(struct trial *trial, struct writer blamed, const struct changes *changes)
{
    struct picture *picture = arena_allocate(&trial->archive->arena, 1, sizeof *picture);
    struct census *census = allocate(1, sizeof *census);
    census->observer = (struct observer){.enter = enter, .step = step};
    census->kernel = trial->kernel;
    census->blamed = blamed.site;
    trial_observe_block(trial, blamed.block, &census->observer, NULL);
    picture->of_operands = !census->loads.total;
    draw_inputs(picture, picture->of_operands ? &census->operands : &census->loads);
    draw_outputs(picture, trial, changes);
    free(census);
    return picture;
}
