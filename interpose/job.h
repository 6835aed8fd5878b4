// A job is all the processes of one command. They find each other through the environment, and leave their results in
// a temporary folder, the registry, for the leader: `fpwatch run`, or else the first process that loaded the library.
// Both halves read this, so it uses only libc. Nothing here allocates.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define JOB_VARIABLE "FPWATCH_JOB"
// Where relative paths start, and the options that were set there.
#define START_VARIABLE "FPWATCH_START"
#define START_OPTIONS_VARIABLE "FPWATCH_START_OPTIONS"

enum { JOB_TEXT_SIZE = PATH_MAX + 256, GAP_TEXT_SIZE = 1024, NO_RANK = -1 };

struct job {
    uint64_t id; // also shared by the ranks on other hosts, which have their own leaders
    pid_t leader;
    uint64_t boot, birth; // of the leader's host and process, since a pid comes again
    uint64_t founded;     // in milliseconds since 1970
    uint64_t terminal;    // the leader's standard error
    bool supervised;      // by `fpwatch run`, which alone prints and sets the status
    char registry[PATH_MAX];
};

bool job_read(struct job *job, const char *text);
void job_write(const struct job *job, char text[JOB_TEXT_SIZE]);
// A new job, which this process leads. `outer` is the one that it inherited, or NULL.
void job_found(struct job *job, const struct job *outer, bool supervised);
// Whether the leader is running, and can be reached from here.
bool job_is_led(const struct job *job);
// Whether the registry is there now, and is this user's.
bool job_open_registry(const struct job *job);
// Tells one open file from another; 0 for a closed descriptor.
uint64_t file_identity(int descriptor);
bool process_is_running(pid_t process);

// This process's place among a launcher's. The sizes are 0 when unknown.
struct rank {
    int64_t number; // NO_RANK without a launcher
    int64_t size, size_on_host;
    const char *launch; // the launcher's own name for the job, or NULL
};

struct rank job_rank(void);
// Whether there are other ranks.
static inline bool is_one_of_several(struct rank rank)
{
    return rank.number > 0 || (rank.number == 0 && rank.size > 1);
}

// What a process without an engine leaves in the registry, as PID.note.
struct note {
    int64_t rank, size, size_on_host;
    char launch[NAME_MAX + 1], program[NAME_MAX + 1];
    char gap[GAP_TEXT_SIZE]; // empty from a rank that only says that it ran
};

// The first one stands. False when the leader will not learn of it.
bool job_leave_note(const struct job *job, pid_t process, const char *program, const char *gap);
// Whether a file of this size is within the process's limit. Going past that would kill it.
bool may_write(size_t size);
