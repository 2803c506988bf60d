/* Entries as the protocol's objects. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/side.h"

json_t *view_version(const struct entry *version);
json_t *view_event(const struct entry *event);

/* An entry of a state's runs. */
json_t *view_run_record(const struct entry *entry);

/* An event that is a refusal or repeats one, under the id of the kept bytes. */
json_t *view_refusal(const struct entry *event);

/* A version, a refusal, or null. */
json_t *view_side(const struct side *side);
