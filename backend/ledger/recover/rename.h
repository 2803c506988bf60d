/* Renaming a state. Its versions and events are copied to the new name, and their bodies are then
 * removed under the old one, so that each body is in one place, where a purge finds it. The old
 * name keeps the records, and refuses clients. docs/reference/format.md gives the steps. */
#pragma once

#include "backend/ledger/intent.h"
#include "backend/ledger/recover/commit.h"

struct rename_request {
    struct change_request change; /* Of the old name. */
    const struct name *to;
    bool dry_run;

    /* Refuses for what the layers above keep under either name. It is called under both locks. */
    enum status (*check_related)(void *self, struct error *err);
    void *self;
};

/* `head` becomes the version that records the rename, or in a dry run the current one. A rename
 * that was cut short is finished, and one that is done succeeds again. ST_REFUSED: as for any
 * change; CAUSE_NO_STATE; CAUSE_STATE_EXISTS, if the new name has versions that are not the start
 * of this state's history; CAUSE_PROTECTED; or as from head_check_open. ST_DAMAGED: a part of the
 * history cannot be read, and nothing was changed. */
enum status ledger_rename(struct ledger *ledger, const struct rename_request *request,
                          struct entry *head, struct error *err);

/* Moves what the layers above keep under the old name. It is called while both names refuse
 * clients, and again if the rename is cut short. */
struct rename_related {
    enum status (*move)(void *self, const struct state_pair *pair, const struct intent *intent,
                        struct error *err);
    void *self;
};

/* The ledger's part of the finisher for KIND_RENAME. */
enum status rename_finish(struct state_pair *pair, const struct intent *intent,
                          struct rename_related related, struct error *err);

/* Adds the other names that the state has had, each once. */
enum status ledger_former_names(struct ledger *ledger, const struct name *name,
                                struct strings *names, struct error *err);
