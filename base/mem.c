#include "base/mem.h"

#include <jansson.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    /* A thread adds to its meter in steps of this size, since other threads may share it. */
    METER_STEP_BYTES = 32 * 1024
};

static _Thread_local struct mem_meter *thread_meter;
static _Thread_local int64_t unmetered_bytes;

struct mem_meter *mem_meter_swap(struct mem_meter *meter)
{
    struct mem_meter *previous = thread_meter;

    if (previous != NULL && unmetered_bytes != 0) {
        previous->bytes += unmetered_bytes;
    }
    unmetered_bytes = 0;
    thread_meter = meter;
    return previous;
}

void mem_count(int64_t bytes)
{
    unmetered_bytes += bytes;
    if (llabs(unmetered_bytes) >= METER_STEP_BYTES) {
        mem_meter_swap(thread_meter);
    }
}

/* With the allocator's own header. */
static int64_t metered_size(void *block)
{
    return thread_meter == NULL || block == NULL
               ? 0
               : (int64_t)(malloc_usable_size(block) + sizeof(size_t));
}

static void *count_block(void *block)
{
    int64_t size = metered_size(mem_check(block));

    if (size >= METER_STEP_BYTES && size > thread_meter->largest_block) {
        thread_meter->largest_block = size;
    }
    mem_count(size);
    return block;
}

/* The linker's --wrap=free sends each of our calls of free() here. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __real_free(void *block);
void __wrap_free(void *block);

void __wrap_free(void *block)
{
    mem_count(-metered_size(block));
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void *allocate_for_jansson(size_t size)
{
    return count_block(malloc(size));
}

__attribute__((constructor)) static void meter_jansson(void)
{
    json_set_alloc_funcs(allocate_for_jansson, free);
}

void *mem_check(void *allocated)
{
    if (allocated == NULL) {
        fputs("tfledger: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *mem_alloc(size_t size)
{
    return count_block(calloc(1, size > 0 ? size : 1));
}

void *mem_resize(void *items, size_t count, size_t item_size)
{
    mem_count(-metered_size(items));
    return count_block(reallocarray(items, count > 0 ? count : 1, item_size));
}

void *mem_grow(void *items, size_t count, size_t item_size)
{
    /* The room doubles each time the count reaches a power of two. */
    return (count & (count - 1)) == 0 ? mem_resize(items, 2 * count + 1, item_size) : items;
}

char *mem_strdup(const char *text)
{
    return text == NULL ? NULL : count_block(strdup(text));
}

char *mem_vprintf(const char *format, va_list args)
{
    char *text = NULL;

    return count_block(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *mem_printf(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = mem_vprintf(format, args);
    va_end(args);
    return text;
}

/* By itself, glibc gives back only what is at the end of its heap. */
void mem_return_spare(void)
{
    /* One client's buffers take less than this, so they are kept for its next request. */
    const size_t kept_bytes = 8 << 20;

    if (mallinfo2().fordblks > kept_bytes) {
        malloc_trim(0);
    }
}

void mem_free_at(void *pointer_address)
{
    void *pointer = NULL;

    memcpy(&pointer, pointer_address, sizeof(pointer));
    free(pointer);
}
