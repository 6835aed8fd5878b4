// `fpwatch run`: sets the environment, runs the command, and concludes its job.
#include "cli/commands.h"
#include "engine/job/conclude.h"
#include "engine/job/supervise.h"
#include "report/files.h"
#include "report/folder.h"

#include <fnmatch.h>
#include <getopt.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char library_name[] = "libfpwatch.so";

static const char *joined(struct arena *arena, const char *first, const char *second)
{
    return first && *first && second && *second ? arena_format(arena, "%s:%s", first, second)
           : first && *first                    ? first
                                                : second;
}

// The library would say the same, but then lets the program run unchecked.
static int check_files(struct arena *arena, const struct options *options)
{
    if (!folder_name(arena, options->out, 0, job_rank()))
        return complain("run: in --out, %% must be followed by p, r, h or %%");
    if (!folder_name(arena, options->digests, 0, job_rank()))
        return complain("run: in --digests, %% must be followed by p, r, h or %%");
    struct suppressions suppressions = {0};
    const char *problem = suppressions_load(&suppressions, options->suppressions);
    int status = problem ? complain("run: %s", problem) : STATUS_OK;
    suppressions_release(&suppressions);
    return status;
}

static int set_options(struct arena *arena, struct options *options, int argc, char **argv)
{
    size_t count = 0;
    while (option_facts[count].name)
        count++;
    struct option *flags = arena_allocate(arena, count + 1, sizeof *flags);
    for (size_t i = 0; i < count; i++)
        flags[i] = flag_of_option(option_facts[i].name);
    for (int result, index; (result = getopt_long(argc, argv, "+:", flags, &index)) != -1;) {
        if (result)
            return complain_about_flag(result, argv);
        options_add(arena, arena_format(arena, "%s=%s", flags[index].name, optarg ? optarg : "1"));
    }
    char error[OPTION_ERROR_SIZE];
    if (!options_parse(options, getenv("FPWATCH_OPTIONS"), error))
        return complain("run: %s", error);
    return check_files(arena, options);
}

// The library is beside this program in a build folder, and in ../lib once installed.
int set_preload(struct arena *arena, const char *command)
{
    char self[PATH_MAX], library[PATH_MAX];
    const char *folder = realpath("/proc/self/exe", self) ? dirname(self) : ".";
    if (!realpath(arena_format(arena, "%s/%s", folder, library_name), library) &&
        !realpath(arena_format(arena, "%s/../lib/%s", folder, library_name), library))
        return complain("%s: %s is neither in %s nor in ../lib", command, library_name, folder);
    if (strchr(library, ':'))
        return complain("%s: the loader cannot preload %s, because its path holds a colon", command, library);
    // The loader splits LD_PRELOAD at spaces, but not its search path.
    bool spaced = strchr(library, ' ');
    setenv("LD_PRELOAD", joined(arena, getenv("LD_PRELOAD"), spaced ? library_name : library), true);
    if (spaced)
        setenv("LD_LIBRARY_PATH", joined(arena, getenv("LD_LIBRARY_PATH"), dirname(library)), true);
    return STATUS_OK;
}

// A debugger follows this process, and not its child.
static bool is_traced(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    bool traced = false;
    while (status && fgets(line, sizeof line, status))
        traced |= fnmatch("TracerPid:\t[1-9]*", line, 0) == 0;
    if (status)
        fclose(status);
    return traced;
}

static int lead(char **command, const struct options *options)
{
    struct job outer;
    const char *slash = strrchr(command[0], '/');
    struct watched leader = {getpid(), slash ? slash + 1 : command[0], .speaks = true};
    bool nested = job_read(&outer, getenv(JOB_VARIABLE));
    job_found(&leader.job, nested ? &outer : NULL, true);
    nested = nested && job_is_led(&outer) && outer.leader != getpid();
    // The command can lead the job itself, as it does under LD_PRELOAD.
    leader.job.supervised = !is_traced() && job_open_registry(&leader.job);
    share_job(&leader.job);
    if (!leader.job.supervised)
        return become_command(command);
    int status;
    if (!supervise(command, &leader.job, &status)) {
        registry_remove(&leader.job);
        return status;
    }
    bool fails = job_conclude(&leader, options, nested ? &outer : NULL);
    status = end_like_command(status);
    return fails && !status ? (int)options->exit_status : status;
}

int run_command(int argc, char **argv)
{
    static struct options options;
    struct arena arena = {0};
    int status = set_options(&arena, &options, argc, argv);
    if (!status)
        status = optind == argc ? complain("run: name a program to watch") : set_preload(&arena, "run");
    arena_release(&arena);
    return status ? status : lead(argv + optind, &options);
}
