#include "kernel/image/listings.h"

#include "base/table.h"
#include "kernel/image/nvdisasm.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A kernel of PyTorch takes some 50 kB. The size is checked with a process's first listing, and then with every so
// many.
enum { PATIENCE_MS = 30000, MOST_BYTES = 256 << 20, KEPT_BETWEEN_CHECKS = 256 };

struct file {
    const char *path;
    struct stat facts;
};

// NULL when the user has no cache folder.
static const char *cache_folder(struct arena *arena)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    cache = cache && *cache ? cache : home ? arena_format(arena, "%s/.cache", home) : NULL;
    if (!cache)
        return NULL;
    const char *folder = arena_format(arena, "%s/fpwatch", cache);
    mkdir(cache, S_IRWXU);
    mkdir(folder, S_IRWXU);
    return folder;
}

static const char *path_in(struct arena *arena, const char *folder, const char *machine,
                           const struct machine_code *piece)
{
    return arena_format(arena, "%s/%s-%zx-%016" PRIx64 ".sass", folder, machine, piece->size,
                        hash_bytes(piece->bytes, piece->size));
}

// A file starts with the hash of the rest, so that one that is damaged, or still being written, is never believed.
const char *listing_find(struct arena *arena, const char *machine, const struct machine_code *piece)
{
    const char *folder = cache_folder(arena);
    int file = folder ? open(path_in(arena, folder, machine, piece), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return NULL;
    char *text = read_to_end(file, PATIENCE_MS), *rest = NULL;
    futimens(file, NULL);
    close(file);
    uint64_t hash = text ? strtoull(text, &rest, 16) : 0;
    const char *disassembly = rest && *rest && hash == hash_text(rest + 1) ? arena_text(arena, rest + 1) : NULL;
    free(text);
    return disassembly;
}

static int newer_first(const void *first, const void *second)
{
    time_t a = ((const struct file *)first)->facts.st_mtime, b = ((const struct file *)second)->facts.st_mtime;
    return (a < b) - (a > b);
}

static int is_listing(const struct dirent *entry)
{
    return fnmatch("*.sass", entry->d_name, 0) == 0;
}

static void make_room(struct arena *arena, const char *folder)
{
    struct dirent **entries = NULL;
    int listed = scandir(folder, &entries, is_listing, NULL);
    size_t count = listed > 0 ? (size_t)listed : 0;
    struct file *files = allocate(count, sizeof *files);
    for (size_t i = 0; i < count; free(entries[i++]))
        stat(files[i].path = arena_format(arena, "%s/%s", folder, entries[i]->d_name), &files[i].facts);
    qsort(files, count, sizeof *files, newer_first);
    off_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if ((bytes += files[i].facts.st_size) > MOST_BYTES)
            unlink(files[i].path);
    free(files);
    free((void *)entries);
}

void listing_keep(struct arena *arena, const char *machine, const struct machine_code *piece)
{
    static unsigned kept;
    const char *folder = cache_folder(arena);
    FILE *file = folder ? fopen(path_in(arena, folder, machine, piece), "we") : NULL;
    if (!file)
        return;
    fprintf(file, "%" PRIx64 "\n%s", hash_text(piece->disassembly), piece->disassembly);
    fclose(file);
    if (kept++ % KEPT_BETWEEN_CHECKS == 0)
        make_room(arena, folder);
}
