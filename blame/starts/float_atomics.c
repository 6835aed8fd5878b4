#include "blame/starts/float_atomics.h"

#include "blame/ring.h"
#include "blame/starts/starts.h"

// Bits that only look like floats have to do so this often.
enum { FEWEST_GUESSED = 4, RING_SPANS = 1 << 16 };
// Tags. Any higher one is this much more than the tag of a span in the ring.
enum { SURELY_FLOAT = 1, FROM_HOST, FIRST_SPAN = FROM_HOST };

static const char purpose[] = "the search for floats in integer atomics";

// Some floats. Machine code reduces a warp's before it makes one atomic of them.
struct span {
    struct value lowest, highest;
    uint64_t count;
    bool guessed, integers;
};

struct word {
    struct span span; // the first value included
    struct writer where;
    struct value result;
    bool lowest, mixed;
};

struct orderer {
    struct shadow shadow;
    struct trial *trial;
    struct ring *ring;
    struct table words;
    const bool *corrected; // for each site; NULL while searching
};

static bool chooses_integers(const struct instruction *instruction, enum op op)
{
    return instruction->op == op && (instruction->mode == ATOMIC_MINIMUM || instruction->mode == ATOMIC_MAXIMUM) &&
           !type_is_float(instruction->type) && type_bits(instruction->type) >= 32;
}

static double number_of(struct value value)
{
    return number_value(value.type, value.bits);
}

static void widen(struct span *span, struct span other)
{
    if (!span->count || number_of(other.lowest) < number_of(span->lowest))
        span->lowest = other.lowest;
    if (!span->count || number_of(other.highest) > number_of(span->highest))
        span->highest = other.highest;
    span->count += other.count;
    span->guessed |= other.guessed;
    span->integers |= other.integers;
}

static struct span span_of(struct orderer *orderer, const struct lane_step *step, uint64_t bits, struct tags tags)
{
    struct value value = decoded(step->instruction->type, bits, ENCODING_PLAIN);
    tag name = tag_of(tags, step->instruction->type);
    const struct span *known = name > FIRST_SPAN ? ring_get(orderer->ring, name - FIRST_SPAN) : NULL;
    bool sure = name == SURELY_FLOAT || type_is_float(orderer->shadow.kernel->sites.items[step->where.site].format);
    return known ? *known
                 : (struct span){value, value, 1, !sure,
                                 is_nan(value) || !(sure || (name == FROM_HOST && passes_for_float(value)))};
}

static void note_atomic(struct orderer *orderer, const struct lane_step *step, struct span input)
{
    enum type type = step->instruction->type;
    uint64_t key = hash_pair(step->address, step->space == SPACE_GLOBAL ? UINT64_MAX : step->where.block);
    struct word **slot = (struct word **)table_at(&orderer->words, key), *word = *slot;
    struct value old = decoded(type, step->old, ENCODING_PLAIN);
    bool lowest = step->instruction->mode == ATOMIC_MINIMUM;
    // A word that something else has written starts another reduction.
    if (!word || word->result.bits != old.bits) {
        word = *slot = word ? word : arena_allocate(&orderer->trial->arena, 1, sizeof *word);
        bool fits = !is_nan(old) && (!input.guessed || passes_for_float(old) || is_special(old) || is_sentinel(old));
        *word = (struct word){{old, old, 1, false, !fits}, step->where, .lowest = lowest};
    }
    widen(&word->span, input);
    word->mixed |= word->lowest != lowest;
    word->result = decoded(type, step->stored, ENCODING_PLAIN);
}

static void correct(struct lane_step *step, struct span input)
{
    struct value old = decoded(step->instruction->type, step->old, ENCODING_PLAIN);
    widen(&input, (struct span){old, old, .count = 1});
    step->stored = step->instruction->mode == ATOMIC_MINIMUM ? input.lowest.bits : input.highest.bits;
}

static void tag_load(const struct orderer *orderer, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct write *write = ranges_at(&orderer->trial->map->writes, step->address);
    if (write && !tag_of(tracked->old, step->instruction->type) && (write->floats || write->author == AUTHOR_UPLOAD))
        tracked->results[0] = tags_all(write->floats ? SURELY_FLOAT : FROM_HOST);
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct orderer *orderer = (struct orderer *)shadow;
    struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (step->skipped)
        return;
    if (chooses_integers(instruction, OP_ATOMIC)) {
        struct span input = span_of(orderer, step, step->sources[1], tracked->sources[1]);
        if (!orderer->corrected)
            note_atomic(orderer, step, input);
        else if (orderer->corrected[step->where.site] && !input.integers)
            correct(step, input);
        tracked->stored = tags_all(input.integers ? 0 : input.guessed ? FROM_HOST : SURELY_FLOAT);
    } else if (chooses_integers(instruction, OP_REDUCE)) {
        struct span span = {0};
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            if (step->members >> lane & 1)
                widen(&span, span_of(orderer, step, step->warp_values[lane], tracked->warp_tags[lane]));
        tracked->results[0] = tags_all(FIRST_SPAN + ring_add(orderer->ring, &span));
    } else if (instruction->op == OP_LOAD && step->space == SPACE_GLOBAL) {
        tag_load(orderer, tracked);
    } else if (op_facts[instruction->op].class == CLASS_PURE && !op_has(instruction->op, IS_COPY)) {
        tracked->results[0] = tags_all(type_is_float(instruction->type) ? SURELY_FLOAT : 0);
    }
}

static void begin(struct orderer *orderer, struct trial *trial, const bool *corrected)
{
    *orderer =
        (struct orderer){.trial = trial, .ring = ring_create(RING_SPANS, sizeof(struct span)), .corrected = corrected};
    shadow_start(&orderer->shadow, trial->kernel, track);
    rivals_watch(&orderer->shadow);
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        orderer->shadow.watched[site] |= chooses_integers(instruction_at(trial, site), OP_ATOMIC) ||
                                         chooses_integers(instruction_at(trial, site), OP_REDUCE);
}

static void end(struct orderer *orderer)
{
    shadow_release(&orderer->shadow);
    table_release(&orderer->words);
    ring_free(orderer->ring, orderer->trial, purpose);
}

// The right way takes negative floats to the opposite atomic, so there each of the two may give either extreme.
static bool is_misordered(const struct word *word, bool has_both_ways)
{
    const struct span *span = &word->span;
    bool is_lowest = number_of(word->result) == number_of(span->lowest),
         is_highest = number_of(word->result) == number_of(span->highest);
    return !span->integers && !word->mixed && (!span->guessed || span->count > FEWEST_GUESSED) &&
           !(has_both_ways  ? is_lowest || is_highest
             : word->lowest ? is_lowest
                            : is_highest);
}

struct changes with_floats_ordered(struct trial *trial, struct misorder *first)
{
    unsigned ways = 0;
    *first = (struct misorder){0};
    LIST_EACH(instruction, trial->kernel->code)
        ways |= chooses_integers(instruction, OP_ATOMIC) ? 1U << (instruction->mode == ATOMIC_MINIMUM) : 0;
    if (!ways)
        return (struct changes){0};
    const struct scope *scope = trial_scope(trial, REACH_GLANCE, purpose);
    bool *guilty = arena_allocate(&trial->arena, trial->kernel->code.count, sizeof *guilty);
    struct orderer orderer;
    begin(&orderer, trial, NULL);
    trial_observe(trial, scope, &orderer.shadow.observer, purpose);
    TABLE_EACH(entry, orderer.words) {
        const struct word *word = entry->value;
        if (!is_misordered(word, ways == 3))
            continue;
        guilty[word->where.site] = true;
        if (!first->inputs)
            *first = (struct misorder){word->where, word->lowest, word->span.count, word->result,
                                       word->lowest ? word->span.lowest : word->span.highest};
    }
    end(&orderer);
    if (!first->inputs)
        return (struct changes){0};
    begin(&orderer, trial, guilty);
    struct changes changes = changes_observed(trial, trial_scope(trial, REACH_FOCUS, NULL), &orderer.shadow.observer);
    end(&orderer);
    return changes;
}
