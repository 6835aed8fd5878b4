#include "engine/live/callsite.h"
#include "base/table.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLS_KEPT = 1 << 16 };

// A function at a return address. Those inlined there come first, and `outer` leads to the one that holds them.
struct level {
    const char *binary, *function; // NULL when unknown
    struct source_line source;
    struct level *outer;
};

struct callsites {
    pid_t pid;
    Dwfl *dwfl;
    struct table levels;       // by return address
    struct table calls, names; // by hash
    struct arena arena;
    char range[sizeof((struct wire_call *)0)->range];
};

// Patterns, each list ending with NULL.
static const char *const library_binaries[] = {
    "*/libfpwatch.so*", "*/libcu*.so*", "*/libgomp*.so*", "*/libc.so*", "*/libstdc++.so*", "*/ld-linux*", NULL};
// Their frames are not even named, since that is slow in a library of a gigabyte.
static const char *const python_binaries[] = {"*/@(site|dist)-packages/!(*/libcudart.so*)",
                                              "*/lib/python3*/lib-dynload/*",
                                              "*/bin/python*",
                                              "*/libpython3*",
                                              "*/libffi.so*",
                                              NULL};
static const char *const library_files[] = {
    "/usr/include/*",   "/usr/lib/*",       "*/include/@(cccl|cub|thrust|cuda|crt|c++)/*",
    "*/cuda_runtime.h", "*.cudafe1.stub.c", NULL};
static const char *const library_functions[] = {"libcudart_static_*",
                                                "__cudart*",
                                                "*__device_stub_*",
                                                "_Z*(Z|N|K)@(3cub|6thrust|4cuda|St)*",
                                                "_Z?(L)+([0-9])?(__)cuda[A-Z]*",
                                                "?(__)cuda[A-Z]*",
                                                NULL};
static const char *const math_libraries[] = {"*/libcu@(blas|solver|sparse|fft|dnn|rand|tensor|dss)*.so*", NULL};
static const char *const runtime_calls[] = {"?(__)cuda[A-Z]*", "GOACC_*",      "GOMP_target*",
                                            "acc_*",           "omp_target_*", NULL};

static bool matches(const char *const *patterns, const char *text)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

struct callsites *callsites_create(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    // libdw would otherwise ask these servers for debug information.
    unsetenv("DEBUGINFOD_URLS");
    struct callsites *callsites = allocate(1, sizeof *callsites);
    callsites->pid = pid;
    callsites->dwfl = dwfl_begin(&callbacks);
    return callsites;
}

void callsites_free(struct callsites *callsites)
{
    dwfl_end(callsites->dwfl);
    table_release(&callsites->levels);
    table_release(&callsites->names);
    table_release(&callsites->calls);
    arena_release(&callsites->arena);
    free(callsites);
}

static const char *intern(struct callsites *callsites, const char *text, size_t length)
{
    void **slot = table_at(&callsites->names, hash_bytes(text, length));
    return *slot = *slot ? *slot : arena_copy(&callsites->arena, text, length);
}

// The program may have loaded more libraries since its maps were last read.
static Dwfl_Module *find_binary(struct callsites *callsites, Dwarf_Addr address)
{
    Dwarf_Addr start = 0, end = 0;
    Dwfl_Module *binary = dwfl_addrmodule(callsites->dwfl, address);
    dwfl_module_info(binary, NULL, &start, &end, NULL, NULL, NULL, NULL);
    if (address >= start && address < end)
        return binary;
    dwfl_report_begin(callsites->dwfl);
    dwfl_linux_proc_report(callsites->dwfl, callsites->pid);
    dwfl_report_end(callsites->dwfl, NULL, NULL);
    return dwfl_addrmodule(callsites->dwfl, address);
}

static struct source_line source_at(struct arena *arena, Dwarf_Die *unit, const char *file, Dwarf_Word line,
                                    Dwarf_Word column)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (file && *file != '/' && folder)
        file = arena_format(arena, "%s/%s", folder, file);
    return (struct source_line){line ? arena_text(arena, file) : NULL, (uint32_t)line, (uint32_t)column};
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

static void add_inlined_levels(struct arena *arena, struct level *level, Dwarf_Die *unit, Dwarf_Addr address)
{
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files;
    int count = dwarf_getsrcfiles(unit, &files, NULL) == 0 && dwarf_getscopes(unit, address, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        Dwarf_Die *scope = &scopes[i];
        Dwarf_Attribute attribute;
        if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
            continue;
        level->outer = arena_copy(arena, level, sizeof *level);
        const char *name = dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute));
        level->function = arena_text(arena, name ? name : dwarf_diename(scope));
        level = level->outer;
        level->source = source_at(arena, unit, dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL),
                                  number_of(scope, DW_AT_call_line), number_of(scope, DW_AT_call_column));
    }
    free(innermost);
    free(scopes);
}

static struct level *describe(struct callsites *callsites, Dwarf_Addr address)
{
    struct arena *arena = &callsites->arena;
    struct level *level = arena_allocate(arena, 1, sizeof *level);
    Dwfl_Module *binary = callsites->dwfl ? find_binary(callsites, address) : NULL;
    if (!binary)
        return level;
    level->binary = arena_text(arena, dwfl_module_info(binary, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    if (matches(python_binaries, level->binary))
        return level;
    level->function = arena_text(arena, dwfl_module_addrname(binary, address));
    Dwarf_Addr bias;
    Dwarf_Die *unit = matches(library_binaries, level->binary) ? NULL : dwfl_module_addrdie(binary, address, &bias);
    Dwfl_Line *line = unit ? dwfl_module_getsrc(binary, address) : NULL;
    if (line) {
        int number = 0, column = 0;
        const char *file = dwfl_lineinfo(line, NULL, &number, &column, NULL, NULL);
        level->source = source_at(arena, unit, file, (Dwarf_Word)number, (Dwarf_Word)column);
        add_inlined_levels(arena, level, unit, address - bias);
    }
    return level;
}

static const struct level *level_at(struct callsites *callsites, const void *return_address)
{
    // The call is the instruction before the one that it returns to.
    Dwarf_Addr address = (uintptr_t)return_address - 1;
    void **slot = table_at(&callsites->levels, address);
    return *slot = *slot ? *slot : describe(callsites, address);
}

// nvcc gives each kernel a host function of the same name, which stands at the kernel's own line.
static bool stands_for(const char *function, const char *kernel)
{
    size_t length = strcspn(function, "<.");
    return kernel && strcmp(function, "main") != 0 && memmem(kernel, strlen(kernel), function, length);
}

static bool is_the_programs(const struct level *level, const char *kernel)
{
    return level->function && !matches(library_binaries, level->binary) &&
           !matches(library_files, level->source.file) && !matches(library_functions, level->function) &&
           !stands_for(level->function, kernel);
}

// "__cudaLaunchKernel_ptsz@@libcudart.so.13" is cudaLaunchKernel to the program.
static const char *call_name(struct callsites *callsites, const char *symbol)
{
    symbol += strspn(symbol, "_");
    return intern(callsites, symbol, strcspn(symbol, strncmp(symbol, "cuda", strlen("cuda")) == 0 ? "_@" : "@"));
}

static struct host_call walk(struct callsites *callsites, const struct wire_call *call, size_t frame_count,
                             const char *kernel)
{
    struct host_call found = {.name = intern(callsites, call->name, strnlen(call->name, sizeof call->name))};
    bool named = false;
    for (size_t i = 0; i < frame_count; i++) {
        for (const struct level *level = level_at(callsites, call->frames[i]); level; level = level->outer) {
            if (is_the_programs(level, kernel))
                return (struct host_call){found.name, level->source, level->function, .range = NULL};
            // The program knows such a launch only as the library's.
            if (kernel && matches(math_libraries, level->binary)) {
                const char *library = strrchr(level->binary, '/') + 1;
                found.name = intern(callsites, library, strcspn(library, "._"));
                named = true;
            }
            if (!named && matches(runtime_calls, level->function)) {
                found.name = call_name(callsites, level->function);
                named = true;
            }
        }
    }
    return found;
}

bool callsites_has_stub(struct callsites *callsites, const struct wire_call *call, const char *kernel)
{
    static const char *const stubs[] = {"*__device_stub_*", NULL}, *const inner[] = {"__cudaLaunchKernel*", NULL},
                             *const direct[] = {"cudaLaunch*", NULL};
    bool has_inner = false, has_direct = false;
    for (size_t i = 0; i < MIN(call->frame_count, WIRE_FRAMES); i++) {
        for (const struct level *level = level_at(callsites, call->frames[i]); level; level = level->outer) {
            if (matches(stubs, level->function) || (level->function && strcmp(level->function, kernel) == 0))
                return true;
            has_inner |= matches(inner, level->function);
            has_direct |= matches(direct, level->function);
        }
    }
    return has_inner && !has_direct;
}

static struct host_call native_call(struct callsites *callsites, const struct wire_call *call, const char *kernel)
{
    size_t frame_count = MIN(call->frame_count, WIRE_FRAMES);
    uint64_t key =
        hash_pair(hash_bytes(call->frames, frame_count * sizeof(void *)), hash_bytes(call->name, sizeof call->name));
    key = hash_pair(key, kernel ? hash_text(kernel) : 0);
    const struct host_call *known = table_get(&callsites->calls, key);
    if (known)
        return *known;
    struct host_call found = walk(callsites, call, frame_count, kernel);
    if (callsites->calls.entries.count < CALLS_KEPT)
        *table_at(&callsites->calls, key) = arena_copy(&callsites->arena, &found, sizeof found);
    return found;
}

static const char *optional(struct callsites *callsites, const char *text, size_t room)
{
    return *text ? intern(callsites, text, strnlen(text, room)) : NULL;
}

static struct source_line script_line(struct callsites *callsites, const struct wire_script *script)
{
    return (struct source_line){script->line ? optional(callsites, script->file, sizeof script->file) : NULL,
                                (uint32_t)script->line, 0};
}

static struct names names_of(struct callsites *callsites, const struct wire_names *names)
{
    return (struct names){optional(callsites, names->op, sizeof names->op),
                          optional(callsites, names->module, sizeof names->module),
                          script_line(callsites, &names->origin),
                          script_line(callsites, &names->package),
                          names->has_step,
                          names->step,
                          names->operation,
                          names->peaks};
}

struct host_call callsites_find(struct callsites *callsites, const struct wire_call *call, const char *kernel)
{
    const struct wire_script *script = &call->script;
    struct host_call found = native_call(callsites, call, kernel);
    if (script->line && !found.source.file) {
        found.source = script_line(callsites, script);
        found.function = NULL;
    }
    found.names = names_of(callsites, &call->names);
    // Ranges often hold a step's number, so there is no end to them.
    if (kernel && *call->range) {
        snprintf(callsites->range, sizeof callsites->range, "%.*s", (int)sizeof call->range - 1, call->range);
        found.range = callsites->range;
    }
    return found;
}
