#include "backend/runs/queue.h"

enum {
    LISTED_MAX = 2000, /* Their names must fit into one record. */
    RECENT_MAX = 50,
    FRESH_MS = 60 * 1000,
    /* Far longer than it takes to start a run once its workspace is enlisted. */
    LISTED_MS = 10 * 60 * 1000,
    QUIET_MS = 15 * 1000,
};

void bells_release(struct bells *bells)
{
    free(bells->items);
    *bells = (struct bells){0};
}

struct change {
    const struct name *name;
    int64_t now_ms;
    int64_t entry; /* The number that it will have. */
    const struct bell *bell;
    json_t *listed;
    json_t *recent;
};

/* Returns whether it changed anything. */
typedef bool queue_editor(const struct change *change);

static json_t *copy_part(const struct entry *head, const char *part)
{
    const json_t *found = json_object_get(head->record, part);

    return json_is_object(found) ? json_deep_copy(found) : json_object();
}

static enum status edit(struct runs *runs, enum kind kind, queue_editor *editor,
                        struct change change, struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(entry) head = {0};
        SCOPED(entry) appended = {0};
        json_auto_t *fields = record_new(kind, &server_actor, NULL);

        status = journal_head(runs->journals, RUN_QUEUE_JOURNAL, &head, err);
        change.now_ms = runs_now_ms(runs);
        change.entry = head.number + 1;
        json_object_set_new(fields, "listed", change.listed = copy_part(&head, "listed"));
        json_object_set_new(fields, "recent", change.recent = copy_part(&head, "recent"));
        if (status != ST_OK || !editor(&change)) {
            break;
        }
        if (json_object_size(change.listed) > LISTED_MAX) {
            return error_refuse(err, CAUSE_RUN_CONFLICT,
                                "%d workspaces have open runs, which is the limit. Wait, or "
                                "discard some",
                                LISTED_MAX);
        }
        status =
            journal_append(runs->journals, RUN_QUEUE_JOURNAL, &head, fields, NULL, &appended, err);
    }
    return status;
}

static bool ring(const struct change *change)
{
    json_object_del(change->recent, change->name->text);
    json_object_set_new(change->listed, change->name->text,
                        json_pack("{sI sI}", "ring", (json_int_t)change->entry, "rung_ms",
                                  (json_int_t)change->now_ms));
    return true;
}

static bool enlist(const struct change *change)
{
    int64_t rung_ms = doc_number(json_object_get(change->listed, change->name->text), "rung_ms", 0);

    return change->now_ms - rung_ms >= FRESH_MS && ring(change);
}

static bool dismiss(const struct change *change)
{
    const char *name = change->name->text;

    if (doc_number(json_object_get(change->listed, name), "ring", 0) != change->bell->ring) {
        return false;
    }
    json_object_del(change->listed, name);
    doc_set_number(change->recent, name, change->now_ms);
    if (json_object_size(change->recent) > RECENT_MAX) {
        json_object_del(change->recent, json_object_iter_key(json_object_iter(change->recent)));
    }
    return true;
}

enum status queue_enlist(struct runs *runs, const struct name *name, struct error *err)
{
    return edit(runs, KIND_ENQUEUE, enlist, (struct change){.name = name}, err);
}

bool queue_ring(struct runs *runs, const struct name *name)
{
    struct error ignored;

    return edit(runs, KIND_ENQUEUE, ring, (struct change){.name = name}, &ignored) == ST_OK;
}

enum status queue_dismiss(struct runs *runs, const struct bell *bell, struct error *err)
{
    return runs_now_ms(runs) - bell->rung_ms < LISTED_MS
               ? ST_OK
               : edit(runs, KIND_DEQUEUE, dismiss, (struct change){&bell->name, .bell = bell}, err);
}

enum status queue_read(struct runs *runs, struct bells *bells, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(runs->journals, RUN_QUEUE_JOURNAL, &head, err);
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (json_object_get(head.record, "listed"), name, value) {
        struct bell bell = {.ring = doc_number(value, "ring", 0),
                            .rung_ms = doc_number(value, "rung_ms", 0)};
        struct error ignored;

        if (name_parse(name, &bell.name, &ignored) == ST_OK) {
            bells->items = mem_grow(bells->items, bells->count, sizeof(bell));
            bells->items[bells->count++] = bell;
        }
    }
    return status;
}

enum status runs_list_workspaces(struct runs *runs, struct strings *names, struct error *err)
{
    static const char *const parts[] = {"listed", "recent"};
    SCOPED(entry) head = {0};
    enum status status = journal_head(runs->journals, RUN_QUEUE_JOURNAL, &head, err);

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *name = NULL;
        json_t *value = NULL;

        json_object_foreach (json_object_get(head.record, parts[i]), name, value) {
            strings_add(names, span_of(name));
        }
    }
    return status;
}

void queue_note_quiet(struct runs *runs, const char *looker, const struct bell *bell)
{
    runs_note(runs, (struct note_key){looker, &bell->name, 0},
              (struct note){bell->ring, clock_steady_ms(runs->clock), 0});
}

bool queue_is_quiet(struct runs *runs, const char *looker, const struct bell *bell)
{
    struct note note;

    return runs_recall(runs, (struct note_key){looker, &bell->name, 0}, &note) &&
           note.mark == bell->ring && clock_steady_ms(runs->clock) - note.steady_ms < QUIET_MS;
}
