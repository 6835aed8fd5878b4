// `fpwatch replay`: checks captures as a live run would be, and makes one report of them all.
#include "cli/commands.h"
#include "engine/playback.h"
#include "report/files.h"
#include "report/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct replay {
    struct options options;
    bool machine_code;
    struct suppressions suppressions;
    LIST(const char *) paths;
    LIST(struct playback) playbacks; // the report points into these
    struct table seen;               // a finding's key -> its index in the report
    struct report report;
    struct arena arena;
};

static int is_capture(const struct dirent *entry)
{
    return fnmatch("*.fpw", entry->d_name, 0) == 0;
}

// Returns how many, or -1.
static int add_folder(struct replay *replay, const char *folder)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_capture, versionsort);
    for (int i = 0; i < count; i++) {
        LIST_ADD(replay->paths, arena_format(&replay->arena, "%s/%s", folder, names[i]->d_name));
        free(names[i]);
    }
    free(names);
    return count;
}

// A command of several processes keeps each one's captures in a folder inside its own.
static int add_path(struct replay *replay, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        LIST_ADD(replay->paths, path);
        return STATUS_OK;
    }
    part_list parts = {0};
    size_t earlier = replay->paths.count;
    parts_find(&parts, path, false);
    LIST_EACH(part, parts)
        add_folder(replay, part->folder);
    parts_release(&parts);
    int count = replay->paths.count > earlier ? 1 : add_folder(replay, path);
    return count > 0 ? STATUS_OK
                     : complain("cannot replay %s: %s", path, count ? strerror(errno) : "it holds no *.fpw file");
}

static uint64_t key_of(const struct finding *finding, uint64_t run)
{
    const char *texts[] = {finding->place.kernel, finding->place.source.file, finding->place.instruction};
    uint64_t key = hash_pair(hash_pair(run, hash_text(finding->kind->name)),
                             hash_pair(finding->place.source.line, finding->place.source.column));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = hash_pair(key, texts[i] ? hash_text(texts[i]) : 0);
    return key;
}

// Slices of one run can overlap, and then show a finding twice. The copy that was followed furthest stays.
static void add_findings(struct replay *replay, const struct playback *playback, const char *path)
{
    struct report found = {0};
    size_t earlier = replay->report.entries.count;
    report_add(&found, session_results(playback->session));
    LIST_EACH(entry, found.entries) {
        struct finding *finding = arena_copy(&replay->arena, entry->finding, sizeof *finding);
        if (!playback->run.whole)
            finding->kernel_launches = 0;
        void **slot = table_at(&replay->seen, key_of(finding, playback->run.id));
        const size_t *index = *slot;
        if (!index || *index >= earlier) {
            *slot = arena_copy(&replay->arena, &replay->report.entries.count, sizeof *index);
            LIST_ADD(replay->report.entries, (struct entry){.finding = finding, .capture = path});
        } else if (finding->severity > replay->report.entries.items[*index].finding->severity) {
            replay->report.entries.items[*index] = (struct entry){.finding = finding, .capture = path};
        }
    }
    LIST_EACH(kernel, found.kernels)
        LIST_ADD(replay->report.kernels, *kernel);
    report_release(&found);
}

static int play(struct replay *replay, const char *path)
{
    struct playback playback = {.digits = replay->options.digits};
    const char *problem = map_file(path, &playback.file);
    if (!problem)
        problem = playback_run(&playback, replay->options.threads, replay->machine_code, &replay->report);
    LIST_ADD(replay->playbacks, playback);
    if (problem)
        return complain("cannot replay %s: %s", path, problem);
    add_findings(replay, &playback, path);
    bool same = !replay->report.program || strcmp(replay->report.program, playback.run.program) == 0;
    replay->report.program = same ? playback.run.program : "several programs";
    return STATUS_OK;
}

static int replay_all(struct replay *replay, int argc, char **argv)
{
    if (!read_option_flags(argc, argv, (const char *[]){"out", "threads", "suppressions", "exitcode", "digits", NULL},
                           &(struct toggle){"sass", &replay->machine_code}, &replay->options))
        return STATUS_REFUSED;
    const char *problem = suppressions_load(&replay->suppressions, replay->options.suppressions);
    if (problem)
        return complain("%s", problem);
    if (optind == argc)
        return complain("replay: name a capture, or a folder of them");
    for (int i = optind; i < argc; i++)
        if (add_path(replay, argv[i]))
            return STATUS_REFUSED;
    LIST_EACH(path, replay->paths)
        if (play(replay, *path))
            return STATUS_REFUSED;
    return report_conclude(&replay->report, &replay->suppressions, &replay->options);
}

int replay_command(int argc, char **argv)
{
    struct replay replay = {0};
    int status = replay_all(&replay, argc, argv);
    LIST_EACH(playback, replay.playbacks) {
        playback_release(playback);
        unmap_file(playback->file);
    }
    free(replay.playbacks.items);
    free(replay.paths.items);
    table_release(&replay.seen);
    suppressions_release(&replay.suppressions);
    report_release(&replay.report);
    arena_release(&replay.arena);
    return status;
}
