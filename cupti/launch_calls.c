// The driver's calls that launch one kernel.
#include "cupti/launches.h"

static void launched(struct call *call)
{
    launch_end(call, call->succeeded);
}

// The launch calls' parameters and CUlaunchConfig name these alike.
#define DIMENSIONS(from) \
    .grid = {(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ}, \
    .block = {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ}, .dynamic_shared_size = (from)->sharedMemBytes

static void launching_plainly(struct call *call)
{
    const cuLaunchKernel_params *launch = call->parameters;
    launch_begin(call, &(struct attempt){launch->f, call_stream(call), launch->kernelParams, launch->extra,
                                         .shape = {DIMENSIONS(launch)}});
}

static void launching_cooperatively(struct call *call)
{
    const cuLaunchCooperativeKernel_params *launch = call->parameters;
    launch_begin(call, &(struct attempt){launch->f, call_stream(call), launch->kernelParams, NULL,
                                         .shape = {DIMENSIONS(launch), .cooperative = true}});
}

struct attempt launch_attempt(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    struct attempt attempt = {function, config->hStream, arguments, extra, .shape = {DIMENSIONS(config)}};
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        // CUDA Programming Guide, "Memory Synchronization Domains": this one is for kernels that talk to other GPUs.
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN &&
            value->memSyncDomain == CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE)
            attempt.afar = PROBLEM_EXCHANGE;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            attempt.shape.cooperative = value->cooperative != 0;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            attempt.shape.cluster[0] = (uint8_t)value->clusterDim.x;
            attempt.shape.cluster[1] = (uint8_t)value->clusterDim.y;
            attempt.shape.cluster[2] = (uint8_t)value->clusterDim.z;
        }
    }
    return attempt;
}

static void launching_with_attributes(struct call *call)
{
    const cuLaunchKernelEx_params *launch = call->parameters;
    if (!launch->config)
        return;
    struct attempt attempt = launch_attempt(launch->config, launch->f, launch->kernelParams, launch->extra);
    attempt.stream = attempt.stream ? attempt.stream : call_stream(call);
    launch_begin(call, &attempt);
}

static void launching_the_old_way(struct call *call)
{
    launch_count(call, *(const CUfunction *)call->parameters, NULL, PROBLEM_OLD_LAUNCH);
}

static void launching_on_many_devices(struct call *call)
{
    const cuLaunchCooperativeKernelMultiDevice_params *launch = call->parameters;
    for (unsigned i = 0; launch->launchParamsList && i < launch->numDevices; i++)
        launch_count(call, launch->launchParamsList[i].function, NULL, PROBLEM_OLD_LAUNCH);
}

const struct handler launch_handlers[] = {
    {"cuLaunchKernel", CALL_USES_GPU, launching_plainly, launched, STREAM_OF(cuLaunchKernel)},
    {"cuLaunchKernelEx", CALL_USES_GPU, launching_with_attributes, launched, 0},
    {"cuLaunchCooperativeKernel", CALL_USES_GPU, launching_cooperatively, launched,
     STREAM_OF(cuLaunchCooperativeKernel)},
    {"cuLaunch", CALL_USES_GPU, launching_the_old_way, NULL, 0},
    {"cuLaunchGrid", CALL_USES_GPU, launching_the_old_way, NULL, 0},
    {"cuLaunchGridAsync", CALL_USES_GPU, launching_the_old_way, NULL, 0},
    {"cuLaunchCooperativeKernelMultiDevice", CALL_USES_GPU, launching_on_many_devices, NULL, 0},
    {0},
};
