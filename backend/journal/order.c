#include "backend/journal/order.h"

#include <string.h>

#include "backend/journal/internal.h"
#include "base/text.h"

/* The members of a record that order a removal, or by which an order knows what it covers. */
#define ORDER_FIELDS(X)                                                                            \
    X(text, journal)                                                                               \
    X(kind, kind)                                                                                  \
    X(text_or_null, time)                                                                          \
    X(text_or_null, imported_at)                                                                   \
    X(text_or_null, covers_until)                                                                  \
    X(flag, after_unfinished)                                                                      \
    X(json, pins)                                                                                  \
    X(json, events)                                                                                \
    X(json, versions)                                                                              \
    X(number_or_zero, of_version)                                                                  \
    X(number_or_zero, refusal)                                                                     \
    X(json, entries)                                                                               \
    X(text_or_null, workspace)                                                                     \
    X(text_or_null, drop)                                                                          \
    X(number_or_zero, run)                                                                         \
    X(number_or_zero, configuration)                                                               \
    X(text_or_null, copy_of)                                                                       \
    X(number_or_none, last_order)                                                                  \
    X(flag, spent_at_end)
CODEC_DECLARE(order, ORDER_FIELDS)
CODEC_DEFINE(order, ORDER_FIELDS)

static char *journal_beside(const char *journal, const char *topic)
{
    const char *slash = strrchr(journal, '/');

    return mem_printf("%.*s/%s", slash == NULL ? 0 : (int)(slash - journal), journal, topic);
}

char *order_journal_for(const char *journal)
{
    if (journal_is_of_state(journal)) {
        return journal_beside(journal, "events");
    }
    if (journal_has_topic(journal, "runs,run-files,run-logs")) {
        return journal_beside(journal, "runs");
    }
    return text_list_has(WORKSPACES_JOURNAL "," ACCESS_JOURNAL, journal) ? mem_strdup(journal)
                                                                         : NULL;
}

static json_t *targets_in(const struct order *order, const char *topic, const json_t *ranges)
{
    SCOPED_FREE char *journal = journal_beside(order->journal, topic);

    return json_pack("{so?}", journal, json_deep_copy(ranges));
}

json_t *order_targets(const struct entry *order_entry)
{
    struct order order = order_decode(order_entry->record);
    json_auto_t *purged = json_array();

    switch (order.kind) {
    case KIND_PURGE:
        ranges_add(purged, order.refusal != 0 ? order.refusal : order.of_version);
        return targets_in(&order, order.refusal != 0 ? "events" : "versions", purged);
    case KIND_PRUNE:
        return targets_in(&order, "versions", order.versions);
    case KIND_CONTENT_MOVED: {
        json_t *targets = targets_in(&order, "versions", order.versions);

        json_object_update_new(targets, targets_in(&order, "events", order.events));
        return targets;
    }
    case KIND_WORKSPACE_PURGE:
        return targets_in(&order, "workspaces", order.entries);
    case KIND_ACCESS_PRUNE:
        return targets_in(&order, "access", order.entries);
    default:
        return text_equals(order.drop, DROP_UNUSED) ? targets_in(&order, "run-files", order.entries)
                                                    : json_object();
    }
}

const char *order_stamp(const struct entry *entry)
{
    struct order target = order_decode(entry->record);

    return target.imported_at != NULL ? target.imported_at : target.time != NULL ? target.time : "";
}

static bool came_after(const struct order *order, const struct entry *entry)
{
    const char *until = order->covers_until != NULL ? order->covers_until : order->time;

    return (order->pins != NULL || order->covers_until != NULL) && until != NULL &&
           entry_purge_note(entry) == NULL && strcmp(order_stamp(entry), until) > 0;
}

bool order_covers(const struct entry *order_entry, const struct entry *entry)
{
    struct order order = order_decode(order_entry->record);
    struct order target = order_decode(entry->record);
    SCOPED_FREE char *journal = order_journal_for(target.journal);
    bool of_run = order.run != 0 && order.run == target.run;

    if (!text_equals(order.journal, journal) || came_after(&order, entry) ||
        (order.kind == KIND_CONTENT_MOVED &&
         seal_decode(entry->seal).returned >= order_entry->number)) {
        return false;
    }
    if (text_equals(order.drop, DROP_ALL)) {
        return of_run ||
               (target.kind == KIND_UPLOAD && order.configuration == target.configuration);
    }
    if (text_equals(order.drop, DROP_SPENT)) {
        return of_run && target.spent_at_end;
    }
    if ((order.drop != NULL && target.kind != KIND_UPLOAD) ||
        (order.kind == KIND_WORKSPACE_PURGE && !text_equals(order.workspace, target.workspace))) {
        return false;
    }
    json_auto_t *targets = order_targets(order_entry);
    return ranges_contain(json_object_get(targets, target.journal), entry->number);
}

bool order_is_asked_for(const struct entry *order)
{
    return !text_equals(order_decode(order->record).drop, DROP_SPENT);
}

bool order_may_be_unfinished(const struct entry *entry)
{
    struct order record = order_decode(entry->record);

    return record.pins != NULL || record.drop != NULL || record.kind == KIND_WORKSPACE_PURGE ||
           record.kind == KIND_ACCESS_PRUNE;
}

bool entry_is_order(const struct entry *entry)
{
    enum kind kind = kind_of(entry->record);

    return order_may_be_unfinished(entry) || kind == KIND_PURGE || kind == KIND_PRUNE ||
           kind == KIND_CONTENT_MOVED;
}

/* A copy may have been renumbered by a release that does not know the member. */
int64_t entry_last_order_before(const struct entry *entry)
{
    struct order record = order_decode(entry->record);

    return record.copy_of == NULL && record.last_order >= 0 && record.last_order < entry->number
               ? record.last_order
               : entry->number - 1;
}

void order_stamp_event(const struct entry *head, json_t *fields)
{
    bool may_be_order = head->record == NULL || head->damage != NULL || entry_is_order(head);

    field_put_number(fields, "last_order",
                     may_be_order ? head->number : entry_last_order_before(head));
}

bool entry_follows_finished_orders(const struct entry *entry)
{
    struct order record = order_decode(entry->record);

    return record.pins != NULL ||
           (journal_has_topic(record.journal, "runs,access") && !record.after_unfinished);
}
