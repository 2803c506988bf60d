#include "backend/insight/operation_view.h"

#include "backend/insight/alarm.h"
#include "backend/insight/index/blame.h"

json_t *operation_describe(const struct operation *operation, const json_t *counted)
{
    json_t *view = json_object();
    json_t *alarm = alarm_describe(operation, json_object_get(counted, "changes"));

    doc_set_number(view, "first", operation->first);
    doc_set_number(view, "last", operation->last->number);
    doc_set_number(view, "before", operation->before->number);
    doc_copy_member(view, counted, "changes");
    doc_copy_member(view, counted, "gap");
    doc_copy_member(view, counted, "pending");
    if (operation->under_way) {
        doc_set_flag(view, "under_way", true);
    }
    if (alarm != NULL) {
        json_object_set_new(view, "alarm", alarm);
    }
    return view;
}

static const struct operation *operation_of_row(const struct operations *operations,
                                                const json_t *version)
{
    return operation_of(operations, doc_number(version, "version", 0));
}

/* The net change of an operation of one version is that version's own. */
void operations_add_to_versions(struct index *index, const struct name *name,
                                const struct operations *operations, json_t *versions)
{
    SCOPED_FREE json_t **counted = (json_t **)mem_alloc((operations->count + 1) * sizeof(json_t *));
    json_auto_t *longer = json_array();

    blame_add_counts(index, name, versions);
    for (size_t i = 0; i < json_array_size(versions); i++) {
        json_t *version = json_array_get(versions, i);
        const struct operation *operation = operation_of_row(operations, version);
        json_t **own = &counted[operation - operations->items];

        if (operation->first == operation->last->number) {
            *own = version;
        } else if (*own == NULL) {
            *own = json_object();
            doc_set_number(*own, "before", operation->before->number);
            doc_set_number(*own, "last", operation->last->number);
            json_array_append_new(longer, *own);
        }
    }
    blame_add_net_counts(index, name, longer);
    for (size_t i = 0; i < json_array_size(versions); i++) {
        json_t *version = json_array_get(versions, i);
        const struct operation *operation = operation_of_row(operations, version);

        json_object_set_new(version, "operation",
                            operation_describe(operation, counted[operation - operations->items]));
    }
}
