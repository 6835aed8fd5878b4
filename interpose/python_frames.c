#include "interpose/python_frames.h"
#include "interpose/host.h"
#include "interpose/texts.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// Offsets in CPython's structures on 64-bit hosts, from its headers. Those in objects count from the end of the header,
// which is longer in a free-threaded build. tests/faults/test_python.py holds each row to its version.
static const struct layout {
    const char *version;
    bool free_threaded;
    uint8_t thread_frame, cframe_frame; // the second is NO_CFRAME where the first leads straight to the frame
    uint16_t frame_code, frame_previous, frame_position, frame_locals;
    uint8_t code_first_line, code_file, code_lines;
    uint8_t code_bytecode; // 0 where a frame's position is an index, and not a pointer
    uint8_t ascii_text, other_text, text_width_shift;
    uint8_t frame_copy, code_copies; // where each thread runs its own copy of the bytecode
} layouts[] = {
#define NO_CFRAME UINT8_MAX
    {"3.10.", false, 24, NO_CFRAME, 32, 24, 96, 352, 24, 88, 104, 0, 32, 56, 2, 0, 0},
    {"3.11.", false, 56, 8, 32, 48, 56, 72, 56, 96, 120, 168, 32, 56, 2, 0, 0},
    {"3.12.", false, 56, 0, 0, 8, 56, 72, 52, 96, 120, 176, 24, 40, 2, 0, 0},
    {"3.13.", false, 72, NO_CFRAME, 0, 8, 56, 72, 52, 96, 120, 184, 24, 40, 2, 0, 0},
    {"3.13.", true, 72, NO_CFRAME, 0, 8, 56, 72, 52, 96, 120, 184, 24, 40, 2, 0, 0},
    {"3.14.", false, 72, NO_CFRAME, 0, 8, 56, 80, 52, 96, 120, 192, 24, 40, 2, 0, 0},
    {"3.14.", true, 72, NO_CFRAME, 0, 8, 56, 80, 52, 96, 120, 200, 24, 40, 8, 72, 192},
    {"3.15.", false, 72, NO_CFRAME, 0, 8, 56, 80, 52, 96, 120, 192, 24, 40, 2, 0, 0},
    {"3.15.", true, 72, NO_CFRAME, 0, 8, 56, 80, 52, 96, 120, 200, 24, 40, 8, 72, 192},
};

enum { WORD = 8, HEADER_BYTES = 16, FREE_THREADED_HEADER_BYTES = 32, THREAD_NEXT = 8, POINTER_TAGS = 7 };
enum { TEXT_STATE = 16, BYTES_CONTENT = 16, STATE_WIDTH = 7, STATE_ASCII = 0x10 };
enum { FRAME_BYTES = 104, CODE_BYTES = 128, FRAMES_MAX = 256, LINE_TABLE_MAX = 16 << 20 };
enum { CODES_KEPT = 509, LINES_KEPT = 2039 };

static struct {
    const struct layout *layout; // NULL in any other program
    unsigned header;
    uint64_t code_type;
    int (*is_initialized)(void);
    void *(*this_thread)(void), *(*interpreter)(void), *(*first_thread)(void *interpreter);
    pthread_key_t key;
    atomic_bool proved; // a whole stack has been read by this layout
} python;

static _Thread_local struct recent {
    uint64_t serials;
    struct python_code codes[CODES_KEPT];
    struct known_line {
        uint64_t serial, position;
        uint32_t line;
    } lines[LINES_KEPT];
} * recent;

static void free_recent(void *own)
{
    recent = NULL;
    free(own);
}

static void find_python(void)
{
    const char *(*version)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
    python.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
    python.is_initialized = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    python.this_thread = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.interpreter = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyInterpreterState_Main");
    python.first_thread = (void *(*)(void *))dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
    if (!version || !python.is_initialized || !python.this_thread || !python.interpreter || !python.first_thread ||
        pthread_key_create(&python.key, free_recent))
        return;
    bool free_threaded = strstr(version(), "free-threading");
    python.header = free_threaded ? FREE_THREADED_HEADER_BYTES : HEADER_BYTES;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (strncmp(version(), layouts[i].version, strlen(layouts[i].version)) == 0 &&
            layouts[i].free_threaded == free_threaded)
            python.layout = &layouts[i];
}

static bool is_python_running(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    return python.layout && python.is_initialized();
}

static bool fetch(bool directly, uint64_t address, void *out, size_t size)
{
    return address &&
           (directly ? memcpy(out, (const void *)address, size) != NULL : read_own_memory(address, out, size));
}

static uint64_t word_at(bool directly, uint64_t address)
{
    uint64_t word;
    return fetch(directly, address, &word, sizeof word) ? word : 0;
}

static uint64_t field(const uint64_t *words, unsigned offset)
{
    return words[offset / sizeof *words] >> offset % sizeof *words * 8;
}

static char *put_utf8(char *end, uint32_t point)
{
    unsigned more = point >= 0x10000 ? 3 : point >= 0x800 ? 2 : point >= 0x80;
    *end++ = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
    while (more--)
        *end++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return end;
}

// A string object's text, or nothing. Its characters are 1, 2 or 4 bytes wide.
static void read_text(uint64_t object, char *text, size_t room)
{
    uint64_t header[TEXT_STATE / sizeof(uint64_t) + 1];
    uint8_t units[WIRE_PATH_MAX * sizeof(uint32_t)];
    *text = '\0';
    if (!read_own_memory(object + python.header, header, sizeof header))
        return;
    uint64_t state = field(header, TEXT_STATE) >> python.layout->text_width_shift, length = *header;
    size_t width = state & STATE_WIDTH;
    if (length >= room || width > sizeof(uint32_t) ||
        !read_own_memory(object + python.header +
                             (state & STATE_ASCII ? python.layout->ascii_text : python.layout->other_text),
                         units, length * width))
        return;
    char *end = text;
    for (size_t i = 0; i < length && end + sizeof(uint32_t) < text + room; i++) {
        uint32_t point = 0;
        memcpy(&point, units + i * width, width);
        end = put_utf8(end, point);
    }
    *end = '\0';
}

// CPython 3.10, Objects/lnotab_notes.txt: pairs of a length in bytes and a change of line.
static int64_t line_from_pairs(const uint8_t *table, size_t size, int64_t position)
{
    int64_t line = 0;
    for (size_t at = 0; at + 1 < size && position >= 0; at += 2) {
        line += (int8_t)table[at + 1] == INT8_MIN ? 0 : (int8_t)table[at + 1];
        position -= table[at];
    }
    return line;
}

// CPython 3.11, Objects/locations.md: an entry's first byte has its top bit set, a form and a length in instructions.
static int64_t line_from_entries(const uint8_t *table, size_t size, int64_t position)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, DIGIT_BITS = 6, MORE = 1 << DIGIT_BITS, DIGITS_MAX = 5 };
    int64_t line = 0;
    for (size_t at = 0; at < size && position >= 0; at++) {
        if (table[at] < 0x80)
            continue;
        unsigned form = table[at] >> 3 & 15;
        int64_t number = 0;
        for (size_t digit = 0; (form == NO_COLUMNS || form == LONG_FORM) && digit < DIGITS_MAX && at + 1 + digit < size;
             digit++) {
            number |= (int64_t)(table[at + 1 + digit] % MORE) << DIGIT_BITS * digit;
            if (table[at + 1 + digit] < MORE)
                break;
        }
        line += form >= ONE_LINE && form < NO_COLUMNS ? form - ONE_LINE : number & 1 ? -(number >> 1) : number >> 1;
        position -= 2 * ((table[at] & 7) + 1);
    }
    return line;
}

// In bytes from the start of the bytecode.
static int64_t offset_of(const struct python_frame *frame)
{
    const struct layout *layout = python.layout;
    uint64_t body = frame->code.address + python.header;
    if (!layout->code_bytecode)
        return 2 * (int64_t)(int32_t)frame->position;
    if (!layout->frame_copy)
        return (int64_t)(frame->position - body - layout->code_bytecode);
    uint64_t copy = (uint32_t)word_at(false, frame->address + layout->frame_copy);
    return (int64_t)(frame->position - word_at(false, word_at(false, body + layout->code_copies) + WORD + WORD * copy));
}

uint32_t frame_line(const struct python_frame *frame)
{
    uint64_t position = python.layout->code_bytecode ? frame->position : (uint32_t)frame->position;
    struct known_line *known = &recent->lines[(position + frame->code.serial * CODES_KEPT) % LINES_KEPT];
    if (known->serial == frame->code.serial && known->position == position)
        return known->line;
    uint64_t body = frame->code.line_table + python.header, size = word_at(false, body);
    uint32_t line = frame->code.first_line;
    uint8_t *table = size && size <= LINE_TABLE_MAX ? malloc(size) : NULL;
    if (table && read_own_memory(body + BYTES_CONTENT, table, size))
        line += (uint32_t)(python.layout->code_bytecode ? line_from_entries : line_from_pairs)(table, size,
                                                                                               offset_of(frame));
    free(table);
    *known = (struct known_line){frame->code.serial, position, line};
    return line;
}

// Libraries run code from strings too, so only such a frame with no library's outside it is the user's.
void users_line_see(struct users_line *found, const struct python_frame *frame)
{
    enum code_role role = frame->code.role;
    if (!found->is_final && role != CODE_OTHER)
        *found = role == CODE_USERS || role == CODE_NAMELESS
                     ? (struct users_line){frame->code.file, frame_line(frame), role == CODE_USERS}
                     : (struct users_line){0};
}

// The first row that matches.
static enum code_role role_of(const char *file, const char *function)
{
    static const struct {
        const char *file, *function;
        enum code_role role;
    } rows[] = {{"*/torch/nn/modules/module.py", "_wrapped_call_impl", CODE_MODULE_CALL},
                {"*/torch/_inductor/output_code.py", "__call__", CODE_GRAPH_CALL},
                {"*/torch/_dynamo/utils.py", "run_node", CODE_TRACING},
                {"*/torch/autograd/*", "*", CODE_AUTOGRAD},
                {"*/torchinductor_*", "*", CODE_GENERATED},
                {"*/[a-z2-7][a-z2-7]/c+([a-z2-7]).py", "@(call|partition_*)", CODE_GENERATED},
                {"*/@(site|dist)-packages/@(torch|triton)/*", "*", CODE_TORCH},
                {"*/@(site|dist)-packages/*", "*", CODE_PACKAGE},
                {"<?(i)python-input-*", "*", CODE_USERS},
                {"<@(string|stdin)>", "*", CODE_NAMELESS},
                {"@(*/lib/python3*|<*|)", "*", CODE_OTHER}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (fnmatch(rows[i].file, file, FNM_EXTMATCH) == 0 && fnmatch(rows[i].function, function, FNM_EXTMATCH) == 0)
            return rows[i].role;
    return CODE_USERS;
}

// The interpreter's own frames have something else in the place of their code.
static struct python_code code_at(bool directly, uint64_t address)
{
    const struct layout *layout = python.layout;
    uint64_t body[CODE_BYTES / WORD];
    if (!address || word_at(directly, address + python.header - WORD) != python.code_type ||
        !fetch(directly, address + python.header, body, layout->code_lines + WORD))
        return (struct python_code){0};
    struct python_code code = {address, field(body, layout->code_file), field(body, layout->code_file + WORD),
                               field(body, layout->code_lines),
                               .first_line = (uint32_t)field(body, layout->code_first_line)};
    struct python_code *known = &recent->codes[address / HEADER_BYTES % CODES_KEPT];
    if (memcmp(known, &code, offsetof(struct python_code, serial)) == 0 && known->first_line == code.first_line)
        return *known;
    char file[WIRE_PATH_MAX], function[WIRE_PATH_MAX];
    read_text(code.file_object, file, sizeof file);
    read_text(code.name_object, function, sizeof function);
    code.serial = ++recent->serials;
    code.role = role_of(file, function);
    code.file = code.role ? text_keep(file) : NULL;
    code.role = code.file ? code.role : CODE_OTHER;
    return *known = code;
}

static bool read_frame(uint64_t address, struct python_frame *frame)
{
    const struct layout *layout = python.layout;
    uint64_t words[FRAME_BYTES / WORD];
    if (!fetch(frame->is_own, address, words, layout->frame_position + WORD))
        return false;
    frame->address = address;
    frame->previous = field(words, layout->frame_previous);
    frame->position = field(words, layout->frame_position);
    frame->code = code_at(frame->is_own, field(words, layout->frame_code) & ~(uint64_t)POINTER_TAGS);
    return true;
}

bool frame_next(struct python_frame *frame)
{
    return ++frame->depth < FRAMES_MAX && read_frame(frame->previous, frame);
}

bool frame_stands_still(const struct python_frame *frame)
{
    const struct layout *layout = python.layout;
    uint64_t words[FRAME_BYTES / WORD];
    return fetch(false, frame->address, words, layout->frame_position + WORD) &&
           field(words, layout->frame_position) == frame->position &&
           field(words, layout->frame_previous) == frame->previous &&
           (field(words, layout->frame_code) & ~(uint64_t)POINTER_TAGS) == frame->code.address;
}

static bool read_first(uint64_t thread, bool directly, struct python_frame *frame)
{
    uint64_t address = word_at(directly, thread + python.layout->thread_frame);
    if (address && python.layout->cframe_frame != NO_CFRAME)
        address = word_at(directly, address + python.layout->cframe_frame);
    frame->depth = 0;
    frame->is_own = directly;
    return read_frame(address, frame);
}

// A build that differs from its row is then never read without the system call.
static void prove_layout(uint64_t thread)
{
    struct python_frame frame;
    unsigned with_code = 0;
    if (!read_first(thread, false, &frame))
        return;
    do
        with_code += frame.code.address != 0;
    while (frame_next(&frame));
    python.proved = with_code && (!frame.previous || frame.depth == FRAMES_MAX);
}

bool frame_first(uint64_t thread, struct python_frame *frame)
{
    uint64_t own = is_python_running() ? (uintptr_t)python.this_thread() : 0;
    if (!thread && !own)
        return false;
    if (!recent)
        pthread_setspecific(python.key, recent = calloc(1, sizeof *recent));
    if (recent && !thread && !python.proved)
        prove_layout(own);
    return recent && read_first(thread ? thread : own, !thread && python.proved, frame);
}

void *frame_first_local(const struct python_frame *frame)
{
    return frame->is_own
               ? (void *)(word_at(true, frame->address + python.layout->frame_locals) & ~(uint64_t)POINTER_TAGS)
               : NULL;
}

uint64_t python_next_thread(uint64_t thread)
{
    void *interpreter = !thread && is_python_running() ? python.interpreter() : NULL;
    return thread        ? word_at(false, thread + THREAD_NEXT)
           : interpreter ? (uintptr_t)python.first_thread(interpreter)
                         : 0;
}

void *python_type_of(const void *object)
{
    return (void *)word_at(true, (uintptr_t)object + python.header - WORD);
}

const void *python_referent(const void *weak_reference)
{
    return (const void *)word_at(true, (uintptr_t)weak_reference + python.header);
}

bool python_is_free_threaded(void)
{
    return python.layout->free_threaded;
}
