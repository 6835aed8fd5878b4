#include "report/folder.h"
#include "base/terminal.h"
#include "capture/codec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// What fpwatch writes, and what every release has put at the start of each, and somewhere in it.
static const struct own_file {
    const char *name, *start, *inside;
    void (*write)(struct report *, FILE *);
} own_files[] = {
    {"report.json", "{\n  \"format\": ", "\n  \"coverage\": {\n    \"launches\": ", report_write_json},
    {"report.txt", "", "\nCoverage by kernel\n", report_write_text},
    {"report.txt", "", "\nThe runs compared\n", report_write_text},
    {"report.txt", "fpwatch: ", " only screened for special values, 0 unchecked.\n", NULL},
    {"report.sarif", "{\n  \"version\": ", "\"driver\": {\n          \"name\": \"fpwatch\"", report_write_sarif},
    {"report.html", "<!doctype html>\n", "</style>\n<title>fpwatch: ", report_write_html},
    {"@(finding-+([0-9])|all).fpw", NULL, "", NULL},
};

const char *folder_name(struct arena *arena, const char *pattern, pid_t pid, struct rank rank)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const char *name = "";
    for (const char *mark; (mark = strchr(pattern, '%')); pattern = mark + 2) {
        const char *value = mark[1] == 'p'   ? arena_format(arena, "%d", pid)
                            : mark[1] == 'r' ? arena_format(arena, "%" PRId64, MAX(rank.number, 0))
                            : mark[1] == 'h' ? host
                            : mark[1] == '%' ? "%"
                                             : NULL;
        if (!value)
            return NULL;
        name = arena_format(arena, "%s%.*s%s", name, (int)(mark - pattern), pattern, value);
    }
    return arena_format(arena, "%s%s", name, pattern);
}

const char *folder_of_process(struct arena *arena, const char *out, const char *program, pid_t pid, struct rank rank)
{
    bool several = is_one_of_several(rank);
    if (!*out)
        return arena_format(arena, "fpwatch.%s.%d%s", program, pid,
                            several ? folder_name(arena, ".rank%r", pid, rank) : "");
    bool own = strstr(out, "%r") || strstr(out, "%p");
    return folder_name(arena, several && !own ? arena_format(arena, "%s/rank%%r", out) : out, pid, rank);
}

const char *folder_inside(struct arena *arena, const char *folder, const char *program, pid_t pid)
{
    return arena_format(arena, "%s/fpwatch.%s.%d", folder, program, pid);
}

bool folder_is_named_by_fpwatch(const char *name)
{
    return fnmatch("@(rank+([0-9])|fpwatch.*.?(rank)+([0-9]))", name, FNM_EXTMATCH) == 0;
}

const char *folder_make(const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return strerror(ENAMETOOLONG);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
            return strerror(errno);
        *slash = '/';
    }
    return *folder && access(path, W_OK | X_OK) == 0 ? NULL : strerror(*folder ? errno : ENOENT);
}

enum owner { OWNER_OF_OTHER_NAME, OWNER_FOREIGN, OWNER_FPWATCH };

static enum owner owner_of(int folder, const char *name)
{
    enum owner owner = OWNER_OF_OTHER_NAME;
    for (const struct own_file *own = own_files; own < own_files + COUNT_OF(own_files); own++) {
        if (owner == OWNER_FPWATCH || fnmatch(own->name, name, FNM_EXTMATCH) != 0)
            continue;
        struct image file = {0};
        int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
        size_t start_size = own->start ? strlen(own->start) : sizeof capture_magic;
        bool matches = descriptor >= 0 && !map_descriptor(descriptor, &file) && file.size >= start_size &&
                       memcmp(file.bytes, own->start ? own->start : capture_magic, start_size) == 0 &&
                       memmem(file.bytes, file.size, own->inside, strlen(own->inside));
        owner = matches ? OWNER_FPWATCH : OWNER_FOREIGN;
        unmap_file(file);
        if (descriptor >= 0)
            close(descriptor);
    }
    return owner;
}

const char *folder_foreign_file(struct arena *arena, const char *folder)
{
    const char *foreign = NULL;
    DIR *listing = opendir(folder);
    if (!listing)
        return NULL;
    for (const struct dirent *each; !foreign && (each = readdir(listing));)
        if (owner_of(dirfd(listing), each->d_name) == OWNER_FOREIGN)
            foreign = arena_text(arena, each->d_name);
    closedir(listing);
    return foreign;
}

static int locked = -1;

void folder_unlock(void)
{
    if (locked >= 0)
        close(locked);
    locked = -1;
}

bool folder_lock(const char *folder)
{
    folder_unlock();
    locked = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    // Some network file systems cannot lock a folder at all.
    return locked < 0 || flock(locked, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void folder_empty(const char *folder, const char *to)
{
    struct arena arena = {0};
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *each; (each = readdir(listing));) {
        if (owner_of(dirfd(listing), each->d_name) != OWNER_FPWATCH)
            continue;
        if (to)
            renameat(dirfd(listing), each->d_name, AT_FDCWD, arena_format(&arena, "%s/%s", to, each->d_name));
        else
            unlinkat(dirfd(listing), each->d_name, 0);
    }
    closedir(listing);
    arena_release(&arena);
}

FILE *folder_create_file(const char *folder, const char *name)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

const char *folder_close_file(struct arena *arena, FILE *file, const char *folder, const char *name)
{
    bool written = file && !ferror(file);
    if (file && fclose(file) == 0 && written)
        return NULL;
    return arena_format(arena, "cannot write %s/%s: %s", folder, name, strerror(errno));
}

static const char *replace(const char *folder, const char *name, void (*write)(struct report *, FILE *),
                           struct report *report)
{
    struct arena *arena = &report->arena;
    char *draft = arena_format(arena, "%s/.fpwatch-XXXXXX", folder);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (file)
        write(report, file);
    const char *problem = folder_close_file(arena, file, folder, name);
    if (!problem && rename(draft, arena_format(arena, "%s/%s", folder, name)) != 0)
        problem = folder_close_file(arena, NULL, folder, name);
    if (problem && descriptor >= 0)
        unlink(draft);
    return problem;
}

const char *folder_write_json(const char *folder, const char *name, struct report *report)
{
    return replace(folder, name, report_write_json, report);
}

const char *folder_write_reports(const char *folder, struct report *report)
{
    const char *problem = folder_make(folder), *foreign = folder_foreign_file(&report->arena, folder);
    if (problem)
        return arena_format(&report->arena, "cannot write to %s: %s", folder, problem);
    if (foreign)
        return arena_format(&report->arena, "cannot write to %s: fpwatch did not write the %s that is there", folder,
                            foreign);
    for (size_t i = 0; i < COUNT_OF(own_files) && !problem; i++)
        if (own_files[i].write)
            problem = replace(folder, own_files[i].name, own_files[i].write, report);
    return problem;
}
