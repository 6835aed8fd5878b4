#include "blame/excuses.h"

#include <string.h>

// A loss scale starts at 2^16 and halves with each step that is skipped. After so many it no longer scales up.
enum { ROUNDS_WITHOUT_CURE = 17 };
enum { MOST_JOINS = 64 }; // two chains may have joined each other

void judge_taken(struct trial *trial, const struct trail *trail, bool used)
{
    struct chain *chain = chain_of(trail);
    ((struct trail *)trail)->taken = true;
    trial->blamed |= !used && !chain->discarded;
    bool discards = !used && chain->passed_in != trial->launch->event;
    chain->times_ended += discards && !chain->discarded;
    chain->discarded = discards;
    chain->joined = NULL;
    chain->passed_in = used ? trial->launch->event : chain->passed_in;
}

#define EACH_IN_FAMILY(member, judge, kin) \
    LIST_EACH(member##_finding, (judge)->findings) \
        for (struct chain *member = (struct chain *)*member##_finding; member && family_of(member) == family_of(kin); \
             member = NULL)

void judge_caught(struct trial *trial, struct chain *handed)
{
    struct subject *tester = trial->subject;
    bool scaled = false;
    EACH_IN_FAMILY(member, trial->judge, handed)
        scaled |= member->overflowed_half;
    tester->failed_rounds += !tester->round_failed;
    tester->round_failed = tester->tests_for_overflow = trial->blamed = true;
    chains_mix(chain_of(tester->caught), handed);
    EACH_IN_FAMILY(member, trial->judge, handed) {
        if (member->finding.kind->role != ROLE_BIRTH || member->finding.read_by.name)
            continue;
        member->caught_in = trial->launch->event;
        member->failed_rounds = tester->failed_rounds;
        // Half precision is meant to overflow under loss scaling. Any other test may be the program's last act.
        member->went_on |= scaled;
    }
}

void judge_next_test(struct judge *judge, struct subject *tester, bool same_round)
{
    if (same_round)
        return;
    if (!tester->round_failed && tester->failed_rounds) {
        EACH_IN_FAMILY(member, judge, chain_of(tester->caught)) {
            member->went_on |= member->caught_in != 0;
            member->failed_rounds = 0;
            member->times_ended += member->caught_in != 0;
        }
        tester->failed_rounds = 0;
    }
    tester->round_failed = false;
}

static bool has_untaken_marks(const struct chain *chain, const struct memory_map *map)
{
    RANGES_EACH(const struct mark, mark, map->marks)
        if (chain_of(mark->trail) == chain && !mark->trail->taken && !mark->slight)
            return true;
    return false;
}

static bool is_discarded(const struct chain *chain, const struct memory_map *map)
{
    return chain->discarded && !has_untaken_marks(chain, map);
}

// The finding that the chain's values went on under, if that has no excuse; or else NULL.
static const struct chain *carrier_of(const struct chain *chain, const struct memory_map *map)
{
    const struct chain *carrier = chain;
    for (unsigned joins = 0;
         joins < MOST_JOINS && !carrier->finding.read_by.name && carrier->joined && is_discarded(carrier, map); joins++)
        for (carrier = carrier->joined; carrier->absorbed_by;)
            carrier = carrier->absorbed_by;
    bool is_excused = carrier->went_on || carrier->washed_out || carrier->needs_host || is_discarded(carrier, map);
    return carrier != chain && (carrier->finding.read_by.name || !is_excused) ? carrier : NULL;
}

static bool share_their_line(const struct finding *first, const struct finding *second)
{
    return is_same_line(first->place.source, second->place.source) &&
           is_same_line(first->launched_by.source, second->launched_by.source) &&
           is_same_line(first->place.names.origin, second->place.names.origin) &&
           (first->place.source.file || first->launched_by.source.file || first->place.kernel == second->place.kernel);
}

bool judge_excuses(struct chain *chain, const struct memory_map *map, struct archive *archive)
{
    const char *words = NULL;
    const struct chain *carrier = carrier_of(chain, map);
    bool stuck = chain->failed_rounds >= ROUNDS_WITHOUT_CURE;
    if (stuck)
        words = arena_format(&archive->arena,
                             "a test for finiteness has caught it %u times in a row, so no loss scale cures it, and "
                             "every step is skipped",
                             chain->failed_rounds);
    else if (chain->went_on)
        words = "a kernel of this program tests for it and goes on, as loss scaling does";
    else if (carrier && share_their_line(&chain->finding, &carrier->finding))
        words = "it went on with the values of another finding on this line";
    else if (!carrier && is_discarded(chain, map))
        words = "a later kernel discards it";
    if (!words && carrier && carrier->finding.read_by.name) {
        chain->finding.read_by = carrier->finding.read_by;
        chain->finding.severity = chain->capped ? SEVERITY_WARNING : SEVERITY_ERROR;
        chain->needs_host = false;
    }
    if (words)
        LIST_ADD(chain->finding.details, (struct detail){"later", words});
    return words && !stuck;
}
