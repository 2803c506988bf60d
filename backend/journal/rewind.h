/* A journal is rewound when the store no longer has an entry that was once its head, as after a
 * restore from a backup. Three sources tell: this node's remembered head, the witness in the lock
 * service, and the rewinds that other nodes have recorded. journal_head then fails, until the entry
 * is back or an admin has accepted the store. An acceptance covers every sighting made before it,
 * and whichever node meets a covered loss finishes the acceptance for that journal. */
#pragma once

#include "backend/journal/witness.h"

struct journal_loss {
    const char *journal;
    int64_t lost_head;
    const struct entry *head;       /* Where the store ends. */
    const struct entry *remembered; /* This node's last head, if that is lost; or else NULL. */
    bool is_accepted;
};

/* Is told of a loss before the node forgets it. After a failure it may be told again. */
typedef enum status journal_loss_listener(void *self, const struct journal_loss *loss,
                                          struct error *err);

/* Before any other call. */
void journals_use_loss_listener(struct journals *journals, journal_loss_listener *listener,
                                void *self);

/* Whether the journal holds credentials and their revocations. What such a journal has lost may
 * have revoked any of them, so accepting the loss appends a KIND_REWIND_ACCEPT, which ends all
 * before it. */
bool journal_holds_credentials(const char *journal);

/* The head that the journal ought to have: the lost one if it is rewound, or else the store's.
 * Changes nothing. If the store fails, gives what this node remembers. */
struct sighting journal_expected_head(struct journals *journals, const char *journal);

/* Changes nothing either. `lost_head` becomes 0 unless the journal is rewound. */
enum status journal_find_loss(struct journals *journals, const char *journal, int64_t *head,
                              int64_t *lost_head, struct error *err);

/* Takes another node's word for a loss, until the journal is next checked. */
void journal_note_loss(struct journals *journals, const char *journal, struct sighting lost);

/* Whether this node or the witness knows of anything that speaks against `head` being the head. */
bool journal_may_have_moved(struct journals *journals, const char *journal,
                            const struct witness_slot *witness, const struct entry *head);
