// The NVTX ranges that each thread is inside. NVTX loads the tool that NVTX_INJECTION64_PATH names, and lets it replace
// its functions. These return what they return with no tool, but for XLA's domain.
#include "interpose/host.h"
#include "interpose/xla.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

enum { NAMED_DEPTH = 16, NAME_BYTES = 64 };

static _Thread_local struct {
    char names[NAMED_DEPTH][NAME_BYTES];
    size_t depth;
} ranges;

static int push(const char *name)
{
    if (ranges.depth < NAMED_DEPTH)
        *stpncpy(ranges.names[ranges.depth], name ? name : "", NAME_BYTES - 1) = '\0';
    ranges.depth++;
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int push_unnamed(const wchar_t *name)
{
    (void)name;
    return push(NULL);
}

static int push_event(const nvtxEventAttributes_t *event)
{
    int32_t type = event ? event->messageType : NVTX_MESSAGE_UNKNOWN;
    return push(type == NVTX_MESSAGE_TYPE_ASCII        ? event->message.ascii
                : type == NVTX_MESSAGE_TYPE_REGISTERED ? (const char *)event->message.registered
                                                       : NULL);
}

static int pop(void)
{
    ranges.depth -= ranges.depth != 0;
    return NVTX_NO_PUSH_POP_TRACKING;
}

static char xla_domain;

static bool is_xlas(nvtxDomainHandle_t domain)
{
    return (char *)domain == &xla_domain;
}

// Without a handle, XLA describes nothing.
static nvtxDomainHandle_t create_domain(const char *name)
{
    return name && strcmp(name, "TSL") == 0 ? (nvtxDomainHandle_t)&xla_domain : NULL;
}

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    if (!is_xlas(domain))
        return push_event(event);
    bool is_registered = event && event->messageType == NVTX_MESSAGE_TYPE_REGISTERED;
    xla_push(is_registered ? (struct xla_title *)event->message.registered : NULL);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop_in_domain(nvtxDomainHandle_t domain)
{
    if (!is_xlas(domain))
        return pop();
    xla_pop();
    return NVTX_NO_PUSH_POP_TRACKING;
}

static nvtxStringHandle_t register_name(nvtxDomainHandle_t domain, const char *name)
{
    if (name && is_xlas(domain))
        return (nvtxStringHandle_t)xla_register(name);
    return name ? (nvtxStringHandle_t)strndup(name, NAME_BYTES) : NULL;
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
    static const struct {
        NvtxCallbackModule module;
        unsigned index;
        NvtxFunctionPointer function;
    } replacements[] = {
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, (NvtxFunctionPointer)push},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushW, (NvtxFunctionPointer)push_unnamed},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, (NvtxFunctionPointer)push_event},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, (NvtxFunctionPointer)pop},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainCreateA, (NvtxFunctionPointer)create_domain},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, (NvtxFunctionPointer)push_in_domain},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, (NvtxFunctionPointer)pop_in_domain},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA, (NvtxFunctionPointer)register_name}};
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; callbacks && i < sizeof replacements / sizeof *replacements; i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (callbacks->GetModuleFunctionTable(replacements[i].module, &table, &size) && replacements[i].index < size)
            *table[replacements[i].index] = replacements[i].function;
    }
    return callbacks != NULL;
}

void ranges_describe(char *text, size_t room)
{
    size_t length = 0;
    for (size_t i = 0; i < ranges.depth && i < NAMED_DEPTH && length < room; i++)
        if (*ranges.names[i])
            length += (size_t)snprintf(text + length, room - length, "%s%s", length ? " > " : "", ranges.names[i]);
}
