// `fpwatch compare`: its flags, its files and its commands.
#include "engine/compare/compare.h"
#include "cli/commands.h"
#include "engine/job/supervise.h"
#include "report/folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool read_gap(const char *text, double *gap)
{
    char *end;
    *gap = strtod(text, &end);
    return end != text && !*end;
}

// Ends the list at its first "--", and returns what follows that; or NULL.
static char **split(char **words)
{
    while (*words && strcmp(*words, "--") != 0)
        words++;
    char **rest = *words ? words + 1 : NULL;
    *words = NULL;
    return rest;
}

static int read_flags(struct arena *arena, char **argv, struct compare_request *request)
{
    const struct option flags[] = {{"tolerance", optional_argument, NULL, 0},
                                   flag_of_option("out"),
                                   flag_of_option("deadline"),
                                   flag_of_option("kernels"),
                                   flag_of_option("skip"),
                                   flag_of_option("launches"),
                                   {0}};
    int argc = 0;
    while (argv[argc])
        argc++;
    for (int result, index; (result = getopt_long(argc, argv, ":", flags, &index)) != -1;) {
        if (result)
            return complain_about_flag(result, argv);
        if (index) {
            options_add(arena, arena_format(arena, "%s=%s", flags[index].name, optarg));
            continue;
        }
        const char *gap = optarg                                                  ? optarg
                          : optind < argc && read_gap(argv[optind], &(double){0}) ? argv[optind++]
                                                                                  : NULL;
        request->has_tolerance = true;
        request->tolerance = 0;
        if (gap && (!read_gap(gap, &request->tolerance) || !(request->tolerance > 0) || isinf(request->tolerance)))
            return complain("compare: bad tolerance '%s': write a share of an output's norm above 0, such as 1e-4",
                            gap);
    }
    request->files = argv + optind;
    request->file_count = (size_t)(argc - optind);
    return STATUS_OK;
}

static int check_request(struct arena *arena, const struct compare_request *request, struct options *options)
{
    char error[OPTION_ERROR_SIZE];
    char **const *commands = request->commands;
    if (!options_parse(options, getenv("FPWATCH_OPTIONS"), error))
        return complain("compare: %s", error);
    if (!folder_name(arena, options->out, 0, job_rank()))
        return complain("compare: in --out, %% must be followed by p, r, h or %%");
    if ((commands[0] && !*commands[0]) || (commands[1] && !*commands[1]))
        return complain("compare: a command has to follow each --");
    if (commands[0] ? request->file_count + (commands[1] != NULL) > 1 : request->file_count < 2)
        return complain(
            "compare: name one or two commands, each after --; or a file of digests and a command; or several files");
    return commands[0] ? set_preload(arena, "compare") : STATUS_OK;
}

int compare_command(int argc, char **argv)
{
    static struct options options;
    struct arena arena = {0};
    struct compare_request request = {.commands = {split(argv)}, .options = &options};
    (void)argc;
    request.commands[1] = request.commands[0] ? split(request.commands[0]) : NULL;
    int status = read_flags(&arena, argv, &request);
    status = status ? status : check_request(&arena, &request, &options);
    arena_release(&arena);
    return status ? status : compare_runs(&request);
}
