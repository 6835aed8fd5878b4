#include "engine/live/questions.h"
#include "engine/repeat.h"
#include "replay/probe.h"
#include "report/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Far from where Linux puts programs, heaps and libraries.
static const uint64_t PROBE_ADDRESS = UINT64_C(0x600000000000);

enum { PROBE_BYTES = PROBE_WORDS * sizeof(uint32_t) };

enum answer ask_whether_it_repeats(const struct launch *launch, struct snapshot *snapshot)
{
    struct repetition repetition;
    enum answer answer = ANSWER_UNKNOWN;
    if (!repeat_launch(launch, snapshot, launch->device->ordinal, &repetition) &&
        !repetition.record.snapshot->outcome.problem) {
        struct difference difference = repetition_compare(&repetition, snapshot);
        answer = difference.words || difference.printed ? ANSWER_NO : ANSWER_YES;
    }
    repetition_release(&repetition);
    return answer;
}

static enum answer run_probe(const struct device *device, uint32_t words[PROBE_WORDS])
{
    struct module module = {1, 1, &(struct image){probe_ptx, strlen(probe_ptx)}};
    struct launch launch = {.device = device,
                            .module = &module,
                            .kernel = PROBE_KERNEL,
                            .grid = {PROBE_BLOCKS, 1, 1},
                            .block = {PROBE_THREADS, 1, 1},
                            .parameters = (const uint8_t *)&PROBE_ADDRESS,
                            .parameters_size = sizeof PROBE_ADDRESS};
    struct snapshot *snapshot = snapshot_create();
    snapshot_put_allocation(snapshot, (struct allocation){PROBE_ADDRESS, PROBE_BYTES, false});
    for (size_t offset = 0; offset < PROBE_BYTES; offset += PAGE_BYTES)
        snapshot_put_after(snapshot, PROBE_ADDRESS + offset, (const uint8_t *)words + offset);
    struct repetition repetition;
    bool ran =
        !repeat_launch(&launch, snapshot, device->ordinal, &repetition) && !repetition.record.snapshot->outcome.problem;
    for (size_t offset = 0; ran && offset < PROBE_BYTES; offset += PAGE_BYTES)
        memcpy((uint8_t *)words + offset, snapshot_after(repetition.record.snapshot, PROBE_ADDRESS + offset),
               PAGE_BYTES);
    repetition_release(&repetition);
    snapshot_free(snapshot);
    return !ran ? ANSWER_UNKNOWN : probe_mismatch(words) ? ANSWER_NO : ANSWER_YES;
}

static const char *cache_folder(struct arena *arena)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return arena_format(arena, "%s/fpwatch", cache);
    return home && *home == '/' ? arena_format(arena, "%s/.cache/fpwatch", home) : NULL;
}

// A no is not kept: it may come from one faulty GPU, or from a model that a later fpwatch has mended.
static enum answer ask_cache_or_gpu(struct arena *arena, const struct device *device)
{
    uint32_t *words = arena_allocate(arena, PROBE_WORDS, sizeof *words);
    probe_inputs(words);
    const char *subject = arena_format(arena, "%s, driver %s\n", device->name, device->driver_version);
    uint64_t key = hash_pair(hash_text(subject), hash_pair(hash_text(probe_ptx), hash_bytes(words, PROBE_BYTES)));
    const char *folder = cache_folder(arena), *name = arena_format(arena, "model-holds-%016" PRIx64, key);
    if (folder && access(arena_format(arena, "%s/%s", folder, name), F_OK) == 0)
        return ANSWER_YES;
    enum answer answer = run_probe(device, words);
    FILE *note = answer == ANSWER_YES && folder && !folder_make(folder) ? folder_create_file(folder, name) : NULL;
    if (note) {
        fputs(subject, note);
        fclose(note);
    }
    return answer;
}

enum answer ask_whether_the_model_holds(const struct device *device)
{
    static struct table answers; // by device
    static struct arena arena;
    void **slot = table_at(&answers, device->ordinal);
    if (!*slot)
        *slot = arena_copy(&arena, &(enum answer){ask_cache_or_gpu(&arena, device)}, sizeof(enum answer));
    return *(const enum answer *)*slot;
}
