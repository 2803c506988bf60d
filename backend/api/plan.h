/* What the routes share that preview or perform a plan of ledger/recover/plan.h. */
#pragma once

#include "backend/api/exchange.h"
#include "backend/ledger/recover/plan.h"

/* A plan for the route's state and caller, which expects any head. */
struct plan plan_for_exchange(const struct exchange *exchange);

/* Answers with the preview: the sides, the diff, the warnings and the conflicts. Without `dry_run`
 * it performs the plan, and answers with the new version. */
enum status plan_answer(struct exchange *exchange, struct plan *plan, struct planner planner,
                        bool dry_run, struct error *err);
