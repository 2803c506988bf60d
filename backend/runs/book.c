#include "backend/runs/book.h"

#include <inttypes.h>

void book_release(struct book *book)
{
    entry_release(&book->head);
    json_decref(book->open);
    book->open = NULL;
}

static json_t *index_of(const json_t *record, const char *part)
{
    return json_object_get(json_object_get(record, "index"), part);
}

static enum status read_run(const struct book *book, int64_t entry, json_t **run, struct error *err)
{
    json_auto_t *record = entry == book->head.number ? json_incref(book->head.record) : NULL;
    enum status status =
        record != NULL ? ST_OK
                       : records_read(book->runs, runs_of(book->name).text, entry, &record, err);

    if (status != ST_OK) {
        return status;
    }
    if (run_status(json_object_get(record, "state")) == STATUS_NONE) {
        return error_set(err, ST_DAMAGED,
                         "%s/%s holds no run that this release knows. Upgrade this node",
                         runs_of(book->name).text, entry_file(entry).text);
    }
    *run = json_deep_copy(json_object_get(record, "state"));
    return ST_OK;
}

static enum status read_open(struct book *book, struct error *err)
{
    const char *number = NULL;
    json_t *entry = NULL;

    json_decref(book->open);
    book->open = json_array();
    json_object_foreach (index_of(book->head.record, "open"), number, entry) {
        json_t *run = NULL;
        enum status status = read_run(book, json_integer_value(entry), &run, err);

        if (status != ST_OK) {
            return status;
        }
        json_array_append_new(book->open, run);
    }
    return ST_OK;
}

enum status book_read(struct book *book, struct runs *runs, const struct name *name,
                      struct error *err)
{
    book->runs = runs;
    book->name = name;

    enum status status = journal_head(runs->journals, runs_of(name).text, &book->head, err);
    if (status == ST_OK && book->head.number > 0 && book->head.record == NULL) {
        return error_set(err, ST_DAMAGED, "%s. Restore it from a backup", book->head.damage);
    }
    return status == ST_OK ? read_open(book, err) : status;
}

enum status book_confirm(const struct book *book, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(book->runs->journals, runs_of(book->name).text, &head, err);

    return status == ST_OK && head.number != book->head.number
               ? error_set(err, ST_EXISTS, "the runs of %s have moved on", book->name->text)
               : status;
}

int64_t book_count(const struct book *book)
{
    return json_integer_value(index_of(book->head.record, "count"));
}

static bool has_ended(const json_t *record, const void *self)
{
    int64_t number = *(const int64_t *)self;

    return json_integer_value(index_of(record, "count")) >= number &&
           json_object_get(index_of(record, "open"), number_key(number).text) == NULL;
}

enum status book_locate(const struct book *book, int64_t number, int64_t *entry, struct error *err)
{
    struct number_key key = number_key(number);
    struct journal_name journal = runs_of(book->name);

    *entry = doc_number(index_of(book->head.record, "open"), key.text,
                        doc_number(index_of(book->head.record, "ended"), key.text, 0));

    if (number < 1 || number > book_count(book)) {
        return error_refuse(err, CAUSE_NO_RUN,
                            "%s has no run %" PRId64 ". See its runs with: tfledger runs %s",
                            book->name->text, number, name_as_word(book->name).text);
    }
    struct record_search search = {journal.text, 1, book->head.number, has_ended, &number};
    return *entry != 0 ? ST_OK : records_search(book->runs, search, entry, err);
}

enum status book_find(const struct book *book, int64_t number, json_t **run, struct error *err)
{
    int64_t entry = 0;
    enum status status = book_locate(book, number, &entry, err);

    return status == ST_OK ? read_run(book, entry, run, err) : status;
}

enum status book_fetch(struct book *book, struct runs *runs, const struct name *name,
                       int64_t number, json_t **run, struct error *err)
{
    enum status status = book_read(book, runs, name, err);

    return status == ST_OK ? book_find(book, number, run, err) : status;
}

const json_t *book_turn(const struct book *book)
{
    const json_t *first = NULL;

    for (size_t i = 0; i < json_array_size(book->open); i++) {
        const json_t *run = json_array_get(book->open, i);

        if (run_needs_lock(run) && (first == NULL || doc_number(run_own(run), "place", 0) <
                                                         doc_number(run_own(first), "place", 0))) {
            first = run;
        }
    }
    return first;
}

int64_t book_applied_configuration(const struct book *book)
{
    return json_integer_value(index_of(book->head.record, "applied_configuration"));
}

int64_t book_next_entry(const struct book *book)
{
    return book->head.number + 1;
}

/* Not one that was only started as an apply: it may have been discarded for what it would do. */
static bool is_applied(const json_t *run)
{
    return run_status(run) == STATUS_APPLYING ||
           (run_status(run) == STATUS_FINISHED && run_is(run, RUN_APPLY));
}

static json_t *index_after(const struct book *book, const json_t *run)
{
    json_t *index = book->head.number > 0
                        ? json_deep_copy(json_object_get(book->head.record, "index"))
                        : json_pack("{s{} s{}}", "open", "ended");
    json_t *open = json_object_get(index, "open");
    json_t *ended = json_object_get(index, "ended");
    struct number_key key = number_key(run_number(run));

    if (run == NULL) {
        return index;
    }
    if (run_number(run) > book_count(book)) {
        doc_set_number(index, "count", run_number(run));
    }
    if (json_object_get(open, key.text) != NULL && is_applied(run)) {
        doc_set_number(index, "applied_configuration",
                       doc_number(run_own(run), "configuration", 0));
    }
    doc_set_number(run_is_open(run) ? open : ended, key.text, book_next_entry(book));
    if (!run_is_open(run)) {
        json_object_del(open, key.text);
    }
    if (json_object_size(ended) > RUNS_PAGE_ROWS) {
        json_object_del(ended, json_object_iter_key(json_object_iter(ended)));
    }
    return index;
}

void book_complete_record(const struct book *book, json_t *fields, json_t *run)
{
    if (run != NULL) {
        doc_set_number(fields, "run", run_number(run));
        doc_copy_member(fields, run, "status");
        json_object_set(fields, "state", run);
    }
    json_object_set_new(fields, "index", index_after(book, run));
}

enum status book_write(struct book *book, json_t *fields, json_t *run, const struct body *body,
                       struct error *err)
{
    json_auto_t *record = fields;
    SCOPED(entry) appended = {0};

    book_complete_record(book, record, run);

    enum status status = journal_append(book->runs->journals, runs_of(book->name).text, &book->head,
                                        record, body, &appended, err);
    if (status != ST_OK) {
        return status;
    }
    entry_move(&book->head, &appended);
    for (size_t i = 0; i < json_array_size(book->open); i++) {
        if (run_number(json_array_get(book->open, i)) == run_number(run)) {
            (void)(run_is_open(run) ? json_array_set_new(book->open, i, json_deep_copy(run))
                                    : json_array_remove(book->open, i));
            return ST_OK;
        }
    }
    if (run_is_open(run)) {
        json_array_append_new(book->open, json_deep_copy(run));
    }
    return ST_OK;
}
