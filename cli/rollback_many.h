/* `tfledger rollback --at`, for all the states that a name or a pattern covers. */
#pragma once

#include "base/doc.h"
#include "cli/command.h"

/* Gives the server's preview for the command's state or pattern, with all its pages merged.
 * ST_REFUSED: also if --actor or --job matches no version since that time. */
enum status rollback_many_preview(struct invocation *in, const char *at, json_t **preview,
                                  struct error *err);

/* Shows the preview, asks, and carries it out. */
enum status rollback_many_conclude(struct invocation *in, const json_t *preview, struct error *err);
