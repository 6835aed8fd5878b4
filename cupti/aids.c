#include "cupti/aids.h"
#include "cupti/turn.h"

#include <pthread.h>

enum { CONTEXTS_MAX = 64, BOX_THREADS = 256, BOX_BLOCKS_MAX = 4096 };

#define PREAMBLE ".version 8.0\n.target sm_70\n.address_size 64\n"

_Static_assert(sizeof(struct box_orders) == 80 && sizeof(struct condition_orders) == 48 &&
                   sizeof(struct peak_orders) == 40,
               "the PTX has their offsets");

static const char BOX[] =
    PREAMBLE ".visible .entry fpwatch_box(.param .align 8 .b8 orders[80])\n{\n"
             ".reg .pred %p, %copies, %size<3>;\n.reg .b32 %a, %b, %value, %size;\n"
             ".reg .b64 %at, %step, %count, %n, %x, %y, %z, %to, %from;\n"
             "mov.u32 %a, %ctaid.x;\nmov.u32 %b, %ntid.x;\nmul.wide.u32 %at, %a, %b;\n"
             "mov.u32 %a, %nctaid.x;\nmul.wide.u32 %step, %a, %b;\n"
             "mov.u32 %a, %tid.x;\ncvt.u64.u32 %x, %a;\nadd.u64 %at, %at, %x;\n"
             "ld.param.u64 %count, [orders+32];\nld.param.u32 %value, [orders+72];\nld.param.u32 %size, [orders+76];\n"
             "setp.eq.u32 %size0, %size, 1;\nsetp.eq.u32 %size1, %size, 2;\nsetp.eq.u32 %size2, %size, 4;\n"
             "element:\nsetp.ge.u64 %p, %at, %count;\n@%p ret;\n"
             "ld.param.u64 %n, [orders+16];\nrem.u64 %x, %at, %n;\ndiv.u64 %z, %at, %n;\n"
             "ld.param.u64 %n, [orders+24];\nrem.u64 %y, %z, %n;\ndiv.u64 %z, %z, %n;\n"
             "cvt.u64.u32 %n, %size;\nmul.lo.u64 %x, %x, %n;\n"
             "ld.param.u64 %from, [orders+8];\nsetp.ne.u64 %copies, %from, 0;\n@!%copies bra store;\n"
             "add.u64 %from, %from, %x;\nld.param.u64 %n, [orders+56];\nmad.lo.u64 %from, %y, %n, %from;\n"
             "ld.param.u64 %n, [orders+64];\nmad.lo.u64 %from, %z, %n, %from;\n"
             "@%size0 ld.global.u8 %value, [%from];\n@%size2 ld.global.u32 %value, [%from];\n"
             "store:\nld.param.u64 %to, [orders];\n"
             "add.u64 %to, %to, %x;\nld.param.u64 %n, [orders+40];\nmad.lo.u64 %to, %y, %n, %to;\n"
             "ld.param.u64 %n, [orders+48];\nmad.lo.u64 %to, %z, %n, %to;\n"
             "@%size0 st.global.u8 [%to], %value;\n@%size1 st.global.u16 [%to], %value;\n"
             "@%size2 st.global.u32 [%to], %value;\n"
             "add.u64 %at, %at, %step;\nbra element;\n}\n";

// Magnitudes compare as their bits do.
static const char PEAK[] = PREAMBLE
    ".visible .entry fpwatch_peak(.param .align 8 .b8 orders[40])\n{\n"
    ".reg .pred %p, %half, %wide;\n.reg .b16 %h;\n.reg .b32 %a, %b, %most;\n.reg .b64 %at, %step, %count, %base, %x;\n"
    "mov.u32 %a, %ctaid.x;\nmov.u32 %b, %ntid.x;\nmul.wide.u32 %at, %a, %b;\n"
    "mov.u32 %a, %nctaid.x;\nmul.wide.u32 %step, %a, %b;\n"
    "mov.u32 %a, %tid.x;\ncvt.u64.u32 %x, %a;\nadd.u64 %at, %at, %x;\n"
    "ld.param.u64 %base, [orders];\nld.param.u64 %count, [orders+8];\nld.param.u32 %a, [orders+32];\n"
    "setp.eq.u32 %half, %a, 0;\nsetp.eq.u32 %wide, %a, 2;\nmov.u32 %most, 0;\nmov.b16 %h, 0;\n"
    "element:\nsetp.ge.u64 %p, %at, %count;\n@%p bra gather;\n"
    "selp.u64 %x, 4, 2, %wide;\nmad.lo.u64 %x, %at, %x, %base;\n"
    "@!%wide ld.global.b16 %h, [%x];\ncvt.u32.u16 %a, %h;\nshl.b32 %a, %a, 16;\n"
    "@%half cvt.f32.f16 %a, %h;\n@%wide ld.global.b32 %a, [%x];\n"
    "and.b32 %a, %a, 0x7fffffff;\nsetp.lt.u32 %p, %a, 0x7f800000;\n@%p max.u32 %most, %most, %a;\n"
    "add.u64 %at, %at, %step;\nbra element;\n"
    "gather:\nmov.u32 %b, 16;\n"
    "lanes:\nshfl.sync.bfly.b32 %a, %most, %b, 31, 0xffffffff;\nmax.u32 %most, %most, %a;\n"
    "shr.u32 %b, %b, 1;\nsetp.ne.u32 %p, %b, 0;\n@%p bra lanes;\n"
    "mov.u32 %a, %laneid;\nsetp.ne.u32 %p, %a, 0;\n@%p ret;\n"
    "ld.param.u64 %base, [orders+16];\nld.param.u64 %at, [orders+24];\ncvt.u64.u32 %x, %most;\n"
    "or.b64 %x, %x, %at;\nred.global.max.u64 [%base], %x;\nret;\n}\n";

// Row y of the grid reads ranges[y], and the last bytes of a range lie in a vector that is mapped. Adding its lowest
// bit to an exponent that has all its bits set carries into the sign, and to no other does.
static const char SIEVE[] = PREAMBLE
    ".visible .entry fpwatch_sieve(.param .align 8 .b8 orders[144])\n{\n"
    ".reg .pred %p, %found;\n.reg .b32 %a, %b, %c;\n"
    ".reg .b64 %at, %end, %step, %x, %y, %exponents, %units, %carries;\n"
    "mov.u32 %a, %ctaid.y;\nmov.u64 %x, orders;\nmad.wide.u32 %x, %a, 16, %x;\n"
    "ld.param.u64 %at, [%x+16];\nld.param.u64 %end, [%x+24];\nld.param.u64 %exponents, [orders+8];\n"
    "shl.b64 %x, %exponents, 1;\nnot.b64 %x, %x;\nand.b64 %units, %exponents, %x;\nmov.u64 %carries, 0;\n"
    "mov.u32 %a, %ctaid.x;\nmov.u32 %b, %ntid.x;\nmov.u32 %c, %tid.x;\nmad.lo.u32 %a, %a, %b, %c;\n"
    "mad.wide.u32 %at, %a, 16, %at;\nmov.u32 %a, %nctaid.x;\nshl.b32 %b, %b, 4;\nmul.wide.u32 %step, %a, %b;\n"
    "vector:\nsetp.ge.u64 %p, %at, %end;\n@%p bra tell;\nld.global.v2.b64 {%x, %y}, [%at];\n"
    "and.b64 %x, %x, %exponents;\nadd.u64 %x, %x, %units;\nor.b64 %carries, %carries, %x;\n"
    "and.b64 %y, %y, %exponents;\nadd.u64 %y, %y, %units;\nor.b64 %carries, %carries, %y;\n"
    "add.u64 %at, %at, %step;\nbra vector;\n"
    "tell:\nadd.u64 %x, %exponents, %units;\nand.b64 %carries, %carries, %x;\nsetp.ne.u64 %found, %carries, 0;\n"
    "bar.red.or.pred %found, 0, %found;\nmov.u32 %a, %tid.x;\nsetp.eq.and.u32 %p, %a, 0, %found;\n"
    "ld.param.u64 %x, [orders];\n@%p st.volatile.global.u32 [%x], 1;\nret;\n}\n";

// The start of a kernel, and of its loop over the handles. Bit 0 of %bits is the handle's.
#define EACH_HANDLE(name, bits) \
    ".visible .entry " name "(.param .align 8 .b8 orders[48])\n{\n" \
    ".reg .pred %p;\n.reg .b32 %value, %other, %number, %count;\n" \
    ".reg .b64 %values, %before, %after, %bits, %x;\n" \
    "ld.param.u64 %values, [orders];\nld.param.u64 %before, [orders+8];\nld.param.u64 %after, [orders+16];\n" \
    "ld.param.u64 %bits, [orders+" bits "];\nld.param.u32 %count, [orders+40];\nmov.u32 %number, 1;\n" \
    "handle:\nand.b64 %x, %bits, 1;\nsetp.ne.u64 %p, %x, 0;\n"
#define NEXT_HANDLE \
    "next:\nadd.u64 %values, %values, 4;\nadd.u64 %before, %before, 4;\nadd.u64 %after, %after, 4;\n" \
    "shr.u64 %bits, %bits, 1;\nadd.u32 %number, %number, 1;\nsetp.le.u32 %p, %number, %count;\n@%p bra handle;\n" \
    "ret;\n}\n"
#define SET(number) \
    "cvt.u64.u32 %x, " number ";\n{\n.param .b64 which;\n.param .b32 to;\n" \
    "st.param.b64 [which], %x;\nst.param.b32 [to], %value;\ncall.uni cudaGraphSetConditional, (which, to);\n}\n"

// clang-format off
static const char CONDITIONS[] =
    PREAMBLE ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n"
    EACH_HANDLE("fpwatch_load_conditions", "24")
    "selp.b32 %other, -1, 0, %p;\nst.global.u32 [%after], %other;\n"
    "ld.global.u32 %value, [%values];\nst.global.u32 [%before], %value;\n"
    SET("%number")
    "ld.param.u32 %other, [orders+44];\nsetp.ne.u32 %p, %other, %number;\n@%p bra next;\nadd.u32 %other, %count, 1;\n"
    SET("%other")
    NEXT_HANDLE
    EACH_HANDLE("fpwatch_commit_conditions", "32")
    "ld.global.u32 %value, [%after];\nld.global.u32 %other, [%before];\nsetp.ne.and.u32 %p, %value, %other, %p;\n"
    "@%p st.global.u32 [%values], %value;\n"
    NEXT_HANDLE;
// clang-format on

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loaded_aids {
    unsigned long long context_id;
    CUcontext context; // of the latest load
    struct aids aids;
    atomic_bool has[AID_COUNT], refused[AID_COUNT];
} loaded[CONTEXTS_MAX];

static struct loaded_aids *entry_for(CUcontext context)
{
    unsigned long long id = 0;
    if (driver.cuCtxGetId(context_whole(context), &id) != CUDA_SUCCESS)
        return NULL;
    struct loaded_aids *entry = loaded;
    pthread_mutex_lock(&lock);
    while (entry < loaded + CONTEXTS_MAX && entry->context_id && entry->context_id != id + 1)
        entry++;
    if (entry < loaded + CONTEXTS_MAX)
        entry->context_id = id + 1;
    pthread_mutex_unlock(&lock);
    return entry < loaded + CONTEXTS_MAX ? entry : NULL;
}

static bool load_box(struct loaded_aids *entry)
{
    struct aids *aids = &entry->aids;
    CUmodule module;
    aids->office = office_of(entry->context_id - 1);
    return aids->office && driver.cuCtxGetDevice(&aids->device) == CUDA_SUCCESS && driver_compile(&module, BOX) &&
           driver_find_function(&aids->box, module, "fpwatch_box") &&
           driver.cuMemAlloc(&aids->ferry, FERRY_BYTES) == CUDA_SUCCESS;
}

static bool load_conditions(struct loaded_aids *entry)
{
    struct aids *aids = &entry->aids;
    CUmodule module;
    entry->has[AID_BOX] = entry->has[AID_BOX] || load_box(entry);
    return entry->has[AID_BOX] && driver_compile(&module, CONDITIONS) &&
           driver_find_function(&aids->load_conditions, module, "fpwatch_load_conditions") &&
           driver_find_function(&aids->commit_conditions, module, "fpwatch_commit_conditions");
}

static bool load_peaks(struct loaded_aids *entry)
{
    struct aids *aids = &entry->aids;
    CUmodule module;
    size_t size = PEAK_SITES * sizeof(struct peak_history);
    return driver_compile(&module, PEAK) && driver_find_function(&aids->peak, module, "fpwatch_peak") &&
           driver.cuMemAlloc(&aids->peaks, size) == CUDA_SUCCESS &&
           driver.cuMemsetD32Async(aids->peaks, 0, size / sizeof(uint32_t), NULL) == CUDA_SUCCESS &&
           !turn_wait_after(entry->context);
}

static bool load_sieve(struct loaded_aids *entry)
{
    CUmodule module;
    return driver_compile(&module, SIEVE) && driver_find_function(&entry->aids.sieve, module, "fpwatch_sieve");
}

const struct aids *aids_get(CUcontext context, enum aid aid)
{
    static bool (*const loaders[AID_COUNT])(struct loaded_aids *) = {load_box, load_conditions, load_peaks, load_sieve};
    struct loaded_aids *entry = entry_for(context);
    if (!entry)
        return NULL;
    if (!entry->has[aid] && !entry->refused[aid] && turn_take_idle(context)) {
        entry->context = context;
        entry->has[aid] = entry->has[aid] || loaders[aid](entry);
        entry->refused[aid] = !entry->has[aid];
        turn_give_back();
    }
    return entry->has[aid] ? &entry->aids : NULL;
}

// The description names its fields alike, with src or dst in front.
#define START_OF(copy, side) \
    (((copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->side##Host : (copy)->side##Device) + \
     ((copy)->side##Z * (copy)->side##Height + (copy)->side##Y) * (copy)->side##Pitch + (copy)->side##XInBytes)

struct box_orders box_of_copy(const CUDA_MEMCPY3D *copy)
{
    struct box_orders box = {.to = START_OF(copy, dst),
                             .from = START_OF(copy, src),
                             .height = copy->Height,
                             .to_pitch = copy->dstPitch,
                             .to_slice = copy->dstPitch * copy->dstHeight,
                             .from_pitch = copy->srcPitch,
                             .from_slice = copy->srcPitch * copy->srcHeight};
    bool in_words = (box.to | box.from | box.to_pitch | box.from_pitch | copy->WidthInBytes) % sizeof(uint32_t) == 0;
    box.element_size = in_words ? sizeof(uint32_t) : 1;
    box.width = copy->WidthInBytes / box.element_size;
    box.count = box.width * copy->Height * copy->Depth;
    return box;
}

struct box_orders box_of_fill(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return (struct box_orders){.to = fill->dst,
                               .width = fill->width,
                               .height = fill->height,
                               .count = fill->width * fill->height,
                               .to_pitch = fill->pitch,
                               .value = fill->value,
                               .element_size = fill->elementSize};
}

CUDA_KERNEL_NODE_PARAMS box_node(const struct aids *aids, void **arguments)
{
    uint64_t count = ((const struct box_orders *)*arguments)->count, blocks = count / BOX_THREADS + 1;
    return (CUDA_KERNEL_NODE_PARAMS){aids->box,
                                     blocks < BOX_BLOCKS_MAX ? (unsigned)blocks : BOX_BLOCKS_MAX,
                                     1,
                                     1,
                                     count > 1 ? BOX_THREADS : 1,
                                     1,
                                     1,
                                     .kernelParams = arguments};
}

CUresult box_launch(const struct aids *aids, struct box_orders orders, CUstream stream)
{
    void *arguments[] = {&orders};
    CUDA_KERNEL_NODE_PARAMS node = box_node(aids, arguments);
    CUlaunchConfig config = {node.gridDimX, 1, 1, node.blockDimX, 1, 1, .hStream = stream};
    return driver.cuLaunchKernelEx(&config, aids->box, arguments, NULL);
}
