// The `fpwatch` command.
#include "cli/commands.h"
#include "engine/engine.h"
#include "report/report.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *arguments, *help; // NULL for those that only fpwatch starts
} commands[] = {
    {"run", run_command, "[OPTION]... PROGRAM [ARGUMENT]...",
     "watch a command and all its processes, and give one verdict"},
    {"compare", compare_command,
     "[--out DIR] [--tolerance[=GAP]] [--deadline MS] [DIGESTS]... [-- COMMAND [-- COMMAND]]",
     "say where two runs first differ, and why"},
    {"replay", replay_command,
     "[--out DIR] [--suppressions FILE] [--exitcode N] [--threads N] [--sass] [--digits] CAPTURE...",
     "check captures, or folders of them; needs no GPU"},
    {"trace", trace_command, "CAPTURE [--finding N]", "print the operations behind a finding"},
    {"merge", merge_command, "[--out DIR] [--suppressions FILE] [--exitcode N] REPORT...",
     "make one report of many processes' reports"},
    {"diff", diff_command, "OLD NEW", "list the findings that came and went between two reports"},
    {"suppress", suppress_command, "REPORT...", "print suppressions for the errors and warnings of reports"},
    {"inspect", inspect_command, "[--json] [--architecture=sm_NN] [--sample=N] FILE",
     "list the kernels of a binary, cubin or PTX file, and what stops their replay"},
    {"rerun", rerun_command, "CAPTURE [--device N | --all-devices]",
     "run a capture's code on this machine's GPUs, and compare"},
    {"explain", explain_command, "[--type FORMAT] VALUE",
     "decode bits, a number or a nan(\"...\"), as the host and the GPU treat it"},
    {"conclude", conclude_command, NULL, NULL},
    {"engine", engine_command, NULL, NULL},
    {"precompile", precompile_command, NULL, NULL},
    {"repeat", repeat_command, NULL, NULL},
};

static int help(FILE *out, int status)
{
    fputs("Replays CUDA kernels on the host, and reports where floating-point results diverge.\n\nUsage:\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i].help)
            fprintf(out, "  fpwatch %s %s\n      %s\n", commands[i].name, commands[i].arguments, commands[i].help);
    fputs("  fpwatch --help | --version\n\nOptions of run, which are also FPWATCH_OPTIONS=key=value:key=value:\n", out);
    for (const struct option_facts *option = option_facts; option->name; option++)
        fprintf(out, "  --%s=%-*s %s\n", option->name, 25 - (int)strlen(option->name), option->values, option->help);
    fputs("\nThe manual: fpwatch(1), libfpwatch(7) and fpwatch-findings(7).\n", out);
    return status;
}

static bool asks_for_help(const char *argument)
{
    return argument && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return help(stderr, STATUS_REFUSED);
    if (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0)
        return help(stdout, STATUS_OK);
    if (strcmp(argv[1], "--version") == 0) {
        puts("fpwatch " FPWATCH_VERSION);
        return STATUS_OK;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return asks_for_help(argv[2]) ? help(stdout, STATUS_OK) : commands[i].run(argc - 1, argv + 1);
    return complain("unknown command '%s'; see fpwatch --help", argv[1]);
}

// Jansson would leave out what it has no room for, and write a report that looks whole.
static void *allocate_json(size_t size)
{
    return reallocate(NULL, size, 1);
}

int main(int argc, char **argv)
{
    json_set_alloc_funcs(allocate_json, free);
    int status = dispatch(argc, argv);
    return fflush(stdout) == 0 ? status : complain("cannot write the output: %s", strerror(errno));
}
