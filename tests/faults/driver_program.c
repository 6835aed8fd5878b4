// driver_program CODE LOAD LAUNCH STORY: finds the minimum of ten numbers through the driver API. LOAD and LAUNCH
// choose the calls, and STORY what else happens. It runs on a real driver and on the simulated one.
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COUNT = 10,
    PATIENCE_SECONDS = 20,
    MANY = 1000,
    BURST = 200000,
    ROUNDS = 60,
    CODE_MAX = 1 << 20,
    OWN_STATUS = 7,
    NO_DRIVER_STATUS = 9
};

// What marks a program that nvcc has built.
__attribute__((used, section(".nv_fatbin"))) static const char marker = 0;

static void *library;
static bool says_goodbye, pads_code;
static char code[CODE_MAX];

#define QUOTE(name) #name
#define CALL(name, ...) require(((__typeof__(name) *)dlsym(library, QUOTE(name)))(__VA_ARGS__), #name)
#define IS(text, word) (strcmp(text, word) == 0)

static void require(CUresult result, const char *name)
{
    if (result) {
        printf("%s failed with %d\n", name, result);
        exit(1);
    }
}

static const void *link_code(const char *path, size_t size, bool from_file)
{
    CUlinkState state;
    void *linked;
    CALL(cuLinkCreate, 0, NULL, NULL, &state);
    if (from_file)
        CALL(cuLinkAddFile, state, CU_JIT_INPUT_PTX, path, 0, NULL, NULL);
    else
        CALL(cuLinkAddData, state, CU_JIT_INPUT_PTX, code, size + 1, NULL, 0, NULL, NULL);
    CALL(cuLinkComplete, state, &linked, &size);
    return linked;
}

static CUfunction load_library(const char *path, const char *how)
{
    CUlibrary loaded;
    CUkernel kernel;
    CUmodule module;
    if (IS(how, "library-file"))
        CALL(cuLibraryLoadFromFile, &loaded, path, NULL, NULL, 0, NULL, NULL, 0);
    else
        CALL(cuLibraryLoadData, &loaded, code, NULL, NULL, 0, NULL, NULL, 0);
    CALL(cuLibraryGetKernel, &kernel, loaded, "smallest");
    CUfunction function = (CUfunction)kernel;
    if (IS(how, "library-function"))
        CALL(cuKernelGetFunction, &function, kernel);
    if (IS(how, "library-module")) {
        CALL(cuLibraryGetModule, &module, loaded);
        CALL(cuModuleGetFunction, &function, module, "smallest");
    }
    return function;
}

static CUfunction load(const char *path, const char *how)
{
    FILE *file = fopen(path, "r");
    if (!file)
        exit(1);
    size_t size = fread(code, 1, sizeof code - 1, file);
    fclose(file);
    if (pads_code) {
        memset(code + size, ' ', sizeof code - 1 - size);
        size = sizeof code - 1;
    }
    CUmodule module;
    CUfunction function;
    if (strstr(how, "library"))
        return load_library(path, how);
    if (IS(how, "file"))
        CALL(cuModuleLoad, &module, path);
    else if (IS(how, "data-ex"))
        CALL(cuModuleLoadDataEx, &module, code, 0, NULL, NULL);
    else if (IS(how, "fatbinary"))
        CALL(cuModuleLoadFatBinary, &module, code);
    else
        CALL(cuModuleLoadData, &module, strstr(how, "link") ? link_code(path, size, IS(how, "link-file")) : code);
    // The driver has its own copy by now.
    memset(code, 0, size);
    CALL(cuModuleGetFunction, &function, module, "smallest");
    return function;
}

static void launch(CUfunction function, const char *how, CUdeviceptr values, CUdeviceptr result)
{
    struct {
        CUdeviceptr values;
        unsigned count;
        CUdeviceptr result;
    } packed = {values, COUNT, result};
    size_t size = sizeof packed;
    void *arguments[] = {&packed.values, &packed.count, &packed.result};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    if (IS(how, "ex"))
        CALL(cuLaunchKernelEx, &(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0}, function, arguments, NULL);
    else if (IS(how, "cooperative"))
        CALL(cuLaunchCooperativeKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments);
    else if (IS(how, "packed"))
        CALL(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra);
    else
        CALL(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
}

// The engine's arguments are "engine" and the id of the process that it watches.
// Without an engine, this is an id that no process has.
static pid_t own_engine(void)
{
    pid_t engine = INT_MAX;
    char wanted[64], found[4096];
    size_t length = (size_t)snprintf(wanted, sizeof wanted, "/fpwatch%cengine%c%d", 0, 0, getpid()) + 1;
    glob_t all;
    glob("/proc/[0-9]*/cmdline", 0, NULL, &all);
    for (size_t i = 0; i < all.gl_pathc; i++) {
        FILE *file = fopen(all.gl_pathv[i], "r");
        if (!file)
            continue;
        if (memmem(found, fread(found, 1, sizeof found, file), wanted, length))
            engine = (pid_t)strtol(all.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        fclose(file);
    }
    globfree(&all);
    return engine;
}

static long resident_kilobytes(pid_t process)
{
    char text[256] = "";
    snprintf(text, sizeof text, "/proc/%d/statm", process);
    FILE *file = fopen(text, "r");
    const char *pages = file && fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    if (file)
        fclose(file);
    return pages ? strtol(pages, NULL, 10) * (getpagesize() >> 10) : 0;
}

static void unload(CUfunction function)
{
    CUmodule module;
    CALL(cuFuncGetModule, &module, function);
    CALL(cuModuleUnload, module);
}

// Each module is a megabyte, and is launched from often enough to get a scout.
static void churn(char **argv, CUdeviceptr values, CUdeviceptr result, bool unloads)
{
    long early = 0;
    pads_code = true;
    for (int round = 1; round <= ROUNDS; round++) {
        CUfunction function = load(argv[1], argv[2]);
        for (int i = 0; i < (unloads ? COUNT : 1); i++)
            launch(function, argv[3], values, result);
        if (unloads)
            unload(function);
        if (round == ROUNDS / 3)
            early = resident_kilobytes(getpid()) + resident_kilobytes(own_engine());
    }
    if (unloads)
        fprintf(stderr, "grew by %ld kB\n", resident_kilobytes(getpid()) + resident_kilobytes(own_engine()) - early);
}

// Once the engine has had time to judge what came before.
static void lose_engine(char **argv, CUdeviceptr values, CUdeviceptr result, bool starves)
{
    usleep(500000);
    if (starves)
        prlimit(own_engine(), RLIMIT_AS, &(struct rlimit){1, 1}, NULL);
    else
        kill(own_engine(), SIGKILL);
    churn(argv, values, result, false);
}

static void wait_for_all_children(void)
{
    int children = 0;
    fflush(stdout);
    if (fork() == 0)
        exit(0);
    while (waitpid(-1, NULL, __WALL) > 0)
        children++;
    printf("%d child, then %s\n", children, strerror(errno));
}

// Standard error is a file, which grows when the engine prints.
static void await_error(void)
{
    struct stat status = {0};
    for (int i = 0; i < PATIENCE_SECONDS * 10 && fstat(STDERR_FILENO, &status) == 0 && !status.st_size; i++)
        usleep(100000);
    usleep(300000);
    fputs("still running\n", stderr);
}

__attribute__((destructor)) static void say_goodbye(void)
{
    if (says_goodbye)
        puts("at exit");
}

static void compute(char **argv)
{
    const char *story = argv[4];
    float values[COUNT], lowest;
    CUdeviceptr on_device, result;
    for (int i = 0; i < COUNT; i++)
        values[i] = IS(story, "correct") || IS(story, "many") || IS(story, "burst") || IS(story, "churn")
                        ? (float)(COUNT - i)
                        : INFINITY;
    CUfunction function = load(argv[1], argv[2]);
    CALL(cuMemAlloc, &on_device, sizeof values);
    CALL(cuMemAlloc, &result, sizeof lowest);
    CALL(cuMemcpyHtoD, on_device, values, sizeof values);
    if (IS(story, "kill-engine"))
        kill(own_engine(), SIGKILL);
    if (IS(story, "close-descriptors"))
        close_range(64, 80, 0);
    if (IS(story, "ranges")) {
        printf("%d\n", nvtxRangePushA("step 3"));
        nvtxRangePushA("over by then");
        nvtxRangePop();
        nvtxDomainRangePushEx(
            NULL, &(nvtxEventAttributes_t){.version = NVTX_VERSION,
                                           .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                           .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                           .message.registered = nvtxDomainRegisterStringA(NULL, "forward")});
    }
    if (IS(story, "burst")) {
        for (int i = 0; i < BURST; i++)
            launch(function, argv[3], on_device, result);
        sleep(2);
        for (int i = 0; i < COUNT; i++)
            values[i] = INFINITY;
        CALL(cuMemcpyHtoD, on_device, values, sizeof values);
        function = load(argv[1], argv[2]);
    }
    for (int i = 0; i < (IS(story, "many") ? MANY : 1); i++)
        launch(function, argv[3], on_device, result);
    CALL(cuMemcpyDtoH, &lowest, result, sizeof lowest); // the host reads it here
    printf("%g\n", (double)lowest);
    if (IS(story, "unloads"))
        unload(function);
    if (IS(story, "churn"))
        churn(argv, on_device, result, true);
    if (IS(story, "starve-engine") || IS(story, "kill-engine-later"))
        lose_engine(argv, on_device, result, IS(story, "starve-engine"));
    if (IS(story, "awaits-nothing"))
        usleep(2500000);
}

int main(int argc, char **argv)
{
    if (argc != 5 || !(library = dlopen("libcuda.so.1", RTLD_NOW)))
        return NO_DRIVER_STATUS;
    const char *story = argv[4];
    int devices;
    CALL(cuInit, 0);
    CALL(cuDeviceGetCount, &devices);
    // With "contexts", each GPU gets two in turn.
    for (int i = 0; i < (IS(story, "contexts") ? 2 * devices : 1); i++) {
        CUcontext context;
        CALL(cuDevicePrimaryCtxRetain, &context, i / 2);
        CALL(cuCtxSetCurrent, context);
        compute(argv);
        if (IS(story, "contexts"))
            CALL(cuDevicePrimaryCtxRelease, i / 2);
    }
    if (IS(story, "children"))
        wait_for_all_children();
    if (IS(story, "awaits-error"))
        await_error();
    fflush(stdout);
    if (IS(story, "time-limit")) {
        kill(own_engine(), SIGTERM);
        raise(SIGTERM);
    }
    if (IS(story, "crash") || IS(story, "killed"))
        raise(IS(story, "crash") ? SIGSEGV : SIGKILL);
    says_goodbye = IS(story, "succeeds");
    return says_goodbye ? 0 : OWN_STATUS;
}
