/* The part of a context that says where a command comes from, by Git and the CI's variables. */
#pragma once

/* A member is NULL if it is not known. None holds a password. */
struct origin {
    char *stack;
    char *commit;
    char *branch;
    char *job;
};

/* `folder` is where the client works. */
void origin_read(struct origin *origin, const char *folder);
void origin_release(struct origin *origin);
