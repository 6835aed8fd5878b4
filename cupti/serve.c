#include "cupti/serve.h"
#include "cupti/budget.h"
#include "cupti/graph_memory.h"
#include "cupti/screens.h"
#include "cupti/textures.h"
#include "cupti/turn.h"
#include "interpose/host.h"

#include <signal.h>
#include <string.h>

enum {
    VARIABLES_MAX = 1024,
    SEARCH_STEP = 16, // registered host memory can start wherever malloc() put it
    ALLOCATIONS_ON_A_PAGE = PAGE_BYTES / SEARCH_STEP + VARIABLES_MAX
};

static _Atomic uint64_t launches_sent;

static struct {
    CUcontext context;
    struct kernel_handle kernel;
    struct watched_launch *launch; // until it has been made
    struct allocation variables[VARIABLES_MAX];
    size_t variable_count;
    bool readable;
} held;

bool engine_wants_launches(void)
{
    return link_shared()->launches_handled != launches_sent || link_shared()->wants_launches;
}

bool engine_wants_downloads(void)
{
    return link_shared()->launches_handled != launches_sent || link_shared()->following;
}

bool engine_wants_to_search(enum transfer_kind kind)
{
    bool wanted =
        kind == TRANSFER_WAIT ? link_shared()->backstop_waits : kind == TRANSFER_DOWNLOAD && link_shared()->backstop;
    return wanted && !budget_is_spent();
}

void engine_expect_launch(void)
{
    launches_sent++;
}

struct pointer_facts {
    unsigned memory_type, managed;
    CUdeviceptr base;
    size_t size;
};

// All zero for an address that the driver does not know.
static struct pointer_facts describe_pointer(uint64_t address)
{
    struct pointer_facts facts = {0};
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&facts.memory_type, &facts.managed, &facts.base, &facts.size};
    driver.cuPointerGetAttributes(sizeof attributes / sizeof *attributes, attributes, values, address);
    return facts;
}

bool is_device_memory(uint64_t address)
{
    struct pointer_facts facts = describe_pointer(address);
    return facts.memory_type == CU_MEMORYTYPE_DEVICE || facts.managed || graph_memory_find(address).size;
}

bool is_pinned_memory(uint64_t address, uint64_t size)
{
    struct pointer_facts facts = describe_pointer(address);
    return facts.memory_type == CU_MEMORYTYPE_HOST && !facts.managed && address >= facts.base && size <= facts.size &&
           address - facts.base <= facts.size - size;
}

struct allocation find_allocation(uint64_t address)
{
    struct allocation of_graph = graph_memory_find(address);
    if (of_graph.size)
        return of_graph;
    struct pointer_facts facts = describe_pointer(address);
    bool on_host = facts.memory_type == CU_MEMORYTYPE_HOST;
    // The attributes give a whole reservation, of which only parts may be mapped.
    if (!facts.memory_type ||
        (!on_host && driver.cuMemGetAddressRange(&facts.base, &facts.size, address) != CUDA_SUCCESS) ||
        address - facts.base >= facts.size)
        return (struct allocation){0};
    return (struct allocation){facts.base, facts.size, on_host || facts.managed};
}

// The allocation at the address, or else nothing and how far on the next one could start.
static struct allocation search_at(uint64_t address, uint64_t *next)
{
    struct allocation found = is_texture_address(address) ? textures_find(address) : find_allocation(address);
    *next = (address | (SEARCH_STEP - 1)) + 1;
    for (size_t i = 0; i < held.variable_count && !found.size; i++) {
        const struct allocation *variable = &held.variables[i];
        if (address - variable->base < variable->size)
            found = *variable;
        else if (variable->base > address && variable->base < *next)
            *next = variable->base;
    }
    return found;
}

static struct wire_reply fetch(uint64_t first, uint64_t page_count)
{
    struct wire_shared *shared = link_shared();
    uint64_t size = page_count * PAGE_BYTES, offset = 0, covered = 0, count = 0;
    if (!held.readable || page_count > WIRE_WINDOW_BYTES / PAGE_BYTES || first + size < first)
        return (struct wire_reply){0};
    if (!page_count) {
        *shared->allocations = search_at(first, &offset);
        return (struct wire_reply){.value = shared->allocations->size != 0};
    }
    while (offset < size) {
        uint64_t next, page_end = (offset | (PAGE_BYTES - 1)) + 1;
        struct allocation found = search_at(first + offset, &next);
        if (found.size)
            next = found.base + found.size < first + size ? found.base + found.size : first + size;
        uint64_t length = next - first - offset;
        if (!found.size) {
            // Reading ahead ends with the page on which memory ends.
            memset(shared->window + offset, 0, length);
            size = page_end;
        } else if ((is_texture_address(first) ? textures_read : read_device_memory)(shared->window + offset,
                                                                                    first + offset, length)) {
            shared->allocations[count++] = found;
            covered = offset + length;
        } else {
            return (struct wire_reply){.value = count, .size = offset / PAGE_BYTES};
        }
        if (count >= WIRE_ALLOCATIONS - ALLOCATIONS_ON_A_PAGE)
            size = page_end;
        if (count == WIRE_ALLOCATIONS)
            return (struct wire_reply){.value = count, .size = offset / PAGE_BYTES};
        offset += length;
    }
    return (struct wire_reply){.value = count, .size = (covered + PAGE_BYTES - 1) / PAGE_BYTES};
}

static struct wire_reply find_symbol(void)
{
    char *name = (char *)link_shared()->window;
    name[WIRE_NAME_MAX] = '\0';
    if (!held.readable || !held.kernel.function || held.variable_count == VARIABLES_MAX)
        return (struct wire_reply){0};
    struct allocation variable = code_find_variable(&held.kernel, name);
    if (variable.size)
        held.variables[held.variable_count++] = variable;
    return (struct wire_reply){.value = variable.base};
}

static struct wire_reply load_scout(void)
{
    if (!held.readable || !held.launch || !driver_can_compile() ||
        held.launch->message.parameters_size > SCOUTED_PARAMETERS_MAX)
        return (struct wire_reply){.problem = PROBLEM_REFUSED};
    struct wire_screening *screening = &held.launch->message.screening;
    uint64_t start = nanoseconds();
    *screening = (struct wire_screening){
        .scout = scouts_load(&held.launch->kernel, (const struct wire_scout *)link_shared()->window)};
    struct wire_reply reply = {.value = nanoseconds() - start};
    if (screening->scout)
        screen_now(held.launch);
    memcpy(link_shared()->window, screening, sizeof *screening);
    return reply;
}

static struct wire_reply watch_from_afar(void)
{
    if (!held.readable || !held.launch)
        return (struct wire_reply){.problem = PROBLEM_REFUSED};
    return (struct wire_reply){.value = screen_from_afar(held.launch, (const char *)link_shared()->window)};
}

static struct wire_reply begin(void)
{
    enum problem problem = turn_wait_before(held.context);
    held.readable = problem == PROBLEM_NONE;
    return (struct wire_reply){.problem = problem};
}

// Returns whether the engine asked for the launch to run.
static bool answer_requests(void)
{
    struct wire_request request = {.type = REQUEST_RELEASE};
    bool pushed = context_enter(held.context);
    while (link_receive_request(&request) && request.type < REQUEST_RUN)
        link_reply(request.type == REQUEST_BEGIN   ? begin()
                   : request.type == REQUEST_FETCH ? fetch(request.address, request.size)
                   : request.type == REQUEST_SCOUT ? load_scout()
                   : request.type == REQUEST_AFAR  ? watch_from_afar()
                                                   : find_symbol());
    context_leave(pushed);
    if (request.type == REQUEST_RUN)
        return true;
    turn_give_back();
    if (request.type == REQUEST_HALT)
        raise(SIGTRAP);
    return false;
}

bool serve_event(CUcontext context, struct watched_launch *launch)
{
    held.context = context_whole(context);
    held.kernel = launch ? launch->kernel.handle : (struct kernel_handle){0};
    held.launch = launch;
    held.variable_count = 0;
    textures_begin();
    held.readable = false;
    bool runs = answer_requests();
    held.launch = NULL;
    if (!runs)
        return false;
    tap_start();
    turn_limit(true);
    return true;
}

void serve_outcome(bool launched)
{
    struct wire_reply reply = {.problem = launched ? turn_wait_after(held.context) : PROBLEM_REFUSED};
    held.readable = reply.problem == PROBLEM_NONE;
    reply.value = tap_recorded(link_shared()->window, WIRE_WINDOW_BYTES, &reply.size);
    link_reply(reply);
    answer_requests();
}
