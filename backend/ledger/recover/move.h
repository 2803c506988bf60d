/* Moving a resource or a module to another state. Under both locks, three versions are appended:
 *
 * 1. To the first state, its own content with the intent, which closes it to clients.
 * 2. To the second, its content with the resource. This decides the move.
 * 3. To the first, its content without the resource, which opens it again.
 *
 * The intent names the number of the second version. If another version has taken that number, the
 * move can never happen, and the first state is opened as it was. */
#pragma once

#include "backend/ledger/intent.h"
#include "backend/ledger/recover/move_plan.h"

/* Moves, or with `dry_run` only fills in the plan. `done` becomes the first state's version that
 * ends the move. A move that was cut short is finished, and if the state's last change is this very
 * move, that succeeds again, also in a dry run.
 * ST_REFUSED: as for any change, or as from move_plan.h, readdress_check or head_check_open. */
enum status ledger_move(struct move_plan *plan, bool dry_run, struct entry *done,
                        struct error *err);

/* The finisher for KIND_MOVE. */
intent_finisher move_finish;
