// `fpwatch rerun`: runs a capture's launches on this machine's GPUs, and compares each with the recording and the
// replay.
#include "cli/commands.h"
#include "engine/live/questions.h"
#include "engine/relaunch.h"
#include "engine/repeat.h"
#include "engine/session.h"
#include "ieee/number.h"
#include "report/outcome.h"
#include "report/words.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct rerun {
    unsigned first_device, device_end;
    bool all_blocks;
    int status;
    struct arena arena;
};

static void print_finding(struct arena *arena, const struct finding *finding)
{
    char gpu[VALUE_TEXT_SIZE], reference[VALUE_TEXT_SIZE];
    struct source_line line = lead_line(finding);
    print_line("      %s%s%s [%s]", line.file ? line_words(arena, line) : "", line.file ? ": " : "", finding->message,
               finding->kind->name);
    if (finding->gpu.type && finding->reference.type)
        print_line("         GPU %s, IEEE %s", value_text(finding->gpu, gpu),
                   value_text(finding->reference, reference));
}

// Replays the launch against the results in its snapshot. Returns false when they are not what its code gives.
static bool judge(struct rerun *rerun, const struct record *record)
{
    static const char *const meanings[VERDICT_COUNT] = {
        "agrees with the replay of its code", "agrees with the replay of its code, within bounds",
        "DIFFERS from the replay of its code", "could not be compared with a replay"};
    struct session *session =
        session_create((struct session_options){.all_launches = true, .all_blocks = rerun->all_blocks});
    struct report report = {0};
    session_launch(session, &record->launch, record->snapshot);
    session_finish(session);
    report_add(&report, session_results(session));
    struct totals totals = report_totals(&report);
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        if (totals.verdicts[i])
            print_line("    %s", meanings[i]);
    if (totals.verdicts[VERDICT_UNCHECKED] && unchecked_words(&rerun->arena, &report))
        print_line("      %s", unchecked_words(&rerun->arena, &report));
    if (totals.sampled)
        print_line("    only some blocks' inputs were recorded; the others read zeros");
    LIST_EACH(entry, report.entries)
        if (entry->finding->severity != SEVERITY_NOTE)
            print_finding(&rerun->arena, entry->finding);
    report_release(&report);
    session_free(session);
    return !totals.verdicts[VERDICT_DIVERGED];
}

static bool compare_with_recording(struct rerun *rerun, const struct repetition *repetition,
                                   const struct snapshot *recorded)
{
    struct difference difference = repetition_compare(repetition, recorded);
    if (difference.words)
        print_line("    DIFFERS from the recording in %s, first at 0x%" PRIx64 ": 0x%08x, where 0x%08x was recorded",
                   counted(&rerun->arena, difference.words, "word", "words"), difference.address, difference.repeated,
                   difference.recorded);
    if (difference.printed)
        print_line("    DIFFERS from the recording in what it printed");
    if (!difference.words && !difference.printed)
        print_line("    agrees with the recording");
    return !difference.words && !difference.printed;
}

static void print_device(const char *label, const struct device *device)
{
    print_line("  %s: %s, %s, driver %s", label, device->name, device->uuid, device->driver_version);
}

static int run_on(struct rerun *rerun, const struct record *record, unsigned ordinal)
{
    struct repetition repetition;
    const char *problem = repeat_launch(&record->launch, record->snapshot, ordinal, &repetition);
    const struct record *repeated = &repetition.record;
    bool agrees = false;
    if (problem)
        print_line("  device %u: cannot run it: %s", ordinal, problem);
    else
        print_device(arena_format(&rerun->arena, "device %u", ordinal), repeated->launch.device);
    if (!problem && repeated->snapshot->outcome.problem) {
        print_line("    %s", repeated->snapshot->outcome.problem);
    } else if (!problem) {
        // The recorded answers were about another run, and perhaps another GPU.
        enum answer *answers = repeated->snapshot->answers;
        answers[QUESTION_REPEATS] = ANSWER_UNKNOWN;
        if (answers[QUESTION_MODEL_HOLDS] != ANSWER_UNKNOWN)
            answers[QUESTION_MODEL_HOLDS] = ask_whether_the_model_holds(repeated->launch.device);
        agrees = compare_with_recording(rerun, &repetition, record->snapshot);
        agrees &= judge(rerun, repeated);
    }
    repetition_release(&repetition);
    return problem ? STATUS_REFUSED : agrees ? STATUS_OK : STATUS_DIFFERENT;
}

static void rerun_launch(struct rerun *rerun, const struct record *record)
{
    print_line("%s, launch %" PRIu64, short_name(&rerun->arena, record->launch.kernel), record->launch.ordinal);
    print_device("recorded", record->launch.device);
    judge(rerun, record);
    for (unsigned ordinal = rerun->first_device; ordinal < rerun->device_end; ordinal++) {
        int status = run_on(rerun, record, ordinal);
        rerun->status = MAX(rerun->status, status);
    }
    arena_release(&rerun->arena);
}

// A launch whose replay stopped early has neither all its inputs nor its results.
static bool is_complete(const struct record *record)
{
    const struct snapshot *snapshot = record->snapshot;
    return record->type == RECORD_LAUNCH && !record->launch.obstacle && !record->launch.screening.afterwards &&
           !snapshot->unreadable && !snapshot->outcome.problem &&
           (snapshot->after.entries.count || snapshot->outcome.printed_size);
}

static const char *rerun_capture(struct rerun *rerun, struct capture_reader *reader, bool all_devices)
{
    unsigned device_count = 0, launches = 0;
    const char *problem = capture_problem(reader) ? capture_problem(reader) : relaunch_count_devices(&device_count);
    if (problem)
        return problem;
    if (rerun->first_device >= device_count)
        return arena_format(&rerun->arena, "there is no device %u: this machine has %s", rerun->first_device,
                            counted(&rerun->arena, device_count, "GPU", "GPUs"));
    rerun->device_end = all_devices ? device_count : rerun->first_device + 1;
    for (struct record record; capture_read(reader, &record);) {
        if (record.type == RECORD_RUN)
            rerun->all_blocks = record.run.all_blocks;
        if (is_complete(&record)) {
            rerun_launch(rerun, &record);
            launches++;
        }
    }
    return capture_problem(reader) ? capture_problem(reader) : launches ? NULL : "it holds no launch with its results";
}

int rerun_command(int argc, char **argv)
{
    static const struct option flags[] = {
        {"device", required_argument, NULL, 'd'}, {"all-devices", no_argument, NULL, 'a'}, {0}};
    const char *device = NULL;
    bool all_devices = false;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag != 'd' && flag != 'a')
            return complain_about_flag(flag, argv);
        all_devices |= flag == 'a';
        device = flag == 'd' ? optarg : device;
    }
    if (device && (all_devices || !*device || device[strspn(device, "0123456789")] || strlen(device) > strlen("999")))
        return complain("rerun: give --device a GPU's number, or use --all-devices instead");
    if (argc - optind != 1)
        return complain("rerun: name one capture");

    struct rerun rerun = {.first_device = device ? (unsigned)strtoul(device, NULL, 10) : 0};
    struct image file;
    const char *problem = map_file(argv[optind], &file);
    struct capture_reader *reader = capture_open(file.bytes, file.size);
    problem = problem ? problem : rerun_capture(&rerun, reader, all_devices);
    if (problem)
        rerun.status = complain("cannot rerun %s: %s", argv[optind], problem);
    capture_close(reader);
    unmap_file(file);
    arena_release(&rerun.arena);
    return rerun.status;
}
