#include "engine/live/flags.h"

#include "engine/budgets.h"
#include "replay/replay.h"

#include <string.h>

static bool is_nominated(const struct screening *screening, uint64_t block)
{
    for (unsigned i = 0; i < screening->count; i++)
        if (screening->blocks[i] == block)
            return true;
    return false;
}

// False when there is no room for it.
static bool nominate(struct screening *screening, uint64_t block)
{
    if (screening->count < MAX_NOMINATED && !is_nominated(screening, block))
        screening->blocks[screening->count++] = block;
    return is_nominated(screening, block);
}

static bool has_news(const struct scout_ledger *ledger, const struct scout_ledger *earlier, unsigned tally)
{
    return ledger->tallies[tally].sum && ledger->tallies[tally].sum != earlier->tallies[tally].sum;
}

static const struct kept_ledger *nearest_to(const struct flags *flags, const struct scout_ledger *ledger)
{
    static const struct kept_ledger empty = {.harmless = true};
    const struct kept_ledger *nearest = NULL;
    unsigned fewest = SCOUT_TALLIES + 1;
    for (unsigned i = 0; i <= MIN(flags->kept_count, KEPT_LEDGERS); i++) {
        const struct kept_ledger *kept = i ? &flags->kept[i - 1] : &empty;
        unsigned count = 0;
        for (unsigned tally = 0; tally < SCOUT_TALLIES; tally++)
            count += has_news(ledger, &kept->ledger, tally);
        if (count < fewest || (count == fewest && kept->harmless)) {
            nearest = kept;
            fewest = count;
        }
    }
    return nearest;
}

// Where one block of a tally has changed, the moment has changed by that block times the change of the sum.
static bool find_only_change(struct scout_tally now, struct scout_tally before, unsigned tally, uint64_t total,
                             uint64_t *block)
{
    bool grew = now.sum > before.sum;
    uint64_t sum = grew ? now.sum - before.sum : before.sum - now.sum;
    uint64_t moment = grew ? now.moment - before.moment : before.moment - now.moment;
    *block = moment / sum;
    return moment % sum == 0 && *block % SCOUT_TALLIES == tally && *block < total;
}

void flags_nominate(struct flags *flags, const struct scout_ledger *ledger, struct launch *launch)
{
    struct screening *screening = &launch->screening;
    const struct kept_ledger *nearest = nearest_to(flags, ledger);
    const struct scout_ledger *earlier = &nearest->ledger;
    uint64_t total = launch_block_count(launch), block;
    bool named = true, tangled[SCOUT_TALLIES] = {0};
    for (unsigned flag = 0; flag < SCOUT_FLAGS; flag++)
        if (ledger->blocks[flag] && !earlier->blocks[flag])
            nominate(screening, ledger->blocks[flag] - 1);
    for (unsigned tally = 0; tally < SCOUT_TALLIES; tally++) {
        if (!has_news(ledger, earlier, tally))
            continue;
        tangled[tally] = !find_only_change(ledger->tallies[tally], earlier->tallies[tally], tally, total, &block);
        named &= tangled[tally] || nominate(screening, block);
    }
    for (unsigned tally = 0; tally < SCOUT_TALLIES; tally++) {
        for (block = tally; tangled[tally] && block < total && nominate(screening, block);)
            block += SCOUT_TALLIES;
        named &= !tangled[tally] || block >= total;
    }
    for (unsigned flag = 0; flag < SCOUT_FLAGS; flag++)
        if (ledger->blocks[flag])
            nominate(screening, ledger->blocks[flag] - 1);
    flags->news_named = named && nearest->harmless;
}

static void back_off(struct rest *rest, uint64_t ordinal, bool guilty)
{
    bool persists = rest->until && ordinal <= rest->until + PERSISTENT_WITHIN;
    rest->pause =
        guilty && !persists ? 0 : MIN(MAX(rest->pause * PAUSE_GROWTH, guilty ? 1 : FIRST_PAUSE), LONGEST_PAUSE);
    rest->until = ordinal + rest->pause;
}

// Returns whether the picture is new.
static bool mute_picture(struct flags *flags, struct wire_shared *shared, const struct launch *launch,
                         const struct wire_screening *screening, struct handling handling, bool guilty)
{
    struct wire_picture *picture = &shared->pictures[screening->picture % WIRE_PICTURES];
    bool is_new = picture->digest != screening->picture;
    if (is_new)
        *picture = (struct wire_picture){.digest = screening->picture};
    picture->harmless = handling.replayed && handling.result.ending != RESULT_FOUND && !handling.listens &&
                        (handling.whole || flags->news_named || picture->harmless);
    back_off(&picture->rest, launch->ordinal, guilty);
    if (is_new)
        flags->kept[flags->kept_count++ % KEPT_LEDGERS] = (struct kept_ledger){screening->ledger, picture->harmless};
    return is_new;
}

static void take_flags(struct flags *flags, struct wire_shared *shared, const struct launch *launch,
                       const struct wire_screening *screening, struct handling handling)
{
    bool wanted = handling.listens || (handling.result.ending == RESULT_FOUND && !in_flood(launch));
    bool guilty = wanted && flags->guilty_replays++ < GUILTY_REPLAYS;
    if ((guilty && handling.listens) || !mute_picture(flags, shared, launch, screening, handling, guilty))
        return;
    unsigned doublings = 63 - (unsigned)__builtin_clzll(launch->ordinal | 1);
    if (!in_flood(launch) && flags->pictures < FREE_PICTURES + doublings / DOUBLINGS_FOR_A_PICTURE) {
        flags->pictures++;
        return;
    }
    for (unsigned flag = 0; flag < SCOUT_FLAGS; flag++)
        if (screening->ledger.blocks[flag])
            back_off(&flags->rests[flag], launch->ordinal, guilty);
}

uint64_t flags_mute(struct flags *flags, struct wire_shared *shared, const struct launch *launch,
                    const struct wire_screening *screening, struct handling handling)
{
    if (launch->screening.count)
        take_flags(flags, shared, launch, screening, handling);
    uint64_t quiet = UINT64_MAX;
    uint32_t muted[SCOUT_WORDS] = {0};
    for (unsigned flag = 0; flag < SCOUT_FLAGS; flag++) {
        if (flags->rests[flag].until <= launch->ordinal)
            continue;
        muted[flag / 32] |= 1U << flag % 32;
        quiet = MIN(quiet, flags->rests[flag].until - launch->ordinal - 1);
    }
    memcpy(shared->muted[(screening->scout - 1) % WIRE_SCOUTS], muted, sizeof muted);
    return quiet;
}
