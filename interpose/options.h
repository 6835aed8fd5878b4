// FPWATCH_OPTIONS and the flags of `fpwatch run`. Uses only libc, since both halves read it.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum capture_choice { CAPTURE_FINDINGS, CAPTURE_ALL, CAPTURE_NONE };

struct options {
    char out[PATH_MAX], cupti[PATH_MAX], suppressions[PATH_MAX], digests[PATH_MAX]; // empty when not given
    unsigned capture;                                                               // enum capture_choice
    unsigned all_launches, all_blocks, poison, halt, digits, sketches;
    char kernels[PATH_MAX], skip[PATH_MAX];
    unsigned long long launches[2];
    unsigned overhead, threads, deadline, exit_status;
};

// A switch is a choice of 0 or 1 whose flag means 1 when it has no value.
enum option_type {
    OPTION_PATH,
    OPTION_GLOBS,
    OPTION_CHOICE,
    OPTION_SWITCH,
    OPTION_NUMBER,
    OPTION_PERCENT,
    OPTION_RANGE
};

struct option_facts {
    const char *name;
    const char *values; // as help shows them; a choice's are separated by |, and the first is the default
    enum option_type type;
    size_t offset;
    unsigned least, most;
    const char *help;
};

// Ends with a row that has no name.
extern const struct option_facts option_facts[];

enum { OPTION_ERROR_SIZE = 256 };

// Reads "key=value:key=value" over the defaults; NULL gives the defaults. A later key wins. man/libfpwatch.7 has the
// syntax. On failure `error` is the first error, and the good options are still set; a bad exitcode sets 2.
bool options_parse(struct options *options, const char *text, char error[OPTION_ERROR_SIZE]);
// Sets one, from a "name=value" that a shell has already split and unquoted. A path's leading ~ is expanded.
bool options_set(struct options *options, const char *pair, char error[OPTION_ERROR_SIZE]);
// Writes a pair so that options_parse, wherever it stands among others, sets just what options_set would. Fails
// without an = or without room; twice the pair's length and three more bytes are always enough.
bool options_quote(char *out, size_t room, const char *pair);
