// graph_kinds STORY [healthy]: graphs with conditional, memory and child nodes. Unless the run is healthy, a kernel in
// one of their launches takes the root of a negative number. What each story prints tells which nodes ran.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#define MUST(call) ((call) == cudaSuccess ? (void)0 : (printf("line %d failed\n", __LINE__), exit(1)))

constexpr int COUNT = 64, BYTES = COUNT * sizeof(float), LAUNCHES = 6, ELEMENT = 9, LONG_LOOP = 6000;

// The faulty one is the third launch of this kernel.
__global__ void root(float *in, float *out)
{
    in[threadIdx.x] -= 1;
    out[threadIdx.x] += sqrtf(in[threadIdx.x]);
    in[threadIdx.x] = in[threadIdx.x] < 0 ? 1000 : in[threadIdx.x];
}

__global__ void add(float *total, const float *more) { total[threadIdx.x] += more[threadIdx.x]; }
__global__ void note(unsigned *trace, unsigned digit) { *trace = *trace * 7 + digit; }
__global__ void choose(cudaGraphConditionalHandle handle, unsigned *turn, unsigned choices) { cudaGraphSetConditional(handle, ++*turn % choices); }
__global__ void choose_through(const cudaGraphConditionalHandle *handle, unsigned *turn) { cudaGraphSetConditional(*handle, ++*turn % 2); }
__global__ void repeat_until(cudaGraphConditionalHandle handle, volatile unsigned *stop, unsigned *turns) { cudaGraphSetConditional(handle, !*stop && ++*turns < 20000000); }

__global__ void await(volatile unsigned *go)
{
    for (long long end = clock64() + 60000000000; !*go && clock64() < end;)
        continue;
}

using Work = std::function<void()>;

static float *in, *out;
static unsigned *trace, *turns;
static cudaStream_t streams[4], *current = streams;
#define stream (*current)

static void take_root() { root<<<1, COUNT, 0, stream>>>(in, out); }
static Work noting(unsigned digit) { return [=] { note<<<1, 1, 0, stream>>>(trace, digit); }; }

static cudaGraph_t captured(Work work)
{
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    MUST(cudaStreamEndCapture(stream, &graph));
    return graph;
}

// These work inside a capture.
static cudaGraphNode_t add_node(cudaGraphNodeParams *node)
{
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    cudaGraphNode_t added;
    const cudaGraphNode_t *tips;
    size_t count;
#if CUDART_VERSION >= 13000
    MUST(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &tips, nullptr, &count));
    MUST(cudaGraphAddNode(&added, graph, tips, nullptr, count, node));
    MUST(cudaStreamUpdateCaptureDependencies(stream, &added, nullptr, 1, cudaStreamSetCaptureDependencies));
#else
    MUST(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &tips, &count));
    MUST(cudaGraphAddNode(&added, graph, tips, count, node));
    MUST(cudaStreamUpdateCaptureDependencies(stream, &added, 1, cudaStreamSetCaptureDependencies));
#endif
    return added;
}

static cudaGraphConditionalHandle handle_of(unsigned value, unsigned flags = cudaGraphCondAssignDefault)
{
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    cudaGraphConditionalHandle handle;
    MUST(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
    MUST(cudaGraphConditionalHandleCreate(&handle, graph, value, flags));
    return handle;
}

enum { IF, WHILE, SWITCH };

// Returns its first body.
static cudaGraph_t conditional(int type, cudaGraphConditionalHandle handle, std::vector<Work> bodies)
{
    cudaGraphNodeParams node = {cudaGraphNodeTypeConditional};
    cudaGraph_t body;
    node.conditional = {handle, (cudaGraphConditionalNodeType)type, (unsigned)bodies.size()};
    add_node(&node);
    current++;
    for (size_t i = 0; i < bodies.size(); i++) {
        MUST(cudaStreamBeginCaptureToGraph(stream, node.conditional.phGraph_out[i], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
        bodies[i]();
        MUST(cudaStreamEndCapture(stream, &body));
    }
    current--;
    return node.conditional.phGraph_out[0];
}

static void branch(int type, unsigned choices, std::vector<Work> bodies)
{
    cudaGraphConditionalHandle handle = handle_of(0, 0);
    choose<<<1, 1, 0, stream>>>(handle, turns + (current - streams), choices);
    conditional(type, handle, bodies);
}

static cudaGraph_t loop(unsigned times, Work body)
{
    cudaGraphConditionalHandle handle = handle_of(1);
    return conditional(WHILE, handle, {[=] { body(), choose<<<1, 1, 0, stream>>>(handle, turns + 8 + times % 8, times); }});
}

// Its body switches it off for the rest of the launch.
static void once(Work body)
{
    cudaGraphConditionalHandle handle = handle_of(1);
    conditional(IF, handle, {[=] { body(), choose<<<1, 1, 0, stream>>>(handle, turns + 6, 1); }});
}

static void child(Work work)
{
    cudaGraphNodeParams node = {cudaGraphNodeTypeGraph};
    current++;
    node.graph.graph = captured(work);
    current--;
    add_node(&node);
}

static float *through_scratch(Work meanwhile, bool frees = true)
{
    float *scratch;
    MUST(cudaMallocAsync(&scratch, BYTES, stream));
    MUST(cudaMemsetAsync(scratch, 0, BYTES, stream));
    root<<<1, COUNT, 0, stream>>>(in, scratch);
    meanwhile();
    if (frees) {
        add<<<1, COUNT, 0, stream>>>(out, scratch);
        MUST(cudaMemcpyAsync(scratch, in, BYTES, cudaMemcpyDeviceToDevice, stream));
        add<<<1, COUNT, 0, stream>>>(out, scratch);
        MUST(cudaFreeAsync(scratch, stream));
    }
    return scratch;
}

// The graph itself is destroyed at once, as frameworks do.
static cudaGraphExec_t made(Work work, unsigned long long flags = 0)
{
    cudaGraphExec_t executable;
    cudaGraph_t graph = captured(work);
    MUST(cudaGraphInstantiate(&executable, graph, flags));
    MUST(cudaGraphDestroy(graph));
    return executable;
}

static void repeat(cudaGraphExec_t executable, Work after = [] {})
{
    for (int launch = 0; launch < LAUNCHES; launch++)
        MUST(cudaGraphLaunch(executable, stream)), after();
    MUST(cudaGraphExecDestroy(executable));
}

static void changed_body()
{
    cudaGraphExec_t executable;
    cudaGraph_t body, graph = captured([&] { body = loop(2, [] { noting(1)(), take_root(); }); });
    cudaGraphNode_t first;
    size_t count = 1;
    unsigned digit = 1;
    void *arguments[] = {&trace, &digit};
    cudaKernelNodeParams node = {(void *)note, 1, 1, 0, arguments};
    MUST(cudaGraphGetNodes(body, &first, &count));
    MUST(cudaGraphInstantiate(&executable, graph));
    repeat(executable, [&] {
        digit++;
        MUST(cudaGraphExecKernelNodeSetParams(executable, first, &node));
        MUST(cudaGraphNodeSetEnabled(executable, first, digit % 3));
    });
}

static void updated(std::function<void(unsigned)> work)
{
    unsigned digit = 1;
    cudaGraphExec_t executable = made([&] { work(digit); });
    repeat(executable, [&] {
        cudaGraphExecUpdateResultInfo outcome;
        cudaGraph_t graph = captured([&] { work(++digit); });
        MUST(cudaGraphExecUpdate(executable, graph, &outcome));
        MUST(cudaGraphDestroy(graph));
    });
}

static void handle_in_memory()
{
    cudaGraphConditionalHandle handle, *kept;
    MUST(cudaMalloc(&kept, sizeof handle));
    cudaGraphExec_t executable = made([&] {
        handle = handle_of(0);
        choose_through<<<1, 1, 0, stream>>>(kept, turns);
        conditional(IF, handle, {take_root});
    });
    MUST(cudaMemcpyAsync(kept, &handle, sizeof handle, cudaMemcpyDefault, stream));
    repeat(executable);
}

// The loop ends only when the launch has returned.
static void loop_that_waits_for_the_host()
{
    unsigned *stop, count;
    MUST(cudaMallocHost(&stop, sizeof *stop));
    cudaGraphExec_t executable = made([&] {
        cudaGraphConditionalHandle handle = handle_of(1);
        conditional(WHILE, handle, {[&] { repeat_until<<<1, 1, 0, stream>>>(handle, stop, turns + 5); }});
        branch(IF, 2, {noting(1), noting(2)});
    });
    for (int launch = 0; launch < 2; launch++) {
        *stop = 0;
        MUST(cudaGraphLaunch(executable, stream));
        *stop = 1;
        MUST(cudaStreamSynchronize(stream));
    }
    MUST(cudaMemcpy(&count, turns + 5, sizeof count, cudaMemcpyDefault));
    printf("stopped by the %s\n", count < 20000000 ? "host" : "limit");
}

static void kept(bool freed_by_graph, unsigned long long flags)
{
    float *scratch;
    cudaGraphExec_t making = made([&] { scratch = through_scratch(noting(1), false); }, flags);
    Work use = [&] {
        add<<<1, COUNT, 0, stream>>>(out, scratch);
        if (!flags)
            MUST(cudaFreeAsync(scratch, stream));
    };
    cudaGraphExec_t freeing = freed_by_graph ? made(use) : nullptr;
    repeat(making, [&] { freeing ? MUST(cudaGraphLaunch(freeing, stream)) : use(); });
}

// The second launch is refused, since the first one's memory has not been freed.
static void refused()
{
    cudaGraphExec_t executable = made([] { through_scratch(noting(1), false); });
    MUST(cudaGraphLaunch(executable, stream));
    printf("%s\n", cudaGetErrorName(cudaGraphLaunch(executable, stream)));
    cudaGetLastError();
}

static void sharing_memory()
{
    cudaGraphExec_t other = made([] { through_scratch(noting(2)); });
    cudaEvent_t launched;
    MUST(cudaEventCreate(&launched));
    repeat(made([] { through_scratch(noting(1)); }), [&] {
        MUST(cudaDeviceGraphMemTrim(0));
        MUST(cudaEventRecord(launched, stream)), MUST(cudaStreamWaitEvent(streams[1], launched));
        MUST(cudaGraphLaunch(other, streams[1]));
        MUST(cudaDeviceSynchronize());
    });
}

// Each branch sets and tests a handle of its own.
static void parallel()
{
    cudaEvent_t fork, join;
    MUST(cudaEventCreate(&fork)), MUST(cudaEventCreate(&join));
    repeat(made([&] {
        MUST(cudaEventRecord(fork, stream)), MUST(cudaStreamWaitEvent(streams[2], fork));
        branch(IF, 2, {take_root});
        current += 2;
        loop(3, noting(1)), branch(SWITCH, 3, {noting(2), noting(3)});
        MUST(cudaEventRecord(join, stream));
        current -= 2;
        MUST(cudaStreamWaitEvent(stream, join));
    }));
}

// An odd part of the scratch array goes to the host, where a host node adds it up.
static void scratch_to_host()
{
    static unsigned char *pinned;
    static unsigned sum;
    MUST(cudaMallocHost(&pinned, BYTES));
    repeat(made([] {
        unsigned char *bytes;
        MUST(cudaMallocAsync(&bytes, BYTES, stream));
        through_scratch(noting(1));
        MUST(cudaMemsetAsync(bytes, 1, BYTES, stream)), MUST(cudaMemsetAsync(bytes + 3, 5, 7, stream));
        MUST(cudaMemcpyAsync(pinned, bytes + 1, 13, cudaMemcpyDeviceToHost, stream));
        MUST(cudaLaunchHostFunc(stream, [](void *) { for (int i = 0; i < 13; i++) sum = sum * 3 + pinned[i]; }, nullptr));
        MUST(cudaFreeAsync(bytes, stream));
    }));
    MUST(cudaStreamSynchronize(stream));
    printf("bytes %u\n", sum);
}

static void trimmed_by_another_thread()
{
    cudaGraphExec_t executable = made([] { through_scratch(noting(1)); });
    volatile bool done = false;
    std::thread trimmer([&] {
        for (; !done; std::this_thread::sleep_for(std::chrono::microseconds(200)))
            MUST(cudaDeviceGraphMemTrim(0));
    });
    repeat(executable);
    done = true;
    trimmer.join();
}

// A kernel holds its scratch array until the host lets it go. Meanwhile another thread trims the graphs' memory.
static void held_scratch()
{
    unsigned *go;
    MUST(cudaMallocHost(&go, sizeof *go)), *go = 0;
    cudaGraphExec_t executable = made([&] { through_scratch([&] { await<<<1, 1, 0, stream>>>(go); }); });
    MUST(cudaGraphLaunch(executable, stream));
    std::thread trimmer([] { MUST(cudaDeviceGraphMemTrim(0)); });
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    *go = 1;
    trimmer.join();
}

// Its private graphs would take too much of the GPU's memory.
static void many_conditions()
{
    repeat(made([] {
        for (unsigned digit = 0; digit < 12; digit++)
            branch(IF, 2, {noting(digit)});
    }));
}

static void moved_child()
{
#if CUDART_VERSION >= 12090
    cudaGraphNodeParams node = {cudaGraphNodeTypeGraph};
    node.graph = {captured([] { through_scratch(noting(1)); }), cudaGraphChildGraphOwnershipMove};
    repeat(made([&] { add_node(&node), noting(2)(); }));
#else
    repeat(made([] { through_scratch(noting(1)); }));
#endif
}

static const struct {
    const char *name;
    Work tell;
    bool only_alone; // and not among "all"
} stories[] = {
    {"if", [] { repeat(made([] { branch(IF, 2, {take_root}), noting(1)(); })); }},
    {"else", [] { repeat(made([] { branch(IF, 2, {noting(1), take_root}), noting(2)(); })); }},
    {"switch", [] { repeat(made([] { branch(SWITCH, 4, {noting(1), take_root, take_root}), noting(2)(); })); }},
    {"while", [] { repeat(made([] { loop(5, [] { take_root(), noting(1)(); }), noting(2)(); })); }},
    {"nested", [] { repeat(made([] { loop(3, [] { branch(IF, 2, {[] { child(take_root); }, noting(1)}); }); })); }},
    {"inner-default", [] { repeat(made([] { loop(3, [] { loop(2, noting(1)), once(noting(2)), take_root(); }); })); }},
    {"parallel", parallel},
    {"handle-in-memory", handle_in_memory},
    {"changed-body", changed_body},
    {"updated-branch", [] { updated([](unsigned digit) { branch(IF, 2, {take_root, noting(digit)}); }); }},
    {"scratch", [] { repeat(made([] { through_scratch(noting(1)); })); }},
    {"scratch-and-loop", [] { repeat(made([] { through_scratch([] { loop(3, noting(1)); }); })); }},
    {"scratch-to-host", scratch_to_host},
    {"trimmed", trimmed_by_another_thread},
    {"kept", [] { kept(false, 0); }},
    {"freed-on-launch", [] { kept(false, cudaGraphInstantiateFlagAutoFreeOnLaunch); }},
    {"freed-by-another", [] { kept(true, 0); }},
    {"sharing-memory", sharing_memory},
    {"moved-child", moved_child},
    {"long-loop", [] { MUST(cudaGraphLaunch(made([] { loop(3, take_root), loop(2, [] { loop(LONG_LOOP, noting(1)), once(noting(3)); }), noting(2)(); }), stream)); }, true},
    {"waiting-loop", loop_that_waits_for_the_host, true},
    {"held-scratch", held_scratch, true},
    {"many-conditions", many_conditions, true},
    {"refused", refused, true},
};

int main(int count, char **arguments)
{
    std::vector<float> values(COUNT, 1000);
    unsigned digits;
    values[ELEMENT] = count > 2 ? 1000 : 2.5f;
    for (cudaStream_t &each : streams)
        MUST(cudaStreamCreate(&each));
    for (void **array : {(void **)&in, (void **)&out, (void **)&trace, (void **)&turns})
        MUST(cudaMalloc(array, BYTES)), MUST(cudaMemset(*array, 0, BYTES));
    MUST(cudaMemcpy(in, values.data(), BYTES, cudaMemcpyDefault));
    for (const auto &story : stories)
        if (!strcmp(story.name, arguments[1]) || (!strcmp("all", arguments[1]) && !story.only_alone)) {
            MUST(cudaMemset(turns, 0, BYTES));
            story.tell();
            MUST(cudaDeviceSynchronize());
            MUST(cudaMemcpy(values.data(), out, BYTES, cudaMemcpyDefault));
            MUST(cudaMemcpy(&digits, trace, sizeof digits, cudaMemcpyDefault));
            printf("%s: %.9g %g %u\n", story.name, values[0], fabsf(values[ELEMENT]), digits), fflush(stdout);
        }
}
