/* What the program `git` says of a folder. */
#pragma once

/* A member is NULL if git cannot tell, as when it is not installed, or distrusts the folder's
 * owner. */
struct checkout {
    char *root;   /* NULL: the folder is in no repository. This one does not depend on git. */
    char *remote; /* The URL of `origin`, or else of the first remote. It may hold a password. */
    char *commit;
    char *branch;
};

/* `folder` is absolute, and has no links. */
void checkout_read(struct checkout *checkout, const char *folder);
void checkout_release(struct checkout *checkout);

/* The top folder of the repository that `folder` is in, to free; or NULL. */
char *git_root_of(const char *folder);
