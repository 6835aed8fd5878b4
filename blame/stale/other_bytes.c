// The experiment for stale data: replay with other bytes in the suspect place, and see whether an output moves.
#include "blame/flow.h"
#include "blame/stale/stale.h"

// Large in every type and of both signs, so that a sum, a minimum and a maximum move; then an index that stays near.
const uint32_t other_fills[FILL_COUNT] = {0x4f4f4f4f, 0xcfcfcfcf, 1};

uint64_t fill_at(uint32_t fill, uint64_t address)
{
    unsigned shift = address % sizeof fill * 8;
    uint64_t twice = (uint64_t)fill << 32 | fill;
    return shift ? twice >> shift | twice << (64 - shift) : twice;
}

// Each byte that moved holds the fill.
static bool is_only_copied(const struct change *change, uint32_t fill)
{
    uint64_t moved = change->gpu.bits ^ change->reference.bits,
             unlike = change->reference.bits ^ fill_at(fill, change->address);
    for (uint64_t byte = UINT8_MAX; byte; byte <<= 8)
        if (moved & byte && unlike & byte)
            return false;
    return true;
}

// Where the experiment leaves memory, what it would have stored is not known.
void changes_weigh_fill(struct trial *trial, struct changes *changes, uint32_t fill, bool copies_count)
{
    size_t count = 0;
    LIST_EACH(change, changes->words)
        if (copies_count || !is_only_copied(change, fill))
            changes->words.items[count++] = *change;
    changes->words.count = count;
    if (changes->diverted)
        trial_limit(trial, "with other bytes in place of stale ones, the replay left its memory");
    changes->diverted = false;
}

static bool is_global_read(const struct lane_step *step)
{
    return !step->skipped && step->space == SPACE_GLOBAL &&
           (step->instruction->op == OP_LOAD || step->instruction->op == OP_ATOMIC || step->instruction->op == OP_BULK);
}

// An access by the thread that stored a changed output is the likeliest cause.
static void consider_witness(struct lane_step *witness, const struct lane_step *step, struct writer wanted)
{
    bool has_best =
        witness->instruction && witness->where.thread == wanted.thread && witness->where.block == wanted.block;
    if (!witness->instruction ||
        (!has_best && step->where.thread == wanted.thread && step->where.block == wanted.block))
        *witness = *step;
}

struct reader_finder {
    struct observer observer;
    const struct trial *trial;
    const struct hazard *hazard;
    struct writer wanted;
    struct lane_step *witness;
};

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)observer, (void)running;
    return op_facts[instruction_at(((struct reader_finder *)state)->trial, site)->op].class == CLASS_MEMORY;
}

static void see(struct observer *observer, void *state, struct lane_step *step)
{
    (void)observer;
    struct reader_finder *finder = state;
    if (is_global_read(step) && hazard_covers(finder->hazard, step->address, step->size))
        consider_witness(finder->witness, step, finder->wanted);
}

static struct memory filled_inputs(const struct trial *trial, const struct hazard *hazard, uint32_t fill)
{
    struct memory inputs = {0};
    for (const struct byte_run *run = hazard->runs; run < hazard->runs + hazard->run_count; run++)
        for (uint64_t at = run->start; at < run->end && snapshot_before(trial->snapshot, page_of(at));) {
            put_input(trial, &inputs, at, (struct value){TYPE_U8, fill_at(fill, at)});
            struct page *page = table_get(&inputs.pages, page_of(at));
            while (++at < run->end && offset_in_page(at))
                page->bytes[offset_in_page(at)] = (uint8_t)fill_at(fill, at);
        }
    return inputs;
}

struct changes changes_with_hazard(struct trial *trial, const struct hazard *hazard, bool copies_count,
                                   struct lane_step *witness)
{
    struct changes changes = {0};
    for (size_t i = 0; i < FILL_COUNT && !changes_matter(&changes); i++) {
        struct replay replay;
        struct memory inputs = filled_inputs(trial, hazard, other_fills[i]);
        struct replay_request request = trial_request(trial, &trial->all);
        request.inputs = &inputs;
        replay_run(&request, &replay);
        changes_release(&changes);
        changes = changes_between(trial, &trial->all, &replay);
        changes_weigh_fill(trial, &changes, other_fills[i], copies_count);
        replay_release(&replay);
        memory_release(&inputs);
    }
    *witness = (struct lane_step){.where.site = NO_SITE};
    const struct change *first = changes_first(&changes);
    struct reader_finder finder = {{.enter = enter, .step = see}, trial, hazard, .witness = witness};
    finder.wanted = first && first->writer.site != NO_SITE ? first->writer : (struct writer){0};
    if (changes_matter(&changes))
        trial_observe_block(trial, finder.wanted.block, &finder.observer, NULL);
    return changes;
}
