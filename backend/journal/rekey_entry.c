#include "backend/journal/rekey_entry.h"

#include "base/text.h"

static bool keeps_body(const struct entry *entry)
{
    return entry_has_body(entry) && entry_purge_note(entry) == NULL;
}

bool rekey_is_done(const struct entry *entry, const struct rekey_job *job)
{
    const struct seal_secrets *secrets = &entry->secrets;

    return entry->mac.state == MAC_VALID && text_equals(entry->mac.key_id.text, job->target.text) &&
           (job->mac_only || !keeps_body(entry) ||
            (secrets->state == SEAL_OPEN && text_equals(secrets->key_id.text, job->target.text)));
}

static enum status decide_replacement(void *self, const struct entry *entry, struct buf *object,
                                      struct replacement *replacement, struct error *err)
{
    struct rekey_job *job = self;

    if (rekey_is_done(entry, job)) {
        return ST_OK;
    }
    replacement->mac_only = job->mac_only || !keeps_body(entry);
    enum status status =
        replacement->mac_only ? ST_OK : entry_open_body(entry, object, &replacement->body, err);
    job->rewritten = replacement->wanted = status == ST_OK;
    return status;
}

enum status rekey_entry(struct journals *journals, const char *journal, struct rekey_job *job,
                        struct error *err)
{
    return journal_replace(journals, journal, job->number, decide_replacement, job, err);
}
