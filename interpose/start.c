// The library's life: it asks the driver to call it, starts the engine when the driver does, and waits for it at exit.
#include "interpose/host.h"
#include "interpose/link.h"
#include "interpose/member.h"
#include "interpose/options.h"
#include "interpose/say.h"
#include "interpose/tap.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char injection_variable[] = "CUDA_INJECTION64_PATH";

static char library[PATH_MAX];
static struct options options;
const struct options *const watch_options = &options;
static pid_t first_process, finished_in;
static atomic_bool injected;
static bool fails;
_Thread_local bool is_own_call;

// The engine reports a bad one.
static void read_options(void)
{
    char error[OPTION_ERROR_SIZE];
    options_parse(&options, getenv("FPWATCH_OPTIONS"), error);
}

static void forget_parent(void)
{
    link_forget();
    tap_forget();
    member_forget_terminal();
}

bool start_watching(void)
{
    static char cupti[PATH_MAX];
    if (atomic_exchange(&injected, true))
        return false;
    read_options();
    if (*options.cupti != '/' && strchr(options.cupti, '/') &&
        snprintf(cupti, sizeof cupti, "%s/%s", member_start_folder(), options.cupti) < PATH_MAX)
        memcpy(options.cupti, cupti, sizeof cupti);
    return link_start(library);
}

static bool has_device_code_section(int file)
{
    static const char fatbin[] = ".nv_fatbin", gcc_offload[] = ".gnu.offload_funcs";
    Elf64_Ehdr header;
    Elf64_Shdr names;
    char text[4096];
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        pread(file, &names, sizeof names, (off_t)(header.e_shoff + header.e_shstrndx * sizeof names)) != sizeof names)
        return false;
    ssize_t size = pread(file, text, names.sh_size < sizeof text ? names.sh_size : sizeof text, (off_t)names.sh_offset);
    return size > 0 && (memmem(text, (size_t)size, fatbin, sizeof fatbin) ||
                        memmem(text, (size_t)size, gcc_offload, sizeof gcc_offload));
}

static bool is_cuda_program(void)
{
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    bool found = file >= 0 && has_device_code_section(file);
    if (file >= 0)
        close(file);
    return found || dlsym(RTLD_DEFAULT, "cuInit") || dlsym(RTLD_DEFAULT, "cudaMalloc");
}

// Silence would read as a clean run.
static void explain_why_nothing_ran(void)
{
    const char *tool = getenv(injection_variable);
    bool displaced = tool && strcmp(tool, library) != 0;
    bool driver_is_loaded = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (displaced && (driver_is_loaded || is_cuda_program()))
        report_gap("another tool is already injected (%s=%s)", injection_variable, tool);
    else if (is_cuda_program() && !driver_is_loaded && !dlopen("libcuda.so.1", RTLD_LAZY))
        report_gap("no CUDA driver (libcuda.so.1) was found");
    else if (is_cuda_program() && job_is_led(member_job()))
        job_open_registry(member_job()); // so that a leader concludes, and says if no other process was checked either
}

// A forked child that has no engine of its own has nothing to finish.
static void finish(void)
{
    const struct job *job = member_job();
    if (finished_in == getpid() || is_own_call)
        return;
    finished_in = getpid();
    enum ending ending = link_finish();
    if (member_heads_rank() && !member_leads())
        member_leave_note("");
    bool concludes = !ending && member_leads() && access(job->registry, F_OK) == 0;
    if (concludes) {
        ending = link_conclude(library);
        member_remove_note();
        if (!ending)
            say_gap_of_no_conclusion();
    }
    fails = ending ? ending == ENDING_FAILS : concludes || (has_unheard_gap() && !(job->supervised && job_is_led(job)));
    if (fails && !injected)
        read_options();
}

// Destructors run after the program's exit handlers, so launches made there are still seen.
__attribute__((destructor)) static void finish_at_exit(void)
{
    tap_flush();
    if (member_leads())
        leave_gaps_to_conclusion();
    if (!injected && getpid() == first_process && finished_in != getpid())
        explain_why_nothing_ran();
    finish();
}

static int status_for(int status)
{
    return fails && finished_in == getpid() && !(uint8_t)status ? (int)options.exit_status : status;
}

// A handler that is registered before main() runs after every destructor, so only stdio's buffers are left.
static void change_exit_status(int status, void *unused)
{
    (void)unused;
    finish_at_exit();
    if (status_for(status) == status)
        return;
    fflush(NULL);
    _exit(status);
}

static void (*sudden_handler)(void);
static pid_t sudden_process;

void at_sudden_exit(void (*handler)(void))
{
    sudden_handler = handler;
    sudden_process = getpid();
}

// Shells and Python's os._exit() end this way. A child of vfork() does too, and must leave our memory alone.
__attribute__((visibility("default"))) void _exit(int status) // NOLINT(bugprone-reserved-identifier)
{
    if (sudden_process == getpid())
        sudden_handler();
    if (member_leads() || member_heads_rank())
        finish();
    for (;;)
        syscall(SYS_exit_group, status_for(status));
}

__attribute__((visibility("default"))) void _Exit(int status) // NOLINT(bugprone-reserved-identifier)
{
    _exit(status);
}

__attribute__((constructor)) static void ask_for_injection(void)
{
    int saved_errno = errno;
    Dl_info info;
    const char *tool = getenv(injection_variable);
    first_process = getpid();
    member_join();
    on_exit(change_exit_status, NULL);
    pthread_atfork(NULL, NULL, forget_parent);
    if (dladdr(library, &info) && realpath(info.dli_fname, library) && !(tool && *tool)) {
        set_variable(injection_variable, library);
        if (!getenv("NVTX_INJECTION64_PATH"))
            set_variable("NVTX_INJECTION64_PATH", library);
    }
    errno = saved_errno;
}
