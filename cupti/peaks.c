#include "cupti/peaks.h"
#include "cupti/aids.h"
#include "cupti/turn.h"

#include <string.h>

enum { THREADS = 256, ELEMENTS_OF_A_THREAD = 16, BLOCKS_MAX = 1024 };

// This thread's latest launch.
static _Thread_local struct {
    CUcontext context;
    CUstream stream;
    const struct aids *aids;
} latest;

// Outside the program's driver calls. The kernel only reads, and follows the operator's own in their stream.
static void measure(const struct tensor *tensor, uint32_t site, uint64_t step)
{
    static const char *const formats[PEAK_FORMATS] = {[PEAK_F16] = "f16", [PEAK_BF16] = "bf16", [PEAK_F32] = "f32"};
    struct peak_orders orders = {tensor->address, 1, .tag = (step + 1) << PEAK_STEP_SHIFT};
    while (orders.format < PEAK_FORMATS && strcmp(formats[orders.format], tensor->dtype) != 0)
        orders.format++;
    for (unsigned axis = 0; axis < tensor->rank; axis++)
        orders.count *= tensor->shape[axis];
    if (!latest.aids || orders.format == PEAK_FORMATS || !orders.count ||
        orders.count * tensor->element_size != tensor_extent(tensor) || is_own_call)
        return;
    orders.cell = latest.aids->peaks + site * sizeof(struct peak_history) + peak_cell(step) * sizeof(uint64_t);
    uint64_t blocks = orders.count / THREADS / ELEMENTS_OF_A_THREAD + 1;
    CUlaunchConfig config = {
        blocks < BLOCKS_MAX ? (unsigned)blocks : BLOCKS_MAX, 1, 1, THREADS, 1, 1, .hStream = latest.stream};
    CUcontext current = NULL;
    is_own_call = true;
    turn_enter();
    if (!streams_are_capturing() && driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == latest.context)
        driver.cuLaunchKernelEx(&config, latest.aids->peak, (void *[]){&orders}, NULL);
    turn_leave();
    is_own_call = false;
}

void peaks_note_launch(const struct known_kernel *kernel, CUstream stream)
{
    if (!torch_wants_peaks())
        return;
    // Loading waits for the GPU, so a context that was busy is not asked again in each launch.
    static _Thread_local uint64_t asked;
    if (asked != kernel->context_id + 1)
        latest.aids = aids_get(kernel->context, AID_PEAKS);
    asked = kernel->context_id + 1;
    latest.context = kernel->context;
    latest.stream = stream;
    torch_measure_with(measure);
}

uint64_t peaks_address(const struct known_kernel *kernel)
{
    uint32_t site = latest.aids && latest.context == kernel->context ? torch_site() : 0;
    return site ? latest.aids->peaks + site * sizeof(struct peak_history) : 0;
}
