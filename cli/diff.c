// `fpwatch diff`: the errors and warnings that came, grew worse or went between two reports.
#include "cli/commands.h"
#include "report/files.h"
#include "report/outcome.h"
#include "report/words.h"

#include <getopt.h>

static void keep_worst(struct table *severities, uint64_t id, const struct finding *finding)
{
    const struct finding **kept = (const struct finding **)table_at(severities, id);
    *kept = *kept && (*kept)->severity >= finding->severity ? *kept : finding;
}

static const struct finding *worse_of(const struct finding *first, const struct finding *second)
{
    return second && (!first || first->severity < second->severity) ? second : first;
}

// A finding with names matches one without, from a run that learnt none. Two with different names do not match.
static void keep_ids(struct table *table, uint64_t id, uint64_t nameless_id, const struct finding *finding)
{
    keep_worst(table, id, finding);
    if (nameless_id)
        keep_worst(table, ~nameless_id, finding);
}

static const struct finding *find_ids(const struct table *table, uint64_t id, uint64_t nameless_id)
{
    return worse_of(table_get(table, id), table_get(table, nameless_id ? nameless_id : ~id));
}

// A chain matches a finding at any of its steps, since a new step can come before or after an old one.
static const struct finding *counterpart_of(const struct entry *entry, const struct table *firsts,
                                            const struct table *steps)
{
    const struct finding *same =
        worse_of(find_ids(firsts, entry->id, entry->nameless_id), find_ids(steps, entry->id, entry->nameless_id));
    LIST_EACH(link, entry->finding->links)
        same = worse_of(same, find_ids(firsts, link->id, link->nameless_id));
    return same;
}

// Prints those of `report` whose severity in `other` was this, where a note stands for none. Returns how many.
static size_t list(const char *label, const struct report *report, const struct report *other, enum severity there)
{
    struct table others = {0}, steps = {0};
    struct arena arena = {0};
    size_t count = 0;
    LIST_EACH(entry, other->entries) {
        keep_ids(&others, entry->id, entry->nameless_id, entry->finding);
        LIST_EACH(link, entry->finding->links)
            keep_ids(&steps, link->id, link->nameless_id, entry->finding);
    }
    LIST_EACH(entry, report->entries) {
        const struct finding *counterpart = counterpart_of(entry, &others, &steps);
        if ((counterpart ? counterpart->severity : SEVERITY_NOTE) != there || entry->finding->severity <= there)
            continue;
        print_line("%-5s %s", label, headline_words(&arena, entry->finding));
        count++;
    }
    table_release(&others);
    table_release(&steps);
    arena_release(&arena);
    return count;
}

static int compare(const struct report *old, const struct report *new)
{
    size_t added = list("new", new, old, SEVERITY_NOTE), worse = list("worse", new, old, SEVERITY_WARNING);
    size_t gone = list("gone", old, new, SEVERITY_NOTE);
    struct totals before = report_totals(old), after = report_totals(new);
    print_line("%zu new, %zu worse, %zu gone, %llu still there. Launches replayed: %llu before, %llu now.", added,
               worse, gone,
               (unsigned long long)(after.findings[SEVERITY_ERROR] + after.findings[SEVERITY_WARNING] - added - worse),
               (unsigned long long)before.replayed, (unsigned long long)after.replayed);
    struct arena arena = {0};
    struct judgement judgement = report_judge(&arena, new);
    int status =
        judgement.gaps.count ? complain("the new run is incomplete: %s", gap_words(&arena, &judgement)) : STATUS_OK;
    arena_release(&arena);
    return added || worse ? STATUS_DIFFERENT : status;
}

int diff_command(int argc, char **argv)
{
    struct options options;
    if (!read_option_flags(argc, argv, (const char *[]){NULL}, NULL, &options))
        return STATUS_REFUSED;
    if (argc - optind != 2)
        return complain("diff: name the old report's folder and the new one's");
    struct loaded old = {0}, new = {0};
    bool good = reports_load(&old, argv + optind, 1, false) && reports_load(&new, argv + optind + 1, 1, false);
    int status = good ? compare(&old.report, &new.report) : STATUS_REFUSED;
    reports_release(&old);
    reports_release(&new);
    return status;
}
