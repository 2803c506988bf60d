/* Threads that work beside the one that starts them. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a short-lived thread, to be joined, that works for the caller's account (see budget.h).
 * False if no thread can be had: the caller then does the work. */
bool thread_start(pthread_t *thread, void *(*run)(void *self), void *self);

/* The same, on any processor but the caller's present one. Two
 * threads that keep waking each other are otherwise often left to share one.
 * False if there is no other processor, or no thread can be had: the caller then does the work. */
bool thread_start_beside(pthread_t *thread, void *(*run)(void *self), void *self);
