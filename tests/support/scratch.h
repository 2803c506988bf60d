/* Temporary folders. */
#pragma once

/* Makes an empty folder under $TMPDIR and returns its path. */
char *scratch_new(void);

/* The same in memory, if the machine allows, where an fsync costs nothing. */
char *scratch_new_in_memory(void);

/* Removes the folder with all it holds, and frees the path. */
void scratch_free(char *path);
