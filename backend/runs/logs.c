#include "backend/runs/logs.h"

#include <inttypes.h>
#include <string.h>

#include "base/parallel.h"
#include "base/text.h"
#include "base/units.h"

#define LOG_START "\x02"
#define LOG_END "\x03"
/* The clients drop the first three lines of an apply's log. */
#define APPLY_FILLER "\n\n\n"

enum {
    PULSES_PER_SILENCE = 4,
    BATCH_ENTRIES = 16,
    CLOCK_SKEW_MS = 10 * 60 * 1000,
};

struct job_key {
    char text[32];
};

static struct job_key job_key(int64_t number, enum run_phase phase)
{
    struct job_key key;

    snprintf(key.text, sizeof(key.text), "%" PRId64 "-%s", number, run_phase_name(phase));
    return key;
}

static struct job_key working_key(const json_t *run)
{
    return job_key(run_number(run), run_phase(run));
}

static struct log_mark mark_from(const json_t *object)
{
    return (struct log_mark){doc_number(object, "first", 0), doc_number(object, "last", 0),
                             doc_number(object, "kept", 0), doc_number(object, "received", 0),
                             doc_number(object, "heard_ms", 0)};
}

static json_t *mark_describe(const struct log_mark *mark)
{
    return json_pack("{sI sI sI sI sI}", "first", (json_int_t)mark->first, "last",
                     (json_int_t)mark->last, "kept", (json_int_t)mark->kept, "received",
                     (json_int_t)mark->received, "heard_ms", (json_int_t)mark->heard_ms);
}

static json_t *job_in(const json_t *record, struct job_key key)
{
    return json_object_get(json_object_get(record, "jobs"), key.text);
}

enum status logs_mark(const struct book *book, const json_t *run, struct log_mark *mark,
                      struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status =
        journal_head(book->runs->journals, run_logs_of(book->name).text, &head, err);

    *mark = mark_from(job_in(head.record, working_key(run)));
    return status;
}

void logs_close(json_t *job, const struct log_mark *mark)
{
    json_object_set_new(job, "log", mark_describe(mark));
}

struct log_mark logs_closed_mark(const json_t *job)
{
    return mark_from(json_object_get(job, "log"));
}

static bool is_later(const json_t *record, const void *self)
{
    return records_time_ms(record) > *(const int64_t *)self;
}

/* Leaves `found` as it is if damage is in the way. */
static enum status find_later(const struct book *book, struct range within, int64_t time_ms,
                              int64_t *found, struct error *err)
{
    struct journal_name journal = run_logs_of(book->name);
    struct record_search search = {journal.text, within.first, within.last, is_later, &time_ms};
    enum status status = records_search(book->runs, search, found, err);

    return status == ST_DAMAGED ? ST_OK : status;
}

/* A piece can land after its job's mark was closed, but only right behind an entry that was there
 * before the run ended. */
enum status logs_extent(const struct book *book, const json_t *run, struct range *extent,
                        struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status =
        journal_head(book->runs->journals, run_logs_of(book->name).text, &head, err);
    int64_t first = logs_closed_mark(run_job(run, PHASE_PLAN)).first;
    int64_t ended_ms = doc_number(run_own(run), "since_ms", 0);

    *extent = (struct range){first != 0 ? first : 1, head.number};
    if (status != ST_OK || head.number < extent->first || run_job(run, PHASE_PLAN) == NULL) {
        *extent = (struct range){0};
        return status;
    }
    if (first == 0) {
        status =
            find_later(book, *extent, records_time_ms(run) - CLOCK_SKEW_MS, &extent->first, err);
    }
    if (status == ST_OK) {
        status = find_later(book, *extent, ended_ms + CLOCK_SKEW_MS, &extent->last, err);
    }
    /* What the marks name is covered whatever the clocks say. */
    int64_t last =
        logs_closed_mark(run_job(run, run_job(run, PHASE_APPLY) != NULL ? PHASE_APPLY : PHASE_PLAN))
            .last;
    extent->last = last > extent->last ? last : extent->last;
    return status;
}

/* Without the two bytes that would end a client's reading early. */
static void add_kept(struct buf *out, struct span bytes, int64_t room, int64_t limit)
{
    if (room < 0) {
        return;
    }
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.data[i] == LOG_START[0] || bytes.data[i] == LOG_END[0]) {
            continue;
        }
        if ((int64_t)out->len == room) {
            buf_printf(out, "\n[The log is cut here, at %s (max_run_log_size). The run goes on.]\n",
                       units_size(limit).text);
            return;
        }
        buf_add_char(out, bytes.data[i]);
    }
}

static json_t *working_jobs(const struct book *book, const struct entry *head)
{
    json_t *jobs = json_object();

    for (size_t i = 0; i < json_array_size(book->open); i++) {
        const json_t *run = json_array_get(book->open, i);
        json_t *job = job_in(head->record, working_key(run));

        if (run_is_working(run) && job != NULL) {
            json_object_set(jobs, working_key(run).text, job);
        }
    }
    return jobs;
}

enum status logs_append(const struct book *book, const struct entry *head, const json_t *run,
                        int64_t offset, struct span bytes, int64_t *received, int64_t *piece,
                        struct error *err)
{
    const struct run_limits *limits = &book->runs->limits;
    struct log_mark mark = mark_from(job_in(head->record, working_key(run)));
    int64_t now_ms = runs_now_ms(book->runs);
    struct span fresh = offset > mark.received
                            ? SPAN("")
                            : span_slice(bytes, (size_t)(mark.received - offset), SIZE_MAX);
    bool is_cut = mark.kept > limits->log_bytes;
    SCOPED(buf) kept = {0};
    SCOPED(entry) appended = {0};

    add_kept(&kept, fresh, limits->log_bytes - mark.kept, limits->log_bytes);
    /* What is past the cut is not worth an entry. */
    mark.received = is_cut ? offset + (int64_t)bytes.len : mark.received + (int64_t)fresh.len;
    *received = mark.received;
    if ((is_cut || fresh.len == 0) &&
        llabs(now_ms - mark.heard_ms) < limits->silence_ms / PULSES_PER_SILENCE) {
        return ST_OK;
    }
    SCOPED_BODY *body = kept.len > 0 ? body_of_bytes(buf_span(&kept)) : NULL;
    json_auto_t *fields = json_pack(
        "{ss sI ss so}", "kind", body != NULL ? "log" : "pulse", "run", (json_int_t)run_number(run),
        "phase", run_phase_name(run_phase(run)), "jobs", working_jobs(book, head));

    mark.last = head->number + 1;
    mark.first = mark.first != 0 ? mark.first : mark.last;
    mark.kept += (int64_t)kept.len;
    mark.heard_ms = now_ms;
    *piece = body != NULL ? mark.last : 0;
    json_object_set_new(json_object_get(fields, "jobs"), working_key(run).text,
                        mark_describe(&mark));
    return journal_append(book->runs->journals, run_logs_of(book->name).text, head, fields, body,
                          &appended, err);
}

/* A log is an opening, what the agent sent, and a closing. This passes over them in turn. */
struct reading {
    struct runs *runs;
    const struct log_query *query;
    struct journal_name journal;
    int64_t skip; /* What is still before the query's offset. */
    size_t room;
    struct buf *out;
};

static void take(struct reading *reading, struct span bytes)
{
    struct span wanted = span_slice(bytes, (size_t)reading->skip, reading->room);

    reading->skip -= reading->skip < (int64_t)bytes.len ? reading->skip : (int64_t)bytes.len;
    reading->room -= wanted.len;
    buf_add(reading->out, wanted);
}

static int64_t kept_as_of(const json_t *record, const struct log_query *query)
{
    return mark_from(job_in(record, job_key(query->number, query->phase))).kept;
}

static bool passes_offset(const json_t *record, const void *self)
{
    const struct reading *reading = self;

    return kept_as_of(record, reading->query) > reading->skip;
}

struct batch {
    const struct reading *reading;
    int64_t first;
    struct body *bodies[BATCH_ENTRIES]; /* NULL for what is no piece of this log. */
    int64_t ends[BATCH_ENTRIES];
};

static void batch_release(struct batch *batch)
{
    for (size_t i = 0; i < BATCH_ENTRIES; i++) {
        body_free(batch->bodies[i]);
    }
}

static enum status read_piece(void *self, size_t index, struct error *err)
{
    struct batch *batch = self;
    const struct log_query *query = batch->reading->query;
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;
    enum status status =
        journal_read_whole(batch->reading->runs->journals, batch->reading->journal.text,
                           batch->first + (int64_t)index, &entry, &body, err);

    if (entry.record != NULL &&
        (doc_number(entry.record, "run", 0) != query->number ||
         !text_equals(doc_text(entry.record, "phase", NULL), run_phase_name(query->phase)))) {
        return ST_OK;
    }
    batch->bodies[index] = body != NULL ? body_share(body) : NULL;
    batch->ends[index] = kept_as_of(entry.record, query);
    return status;
}

static enum status take_pieces(struct reading *reading, const struct log_mark *mark,
                               struct error *err)
{
    struct record_search search = {reading->journal.text, mark->first, mark->last, passes_offset,
                                   reading};
    int64_t start = reading->skip;
    int64_t next = 0;

    if (start >= mark->kept) {
        reading->skip -= mark->kept;
        return ST_OK;
    }
    enum status status = records_search(reading->runs, search, &next, err);
    for (; status == ST_OK && next <= mark->last && reading->room > 0; next += BATCH_ENTRIES) {
        SCOPED(batch) batch = {reading, next, {0}, {0}};
        size_t count =
            mark->last - next < BATCH_ENTRIES ? (size_t)(mark->last - next + 1) : BATCH_ENTRIES;

        status = parallel_for(count, read_piece, &batch, err);
        for (size_t i = 0; status == ST_OK && i < count && reading->room > 0; i++) {
            SCOPED(buf) piece = {0};

            if (batch.bodies[i] != NULL) {
                body_add_to(batch.bodies[i], &piece);
                int64_t before = batch.ends[i] - (int64_t)piece.len;
                reading->skip = start > before ? start - before : 0;
                take(reading, buf_span(&piece));
            }
        }
    }
    return status;
}

/* A terminal sees nothing of a run but its logs. */
static void add_closing(const json_t *run, const struct log_query *query, struct buf *closing)
{
    const char *detail = doc_text(run, "detail", NULL);

    if (detail != NULL && !run_is_open(run) && run_phase(run) == query->phase) {
        buf_printf(closing, "\nThe run has ended as %s: %s\n", doc_text(run, "status", ""), detail);
    }
    buf_add_text(closing, query->framed ? LOG_END : "");
}

enum status runs_read_log(struct runs *runs, const struct log_query *query, struct buf *text,
                          bool *done, struct error *err)
{
    SCOPED(book) book = {0};
    SCOPED(buf) closing = {0};
    json_auto_t *run = NULL;
    enum status status = book_fetch(&book, runs, query->name, query->number, &run, err);

    if (status != ST_OK) {
        return status;
    }
    /* The run is read first, so no log ends before the run shows what follows. */
    bool is_over = run_phase_is_over(run, query->phase);
    struct log_mark mark = logs_closed_mark(run_job(run, query->phase));
    struct span opening = !query->framed               ? SPAN("")
                          : query->phase == PHASE_PLAN ? SPAN(LOG_START)
                                                       : SPAN(LOG_START APPLY_FILLER);
    struct reading reading = {runs,          query,        run_logs_of(query->name),
                              query->offset, query->limit, text};

    if (is_over) {
        add_closing(run, query, &closing);
    } else if (run_job(run, query->phase) != NULL) {
        status = logs_mark(&book, run, &mark, err);
    }
    take(&reading, opening);
    if (status == ST_OK) {
        status = take_pieces(&reading, &mark, err);
    }
    take(&reading, buf_span(&closing));
    *done = is_over && query->offset >= (int64_t)(opening.len + closing.len) + mark.kept -
                                            (int64_t)(query->limit - reading.room);
    return status;
}
