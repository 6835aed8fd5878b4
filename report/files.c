#include "report/files.h"
#include "base/terminal.h"
#include "report/folder.h"
#include "report/outcome.h"
#include "report/parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REPORT_BYTES_MAX = 256 << 20, SUPPRESSION_BYTES_MAX = 16 << 20 };

static const char *map_small_file(struct arena *arena, const char *path, off_t most, struct image *file)
{
    struct stat status;
    *file = (struct image){0};
    if (stat(path, &status) == 0 && status.st_size > most)
        return arena_format(arena, "it is larger than %ld MiB", most >> 20);
    return map_file(path, file);
}

const char *report_load(struct report *report, const char *path)
{
    struct image file;
    const char *problem = map_small_file(&report->arena, path, REPORT_BYTES_MAX, &file);
    problem = problem ? problem : report_read_json(report, file.bytes, file.size);
    unmap_file(file);
    return problem;
}

void report_locate_captures(struct report *report, const char *folder)
{
    LIST_EACH(entry, report->entries)
        if (entry->capture && !strchr(entry->capture, '/'))
            entry->capture = arena_format(&report->arena, "%s/%s", folder, entry->capture);
}

bool reports_load(struct loaded *loaded, char **paths, size_t count, bool always_merge)
{
    part_list parts = {0};
    struct arena arena = {0};
    bool good = true, from_inside = false;
    for (size_t i = 0; i < count && good; i++) {
        struct stat status;
        size_t earlier = parts.count;
        bool is_folder = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        good = is_folder ? parts_find(&parts, paths[i], true) : parts_add_file(&parts, paths[i]);
        if (good && parts.count == earlier)
            good = parts_add_file(&parts, arena_format(&arena, "%s/report.json", paths[i]));
        from_inside |= good && is_folder && strcmp(parts.items[earlier].folder, paths[i]) > 0;
    }
    LIST_EACH(part, parts) {
        report_locate_captures(&part->report, part->folder);
        LIST_ADD(loaded->parts, part->report);
    }
    free(parts.items);
    arena_release(&arena);
    if (loaded->parts.count == 1 && !always_merge)
        loaded->report = loaded->parts.items[--loaded->parts.count];
    else
        report_merge(&loaded->report, loaded->parts.items, loaded->parts.count);
    // One rank's own folder is not expected to hold the others.
    if (always_merge || from_inside || loaded->report.processes.count > 1)
        loaded->report.ranks = RANKS_ALL;
    return good;
}

void reports_release(struct loaded *loaded)
{
    report_release(&loaded->report);
    LIST_EACH(part, loaded->parts)
        report_release(part);
    free(loaded->parts.items);
}

const char *suppressions_load(struct suppressions *suppressions, const char *path)
{
    struct image file;
    if (!*path)
        return NULL;
    const char *problem = map_small_file(&suppressions->arena, path, SUPPRESSION_BYTES_MAX, &file);
    problem = problem ? problem : suppressions_parse(suppressions, file.bytes, file.size);
    unmap_file(file);
    return problem ? arena_format(&suppressions->arena, "cannot read the suppressions in %s: %s", path, problem) : NULL;
}

bool report_save(struct report *report, const char *folder)
{
    report_rank(report);
    const char *problem = folder_write_reports(folder, report);
    if (problem)
        report_add_gap(report, problem);
    return !problem;
}

void report_print(struct report *report, const char *folder)
{
    report_rank(report);
    report_write_terminal(report, stderr, folder ? arena_format(&report->arena, "%s/report.html", folder) : NULL);
}

int report_conclude(struct report *report, const struct suppressions *suppressions, const struct options *options)
{
    report_identify(report);
    suppressions_apply(suppressions, report);
    bool saved = *options->out && report_save(report, options->out);
    report_print(report, saved ? options->out : NULL);
    if (*options->out && !saved)
        return STATUS_REFUSED;
    return report_fails(report, false) ? (int)options->exit_status : STATUS_OK;
}
