#include "migrate/copy_entry.h"

#include "backend/journal/entry.h"
#include "backend/journal/label.h"
#include "backend/journal/survey.h"
#include "base/text.h"

enum {
    HEADER_USUAL_BYTES = 4096
};

struct fetched {
    struct store_object object;
    struct entry entry;
};

static void fetched_release(struct fetched *fetched)
{
    store_object_release(&fetched->object);
    entry_release(&fetched->entry);
}

/* One whose record does not decode is read whole, so that its bytes can be compared. */
static enum status fetch_entry(struct store *store, const struct copy_entry *at, bool whole,
                               struct fetched *found, struct error *err)
{
    for (size_t len = whole ? 0 : HEADER_USUAL_BYTES;; len = 0) {
        fetched_release(found);
        enum status status = survey_fetch(store, at->journal, at->number, len, &found->object, err);

        if (status != ST_OK) {
            return status;
        }
        entry_decode(at->journal, at->number, buf_span(&found->object.bytes), &found->entry);
        if (len == 0 || found->entry.damage == NULL) {
            return ST_OK;
        }
    }
}

static void set_problem(struct copy_entry *entry, const char *message, const char *consequence)
{
    free(entry->problem);
    entry->problem = mem_printf("%s. %s", message, consequence);
}

/* ST_OK with an entry numbered 0 if the source has no such object to give. */
static enum status fetch_from_source(const struct copy_plan *plan, struct copy_entry *entry,
                                     bool whole, struct fetched *found, struct error *err)
{
    enum status status = fetch_entry(plan->from, entry, whole, found, err);

    if (status == ST_ABSENT) {
        SCOPED_FREE char *message = mem_printf("%s is missing from the source",
                                               entry_label(entry->journal, entry->number).text);

        entry->action = COPY_NOTHING;
        set_problem(entry, message, "Restore it from a backup, and run this again");
        return survey_check_store(plan->from, err);
    }
    if (status == ST_DAMAGED) {
        entry->action = COPY_UNREADABLE;
        set_problem(entry, err->message, "The copy cannot finish without it");
        return ST_OK;
    }
    entry->has_record = found->entry.record != NULL;
    entry->record = found->entry.record_hash;
    sha256_from_hex(doc_text(found->entry.record, "previous", ""), &entry->previous);
    return status;
}

static bool is_purged(const struct entry *entry)
{
    return entry_purge_note(entry) != NULL;
}

/* A body that a rename has taken away comes back if the state is renamed back. */
static bool is_purged_for_good(const struct entry *entry)
{
    return is_purged(entry) && entry_moved_by(entry) == 0;
}

static const char *mac_key_of(const struct fetched *stored)
{
    return seal_decode(stored->entry.seal).mac_key;
}

static enum copy_action choose_action(const struct fetched *source, const struct fetched *copy,
                                      struct copy_rules rules)
{
    bool same_bytes = buf_equals(&source->object.bytes, buf_span(&copy->object.bytes));

    if (source->entry.damage != NULL) {
        return COPY_NOTHING;
    }
    if (copy->entry.damage != NULL ||
        !sha256_equals(source->entry.record_hash, copy->entry.record_hash)) {
        return COPY_DIVERGED;
    }
    int64_t source_stage = entry_move_stage(&source->entry);
    int64_t copy_stage = entry_move_stage(&copy->entry);
    if (source_stage != copy_stage && !is_purged_for_good(&source->entry) &&
        !is_purged_for_good(&copy->entry)) {
        return source_stage > copy_stage ? COPY_REPLACE : COPY_NOTHING;
    }
    /* tfledger never removes a MAC or restores a purged body, so in those cases the copy is newer.
     */
    bool purges = is_purged(&source->entry) && !is_purged(&copy->entry);
    if (same_bytes || (is_purged(&copy->entry) && !is_purged(&source->entry)) ||
        (mac_key_of(source) == NULL && mac_key_of(copy) != NULL)) {
        return COPY_NOTHING;
    }
    if (purges || buf_equals(&source->entry.header, buf_span(&copy->entry.header))) {
        return COPY_REPLACE;
    }
    /* A rekey always moves to the key in use, so the entry that has that key is the newer one. */
    bool rekeyed =
        (text_equals(source->entry.secrets.key_id.text, rules.key) &&
         !text_equals(copy->entry.secrets.key_id.text, rules.key)) ||
        (text_equals(mac_key_of(source), rules.key) && !text_equals(mac_key_of(copy), rules.key));
    return rekeyed ? COPY_REPLACE : COPY_NOTHING;
}

enum status copy_entry_compare(const struct copy_plan *plan, struct copy_rules rules,
                               struct copy_entry *entry, struct error *err)
{
    SCOPED(fetched) source = {0};
    SCOPED(fetched) copy = {0};
    enum status status = fetch_entry(plan->to, entry, rules.whole, &copy, err);

    if (status == ST_ABSENT) {
        entry->action = COPY_ADD;
        return ST_OK;
    }
    if (status == ST_OK) {
        status = fetch_from_source(plan, entry, rules.whole, &source, err);
    }
    if (status == ST_OK && source.entry.number > 0) {
        entry->action = choose_action(&source, &copy, rules);
    }
    if (source.entry.damage != NULL) {
        set_problem(entry, source.entry.damage, "What the copy has there stays");
    }
    return status;
}

enum status copy_put(const struct copy_plan *plan, const char *key, const char *tag,
                     struct span bytes, struct error *err)
{
    struct backoff backoff = source_backoff(&plan->options);
    enum status status = ST_OK;

    do {
        status = tag == NULL ? store_create(plan->to, key, bytes, err)
                             : store_replace(plan->to, key, tag, bytes, err);
    } while (source_waits_out(&plan->options, status, &backoff));
    if (status != ST_EXISTS && status != ST_CHANGED) {
        return status;
    }
    /* The other writer may have been our own earlier try, whose reply was lost. */
    SCOPED(store_object) found = {0};
    status = store_get(plan->to, key, STORE_WHOLE, &found, err);
    if (status == ST_OK && !buf_equals(&found.bytes, bytes)) {
        return error_set(
            err, ST_CHANGED,
            "something else wrote the object %s in %s meanwhile. Stop every server on that store",
            key, store_location(plan->to));
    }
    return status;
}

/* Without its key, an encrypted body can only be passed on. */
static enum status check_body(const struct fetched *found, struct error *err)
{
    SCOPED(buf) object = {0};
    SCOPED_BODY *body = NULL;

    if (is_purged(&found->entry) && found->object.bytes.len == found->entry.header.len) {
        return ST_OK;
    }
    buf_add(&object, buf_span(&found->object.bytes));
    enum status status = entry_open_body(&found->entry, &object, &body, err);
    return status == ST_DAMAGED ? status : ST_OK;
}

enum status copy_entry_write(const struct copy_plan *plan, struct copy_rules rules,
                             struct copy_entry *entry, struct error *err)
{
    SCOPED_FREE char *key = entry_key(entry->journal, entry->number);
    SCOPED(fetched) source = {0};
    SCOPED(fetched) copy = {0};
    bool replaces = entry->action == COPY_REPLACE;

    if (!replaces && entry->action != COPY_ADD) {
        return ST_OK;
    }
    enum status status = fetch_from_source(plan, entry, true, &source, err);
    if (status != ST_OK || source.entry.number == 0) {
        return status;
    }
    /* A damaged entry is added all the same: a hole would let an older version pass for current. */
    if (check_body(&source, err) != ST_OK) {
        set_problem(entry, err->message,
                    replaces ? "What the copy has there stays" : "It was copied as it is");
        if (replaces) {
            return ST_OK;
        }
    }
    if (replaces) {
        status = fetch_entry(plan->to, entry, true, &copy, err);
        if (status != ST_OK || choose_action(&source, &copy, rules) != COPY_REPLACE) {
            return status;
        }
    }
    entry->object = sha256_of(buf_span(&source.object.bytes));
    status =
        copy_put(plan, key, replaces ? copy.object.tag : NULL, buf_span(&source.object.bytes), err);
    entry->written = status == ST_OK;
    return status;
}

enum status copy_entry_read_back(const struct copy_plan *plan, const struct copy_entry *entry,
                                 struct error *err)
{
    SCOPED(store_object) found = {0};

    if (!entry->written) {
        return ST_OK;
    }
    enum status status = survey_fetch(plan->to, entry->journal, entry->number, 0, &found, err);
    if (status == ST_ABSENT ||
        (status == ST_OK && !sha256_equals(sha256_of(buf_span(&found.bytes)), entry->object))) {
        return error_set(err, ST_DAMAGED, "%s does not read back from %s as it was written",
                         entry_label(entry->journal, entry->number).text, store_location(plan->to));
    }
    return status;
}
