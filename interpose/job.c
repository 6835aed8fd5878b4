#include "interpose/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FIELDS_BEFORE_BIRTH = 20 }; // in /proc/PID/stat, after the name: proc(5)

static void read_text(const char *path, char *text, size_t room)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, room - 1);
    text[size > 0 ? size : 0] = '\0';
    if (file >= 0)
        close(file);
}

static uint64_t this_boot(void)
{
    char text[64];
    read_text("/proc/sys/kernel/random/boot_id", text, sizeof text);
    return strtoull(text, NULL, 16);
}

// 0 for a process that has ended.
static uint64_t birth_of(pid_t process)
{
    char path[64], text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    read_text(path, text, sizeof text);
    const char *field = strrchr(text, ')');
    if (field && strncmp(field, ") Z", 3) == 0)
        return 0;
    for (int i = 0; field && i < FIELDS_BEFORE_BIRTH; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) + 1 : 0;
}

bool process_is_running(pid_t process)
{
    char path[64], text[2];
    // A process gives up its memory before its files, and releasing a GPU can take seconds.
    snprintf(path, sizeof path, "/proc/%d/maps", process);
    read_text(path, text, sizeof text);
    return *text;
}

uint64_t file_identity(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? (status.st_ino ^ status.st_dev << 40) | UINT64_C(1) << 63 : 0;
}

bool job_read(struct job *job, const char *text)
{
    uint64_t numbers[7];
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        char *end = NULL;
        numbers[i] = text ? strtoull(text, &end, 16) : 0;
        if (!end || *end != ':')
            return false;
        text = end + 1;
    }
    *job = (struct job){numbers[0], (pid_t)numbers[1], numbers[2], numbers[3], numbers[4], numbers[5], numbers[6], ""};
    return *text == '/' && snprintf(job->registry, sizeof job->registry, "%s", text) < (int)sizeof job->registry;
}

void job_write(const struct job *job, char text[JOB_TEXT_SIZE])
{
    snprintf(text, JOB_TEXT_SIZE, "%" PRIx64 ":%x:%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%x:%s", job->id,
             (unsigned)job->leader, job->boot, job->birth, job->founded, job->terminal, job->supervised, job->registry);
}

void job_found(struct job *job, const struct job *outer, bool supervised)
{
    uint64_t name = 0, boot = this_boot();
    const char *folder = getenv("TMPDIR");
    getentropy(&name, sizeof name);
    bool continues = outer && (outer->boot != boot || job_is_led(outer));
    *job = (struct job){continues ? outer->id : name, getpid(),   boot, birth_of(getpid()), (uint64_t)time(NULL) * 1000,
                        file_identity(STDERR_FILENO), supervised, ""};
    snprintf(job->registry, sizeof job->registry, "%.*s/fpwatch-job-%016" PRIx64, PATH_MAX / 2,
             folder && *folder == '/' ? folder : P_tmpdir, name);
}

bool job_is_led(const struct job *job)
{
    return job->birth && birth_of(job->leader) == job->birth && job->boot == this_boot() &&
           (!job->supervised || access(job->registry, W_OK) == 0);
}

bool job_open_registry(const struct job *job)
{
    struct stat status;
    if (!job->supervised || job->leader == getpid())
        mkdir(job->registry, S_IRWXU);
    return lstat(job->registry, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static int64_t number_in(const char *variable, int64_t otherwise)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value && *value && strlen(value) < 10 && !value[strspn(value, "0123456789")] ? strtoll(value, NULL, 10)
                                                                                        : otherwise;
}

struct rank job_rank(void)
{
    // torchrun, Open MPI, MPICH, Slurm and PMIx. The inner ones come first, since they may run under the others.
    static const struct {
        const char *rank, *size, *size_on_host, *launch;
    } launchers[] = {{"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
                     {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL, "PMIX_NAMESPACE"},
                     {"PMI_RANK", "PMI_SIZE", NULL, "PMI_KVSNAME"},
                     {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", NULL, "SLURM_JOB_ID"},
                     {"PMIX_RANK", "PMIX_SIZE", NULL, "PMIX_NAMESPACE"}};
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
        if (number_in(launchers[i].rank, NO_RANK) != NO_RANK)
            return (struct rank){number_in(launchers[i].rank, NO_RANK), number_in(launchers[i].size, 0),
                                 number_in(launchers[i].size_on_host, 0), getenv(launchers[i].launch)};
    return (struct rank){.number = NO_RANK};
}

bool may_write(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= size;
}

bool job_leave_note(const struct job *job, pid_t process, const char *program, const char *gap)
{
    char path[PATH_MAX + 32];
    struct rank rank = job_rank();
    struct note note = {rank.number, rank.size, rank.size_on_host, "", "", ""};
    snprintf(note.launch, sizeof note.launch, "%s", rank.launch ? rank.launch : "");
    snprintf(note.program, sizeof note.program, "%s", program);
    snprintf(note.gap, sizeof note.gap, "%s", gap);
    snprintf(path, sizeof path, "%s/%d.note", job->registry, process);
    if (!job_is_led(job) || !job_open_registry(job))
        return false;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return errno == EEXIST;
    // Even a note that is cut short is a gap to its reader.
    if (may_write(sizeof note))
        (void)!write(file, &note, sizeof note);
    return close(file) == 0;
}
