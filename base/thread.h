/* Threads that work beside the one that starts them. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a short-lived thread, to be joined, that works for the caller's account (see budget.h).
 * False if no thread can be had: the caller then does the work. */
bool thread_start(pthread_t *thread, void *(*run)(void *self), void *self);
