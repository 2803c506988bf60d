/* Allocation and scope cleanup. A failed allocation aborts, so inputs are bounded before they are
 * allocated for: by a limit of their own, or by budget.h. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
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

/* Measures what some threads have allocated, here or through jansson, less what they have freed. */
struct mem_meter {
    _Atomic int64_t bytes;
    _Atomic int64_t largest_block;
};

/* Makes `meter`, which may be NULL, this thread's. Returns the one that it had, up to date. */
struct mem_meter *mem_meter_swap(struct mem_meter *meter);

/* Adds what a library allocated by itself to this thread's meter. Negative when it is freed. */
void mem_count(int64_t bytes);
