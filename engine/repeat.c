// `fpwatch repeat DEVICE` reads a capture of one launch on stdin, and writes this GPU's version of it to RESULT_FD.
// When it cannot, it writes the reason there instead.
#include "engine/repeat.h"
#include "base/descriptors.h"
#include "base/terminal.h"
#include "engine/engine.h"
#include "engine/relaunch.h"
#include "engine/writer.h"
#include "kernel/image/image.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RESULT_FD = 3, STATUS_ADDRESS_TAKEN = 3, ATTEMPTS = 3, SECONDS_MAX = 60 };

static bool write_launch(int descriptor, const struct launch *launch, struct snapshot *snapshot)
{
    FILE *file = fdopen(dup(descriptor), "w");
    if (!file)
        return false;
    struct capture_writer writer = writer_start(file, (struct run_facts){.program = ""});
    writer_add(&writer, (struct record){.type = RECORD_LAUNCH, .launch = *launch, .snapshot = snapshot});
    writer_finish(&writer);
    return fclose(file) == 0;
}

static const char *read_launch(int descriptor, struct repetition *into)
{
    const char *problem = map_descriptor(descriptor, &into->file);
    if (problem)
        return problem;
    into->reader = capture_open(into->file.bytes, into->file.size);
    while (capture_read(into->reader, &into->record))
        if (into->record.type == RECORD_LAUNCH)
            return NULL;
    return capture_problem(into->reader) ? capture_problem(into->reader) : "it holds no launch";
}

void repetition_release(struct repetition *repetition)
{
    capture_close(repetition->reader);
    unmap_file(repetition->file);
}

// The code lives until the process ends.
static void choose_code(struct relaunch *relaunch)
{
    static struct arena arena;
    const struct module *module = relaunch->launch->module;
    code_list codes = {0};
    for (size_t i = 0; module && i < module->image_count; i++)
        image_find_code(&arena, module->images[i].bytes, module->images[i].size, 0, &codes);
    struct image *ptx = arena_allocate(&arena, codes.count, sizeof *ptx);
    relaunch->ptx = ptx;
    LIST_EACH(code, codes) {
        if (code->kind == CODE_PTX)
            ptx[relaunch->ptx_count++] = (struct image){code->bytes, code->size};
        else if (!relaunch->cubin.size)
            relaunch->cubin = (struct image){code->bytes, code->size};
    }
    free(codes.items);
}

// The driver has printed the kernel's text on stdout, which is a file.
static bool write_result(struct launch launch, const struct relaunch *relaunch, unsigned ordinal)
{
    struct image printed = {0};
    bool known = fflush(stdout) == 0 && !map_descriptor(STDOUT_FILENO, &printed);
    snapshot_put_outcome(relaunch->snapshot, (struct outcome){relaunch->fault, known, printed.bytes, printed.size});
    struct wire_device facts = driver_describe_device((CUdevice)ordinal);
    launch.device = &(struct device){facts.name, facts.uuid, facts.driver_version, ordinal, facts.architecture};
    return write_launch(RESULT_FD, &launch, relaunch->snapshot);
}

int repeat_command(int argc, char **argv)
{
    if (argc != 2 || fcntl(RESULT_FD, F_GETFD) < 0)
        return complain("this command is started by fpwatch itself; use `fpwatch rerun CAPTURE`");
    close_descriptors(RESULT_FD + 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(SECONDS_MAX);
    unsigned ordinal = (unsigned)strtoul(argv[1], NULL, 10), count;
    struct repetition given = {0};
    const char *problem = read_launch(STDIN_FILENO, &given);
    struct relaunch relaunch = {.launch = &given.record.launch, .snapshot = given.record.snapshot};
    problem = problem ? problem : relaunch_count_devices(&count);
    if (!problem) {
        choose_code(&relaunch);
        problem = relaunch_run(&relaunch, ordinal);
    }
    bool done = !problem && write_result(given.record.launch, &relaunch, ordinal);
    if (problem)
        dprintf(RESULT_FD, "%s", problem);
    repetition_release(&given);
    return done ? STATUS_OK : relaunch.address_taken ? STATUS_ADDRESS_TAKEN : STATUS_REFUSED;
}

// Returns the wait status, or -1 with errno set.
static int run_process(int input, int printed, int result, unsigned ordinal)
{
    char number[16];
    snprintf(number, sizeof number, "%u", ordinal);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, printed, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, result, RESULT_FD);
    // A kernel's failed assertion is for the program's own run to report.
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status = -1;
    errno =
        posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char *[]){"fpwatch", "repeat", number, NULL}, environ);
    if (!errno)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static const char *collect(int status, int result, struct repetition *repetition)
{
    if (status < 0)
        return strerror(errno);
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGALRM ? "the kernel did not finish in 60 seconds"
                                           : "the process that ran it crashed";
    if (WEXITSTATUS(status) == STATUS_OK)
        return read_launch(result, repetition);
    return pread(result, repetition->problem, sizeof repetition->problem - 1, 0) > 0 ? repetition->problem
                                                                                     : "the process that ran it failed";
}

const char *repeat_launch(const struct launch *launch, struct snapshot *snapshot, unsigned ordinal,
                          struct repetition *repetition)
{
    *repetition = (struct repetition){0};
    int input = memfd_create("launch", MFD_CLOEXEC);
    const char *problem = input >= 0 && write_launch(input, launch, snapshot) ? NULL : strerror(errno);
    // Each new process has its own libraries at other addresses.
    for (int attempt = 1, again = !problem; again; attempt++) {
        int printed = memfd_create("printed", MFD_CLOEXEC), result = memfd_create("result", MFD_CLOEXEC);
        int status = printed < 0 || result < 0 ? -1 : run_process(input, printed, result, ordinal);
        again = attempt < ATTEMPTS && status > 0 && WIFEXITED(status) && WEXITSTATUS(status) == STATUS_ADDRESS_TAKEN;
        if (!again)
            problem = collect(status, result, repetition);
        close(printed);
        close(result);
    }
    close(input);
    return problem;
}

// Threads print in any order, so the lines' hashes are added up.
static uint64_t hash_lines(const struct outcome *outcome)
{
    uint64_t sum = 0;
    for (const char *line = outcome->printed, *end = line + outcome->printed_size; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line)), *next = newline ? newline + 1 : end;
        sum += hash_bytes(line, (size_t)(next - line));
        line = next;
    }
    return sum;
}

struct difference repetition_compare(const struct repetition *repetition, const struct snapshot *recorded)
{
    struct snapshot *repeated = repetition->record.snapshot;
    const struct outcome *first = &recorded->outcome, *second = &repeated->outcome;
    struct difference difference = {.printed = first->printed_known && second->printed_known &&
                                               hash_lines(first) != hash_lines(second)};
    TABLE_EACH(entry, recorded->after) {
        const uint32_t *was = (const uint32_t *)((const struct page *)entry->value)->bytes;
        const uint32_t *is = (const uint32_t *)snapshot_after(repeated, entry->key);
        for (size_t i = 0; is && i < PAGE_BYTES / sizeof *is; i++)
            if (was[i] != is[i] && !difference.words++)
                difference = (struct difference){1, entry->key + i * sizeof *is, was[i], is[i], difference.printed};
    }
    return difference;
}
