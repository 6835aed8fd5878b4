// Inputs that differ count only if they change what is stored. A parameter's padding does not, nor does a masked load.
#include "engine/compare/stores.h"
#include "replay/shadow/observer.h"

#include <stdlib.h>
#include <string.h>

static bool stores_the_same(const struct replay *first, const struct replay *second)
{
    bool same = !second->ending && first->written.pages.entries.count == second->written.pages.entries.count;
    TABLE_EACH(entry, first->written.pages) {
        const struct page *a = entry->value, *b = table_get(&second->written.pages, entry->key);
        same = same && b && memcmp(a->written, b->written, sizeof a->written) == 0;
        for (unsigned at = 0; same && at < PAGE_BYTES; at++)
            same = a->bytes[at] == b->bytes[at] || !page_is_written(a, at);
    }
    return same;
}

// The verdict may have chosen other fusions since the side's own replay, so that is made again too.
static bool changes_stores(const struct trial *trial, const struct launch *launch, const struct memory *inputs)
{
    struct replay replays[2];
    struct replay_request request = trial_request(trial, &trial->all);
    replay_run(&request, &replays[0]);
    request.launch = launch;
    request.inputs = inputs;
    replay_run(&request, &replays[1]);
    bool changes = !stores_the_same(&replays[0], &replays[1]);
    replay_release(&replays[0]);
    replay_release(&replays[1]);
    return changes;
}

// Two small numbers side by side look like an address too.
static bool are_pointers(const struct both_sides *both, const uint64_t words[RUNS])
{
    struct allocation allocation;
    return may_be_address(words[0]) && may_be_address(words[1]) &&
           (MIN(words[0], words[1]) >= LOWEST_RANDOM_ADDRESS || translate(both, words[0]) == words[1] ||
            snapshot_allocation(both->sides[0]->trial.snapshot, words[0], &allocation));
}

bool arguments_matter(const struct both_sides *both)
{
    const struct launch *other = &both->sides[1]->launch;
    struct launch mixed = both->sides[0]->launch;
    if (mixed.parameters_size != other->parameters_size || !mixed.parameters_size)
        return false;
    uint8_t *parameters = memcpy(allocate(mixed.parameters_size, 1), other->parameters, mixed.parameters_size);
    EACH_ARGUMENT(word, &mixed) {
        uint64_t partner;
        memcpy(&partner, parameters + word_at, sizeof partner);
        if (are_pointers(both, (uint64_t[]){word, partner}))
            memcpy(parameters + word_at, &word, sizeof word);
    }
    bool differ = memcmp(parameters, mixed.parameters, mixed.parameters_size) != 0;
    mixed.parameters = parameters;
    bool matter = differ && changes_stores(&both->sides[0]->trial, &mixed, NULL);
    free(parameters);
    return matter;
}

// Gives the first side the second's bytes of one aligned word, as far as both read them. Returns the first that
// differs.
static uint64_t borrow_word(const struct both_sides *both, uint64_t address, uint8_t read, struct memory *inputs)
{
    const struct trial *own = &both->sides[0]->trial, *other = &both->sides[1]->trial;
    uint64_t partner = translate(both, address), words[RUNS], first = 0;
    const uint64_t *other_read = partner % sizeof partner ? NULL : table_get(&other->all.replay.read, page_of(partner));
    if (!other_read)
        return 0;
    const uint8_t *pages[RUNS] = {snapshot_before(own->snapshot, page_of(address)),
                                  snapshot_before(other->snapshot, page_of(partner))};
    if (!pages[0] || !pages[1])
        return 0;
    memcpy(&words[0], pages[0] + offset_in_page(address), sizeof *words);
    memcpy(&words[1], pages[1] + offset_in_page(partner), sizeof *words);
    for (unsigned i = 0; words[0] != words[1] && !are_pointers(both, words) && i < sizeof *words; i++) {
        uint8_t byte = pages[1][offset_in_page(partner) + i];
        if (!(read >> i & 1) || !byte_set_has(other_read, offset_in_page(partner) + i) ||
            byte == pages[0][offset_in_page(address) + i])
            continue;
        struct page *page = table_get(&inputs->pages, page_of(address));
        (page ? page : memory_add(inputs, page_of(address), pages[0]))->bytes[offset_in_page(address) + i] = byte;
        first = first ? first : address + i;
    }
    return first;
}

uint64_t memory_that_matters(const struct both_sides *both)
{
    const struct trial *trial = &both->sides[0]->trial;
    struct memory inputs = {0};
    uint64_t first = 0;
    TABLE_EACH(entry, trial->all.replay.read) {
        const uint64_t *read = entry->value;
        for (unsigned at = 0; at < PAGE_BYTES; at += sizeof(uint64_t)) {
            uint8_t bytes = (uint8_t)(read[at / 64] >> at % 64);
            uint64_t differing = bytes ? borrow_word(both, entry->key + at, bytes, &inputs) : 0;
            first = first ? first : differing;
        }
    }
    first = first && changes_stores(trial, trial->launch, &inputs) ? first : 0;
    memory_release(&inputs);
    return first;
}

struct reader_search {
    struct observer observer;
    const struct kernel *kernel;
    uint64_t address;
    uint32_t site;
};

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    const struct instruction *instruction = &((struct reader_search *)observer)->kernel->code.items[site];
    (void)state;
    (void)running;
    return (instruction->op == OP_LOAD || instruction->op == OP_ATOMIC) && instruction->space <= SPACE_GLOBAL;
}

static void step(struct observer *observer, void *state, struct lane_step *step)
{
    struct reader_search *search = (struct reader_search *)observer;
    (void)state;
    if (step->skipped || step->space != SPACE_GLOBAL || search->address - step->address >= step->size ||
        search->site != NO_SITE)
        return;
    search->site = step->where.site;
    observer->steps_left = 1;
}

uint32_t reader_of(struct run_side *side, uint64_t address)
{
    struct reader_search search = {
        {.enter = enter, step, .steps_left = UINT64_MAX}, side->trial.kernel, address, NO_SITE};
    trial_observe(&side->trial, &side->trial.all, &search.observer, NULL);
    return search.site;
}
