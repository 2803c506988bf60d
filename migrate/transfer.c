#include "migrate/transfer.h"

#include <inttypes.h>

#include "backend/ledger/lock/holder.h"
#include "base/text.h"
#include "migrate/selection.h"
#include "migrate/state_file.h"

enum {
    /* How long to retry without progress. It is short, since a client may hold a lock for hours. */
    RETRY_MS = 3000,
    /* Outlasts the lease of a node that died in the middle of an import. */
    HALF_IMPORTED_RETRY_MS = 20000
};

struct sent_version {
    int64_t number;
    struct sha256 digest;
};

struct transfer {
    struct reading reading;
    struct migration *migration;
    const struct target *target;
    struct migration_item *item;
    const struct version_row *head; /* The item's. */
    bool forces;                    /* The next version replaces what did not lead to it. */
    bool may_retry;                 /* The failure is the target's, and may pass. */
    struct sent_version *sent_versions;
    size_t sent_version_count;
};

static bool has_content(const struct version *version)
{
    return version->content.size != NUMBER_NONE;
}

static bool head_is_from_source(const struct transfer *transfer)
{
    return text_equals(transfer->head->record.origin.source, transfer->reading.origin);
}

static const struct source_version *current_version(const struct transfer *transfer)
{
    return &transfer->reading.versions.items[transfer->reading.versions.count - 1];
}

/* Whether an import ended with this version, and it is still the source's current one. */
static bool is_up_to_date(const struct transfer *transfer, const struct version *version)
{
    return !version->importing && text_equals(version->origin.id, current_version(transfer)->id);
}

static enum status from_target(struct transfer *transfer, enum status status,
                               const struct error *err)
{
    transfer->may_retry =
        status == ST_UNAVAILABLE ||
        (status == ST_REFUSED && (err->cause == CAUSE_HEAD_MOVED || err->cause == CAUSE_LOCKED));
    return status;
}

/* Does what the server would, as far as its head and the caller's grants show that. */
static enum status pretend_to_append(const struct transfer *transfer,
                                     const struct import_version *import, json_t **appended,
                                     struct error *err)
{
    const struct lock_view *holder = &transfer->head->holder;
    const struct grants *grants = transfer->migration->grants;
    struct version_row row = version_row_decode(NULL);

    if (grants != NULL && !grants_allow(grants, ACTION_ADMIN, transfer->item->name.text)) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "this token lacks the role admin on it; use one that has it");
    }
    if (text_equals(holder->kind, HOLDER_CLIENT)) {
        return error_refuse(err, CAUSE_LOCKED,
                            "%s has locked it here; wait until that has finished", holder->actor);
    }
    row.version = transfer->head->version + 1;
    row.record.kind = import->content != NULL ? KIND_IMPORT : KIND_DELETE;
    row.record.importing = import->more;
    if (import->content != NULL && import->content->body != NULL) {
        row.record.content = content_facts_of(import->content);
    }
    *appended = version_row_encode(&row);
    return ST_OK;
}

static enum status append_version(struct transfer *transfer, const struct source_version *version,
                                  const struct content *content, struct error *err)
{
    struct migration_item *item = transfer->item;
    struct import_version import = {
        .source = transfer->reading.origin,
        .id = version->id,
        .actor = version->actor,
        .context = context_decode(version->context),
        .time_ms = version->time_ms,
        .content = version->deleted ? NULL : content,
        .more = version != current_version(transfer),
        .force = transfer->forces,
    };
    json_t *appended = NULL;

    if (migration_is_stopped(transfer->migration)) {
        return error_set(err, ST_FAILED, "the run was stopped");
    }
    if (version->deleted && item->head.version == 0) {
        return ST_OK;
    }
    enum status status = transfer->migration->mode != MIGRATION_WRITE
                             ? pretend_to_append(transfer, &import, &appended, err)
                             : from_target(transfer,
                                           transfer->target->append(
                                               transfer->target->self, &item->name,
                                               transfer->head->version, &import, &appended, err),
                                           err);
    if (status != ST_OK) {
        return status;
    }
    if (transfer->forces && item->replaced == NULL) {
        item->replaced = json_incref((json_t *)transfer->head->json);
    }
    migration_item_set_head(item, appended);
    item->brought++;
    transfer->migration->versions_done++;
    transfer->forces = false;
    if (content->body != NULL) {
        transfer->sent_versions = mem_grow(transfer->sent_versions, transfer->sent_version_count,
                                           sizeof(*transfer->sent_versions));
        transfer->sent_versions[transfer->sent_version_count++] =
            (struct sent_version){transfer->head->version, content->body->digest};
    }
    return ST_OK;
}

static enum status append_older(struct transfer *transfer, const struct selection *older,
                                struct error *err)
{
    for (size_t i = 0; i < older->count; i++) {
        const struct source_version *version = &transfer->reading.versions.items[older->indexes[i]];
        SCOPED(content) content = {0};
        enum status status = transfer->migration->mode == MIGRATION_PREVIEW
                                 ? ST_OK
                                 : reading_load(&transfer->reading, version, &content, err);

        if (status == ST_DAMAGED) {
            reading_skip(&transfer->reading, err);
            continue;
        }
        if (status == ST_OK) {
            status = append_version(transfer, version, &content, err);
        }
        if (status != ST_OK) {
            return status;
        }
    }
    return ST_OK;
}

/* A stack may have switched without having written yet, and would then recreate everything. */
static bool deletes_live_state(const struct transfer *transfer)
{
    return current_version(transfer)->deleted && has_content(&transfer->head->record) &&
           !transfer->head->record.importing;
}

/* Whether the source's versions carry on from the target's head. */
static bool continues_head(const struct transfer *transfer, const struct earlier *earlier,
                           const struct selection *older, const struct content *current)
{
    if (!head_is_from_source(transfer)) {
        return transfer->head->version == 0;
    }
    if (deletes_live_state(transfer)) {
        return false;
    }
    return older->resumes || !has_content(&earlier->finished) ||
           current_version(transfer)->deleted ||
           (current->body != NULL &&
            text_equals(current->summary.lineage, earlier->finished.content.lineage) &&
            current->summary.serial > earlier->finished.content.serial);
}

static enum status compare_with_head(struct transfer *transfer, const struct content *current,
                                     bool *same, struct error *err)
{
    const struct version_row *head = transfer->head;
    SCOPED(buf) bytes = {0};
    SCOPED(content) stored = {0};

    if (current->body == NULL || head->record.importing ||
        head->record.content.serial != current->summary.serial) {
        return ST_OK;
    }
    enum status status = transfer->target->read(transfer->target->self, &transfer->item->name,
                                                head->version, &bytes, err);
    *same = status == ST_OK && state_file_parse(&bytes, &stored, &(struct error){0}) == ST_OK &&
            state_file_same(current, &stored);
    return from_target(transfer, status, err);
}

/* A run replaces no other version than the one that its preview announced. It may have to force
 * again after its own first version, if the reply to that was lost. */
static bool may_replace_head(const struct transfer *transfer)
{
    int64_t announced = transfer->item->announced;

    return transfer->migration->force &&
           (transfer->migration->mode != MIGRATION_WRITE || transfer->head->version == announced ||
            (announced > 0 && head_is_from_source(transfer) && transfer->head->record.importing));
}

static enum status refuse_to_replace(const struct transfer *transfer, const struct earlier *earlier,
                                     struct error *err)
{
    const char *why = "was here before, and did not come from this source";

    if (transfer->migration->force) {
        why = "has changed since this run showed what it would replace";
    } else if (head_is_from_source(transfer) && deletes_live_state(transfer)) {
        return error_refuse(
            err, CAUSE_STATE_EXISTS,
            "%s was deleted at the source since it was imported, but may be in use "
            "here, so it stays. Leave it out with --map NAME=-, or delete it here too",
            transfer->item->name.text);
    } else if (head_is_from_source(transfer)) {
        why = "was imported before, and what would be current now has another lineage or no higher "
              "serial";
    } else if (earlier->newest.json != NULL) {
        why = "has moved on here since it was imported, and the source has changed too";
    }
    return error_refuse(err, CAUSE_STATE_EXISTS,
                        "%s %s, so it is not replaced. Look at `tfledger history %s`; then choose "
                        "another name, or replace it",
                        transfer->item->name.text, why, name_as_word(&transfer->item->name).text);
}

/* The current version is read first and appended last. If it is bad, a history in the source's own
 * order still comes, but stays half-imported, so that an admin can choose from it. */
static enum status bring_new_versions(struct transfer *transfer, const struct earlier *earlier,
                                      struct error *err)
{
    SCOPED(content) current = {0};
    SCOPED(selection) older = {0};
    struct error why;
    bool same = false;
    enum status loaded =
        reading_load(&transfer->reading, current_version(transfer), &current, &why);
    enum status status = ST_OK;

    if (loaded == ST_OK || (loaded == ST_DAMAGED && transfer->reading.versions.ordered)) {
        status = selection_init(&older, &transfer->reading, earlier, &current, err);
    }
    transfer->forces = !continues_head(transfer, earlier, &older, &current);
    if (status == ST_OK && loaded != ST_OK) {
        status = transfer->forces ? ST_OK : append_older(transfer, &older, err);
        return status != ST_OK
                   ? status
                   : error_set(
                         err, loaded,
                         "the current version cannot be read, and no older one takes its place: %s",
                         why.message);
    }
    if (status == ST_OK && transfer->forces) {
        status = compare_with_head(transfer, &current, &same, err);
    }
    if (status != ST_OK || (same && (older.count == 0 || !transfer->migration->force))) {
        return status;
    }
    if (transfer->forces && !may_replace_head(transfer)) {
        transfer->item->needs_force = true;
        return refuse_to_replace(transfer, earlier, err);
    }
    status = append_older(transfer, &older, err);
    return status == ST_OK ? append_version(transfer, current_version(transfer), &current, err)
                           : status;
}

/* A state that once arrived without its organization may be in use under that name, and must not
 * be left behind there. */
static enum status keep_earlier_name(struct transfer *transfer, struct error *err)
{
    const struct target *target = transfer->target;
    struct migration_item *item = transfer->item;
    json_auto_t *history = NULL;
    SCOPED(earlier) earlier = {0};
    struct name bare;

    if (name_parse(item->state->name, &bare, err) != ST_OK) {
        return ST_OK;
    }
    enum status status = target->history(target->self, &bare, &history, err);
    if (status == ST_REFUSED && (err->cause == CAUSE_NO_STATE || err->cause == CAUSE_FORBIDDEN)) {
        return ST_OK;
    }
    struct version newest = version_decode(json_array_get(history, 0));
    earlier_init(&earlier, history, transfer->reading.origin);
    if (earlier.newest.json != NULL && has_content(&newest)) {
        item->name = bare;
        migration_item_set_head(item, json_incref(json_array_get(history, 0)));
        strings_add(&item->notes, SPAN("it keeps the name under which it arrived before. For "
                                       "`cloud {}`, add --prefix ORGANIZATION"));
    }
    return status;
}

static enum status fetch_head(struct transfer *transfer, struct error *err)
{
    struct migration_item *item = transfer->item;
    json_t *head = NULL;
    enum status status = transfer->target->head(transfer->target->self, &item->name, &head, err);

    if (status != ST_OK) {
        return status;
    }
    migration_item_set_head(item, head);
    return head == NULL && item->got_organization ? keep_earlier_name(transfer, err) : ST_OK;
}

/* Starts from what the target has now, so it can follow a lost reply or another run's work. */
static enum status attempt_transfer(struct transfer *transfer, struct error *err)
{
    const struct target *target = transfer->target;
    struct migration_item *item = transfer->item;
    json_auto_t *history = NULL;
    SCOPED(earlier) earlier = {0};
    enum status status = from_target(transfer, fetch_head(transfer, err), err);

    if (status != ST_OK) {
        return status;
    }
    if (head_is_from_source(transfer) && is_up_to_date(transfer, &item->head.record)) {
        return ST_OK;
    }
    status =
        item->head.version == 0 ? ST_OK : target->history(target->self, &item->name, &history, err);
    if (status != ST_OK) {
        return from_target(transfer, status, err);
    }
    if (version_row_decode(json_array_get(history, 0)).version != transfer->head->version) {
        return from_target(transfer,
                           error_refuse(err, CAUSE_HEAD_MOVED, "it keeps changing here; try again"),
                           err);
    }
    earlier_init(&earlier, history, transfer->reading.origin);
    if (is_up_to_date(transfer, &earlier.newest) &&
        !(transfer->migration->force && transfer->migration->is_named)) {
        item->outcome = OUTCOME_MOVED_ON;
        return ST_OK;
    }
    return bring_new_versions(transfer, &earlier, err);
}

static enum status attempt_with_retries(struct transfer *transfer, struct error *err)
{
    struct backoff backoff = {0};
    int64_t seen = -1;
    enum status status = ST_OK;

    do {
        transfer->may_retry = false;
        status = attempt_transfer(transfer, err);
        if (transfer->head->version != seen) {
            seen = transfer->head->version;
            backoff =
                backoff_start(transfer->migration->clock,
                              transfer->head->record.importing ? HALF_IMPORTED_RETRY_MS : RETRY_MS);
        }
    } while (transfer->may_retry && !migration_is_stopped(transfer->migration) &&
             backoff_pause(&backoff));
    if (transfer->may_retry && status == ST_UNAVAILABLE && err->cause != CAUSE_BUSY) {
        transfer->migration->target_lost = true;
    }
    return status;
}

/* Without `expected`, the server's own check of the stored bytes has to do. */
static enum status read_back(const struct transfer *transfer, int64_t number,
                             const struct sha256 *expected, struct error *err)
{
    SCOPED(buf) bytes = {0};
    enum status status =
        transfer->target->read(transfer->target->self, &transfer->item->name, number, &bytes, err);

    if (status == ST_OK && expected != NULL &&
        !sha256_equals(sha256_of(buf_span(&bytes)), *expected)) {
        status = error_set(err, ST_DAMAGED,
                           "it differs from what was sent. Do not switch to this state; run "
                           "`tfledger verify`, and check any proxy on the way");
    }
    return status == ST_OK ? ST_OK : error_wrap(err, status, "read back version %" PRId64, number);
}

static enum status read_back_all(const struct transfer *transfer, struct error *err)
{
    enum status status = ST_OK;

    if (transfer->sent_version_count == 0 && has_content(&transfer->head->record)) {
        return read_back(transfer, transfer->head->version, NULL, err);
    }
    for (size_t i = 0; i < transfer->sent_version_count && status == ST_OK; i++) {
        status = read_back(transfer, transfer->sent_versions[i].number,
                           &transfer->sent_versions[i].digest, err);
    }
    return status;
}

enum status transfer_state(struct migration *migration, struct migration_item *item,
                           struct error *err)
{
    struct transfer transfer = {
        .reading = {.migration = migration, .item = item},
        .migration = migration,
        .target = migration->target,
        .item = item,
        .head = &item->head,
    };
    enum status status = reading_begin(&transfer.reading, err);

    if (status == ST_OK && transfer.reading.versions.count > 0) {
        status = attempt_with_retries(&transfer, err);
    }
    if (migration->mode != MIGRATION_WRITE) {
        item->announced = version_row_decode(item->replaced).version;
    }
    if (status == ST_OK && (migration->mode == MIGRATION_WRITE || item->brought == 0)) {
        status = read_back_all(&transfer, err);
    }
    reading_release(&transfer.reading);
    free(transfer.sent_versions);
    if (item->outcome == OUTCOME_PLANNED) {
        item->outcome = item->brought > 0 ? OUTCOME_IMPORTED : OUTCOME_UNCHANGED;
        item->outcome = item->head.version == 0 ? OUTCOME_EMPTY : item->outcome;
    }
    return status;
}
