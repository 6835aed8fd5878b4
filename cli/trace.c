// `fpwatch trace`: a finding of a capture, and the operations behind it.
#include "cli/commands.h"
#include "engine/playback.h"
#include "report/words.h"

#include <getopt.h>

struct tracing {
    struct playback playback;
    struct report report;
};

static const char *play(struct tracing *tracing, struct image file, unsigned traced)
{
    tracing->playback = (struct playback){.file = file, .traced = traced};
    const char *problem = playback_run(&tracing->playback, 0, false, &tracing->report);
    if (!problem)
        report_add(&tracing->report, session_results(tracing->playback.session));
    report_identify(&tracing->report);
    report_rank(&tracing->report);
    return problem;
}

// By its number or its id. With neither, the one that ranks first.
static const struct entry *find(struct report *report, const char *wanted)
{
    LIST_EACH(entry, report->entries)
        if (!wanted || strcmp(wanted, id_words(&report->arena, entry->id)) == 0 ||
            strcmp(wanted, arena_format(&report->arena, "%u", entry->finding->number)) == 0)
            return entry;
    return NULL;
}

static int list_choices(struct report *report, const char *path, const char *wanted)
{
    if (!report->entries.count)
        return complain("trace: %s shows no finding", path);
    complain("trace: %s shows no finding %s, but these:", path, wanted);
    LIST_EACH(entry, report->entries)
        complain("  %u or %s  %s", entry->finding->number, id_words(&report->arena, entry->id),
                 headline_words(&report->arena, entry->finding));
    return STATUS_REFUSED;
}

static void print_trace(struct report *report, const struct entry *entry)
{
    struct arena *arena = &report->arena;
    const struct trace *trace = &entry->finding->trace;
    const char **places = arena_allocate(arena, trace->count, sizeof *places);
    size_t width = 0;
    for (size_t i = 0; i < trace->count; i++) {
        const struct place *place = &trace->steps[i].place;
        struct source_line line = {place->source.file ? basename(place->source.file) : NULL, place->source.line, 0};
        places[i] = line.file ? line_words(arena, line)
                              : arena_copy(arena, place->instruction, strcspn(place->instruction, " "));
        width = MAX(width, strlen(places[i]));
    }
    report_announce(report, entry, stdout);
    print_line("%s", "");
    print_line("%s", trace->count ? "Operations of that thread's block, in the order in which they ran:"
                                  : "The blamed instruction was not reached when its block was replayed alone.");
    for (size_t i = 0; i < trace->count; i++)
        print_line("  #%-2zu %-*s  %s", i + 1, (int)width, places[i], trace->steps[i].text);
    if (trace->cut_short)
        print_line("The block runs longer than a trace follows.");
}

static int trace(struct tracing passes[2], const char *path, const char *wanted, struct image file)
{
    const char *problem = play(&passes[0], file, 0);
    if (problem)
        return complain("cannot trace %s: %s", path, problem);
    const struct entry *entry = find(&passes[0].report, wanted);
    if (!entry)
        return list_choices(&passes[0].report, path, wanted);
    play(&passes[1], file, entry->finding->number);
    entry = find(&passes[1].report, wanted);
    if (!entry)
        return complain("cannot trace %s: it changed while it was being read", path);
    print_trace(&passes[1].report, entry);
    return STATUS_OK;
}

int trace_command(int argc, char **argv)
{
    static const struct option flags[] = {{"finding", required_argument, NULL, 'f'}, {0}};
    const char *wanted = NULL;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1; wanted = optarg)
        if (flag != 'f')
            return complain_about_flag(flag, argv);
    if (argc - optind != 1)
        return complain("trace: name one capture");
    struct image file;
    struct tracing passes[2] = {0};
    const char *problem = map_file(argv[optind], &file);
    int status =
        problem ? complain("cannot trace %s: %s", argv[optind], problem) : trace(passes, argv[optind], wanted, file);
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        report_release(&passes[i].report);
        playback_release(&passes[i].playback);
    }
    unmap_file(file);
    return status;
}
