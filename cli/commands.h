// The subcommands of `fpwatch`, and what they share. Each gets its own name as argv[0] and returns the exit status.
#pragma once
#include "base/memory.h"
#include "capture/event.h"
#include "interpose/options.h"

enum { STATUS_OK, STATUS_DIFFERENT, STATUS_REFUSED };

int run_command(int argc, char **argv);
int replay_command(int argc, char **argv);
int inspect_command(int argc, char **argv);
int explain_command(int argc, char **argv);
int rerun_command(int argc, char **argv);
int trace_command(int argc, char **argv);
int merge_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int suppress_command(int argc, char **argv);
// These are started by fpwatch itself.
int conclude_command(int argc, char **argv);
int engine_command(int argc, char **argv);
int repeat_command(int argc, char **argv);

// One printable line on stderr, after "fpwatch: ". Returns STATUS_REFUSED.
__attribute__((format(printf, 1, 2))) int complain(const char *format, ...);
// The same on stdout, with nothing before it.
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);
// Complains about what getopt_long() has just refused; its option string must start with a colon.
int complain_about_flag(int result, char **argv);
// Reads the flags of a command that takes only these options, listed up to a NULL, and `toggle` unless that is NULL.
// Complains and returns false on failure.
struct toggle {
    const char *name;
    bool *given;
};
bool read_option_flags(int argc, char **argv, const char *const *names, const struct toggle *toggle,
                       struct options *options);

// These return NULL, or why the file cannot be read. Only regular files are.
const char *map_file(const char *path, struct image *file);
const char *map_descriptor(int descriptor, struct image *file);
void unmap_file(struct image file);
