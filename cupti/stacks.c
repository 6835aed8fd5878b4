#include "cupti/stacks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unwind.h>

enum { STACKS = 2048, CHOICES = 32, MOST_WORDS_IN_A_FRAME = 1 << 14 };

struct stack {
    void *const *bottom; // NULL for one that cannot be recognised
    size_t count;
    void *frames[WIRE_FRAMES];
    uint32_t places[WIRE_FRAMES]; // in words above the bottom
};

static __typeof__(_Unwind_Backtrace) *unwind;
static __typeof__(_Unwind_GetIP) *return_address_of;
static __typeof__(_Unwind_GetCFA) *top_of_callee;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stack stacks[STACKS];
static unsigned evictions;

void stacks_open(void)
{
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!library)
        return;
    *(void **)&return_address_of = dlsym(library, "_Unwind_GetIP");
    *(void **)&top_of_callee = dlsym(library, "_Unwind_GetCFA");
    *(void **)&unwind = dlsym(library, "_Unwind_Backtrace");
}

// A return address lies in the frame of the function that was called, and on x86-64 at its very top.
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *state)
{
    struct stack *stack = state;
    void *address = (void *)return_address_of(context), *const *place = (void *const *)top_of_callee(context);
    if (!address || stack->count == WIRE_FRAMES)
        return _URC_END_OF_STACK;
    if (!stack->count && place <= stack->bottom)
        return _URC_NO_REASON;
    uint32_t least = stack->count ? stack->places[stack->count - 1] : 0;
    uintptr_t words = ((uintptr_t)place - (uintptr_t)stack->bottom) / sizeof *place;
    if (words <= least || words - least > MOST_WORDS_IN_A_FRAME)
        stack->bottom = NULL;
    while (stack->bottom && stack->bottom[--words] != address)
        stack->bottom = words > least ? stack->bottom : NULL;
    stack->places[stack->count] = (uint32_t)words;
    stack->frames[stack->count++] = address;
    return _URC_NO_REASON;
}

// Each return address that agrees shows that the stack goes on up to the next.
static bool is_current(const struct stack *stack, void *const *bottom)
{
    size_t same = 0;
    while (stack->bottom == bottom && same < stack->count && bottom[stack->places[same]] == stack->frames[same])
        same++;
    return same && same == stack->count;
}

__attribute__((noinline)) size_t stacks_walk(void *frames[WIRE_FRAMES])
{
    void *const *bottom = __builtin_frame_address(0);
    size_t first = (uintptr_t)bottom / sizeof *bottom * CHOICES % (STACKS - CHOICES - 1), at = first;
    pthread_mutex_lock(&lock);
    while (at < first + CHOICES && stacks[at].bottom && !is_current(&stacks[at], bottom))
        at++;
    struct stack stack = at < first + CHOICES && stacks[at].bottom ? stacks[at] : (struct stack){bottom, .count = 0};
    at = at < first + CHOICES ? at : first + evictions++ % CHOICES;
    pthread_mutex_unlock(&lock);
    if (!stack.count && unwind) {
        unwind(take_frame, &stack);
        pthread_mutex_lock(&lock);
        stacks[at] = stack.bottom ? stack : stacks[at];
        pthread_mutex_unlock(&lock);
    }
    memcpy(frames, stack.frames, stack.count * sizeof *frames);
    return stack.count;
}
