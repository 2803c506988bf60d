/* The file driver's witnesses: a folder with a file for each, named by the SHA-256 of the witness's
 * name, which holds the text, a newline and the name. The files are not synced, since a witness may
 * be lost; one that a power cut has damaged counts as missing. */
#pragma once

#include "lockd/locks.h"

/* As locks_witness. The caller keeps other writers of this witness out. */
enum status witness_file_swap(const char *folder, struct witness_slot *slot, const char *new_text,
                              struct error *err);

enum status witness_files_list(const char *folder, struct strings *names, struct error *err);
