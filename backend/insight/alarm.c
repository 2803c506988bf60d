#include "backend/insight/alarm.h"

#include <inttypes.h>
#include <sys/param.h>

#include "backend/ledger/records/version.h"
#include "base/text.h"

/* An adopted write is a client's work, and may be the wrong file. */
static bool may_be_accident(const struct operation *operation)
{
    enum kind kind = version_of(operation->last).kind;

    return !operation->under_way &&
           (kind == KIND_ADOPT || kind_table[kind].filter != FILTER_RECOVERIES);
}

/* -1 if the record does not tell. */
static int64_t count_resources(const struct entry *entry)
{
    struct version version = version_of(entry);

    return version.kind == KIND_DELETE ? 0 : version.content.resources;
}

struct loss loss_of(const struct operation *operation, const json_t *changes)
{
    int64_t had = count_resources(operation->before);
    int64_t has = count_resources(operation->last);
    int64_t before = operation->before->number;

    if (!may_be_accident(operation) || had < 0 || has < 0) {
        return (struct loss){0};
    }
    bool is_compared = changes != NULL && doc_number(changes, "since", before) == before;
    int64_t removed = is_compared ? doc_number(changes, "removed", 0) : 0;
    return (struct loss){MIN(MAX(removed, had - has), had), had};
}

bool loss_is_alarming(struct loss loss, int64_t count_min)
{
    return loss.removed > 0 && (loss.removed >= count_min || 2 * loss.removed >= loss.had);
}

static bool changes_lineage(const struct operation *operation)
{
    const char *old = version_of(operation->before).content.lineage;
    const char *new = version_of(operation->last).content.lineage;

    return span_of(old).len > 0 && span_of(new).len > 0 && !text_equals(old, new);
}

static json_t *alarm_new(const char *cause, const char *message, struct loss loss)
{
    json_t *alarm = json_pack("{ss ss}", "cause", cause, "message", message);

    if (loss.removed > 0) {
        doc_set_number(alarm, "dropped", loss.removed);
        doc_set_number(alarm, "resources_before", loss.had);
    }
    return alarm;
}

json_t *alarm_describe(const struct operation *operation, const json_t *changes)
{
    struct loss loss = loss_of(operation, changes);

    if (version_of(operation->last).kind == KIND_DELETE) {
        return alarm_new("deleted", "State deleted", loss);
    }
    if (may_be_accident(operation) && changes_lineage(operation)) {
        return alarm_new("lineage", "Overwritten by another lineage", loss);
    }
    if (!loss_is_alarming(loss, ALARM_COUNT_MIN)) {
        return NULL;
    }
    SCOPED_FREE char *message = loss.removed == loss.had && loss.had > 1
                                    ? mem_printf("All %" PRId64 " resources removed", loss.had)
                                    : mem_printf("%" PRId64 " of %" PRId64 " resource%s removed",
                                                 loss.removed, loss.had, loss.had == 1 ? "" : "s");
    return alarm_new("resources_dropped", message, loss);
}
