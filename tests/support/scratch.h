/* Temporary folders. */
#pragma once

/* Makes an empty folder under $TMPDIR and returns its path. */
char *scratch_new(void);

/* Removes the folder with all it holds, and frees the path. */
void scratch_free(char *path);
