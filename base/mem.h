/* Allocation and scope cleanup. Inputs are bounded before they are allocated for, so a failed
 * allocation aborts. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

/* Declares a struct that `type_release` cleans up when it leaves its scope. */
#define SCOPED(type) __attribute__((cleanup(type##_release))) struct type

/* Marks a pointer that is passed to free() when it leaves its scope. */
#define SCOPED_FREE __attribute__((cleanup(mem_free_at)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed. */
void *mem_alloc(size_t size) __attribute__((returns_nonnull, malloc));

void *mem_resize(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));

/* Room for one more after `count` items, in an array that only this has grown. */
void *mem_grow(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));

/* NULL gives NULL. */
char *mem_strdup(const char *text);

char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *mem_vprintf(const char *format, va_list args)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* Aborts on NULL: for what a library allocated. */
void *mem_check(void *allocated) __attribute__((returns_nonnull));

/* Gives freed memory back to the system, if there is much of it. For use after large work. */
void mem_return_spare(void);

void mem_free_at(void *pointer_address);
