#include "kernel/image/nvdisasm.h"

#include "base/cores.h"
#include "base/descriptors.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// nvdisasm reads about a megabyte a second, and prints nothing until it has read all.
enum { PATIENCE_MS = 30000, BYTES_PER_MS = 50 };
enum { MOST_EARLY_STARTERS = 12, OPENING_POLLS = 2000, POLL_MICROSECONDS = 100 };

struct process {
    pid_t pid; // 0 when it did not start
    int input, output;
    const char *machine;
};

static const char *match(struct arena *arena, const char *pattern)
{
    glob_t found;
    bool any = glob(pattern, GLOB_BRACE, NULL, &found) == 0 && access(found.gl_pathv[0], X_OK) == 0;
    const char *path = any ? arena_text(arena, found.gl_pathv[0]) : NULL;
    globfree(&found);
    return path;
}

// On the PATH, in a toolkit, among what was installed with fpwatch, or in a package of a Python that is on the PATH.
const char *nvdisasm_find(struct arena *arena)
{
    static const char *const places[] = {
        "nvdisasm", "../lib/python3*/{site,dist}-packages/{nvidia/cu*,triton/backends/nvidia}/bin/nvdisasm"};
    const char *path = getenv("PATH"), *home = getenv("CUDA_HOME"), *found = NULL;
    char self[PATH_MAX];
    const char *own = realpath("/proc/self/exe", self) ? dirname(self) : "";
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *folders =
            arena_format(arena, "%s:%s/bin:/usr/local/cuda/bin:/opt/cuda/bin:%s/{.,../lib}/fpwatch-cuda/bin:%s",
                         path ? path : "", home ? home : "", own, own);
        for (const char *folder; !found && (folder = strsep(&folders, ":"));)
            found = *folder ? match(arena, arena_format(arena, "%s/%s", folder, places[i])) : NULL;
    }
    return found;
}

char *read_to_end(int descriptor, int patience)
{
    char *text = NULL, chunk[1 << 16];
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    ssize_t got = -1;
    while (poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, patience) > 0 &&
           (got = read(descriptor, chunk, sizeof chunk)) > 0)
        fwrite(chunk, 1, (size_t)got, stream);
    fclose(stream);
    if (got == 0)
        return text;
    free(text);
    return NULL;
}

static void close_in_child(int descriptor, void *actions)
{
    posix_spawn_file_actions_addclose(actions, descriptor);
}

static struct process start(const char *program, const char *machine, const char *path, int input)
{
    const char *arguments[] = {program, "--no-dataflow", "--binary", machine, path, NULL};
    struct process process = {0, input, -1, machine};
    int ends[2];
    if (input < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return process;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    // Our descriptor holds any lease on the input, which must end when we do.
    if (strcmp(path, "/dev/stdin") == 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    each_descriptor(STDERR_FILENO + 1, close_in_child, &actions);
    if (posix_spawn(&process.pid, program, &actions, NULL, (char **)arguments, (char *[]){NULL}) != 0)
        process.pid = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    process.output = ends[0];
    return process;
}

static void stop(struct process process)
{
    if (process.pid) {
        kill(process.pid, SIGKILL);
        waitpid(process.pid, NULL, 0);
    }
    close(process.input);
    close(process.output);
}

static char *finish(struct process process, size_t size)
{
    char *text = process.pid ? read_to_end(process.output, PATIENCE_MS + (int)(size / BYTES_PER_MS)) : NULL;
    stop(process);
    return text;
}

// A short write shows as instructions that are left out.
static size_t fill(int file, const struct machine_code *pieces, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count && write(file, pieces[i].bytes, pieces[i].size) == (ssize_t)pieces[i].size; i++)
        size += pieces[i].size;
    return size;
}

char *nvdisasm_run(const char *program, const char *machine, const struct machine_code *pieces, size_t count)
{
    int input = memfd_create("machine code", MFD_CLOEXEC);
    size_t size = fill(input, pieces, count);
    return finish(start(program, machine, "/dev/stdin", input), size);
}

static const char *path_of(int descriptor, char path[NAME_MAX])
{
    snprintf(path, NAME_MAX, "/proc/%d/fd/%d", getpid(), descriptor);
    return path;
}

// A file that other processes wait to open until its lease ends, which is within 45 s (fcntl(2), "Leases"); or -1.
static int leased_file(void)
{
    char path[NAME_MAX];
    int memory = memfd_create("machine code", MFD_CLOEXEC), file = open(path_of(memory, path), O_RDWR | O_CLOEXEC);
    close(memory);
    if (fcntl(file, F_SETLEASE, F_WRLCK) == 0 && fcntl(file, F_SETOWN, 0) == 0)
        return file;
    close(file);
    return -1;
}

// nvdisasm opens its input once to see that it can, then builds its tables, and opens it again to read it. So the first
// time the path leads to a stand-in, and the second time to a file that is kept shut until there is code for it.
static struct process start_early(const char *program, const char *machine)
{
    char path[NAME_MAX];
    int stand_in = leased_file(), input = leased_file();
    bool ready = input >= 0 && ftruncate(stand_in, 1) == 0;
    struct process process =
        ready ? start(program, machine, path_of(stand_in, path), stand_in) : (struct process){0, stand_in, -1, machine};
    for (unsigned i = 0; process.pid && i < OPENING_POLLS && fcntl(stand_in, F_GETLEASE) == F_WRLCK; i++)
        usleep(POLL_MICROSECONDS);
    dup3(input, stand_in, O_CLOEXEC);
    close(input);
    return process;
}

char *nvdisasm_run_early_starter(const char *program, const char *machine, const struct machine_code *piece)
{
    static struct process waiting[MOST_EARLY_STARTERS];
    static size_t count, calls;
    struct process process = {0};
    bool suits = false;
    while (count && !suits) {
        process = waiting[0];
        memmove(waiting, waiting + 1, --count * sizeof *waiting);
        // One that has something to say already has outwaited its lease.
        suits = process.pid && strcmp(process.machine, machine) == 0 &&
                poll(&(struct pollfd){process.output, POLLIN, 0}, 1, 0) == 0;
        if (!suits)
            stop(process);
    }
    if (suits) {
        fill(process.input, piece, 1);
        fcntl(process.input, F_SETLEASE, F_UNLCK);
    }
    // The more new kernels a program has shown, the more are expected. One core is for this kernel's own.
    size_t wanted = MAX(core_count() - !suits, 1);
    for (calls++; count < MIN(MIN(wanted, 4 * calls), MOST_EARLY_STARTERS); count++)
        waiting[count] = start_early(program, machine);
    return suits ? finish(process, piece->size) : NULL;
}
