// The calls of a profiler, which PyTorch links to.
#include <cupti_result.h>

static CUptiResult unsupported(void)
{
    return CUPTI_ERROR_NOT_SUPPORTED;
}

#define UNSUPPORTED(name) __attribute__((alias("unsupported"))) CUptiResult name(void)

UNSUPPORTED(cuptiActivityEnableCudaEventDeviceTimestamps);
UNSUPPORTED(cuptiActivityEnableDriverApi);
UNSUPPORTED(cuptiActivityEnableRuntimeApi);
UNSUPPORTED(cuptiActivityFlushAll);
UNSUPPORTED(cuptiActivityGetNextRecord);
UNSUPPORTED(cuptiActivityGetNumDroppedRecords);
UNSUPPORTED(cuptiActivityPopExternalCorrelationId);
UNSUPPORTED(cuptiActivityPushExternalCorrelationId);
UNSUPPORTED(cuptiActivityRegisterCallbacks);
UNSUPPORTED(cuptiActivityRegisterTimestampCallback);
UNSUPPORTED(cuptiActivitySetAttribute);

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result ? "not on the simulated GPU" : "no error";
    return CUPTI_SUCCESS;
}
