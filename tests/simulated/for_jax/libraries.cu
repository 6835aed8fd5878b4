// Stands in for NVML and cuDNN, without which XLA does not start.
enum { VERSION_PARTS = 3 };

extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
const char *nvmlErrorString(int) { return "not simulated"; }

int cudnnCreate(void **handle)
{
    *handle = handle;
    return 0;
}

int cudnnDestroy(void *) { return 0; }

// Later than any that XLA was built with.
int cudnnGetProperty(int part, int *value)
{
    const int version[VERSION_PARTS] = {9, 99, 0};
    *value = version[part % VERSION_PARTS];
    return 0;
}
}
