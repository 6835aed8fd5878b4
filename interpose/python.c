// The Python line behind a driver call. Frameworks launch without the interpreter's lock, and taking it here could
// deadlock. So frames are only read, through a system call that fails where a wrong pointer would crash.
#include "interpose/host.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Offsets in CPython's structures on x86-64, from its headers. tests/faults/test_python.py holds each row to its
// version.
static const struct layout {
    const char *version;
    uint8_t thread_frame, cframe_frame; // the second is NO_CFRAME where the first leads straight to the frame
    uint8_t frame_code, frame_previous, frame_position;
    uint8_t code_first_line, code_file, code_lines;
    uint8_t code_bytecode; // 0 where a frame's position is an index, and not a pointer
    uint8_t ascii_text, other_text;
} layouts[] = {
#define NO_CFRAME UINT8_MAX
    {"3.10.", 24, NO_CFRAME, 32, 24, 96, 40, 104, 120, 0, 48, 72},
    {"3.11.", 56, 8, 32, 48, 56, 72, 112, 136, 184, 48, 72},
    {"3.12.", 56, 0, 0, 8, 56, 68, 112, 136, 192, 40, 56},
    {"3.13.", 72, NO_CFRAME, 0, 8, 56, 68, 112, 136, 200, 40, 56},
    {"3.14.", 72, NO_CFRAME, 0, 8, 56, 68, 112, 136, 208, 40, 56},
};

enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, THREAD_NEXT = 8, TEXT_STATE = 32, BYTES_CONTENT = 32, POINTER_TAGS = 7 };
enum { STATE_WIDTH_SHIFT = 2, STATE_WIDTH = 7, STATE_ASCII = 0x40 };
enum { FRAME_BYTES = 104, CODE_BYTES = 144, FRAMES_MAX = 256, THREADS_MAX = 256, LINE_TABLE_MAX = 16 << 20 };

static struct {
    const struct layout *layout; // NULL in any other program
    uint64_t code_type;
    int (*is_initialized)(void);
    void *(*this_thread)(void), *(*interpreter)(void), *(*first_thread)(void *interpreter);
} python;

static void find_python(void)
{
    const char *(*version)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
    python.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
    python.is_initialized = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    python.this_thread = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.interpreter = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyInterpreterState_Main");
    python.first_thread = (void *(*)(void *))dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
    if (!version || !python.is_initialized || !python.this_thread || !python.interpreter || !python.first_thread)
        return;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (strncmp(version(), layouts[i].version, strlen(layouts[i].version)) == 0)
            python.layout = &layouts[i];
}

static bool peek(uint64_t address, void *out, size_t size)
{
    return process_vm_readv(getpid(), &(struct iovec){out, size}, 1, &(struct iovec){(void *)address, size}, 1, 0) ==
           (ssize_t)size;
}

static uint64_t word_at(uint64_t address)
{
    uint64_t word;
    return peek(address, &word, sizeof word) ? word : 0;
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
    if (!peek(object, header, sizeof header))
        return;
    uint64_t state = field(header, TEXT_STATE), length = field(header, OBJECT_LENGTH);
    size_t width = state >> STATE_WIDTH_SHIFT & STATE_WIDTH;
    if (length >= room || width > sizeof(uint32_t) ||
        !peek(object + (state & STATE_ASCII ? python.layout->ascii_text : python.layout->other_text), units,
              length * width))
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

struct frame {
    uint64_t words[FRAME_BYTES / sizeof(uint64_t)], code[CODE_BYTES / sizeof(uint64_t)], code_address;
    char file[WIRE_PATH_MAX]; // empty for the interpreter's own frames
};

static uint32_t line_of(const struct frame *frame)
{
    const struct layout *layout = python.layout;
    uint64_t object = field(frame->code, layout->code_lines), size = word_at(object + OBJECT_LENGTH);
    uint64_t position = field(frame->words, layout->frame_position);
    uint32_t line = (uint32_t)field(frame->code, layout->code_first_line);
    uint8_t *table = size && size <= LINE_TABLE_MAX ? malloc(size) : NULL;
    if (table && peek(object + BYTES_CONTENT, table, size))
        line += (uint32_t)(layout->code_bytecode
                               ? line_from_entries(table, size,
                                                   (int64_t)(position - frame->code_address - layout->code_bytecode))
                               : line_from_pairs(table, size, 2 * (int64_t)(int32_t)position));
    free(table);
    return line;
}

static bool read_frame(uint64_t address, struct frame *frame)
{
    const struct layout *layout = python.layout;
    *frame->file = '\0';
    if (!peek(address, frame->words, layout->frame_position + sizeof(uint64_t)))
        return false;
    frame->code_address = field(frame->words, layout->frame_code) & ~(uint64_t)POINTER_TAGS;
    if (peek(frame->code_address, frame->code, sizeof frame->code) &&
        field(frame->code, OBJECT_TYPE) == python.code_type)
        read_text(field(frame->code, layout->code_file), frame->file, sizeof frame->file);
    return true;
}

static bool is_the_users(const char *file)
{
    static const char *const others[] = {"/site-packages/", "/dist-packages/", "/lib/python3", "/torchinductor_"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (strstr(file, others[i]))
            return false;
    return *file && (*file != '<' || strcmp(file, "<string>") == 0 || strcmp(file, "<stdin>") == 0);
}

// With `inside`, only of a thread whose innermost frame is in a file with that in its path.
static bool describe_thread(uint64_t thread, const char *inside, struct wire_script *script)
{
    const struct layout *layout = python.layout;
    struct frame frame;
    uint64_t address = word_at(thread + layout->thread_frame);
    if (layout->cframe_frame != NO_CFRAME)
        address = word_at(address + layout->cframe_frame);
    for (unsigned depth = 0; depth < FRAMES_MAX && read_frame(address, &frame); depth++) {
        if (inside && !depth && !strstr(frame.file, inside))
            return false;
        // Libraries run generated code under these names too, so only the outermost such frame is the user's.
        bool nameless = *frame.file == '<';
        if (is_the_users(frame.file)) {
            strncpy(script->file, frame.file, sizeof script->file);
            script->line = line_of(&frame);
        }
        if (is_the_users(frame.file) && !nameless)
            return true;
        address = field(frame.words, layout->frame_previous);
    }
    return script->line;
}

void python_describe(struct wire_script *script)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    void *interpreter = python.layout && python.is_initialized() ? python.interpreter() : NULL;
    if (!interpreter || describe_thread((uintptr_t)python.this_thread(), NULL, script))
        return;
    // PyTorch's backward pass runs on a thread of its own, while its caller waits in the autograd package.
    uint64_t thread = (uintptr_t)python.first_thread(interpreter);
    for (unsigned i = 0; thread && i < THREADS_MAX && !describe_thread(thread, "/torch/autograd/", script); i++)
        thread = word_at(thread + THREAD_NEXT);
}
