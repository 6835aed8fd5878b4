#include "engine/compare/compare.h"
#include "engine/compare/explain.h"
#include "engine/compare/tally.h"
#include "report/files.h"
#include "report/folder.h"
#include "report/model_words.h"
#include "report/outcome.h"
#include "report/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

// Each round runs the commands once more, and replays so many pairs that are in doubt beside the first that differs.
enum { ROUNDS = 3, DOUBTS_REPLAYED = 6, SUSPECTS_MAX = DOUBTS_REPLAYED + 2 };

struct comparer {
    const struct compare_request *request;
    char **commands[RUNS]; // NULL for a file
    const char *folder, *scratch;
    unsigned folders;
    struct recorded_run runs[RUNS];
    const char *odd_one; // what more than two files have shown, or NULL

    // Of the two processes in hand.
    const struct recorded_process *processes[RUNS];
    struct alignment alignment;
    struct second_run seconds[RUNS];
    struct evidence evidence, first_evidence;

    struct compared_runs compared;
    struct finding *finding;
    struct report report;
};

static const char *new_folder(struct comparer *comparer)
{
    return arena_format(&comparer->report.arena, "%s/%u", comparer->scratch, comparer->folders++);
}

static enum deed deed_of(const struct comparer *comparer, const struct pair *pair)
{
    return site_of_work(comparer->alignment.runs[0], pair->works[0])->deed;
}

// A loose pair counts only when a firm one differs after it.
static struct pair *first_difference(const struct comparer *comparer)
{
    struct pair *loose = NULL;
    LIST_EACH(pair, comparer->alignment.pairs) {
        if (pair->accord == ACCORD_DIFFERENT)
            return loose ? loose : pair;
        loose = !loose && pair->accord == ACCORD_LOOSE ? pair : loose;
    }
    return NULL;
}

static struct pair *first_with(const struct comparer *comparer, enum accord accord, const struct pair *end)
{
    LIST_EACH(pair, comparer->alignment.pairs)
        if (pair->accord == accord && (!end || pair < end) &&
            (accord != ACCORD_DOUBTFUL || deed_of(comparer, pair) == DEED_LAUNCH))
            return pair;
    return NULL;
}

static bool is_at_site_of(const struct pair *pair, const struct pair *other)
{
    return pair->works[0]->launches->site == other->works[0]->launches->site;
}

// The first doubt at each site comes before any site's second.
static size_t choose_doubts(const struct comparer *comparer, const struct pair *end, struct pair **doubts)
{
    size_t count = 0;
    for (unsigned pass = 0; pass < 2; pass++) {
        LIST_EACH(pair, comparer->alignment.pairs) {
            if (pair == end || count == DOUBTS_REPLAYED)
                break;
            bool is_new = pair->accord == ACCORD_DOUBTFUL && deed_of(comparer, pair) == DEED_LAUNCH;
            for (size_t i = 0; i < count && is_new; i++)
                is_new = pass ? doubts[i] != pair : !is_at_site_of(pair, doubts[i]);
            size_t at = is_new ? count++ : 0;
            for (; at && doubts[at - 1] > pair; at--)
                doubts[at] = doubts[at - 1];
            if (is_new)
                doubts[at] = pair;
        }
    }
    return count;
}

static bool capture(struct comparer *comparer, struct pair **suspects, size_t count)
{
    bool has_launch = false;
    for (size_t i = 0; i < count; i++)
        has_launch |= deed_of(comparer, suspects[i]) == DEED_LAUNCH;
    for (unsigned run = 0; run < RUNS; run++) {
        second_run_release(&comparer->seconds[run]);
        if (!comparer->commands[run] || !has_launch)
            continue;
        complain("running %c again, to capture %s", run_letter(run),
                 count == 1 ? "the launch that differs" : "the launches that may differ");
        if (!run_again(&comparer->seconds[run], comparer->commands[run], new_folder(comparer), comparer->processes[run],
                       run, (const struct pair *const *)suspects, count))
            return false;
    }
    return true;
}

static const struct evidence *gather(struct comparer *comparer, const struct pair *pair)
{
    evidence_release(&comparer->evidence);
    evidence_gather(&comparer->evidence, &comparer->alignment, pair, comparer->seconds);
    return &comparer->evidence;
}

// Returns whether the replays show that it differs.
static bool settle_doubt(struct comparer *comparer, struct pair *doubt)
{
    const struct evidence *evidence = gather(comparer, doubt);
    bool differs =
        evidence->has_both && evidence->comes_again[0] && evidence->comes_again[1] && evidence->both.first[0];
    if (evidence_clears(evidence, doubt)) {
        *doubt = (struct pair){{doubt->works[0], doubt->works[1]}, .accord = ACCORD_SAME};
    } else if (differs) {
        doubt->gap = evidence->both.gap;
        doubt->accord = doubt->gap <= comparer->compared.tolerance && comparer->request->has_tolerance
                            ? ACCORD_TOLERATED
                            : ACCORD_DIFFERENT;
    }
    return doubt->accord == ACCORD_DIFFERENT;
}

// Leaves the evidence of the pair that it returns in `*culprit`, which is NULL when none differs.
static bool investigate(struct comparer *comparer, struct pair **culprit)
{
    for (unsigned round = 1;; round++) {
        struct pair *suspects[SUSPECTS_MAX], *first = first_difference(comparer);
        size_t doubts = choose_doubts(comparer, first, suspects), count = doubts;
        if (first)
            suspects[count++] = first;
        if (count && first_with(comparer, ACCORD_TOLERATED, first))
            suspects[count++] = first_with(comparer, ACCORD_TOLERATED, first);
        evidence_release(&comparer->evidence);
        if (!capture(comparer, suspects, count))
            return false;
        for (size_t i = 0; i < doubts; i++)
            if (settle_doubt(comparer, *culprit = suspects[i]))
                return true;
        // A transfer only moves what a launch has made.
        bool only_moves = first && (deed_of(comparer, first) == DEED_DOWNLOAD || deed_of(comparer, first) == DEED_COPY);
        struct pair *doubt = only_moves ? first_with(comparer, ACCORD_DOUBTFUL, first) : NULL;
        *culprit = doubt ? doubt : first;
        if (!*culprit || !evidence_clears(gather(comparer, *culprit), *culprit))
            return true;
        LIST_EACH(pair, comparer->alignment.pairs)
            if (pair->accord >= ACCORD_LOOSE && is_at_site_of(pair, *culprit))
                pair->accord = ACCORD_DOUBTFUL;
        (*culprit)->accord = ACCORD_SAME;
        if (round == ROUNDS) {
            *culprit = NULL;
            report_add_gap(&comparer->report, "too many launches leave parts of their outputs unwritten");
            return true;
        }
    }
}

static struct inquiry inquire(struct comparer *comparer, const struct pair *pair, struct evidence *evidence,
                              bool inherits)
{
    struct inquiry inquiry = {&comparer->report.arena,
                              &comparer->alignment,
                              comparer->seconds,
                              *pair,
                              evidence,
                              {comparer->commands[0], comparer->commands[1]},
                              inherits,
                              .cause = DIFFERENCE_UNKNOWN};
    find_cause(&inquiry);
    return inquiry;
}

// A launch that only magnifies a difference takes its cause from where that began.
static void explain_growth(struct comparer *comparer, struct inquiry *inquiry, const struct pair *first)
{
    struct arena *arena = &comparer->report.arena;
    evidence_gather(&comparer->first_evidence, &comparer->alignment, first, comparer->seconds);
    struct inquiry origin = inquire(comparer, first, &comparer->first_evidence, false);
    struct finding *start = describe_difference(&origin);
    bool has_own_cause = inquiry->cause;
    inquiry->cause = has_own_cause ? inquiry->cause : origin.cause;
    struct finding *finding = comparer->finding = describe_difference(inquiry);
    finding->message =
        arena_format(arena, "the gap between the runs grows past %.3g here: %s", comparer->compared.tolerance,
                     has_own_cause ? inquiry->reason : "the same code magnifies an earlier difference");
    struct source_line line = lead_line(start);
    const char *layer = layer_words(arena, &start->place.names);
    LIST_ADD(finding->details,
             (struct detail){"began", arena_format(arena, "at launch %" PRIu64 ", %s%s%s: %s",
                                                   start->difference->launches[origin.lead],
                                                   layer ? layer : short_name(arena, start->place.kernel),
                                                   line.file ? " at " : "", line.file ? line_words(arena, line) : "",
                                                   origin.reason)});
    free(start->details.items);
}

static void explain(struct comparer *comparer, const struct pair *culprit)
{
    struct arena *arena = &comparer->report.arena;
    const struct pair *first = first_with(comparer, ACCORD_TOLERATED, culprit),
                      *doubt = first_with(comparer, ACCORD_DOUBTFUL, culprit);
    struct inquiry inquiry = inquire(comparer, culprit, &comparer->evidence, first);
    if (first)
        explain_growth(comparer, &inquiry, first);
    else
        comparer->finding = describe_difference(&inquiry);
    struct finding *finding = comparer->finding;
    // A file may come from anywhere, so no path that it names is opened.
    comparer->report.sources.from_disk = comparer->commands[inquiry.lead];
    if (doubt)
        LIST_ADD(
            finding->details,
            (struct detail){
                "open",
                arena_format(arena,
                             "whether launch %" PRIu64
                             ", of %s, differed already: its array holds bytes that it may not have written",
                             doubt->works[0]->number,
                             short_name(arena, site_of_work(comparer->alignment.runs[0], doubt->works[0])->kernel))});
    if (*comparer->processes[0]->suffix)
        LIST_ADD(finding->details,
                 (struct detail){"of", arena_format(arena, "process %s", comparer->processes[0]->suffix + 1)});
    if (comparer->odd_one)
        LIST_ADD(finding->details, (struct detail){"files", comparer->odd_one});
    LIST_ADD(comparer->report.entries, (struct entry){.finding = finding});
}

static void release_processes(struct comparer *comparer)
{
    evidence_release(&comparer->evidence);
    evidence_release(&comparer->first_evidence);
    for (unsigned run = 0; run < RUNS; run++)
        second_run_release(&comparer->seconds[run]);
    alignment_release(&comparer->alignment);
    comparer->alignment = (struct alignment){0};
}

static void align_processes(struct comparer *comparer, const struct recorded_process *first,
                            const struct recorded_process *second)
{
    release_processes(comparer);
    comparer->processes[0] = first;
    comparer->processes[1] = second;
    comparer->alignment = (struct alignment){.runs = {&first->recording, &second->recording}};
    align(&comparer->alignment);
    if (comparer->request->has_tolerance)
        comparer->compared.tolerance = tolerate(&comparer->alignment, comparer->request->tolerance);
}

// Among ranks, one's difference soon becomes everyone's, so the process that differs earliest is taken first.
static bool compare_processes(struct comparer *comparer)
{
    const struct recorded_process *earliest = NULL;
    uint64_t least = UINT64_MAX;
    LIST_EACH(process, comparer->runs[0].processes) {
        const struct recorded_process *other = run_process(&comparer->runs[1], process->suffix);
        if (other && comparer->runs[0].processes.count > 1)
            align_processes(comparer, process, other);
        const struct pair *first = other ? first_difference(comparer) : NULL;
        if (other && (!earliest || (first && first->works[0]->number < least))) {
            earliest = process;
            least = first ? first->works[0]->number : least;
        }
    }
    for (size_t i = 0, count = comparer->runs[0].processes.count; earliest && i < count && !comparer->finding; i++) {
        const struct recorded_process *process =
            &comparer->runs[0].processes.items[((size_t)(earliest - comparer->runs[0].processes.items) + i) % count];
        const struct recorded_process *other = run_process(&comparer->runs[1], process->suffix);
        struct pair *culprit = NULL;
        if (!other)
            continue;
        align_processes(comparer, process, other);
        if (!investigate(comparer, &culprit))
            return false;
        if (culprit)
            explain(comparer, culprit);
        if (culprit || !i)
            tally_curve(&comparer->compared, &comparer->alignment);
        tally_counts(&comparer->compared, &comparer->alignment, culprit);
        const char *gap = culprit ? NULL : what_is_open(&comparer->report.arena, &comparer->alignment);
        if (gap)
            report_add_gap(&comparer->report, gap);
    }
    return true;
}

static void add_gaps_of_runs(struct comparer *comparer)
{
    struct report *report = &comparer->report;
    for (unsigned run = 0; run < RUNS; run++) {
        const struct recorded_run *recorded = &comparer->runs[run];
        LIST_EACH(gap, recorded->gaps)
            report_add_gap(report, arena_format(&report->arena, "run %c: %s", run_letter(run), *gap));
        LIST_EACH(process, recorded->processes) {
            LIST_EACH(gap, process->recording.gaps)
                report_add_gap(report, arena_format(&report->arena, "run %c: %s", run_letter(run), *gap));
            if (!run_process(&comparer->runs[!run], process->suffix) && comparer->runs[!run].processes.count)
                report_add_gap(report,
                               arena_format(&report->arena, "run %c has a process that the other lacks: %s",
                                            run_letter(run),
                                            comparer->commands[run] ? process->recording.program : process->path));
        }
        if (!recorded->processes.count)
            report_add_gap(report, arena_format(&report->arena, "run %c did nothing on a GPU", run_letter(run)));
    }
}

// Run A is one of the largest group of files that agree, and run B the first file outside it.
static bool choose_files(struct comparer *comparer, const char *paths[RUNS])
{
    const struct compare_request *request = comparer->request;
    struct recorded_run all = {0};
    size_t count = request->file_count, *group = allocate(count, sizeof *group),
           *sizes = allocate(count, sizeof *sizes), best = 0;
    bool is_good = true;
    for (size_t i = 0; i < count && is_good; i++)
        is_good = run_add_file(&all, request->files[i], "");
    for (size_t i = 0; i < count && is_good; i++) {
        for (; group[i] < i; group[i]++) {
            if (group[group[i]] != group[i])
                continue;
            align_processes(comparer, &all.processes.items[group[i]], &all.processes.items[i]);
            if (comparer->alignment.pairs.count && !first_difference(comparer) &&
                !what_is_open(&comparer->report.arena, &comparer->alignment) &&
                !all.processes.items[i].recording.gaps.count)
                break;
        }
        best = ++sizes[group[i]] > sizes[best] ? group[i] : best;
    }
    const char *others = NULL;
    paths[0] = request->files[best];
    for (size_t i = count; is_good && i--;) {
        paths[1] = group[i] != best || (!others && i != best) ? request->files[i] : paths[1];
        if (group[i] != best)
            others = arena_format(&comparer->report.arena, "%s%s%s", request->files[i], others ? ", " : "",
                                  others ? others : "");
    }
    if (others)
        comparer->odd_one = arena_format(&comparer->report.arena, "%zu of the %zu agree with %s, and not: %s",
                                         sizes[best], count, paths[0], others);
    release_processes(comparer);
    run_release(&all);
    free(group);
    free(sizes);
    return is_good;
}

static const char *command_words(struct arena *arena, char **command)
{
    const char *words = *command;
    while (*++command)
        words = arena_format(arena, "%s %s", words, *command);
    return words;
}

static bool add_file(struct comparer *comparer, unsigned run, const char *stem, const char *suffix)
{
    struct recorded_run *recorded = &comparer->runs[run];
    const char *path = arena_format(&comparer->report.arena, "%s%s", stem, suffix);
    if (!run_add_file(recorded, path, suffix))
        return false;
    bool has_sketches = recorded->processes.items[recorded->processes.count - 1].recording.has_sketches;
    return has_sketches || !comparer->request->has_tolerance ||
           !complain("compare: --tolerance needs sketches, and %s has none: record it with --sketches", path);
}

static bool has_file(struct comparer *comparer, const char *stem, const char *suffix)
{
    return access(arena_format(&comparer->report.arena, "%s%s", stem, suffix), F_OK) == 0;
}

// One rank's file, or the only one, and those of its further processes.
static bool add_files_of_rank(struct comparer *comparer, const char *stem, const char *rank)
{
    bool is_good = add_file(comparer, 0, stem, rank);
    for (unsigned number = 2; is_good; number++) {
        const char *suffix = arena_format(&comparer->report.arena, "%s.%u", rank, number);
        if (!has_file(comparer, stem, suffix))
            break;
        is_good = add_file(comparer, 0, stem, suffix);
    }
    return is_good;
}

// All that one command has recorded under this name.
static bool add_files_of_command(struct comparer *comparer, const char *stem)
{
    bool is_good =
        (!has_file(comparer, stem, "") && has_file(comparer, stem, ".rank0")) || add_files_of_rank(comparer, stem, "");
    for (unsigned number = 0; is_good; number++) {
        const char *rank = arena_format(&comparer->report.arena, ".rank%u", number);
        if (!has_file(comparer, stem, rank))
            break;
        is_good = add_files_of_rank(comparer, stem, rank);
    }
    return is_good;
}

static bool get_runs(struct comparer *comparer)
{
    const struct compare_request *request = comparer->request;
    const char *paths[RUNS] = {request->file_count ? request->files[0] : NULL,
                               request->file_count > 1 ? request->files[1] : NULL};
    bool is_good = request->file_count <= RUNS || choose_files(comparer, paths);
    for (unsigned run = 0; run < RUNS && is_good; run++) {
        comparer->compared.names[run] = paths[run];
        if (paths[run]) {
            is_good = paths[1] ? add_file(comparer, run, paths[run], "") : add_files_of_command(comparer, paths[run]);
            continue;
        }
        char **command = comparer->commands[run] = request->commands[run && request->commands[1]];
        bool sketches = !comparer->runs[0].processes.count || comparer->runs[0].processes.items->recording.has_sketches;
        comparer->compared.names[run] = command_words(&comparer->report.arena, command);
        is_good = run_record(&comparer->runs[run], command, new_folder(comparer), sketches, "");
    }
    return is_good;
}

static int publish(struct comparer *comparer)
{
    struct report *report = &comparer->report;
    if (!comparer->compared.compared && !report->gaps.count)
        report_add_gap(report, "the runs have no work in common");
    report->program =
        comparer->runs[0].processes.count ? comparer->runs[0].processes.items->recording.program : "compare";
    report->compared = &comparer->compared;
    report_identify(report);
    const char *folder = *comparer->request->options->out || comparer->finding ? comparer->folder : NULL;
    bool is_saved = folder && report_save(report, folder);
    report_print(report, is_saved ? folder : NULL);
    return comparer->finding ? STATUS_DIFFERENT : report->gaps.count ? STATUS_REFUSED : STATUS_OK;
}

int compare_runs(const struct compare_request *request)
{
    struct comparer *comparer = allocate(1, sizeof *comparer);
    comparer->request = request;
    comparer->folder =
        folder_of_process(&comparer->report.arena, request->options->out, "compare", getpid(), job_rank());
    // An earlier report must not pass for this one's.
    if (folder_lock(comparer->folder))
        folder_empty(comparer->folder, NULL);
    folder_unlock();
    comparer->scratch = request->commands[0] ? scratch_make(&comparer->report.arena) : NULL;
    bool is_good = (comparer->scratch || !request->commands[0]) && get_runs(comparer);
    if (is_good)
        add_gaps_of_runs(comparer);
    int status = is_good && compare_processes(comparer) ? publish(comparer) : STATUS_REFUSED;
    if (comparer->scratch)
        scratch_remove(comparer->scratch);
    if (comparer->finding)
        free(comparer->finding->details.items);
    release_processes(comparer);
    for (unsigned run = 0; run < RUNS; run++)
        run_release(&comparer->runs[run]);
    report_release(&comparer->report);
    free(comparer);
    return status;
}
