// A kernel in the instruction form, with everything that is known about it before it runs.
#pragma once
#include "base/memory.h"
#include "kernel/ir/instruction.h"

// Limits, far above what compilers emit. A kernel beyond one has a `problem`.
enum {
    MAX_SITES = 1 << 21,
    MAX_CELLS = 1 << 21,
    MAX_BLOCK_THREADS = 1 << 10,
    MAX_CLUSTER_BLOCKS = 16,
    MAX_SHARED_BYTES = 1 << 18,
    MAX_LOCAL_BYTES = 1 << 19,
    MAX_PARAMETER_BYTES = 1 << 15,
    MAX_INITIALIZER_BYTES = 1 << 26
};

#define NO_SITE UINT32_MAX

// The high word of a generic address that is not global memory. No GPU address starts like these.
enum window {
    WINDOW_SHARED = 0x7fffff01,
    WINDOW_LOCAL,
    WINDOW_PARAMETER,
    WINDOW_FUNCTION, // the low word is an index into `symbols`
    WINDOW_VARIABLES // variables that the driver does not locate
};

// A shared address names a block of the cluster, from this bit up. In machine code that is the block's rank, as on the
// GPU. In PTX it is the rank XOR the own rank, so that a variable has the same address in every block, unless
// the kernel works in pairs: CUTLASS then clears a bit of an address to name the even block.
enum { RANK_SHIFT = 24 };

// The mode of an OP_BRANCH that comes back to the next site.
enum { BRANCH_CALL = 1 };
// The mode of an OP_STOP.
enum {
    STOP_UNKNOWN,
    STOP_TRAP, // the GPU stops too, as at a failed assertion
    STOP_RARE  // only unusual data lead to it
};

// The innermost inlined frame that is the user's, or else the innermost one.
struct location {
    const char *file; // NULL without line information
    uint32_t line, column;
    bool in_library;
};

// Within one kernel, whose locations share their files' names.
static inline bool locations_share_line(struct location first, struct location second)
{
    return first.file == second.file && first.line == second.line;
}

// Headers that come with a toolkit, a compiler or a package. Blame goes to the line that called into them.
bool is_library_path(const char *path);
// A kernel's file that torch.compile wrote. It counts as a library's.
bool is_generated_path(const char *path);

struct site {
    struct location location;
    const char *text; // the statement, not NUL-ended; for an OP_STOP, a NUL-ended reason
    uint32_t text_size;
    uint32_t routine; // 1 + an index into `routines`, or 0
    uint32_t rejoin;  // for a branch: the first site that every way on from here reaches, or NO_SITE
    enum type format; // for a store or an atomic: what the bits are, even when the instruction says only "32 bits"
    bool leads;       // lanes can wait here: it starts a basic block
    uint8_t vector_size, vector_offset; // in bytes, for a load that is one element of an aligned vector; else 0
};

struct operand_reference {
    uint32_t site;
    unsigned source;
};

// One inlined call of a math function. Checks treat its sites as one operation: they blame no flush, approximation,
// comparison or conversion inside it, and a NaN or infinity that comes out of it, even as a constant, is born at the
// call unless an argument explains it. A site into which the user's arithmetic was folded belongs to the routine.
struct routine {
    const char *name; // "logf"
    enum type type;
    unsigned argument_count;
    // For each argument, a site of the routine that only reads it, early in every call. NO_SITE for a constant.
    struct operand_reference arguments[2];
};

struct relocation {
    uint64_t offset; // where the 64-bit address goes; the bytes there are added to it
    uint32_t symbol;
};

// A global or constant variable, or a function whose address is taken.
struct symbol {
    const char *name;
    uint32_t entry; // a function's first site; NO_SITE for a variable
    uint64_t size;
    const uint8_t *initial; // NULL for a variable with no initializer
    struct relocation *relocations;
    size_t relocation_count;
};

struct constant {
    cell cell;
    uint32_t bits;
};

// An add whose operand is a product that the assembler was free to fuse into it.
enum { FUSION_FORMS = 3 };
struct fusion {
    uint32_t site; // the add; the site before it is kept for a negation
    unsigned chosen;
    bool possible[FUSION_FORMS]; // unfused, with the left product, with the right one
    struct instruction forms[FUSION_FORMS][2];
};

// What can be said of code without running it.
struct outline {
    uint64_t types;           // a bit for each enum type that it computes in
    LIST(uint64_t) constants; // that it may pass on unchanged, outside math functions
};

struct kernel {
    const char *name;
    const char *problem;     // why there is no code to run at all, or NULL
    const char *limit;       // which search stopped short, so that checks may miss or misplace something; or NULL
    const char *compiler;    // "nvcc 13.0.88", or NULL
    unsigned architecture;   // that the code was written for
    unsigned release;        // 85 for PTX ISA 8.5; in machine code, 126 for CUDA 12.6; or 0
    bool unoptimised;        // built for a debugger, so the assembler took it literally
    bool machine_code;       // read from SASS, and not from PTX
    bool unproved;           // machine code of an architecture that replay has not been held to
    bool has_exact_products; // see kernel/ir/exact_product.h
    bool has_textures;       // or surfaces
    const char *disassembly; // of machine code
    LIST(struct instruction) code;
    LIST(struct site) sites; // one for each instruction
    uint32_t entry;
    uint32_t cell_count;  // CELL_ZERO included
    cell first_temporary; // cells from here on carry nothing from one basic block to another
    LIST(struct constant) constants;
    LIST(struct symbol) symbols;
    LIST(struct routine) routines;
    LIST(struct fusion) fusions;
    struct outline hidden; // of code that was dropped, since only an unknown instruction leads to it
    uint32_t parameter_size;
    uint32_t local_size;  // of the frame, when no call is recursive; 0 when it is not known
    bool stack_may_grow;  // beyond that, by machine code's recursion or alloca
    uint32_t shared_size; // where dynamic shared memory starts
    uint32_t block[3];    // the size that its code requires, whatever a launch says; or zeros
    uint32_t cluster[3];  // the size that it requires, or zeros
    bool takes_rank_zero; // its machine code was read as that of a block which is alone in its cluster
    bool works_in_pairs;  // its PTX has an instruction that is for two blocks
    bool overaligned;     // where its parameters lie depends on the architecture
    struct arena arena;
};

// What keeps some or all launches of the kernel from being replayed, or NULL.
const char *kernel_obstacle(const struct kernel *kernel);
// Whether it has work that goes on beside its threads, or blocks that meet. Replay does such work at once.
bool kernel_is_asynchronous(const struct kernel *kernel);
// The next site that is not a part of this one.
static inline uint32_t kernel_site_after(const struct kernel *kernel, uint32_t site)
{
    while (++site < kernel->code.count && kernel->code.items[site].flags & FLAG_PART)
        continue;
    return site;
}
void kernel_free(struct kernel *kernel);
// Rewrites the code of fusions.items[index] into one of its possible forms.
void kernel_choose_fusion(struct kernel *kernel, size_t index, unsigned form);
// The reason for stopping at a matrix product that replay does not know, which names it; NULL at any other site.
const char *unknown_product_at(const struct kernel *kernel, size_t site);
void outline_add(struct outline *outline, const struct kernel *kernel, size_t site);
// Enough for a value of this type.
struct operand kernel_new_cells(struct kernel *kernel, enum type type);
// The value of an operand that is made of constant cells.
bool kernel_constant(const struct kernel *kernel, struct operand operand, uint64_t *bits);

// The type in which an instruction reads one of its sources.
enum type instruction_source_type(const struct instruction *instruction, unsigned source);
