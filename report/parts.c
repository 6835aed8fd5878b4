#include "report/parts.h"
#include "base/terminal.h"
#include "report/files.h"
#include "report/folder.h"
#include "report/outcome.h"

#include <dirent.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { OWN_FOLDER_DEPTH = 2 }; // rank3/fpwatch.app.1234

uint64_t milliseconds_since_1970(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

struct process describe_process(struct arena *arena, const struct job *job, pid_t pid, struct rank rank)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    rank.launch = arena_text(arena, rank.launch);
    uint64_t now = milliseconds_since_1970();
    struct process process = {arena_text(arena, host), rank, .pid = pid, .job = job->id, .started = now, .ended = now};
    getentropy(&process.id, sizeof process.id);
    return process;
}

void inherit_generation(struct process *process, const char *folder)
{
    struct report earlier = {0};
    if (!report_load(&earlier, arena_format(&earlier.arena, "%s/report.json", folder)) && earlier.processes.count)
        process->generation = earlier.processes.items->generation + 1;
    report_release(&earlier);
}

static bool add_file(part_list *parts, const char *path, bool strict)
{
    struct part part = {0};
    const char *problem = report_load(&part.report, path);
    if (problem && strict)
        complain("cannot read %s: %s", path, problem);
    if (problem) {
        report_release(&part.report);
        return !strict;
    }
    part.folder = dirname(arena_text(&part.report.arena, path));
    LIST_ADD(*parts, part);
    return true;
}

bool parts_add_file(part_list *parts, const char *path)
{
    return add_file(parts, path, true);
}

void parts_release(part_list *parts)
{
    LIST_EACH(part, *parts)
        report_release(&part->report);
    free(parts->items);
    *parts = (part_list){0};
}

// The one that began last. Reports from before jobs were recorded have no times.
static struct process process_of(const struct part *part)
{
    struct process latest = {.rank.number = NO_RANK};
    LIST_EACH(process, part->report.processes)
        latest = process->started >= latest.started ? *process : latest;
    return latest;
}

static bool same_text(const char *first, const char *second)
{
    return strcmp(first ? first : "", second ? second : "") == 0;
}

// Ranks that were started one by one share no job, and may not even overlap. One is left over from an earlier job when
// the others have all replaced their reports more often, and since it began.
static bool is_fellow_rank(const struct process *process, const struct process *newest, const part_list *parts)
{
    if (process->rank.number == NO_RANK || newest->rank.number == NO_RANK || process->rank.size != newest->rank.size ||
        !same_text(process->rank.launch, newest->rank.launch))
        return false;
    bool outdone = false, began_after_one = false;
    LIST_EACH(part, *parts) {
        struct process other = process_of(part);
        if (other.rank.number == NO_RANK || other.rank.size != process->rank.size)
            continue;
        if (other.rank.number == process->rank.number && other.job != process->job && other.started > process->ended)
            return false;
        outdone |= other.generation > process->generation;
        began_after_one |= other.generation > process->generation && other.started <= process->ended;
    }
    return !outdone || began_after_one;
}

// Marks the parts of the newest job: those of its command, those that ran while it did, and its other ranks.
static void mark_current(const part_list *parts, bool *current)
{
    struct process newest = {0};
    struct table jobs = {0};
    LIST_EACH(part, *parts)
        newest = process_of(part).started >= newest.started ? process_of(part) : newest;
    uint64_t began = newest.started;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < parts->count; i++) {
            struct process process = process_of(&parts->items[i]);
            if (current[i] ||
                !(process.ended >= began || process.started == newest.started || table_get(&jobs, process.job) ||
                  (process.started && is_fellow_rank(&process, &newest, parts))))
                continue;
            grew = current[i] = true;
            began = MIN(began, process.started);
            *table_at(&jobs, process.job) = &jobs;
        }
    }
    table_release(&jobs);
}

static bool is_merged(const struct part *part)
{
    return part->report.processes.count > 1;
}

static uint64_t key_of(const struct process *process)
{
    return hash_pair(process->id, (uint64_t)process->rank.number);
}

// A merged report, or a second copy of a process's, adds nothing to the parts.
static bool is_repeated(const struct part *part, struct table *seen, bool has_parts)
{
    bool repeated = false;
    LIST_EACH(process, part->report.processes)
        repeated |= process->id ? table_get(seen, key_of(process)) != NULL : is_merged(part) && has_parts;
    LIST_EACH(process, part->report.processes)
        if (!repeated)
            *table_at(seen, key_of(process)) = seen;
    return repeated;
}

// A folder that is named by its pid replaces no other, so an earlier command's may be meant to count. Leaving it out
// is safe only when it is clean.
static bool may_be_wanted(const struct part *part, const char *folder)
{
    struct arena arena = {0};
    bool wanted = process_of(part).rank.number == NO_RANK && process_of(part).started &&
                  access(arena_format(&arena, "%s/report.json", folder), F_OK) != 0 &&
                  !folder_foreign_file(&arena, folder) && report_judge(&arena, &part->report).outcome != OUTCOME_CLEAN;
    arena_release(&arena);
    return wanted;
}

// Moves the newest job's to `parts`. When `strict`, complains and returns false if that may not be what is meant.
static bool keep_current(part_list *parts, part_list *rivals, const char *folder, bool strict)
{
    struct table seen = {0};
    part_list distinct = {0};
    LIST_EACH(part, *parts)
        is_repeated(part, &seen, false);
    for (int merged = 0; merged <= 1; merged++)
        LIST_EACH(part, *rivals)
            if (part->folder && is_merged(part) == merged && !is_repeated(part, &seen, distinct.count + parts->count)) {
                LIST_ADD(distinct, *part);
                *part = (struct part){0};
            }
    bool *current = allocate(distinct.count, sizeof *current);
    size_t kept = 0;
    bool doubtful = false;
    mark_current(&distinct, current);
    for (size_t i = 0; i < distinct.count; i++) {
        doubtful |= strict && !current[i] && may_be_wanted(&distinct.items[i], folder);
        if (!current[i])
            continue;
        LIST_ADD(*parts, distinct.items[i]);
        distinct.items[i] = (struct part){0};
        kept++;
    }
    if (doubtful)
        complain("%s holds the reports of several commands; remove the earlier ones, or name %s/* to merge them all",
                 folder, folder);
    else if (strict && kept < distinct.count)
        complain("%s: left out %zu of its reports, from earlier jobs; name their folders to include them", folder,
                 distinct.count - kept);
    free(current);
    table_release(&seen);
    parts_release(&distinct);
    parts_release(rivals);
    return !doubtful;
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

// The reports in the folder, and in those inside it that fpwatch named. Counts the ranks that left an empty one.
static bool add_rivals(part_list *rivals, const char *folder, unsigned depth, bool strict, size_t *empty_ranks)
{
    struct arena arena = {0};
    struct dirent **names = NULL;
    bool good = true;
    for (int i = 0, count = depth ? scandir(folder, &names, is_visible, versionsort) : 0; i < count; i++) {
        size_t earlier = rivals->count;
        if (good && folder_is_named_by_fpwatch(names[i]->d_name))
            good = add_rivals(rivals, arena_format(&arena, "%s/%s", folder, names[i]->d_name), depth - 1, strict,
                              empty_ranks);
        *empty_ranks += rivals->count == earlier && fnmatch("rank+([0-9])", names[i]->d_name, FNM_EXTMATCH) == 0;
        free(names[i]);
    }
    free(names);
    const char *path = arena_format(&arena, "%s/report.json", folder);
    // Beside fpwatch's folders, a report.json may be the user's own.
    if (good && access(path, F_OK) == 0)
        good = add_file(rivals, path, strict && !(rivals->count && folder_foreign_file(&arena, folder)));
    arena_release(&arena);
    return good;
}

static bool find(part_list *parts, const char *folder, bool strict, bool descends)
{
    struct arena arena = {0};
    struct dirent **names = NULL;
    part_list rivals = {0}, found = {0};
    size_t empty_ranks = 0;
    bool good = true;
    // The user named these to tell runs apart, so none is taken for an earlier job's, unless a rank or a pid named it.
    for (int i = 0, count = descends ? scandir(folder, &names, is_visible, versionsort) : 0; i < count; i++) {
        part_list inside = {0};
        if (good && !folder_is_named_by_fpwatch(names[i]->d_name))
            good = find(&inside, arena_format(&arena, "%s/%s", folder, names[i]->d_name), strict, false);
        LIST_EACH(part, inside)
            if (inside.count == 1 &&
                (is_merged(part) || is_one_of_several(process_of(part).rank) ||
                 strstr(names[i]->d_name,
                        arena_format(&arena, "%d", process_of(part).pid ? process_of(part).pid : -1))))
                LIST_ADD(rivals, *part);
            else
                LIST_ADD(found, *part);
        free(inside.items);
        free(names[i]);
    }
    free(names);
    good = good && add_rivals(&rivals, folder, OWN_FOLDER_DEPTH, strict, &empty_ranks);
    good = keep_current(&found, &rivals, folder, strict) && good;
    // Where the job's size is known, the count of its ranks tells.
    struct process first = found.count ? process_of(found.items) : (struct process){0};
    if (found.count && empty_ranks && !first.rank.size && first.rank.number != NO_RANK)
        report_add_gap(&found.items->report, arena_format(&arena, "the folder of a rank in %s has no report", folder));
    LIST_EACH(part, found)
        LIST_ADD(*parts, *part);
    free(found.items);
    arena_release(&arena);
    return good;
}

bool parts_find(part_list *parts, const char *folder, bool strict)
{
    return find(parts, folder, strict, strict);
}
