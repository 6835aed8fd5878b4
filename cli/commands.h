// The subcommands of `fpwatch`, and what they share. Each gets its own name as argv[0] and returns the exit status.
#pragma once
#include "base/files.h"
#include "base/terminal.h"
#include "interpose/options.h"

#include <getopt.h>

int run_command(int argc, char **argv);
int replay_command(int argc, char **argv);
int inspect_command(int argc, char **argv);
int explain_command(int argc, char **argv);
int rerun_command(int argc, char **argv);
int trace_command(int argc, char **argv);
int merge_command(int argc, char **argv);
int compare_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int suppress_command(int argc, char **argv);

// Adds the library to LD_PRELOAD. Complains and returns a status on failure.
int set_preload(struct arena *arena, const char *command);

// Complains about what getopt_long() has just refused; its option string must start with a colon.
int complain_about_flag(int result, char **argv);
// For getopt_long(). A switch may come without a value, which stands for 1.
struct option flag_of_option(const char *name);
// Reads the flags of a command that takes only these options, listed up to a NULL, and `toggle` unless that is NULL.
// Complains and returns false on failure.
struct toggle {
    const char *name;
    bool *given;
};
bool read_option_flags(int argc, char **argv, const char *const *names, const struct toggle *toggle,
                       struct options *options);
