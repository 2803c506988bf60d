#include "base/mem.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
    return mem_check(calloc(1, size > 0 ? size : 1));
}

void *mem_resize(void *items, size_t count, size_t item_size)
{
    return mem_check(reallocarray(items, count > 0 ? count : 1, item_size));
}

void *mem_grow(void *items, size_t count, size_t item_size)
{
    /* The room doubles each time the count reaches a power of two. */
    return (count & (count - 1)) == 0 ? mem_resize(items, 2 * count + 1, item_size) : items;
}

char *mem_strdup(const char *text)
{
    return text == NULL ? NULL : mem_check(strdup(text));
}

char *mem_vprintf(const char *format, va_list args)
{
    char *text = NULL;

    return mem_check(vasprintf(&text, format, args) < 0 ? NULL : text);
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
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33
    /* One client's buffers are less, and so stay for its next request. */
    const size_t kept_bytes = 8 << 20;

    if (mallinfo2().fordblks > kept_bytes) {
        malloc_trim(0);
    }
#endif
}

void mem_free_at(void *pointer_address)
{
    void *pointer = NULL;

    memcpy(&pointer, pointer_address, sizeof(pointer));
    free(pointer);
}
