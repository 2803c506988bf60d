#include "tests/torture/checker.h"

enum {
    REPORTED_PER_RULE = 5
};

/* Copies of some of the events, sorted by `key`. */
struct index {
    struct event *events;
    size_t count;
    int64_t (*key)(const struct event *event);
};

struct slice {
    const struct event *first;
    const struct event *end;
};

/* States are independent, so each is checked alone. */
struct check {
    struct index jobs;
    struct index versions;
    struct index sightings; /* Each one's `version` is raised to the highest seen until then. */
    struct index rewinds;
    struct breaches *breaches;
};

static int64_t job_of(const struct event *event)
{
    return event->job;
}

static int64_t version_of(const struct event *event)
{
    return event->version;
}

static int64_t end_of(const struct event *event)
{
    return event->end_us;
}

static int64_t state_of(const struct event *event)
{
    return event->state;
}

static bool is_rewind(const struct event *event)
{
    return event->kind == EVENT_STORE_REWOUND;
}

static bool is_of_a_state(const struct event *event)
{
    return event->kind < EVENT_FIRST_FAULT || is_rewind(event);
}

static bool is_version(const struct event *event)
{
    return event->kind == EVENT_VERSION;
}

static bool is_success(const struct event *event)
{
    return event->kind <= EVENT_LAST_REQUEST && event->status == 200;
}

static int compare(const void *a, const void *b, void *self)
{
    const struct index *index = self;

    return (index->key(a) > index->key(b)) - (index->key(a) < index->key(b));
}

static struct index index_of(struct slice all, bool (*wanted)(const struct event *event),
                             int64_t (*key)(const struct event *event))
{
    size_t room = (size_t)(all.end - all.first) + 1;
    struct index index = {mem_alloc(room * sizeof(struct event)), 0, key};

    for (const struct event *event = all.first; event < all.end; event++) {
        if (wanted(event)) {
            index.events[index.count++] = *event;
        }
    }
    qsort_r(index.events, index.count, sizeof(struct event), compare, &index);
    return index;
}

static size_t count_below(const struct index *index, int64_t key)
{
    size_t low = 0;

    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (index->key(&index->events[middle]) < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static struct slice with_key(const struct index *index, int64_t key)
{
    return (struct slice){index->events + count_below(index, key),
                          index->events + count_below(index, key + 1)};
}

/* NULL if the final history lacks it. */
static const struct event *find_version(const struct check *check, int64_t number)
{
    struct slice found = with_key(&check->versions, number);

    return found.first < found.end ? found.first : NULL;
}

/* The highest version that any client had been told of. */
static int64_t seen_before(const struct check *check, int64_t time_us)
{
    size_t count = count_below(&check->sightings, time_us);

    return count == 0 ? 0 : check->sightings.events[count - 1].version;
}

static void breach(struct check *check, enum rule rule, const struct event *event, const char *what)
{
    struct breaches *breaches = check->breaches;

    breaches->total++;
    if (breaches->counts[rule]++ < REPORTED_PER_RULE) {
        buf_printf(&breaches->report, "%s: ", what);
        event_format(event, &breaches->report);
        buf_add_char(&breaches->report, '\n');
    }
}

static bool is_refusal(int64_t status)
{
    return status == 409 || status == 410 || status == 412 || status == 423 || status == 428;
}

/* The first rewind that had not ended when the request began, if the two overlap. */
static const struct event *rewind_during(const struct check *check, const struct event *request)
{
    size_t ended = count_below(&check->rewinds, request->start_us);
    const struct event *rewind = &check->rewinds.events[ended];

    return ended < check->rewinds.count && rewind->start_us <= request->end_us ? rewind : NULL;
}

/* A later version than the lost one can be served: a write that was under way may land after the
 * cut, which leaves a hole in the history but its head in place. */
static void check_rewound(struct check *check, const struct event *request)
{
    const struct event *rewind = rewind_during(check, request);

    if (rewind != NULL && rewind->start_us <= request->start_us &&
        request->end_us <= rewind->end_us && request->status == 200 && request->version != 0 &&
        request->version <= rewind->version) {
        breach(check, RULE_REWINDS_REFUSED, request, "a rewound state was served or written");
    }
}

static void check_status(struct check *check, const struct event *request)
{
    int64_t status = request->status;

    /* A rewind removes its objects and puts them back one at a time, and a request can meet such a
     * hole as damage. */
    if (status == 500 && rewind_during(check, request) != NULL) {
        return;
    }
    if (status == 404) {
        if (request->kind != EVENT_READ || seen_before(check, request->start_us) > 0) {
            breach(check, RULE_NO_FALSE_ABSENCE, request, "a fault was a 404");
        }
    } else if (status != 0 && status != 200 && status != 503 &&
               (request->kind == EVENT_READ || !is_refusal(status))) {
        breach(check, RULE_KNOWN_ANSWERS, request, "no fault explains this status");
    }
}

static void check_read(struct check *check, const struct event *read)
{
    const struct event *version = find_version(check, read->version);

    if (read->bytes == 0) {
        breach(check, RULE_NO_FALSE_ABSENCE, read, "a fault was an empty 200");
    } else if (read->version < seen_before(check, read->start_us)) {
        breach(check, RULE_FRESH_READS, read, "a read went back in time");
    } else if (version == NULL || version->bytes != read->bytes) {
        breach(check, RULE_FRESH_READS, read, "a read gave what the history does not hold");
    }
}

/* Whether `version` is what `request` asked for. */
static bool asks_for(const struct event *request, const struct event *version)
{
    if (request->job != version->job) {
        return false;
    }
    return version->source == 0
               ? request->kind == EVENT_WRITE && request->bytes == version->bytes
               : request->kind == EVENT_ROLLBACK && request->source == version->source;
}

static void check_acknowledged(struct check *check, const struct event *change)
{
    const struct event *version = find_version(check, change->version);

    if (version == NULL || !asks_for(change, version)) {
        breach(check, RULE_WRITTEN_ONCE, change, "an acknowledged write is lost");
    }
}

static void check_kept(struct check *check, const struct event *write)
{
    struct slice job = with_key(&check->jobs, write->job);

    for (const struct event *kept = job.first; kept < job.end; kept++) {
        if (kept->kind == EVENT_KEPT && kept->refusal == write->refusal &&
            kept->bytes == write->bytes) {
            return;
        }
    }
    breach(check, RULE_REFUSALS_KEPT, write, "a refused write was not kept");
}

static void check_request(struct check *check, const struct event *request)
{
    check_status(check, request);
    check_rewound(check, request);
    if (request->status == 200 && request->kind == EVENT_READ) {
        check_read(check, request);
    }
    if (request->status == 200 &&
        (request->kind == EVENT_WRITE || request->kind == EVENT_ROLLBACK)) {
        check_acknowledged(check, request);
    }
    if (request->kind == EVENT_WRITE && (is_refusal(request->status) || request->refusal != 0)) {
        check_kept(check, request);
    }
}

/* Each version was asked for, once, and not after a client had seen that far. */
static void check_origin(struct check *check, const struct event *version)
{
    struct slice job = with_key(&check->jobs, version->job);
    const struct event *source = find_version(check, version->source);
    int64_t asked_us = INT64_MAX;

    for (const struct event *other = job.first; other < job.end; other++) {
        if (asks_for(other, version) && other->start_us < asked_us) {
            asked_us = other->start_us;
        }
        if (is_version(other) && other->version < version->version &&
            other->work == version->work) {
            breach(check, RULE_WRITTEN_ONCE, version, "a write is there twice");
        }
    }
    if (asked_us == INT64_MAX) {
        breach(check, RULE_WRITTEN_ONCE, version, "nobody wrote this version");
    } else if (seen_before(check, asked_us) >= version->version) {
        breach(check, RULE_IN_ORDER, version, "a write comes before one that preceded it");
    }
    if (version->source != 0 && (source == NULL || source->work != version->work)) {
        breach(check, RULE_WRITTEN_ONCE, version, "a rollback restored other content");
    }
}

/* A job knows the version that it read, and its own writes. */
static void check_succession(struct check *check, const struct event *version)
{
    struct slice job = with_key(&check->jobs, version->job);
    const struct event *replaced = find_version(check, version->version - 1);
    bool known = replaced == NULL || replaced->job == version->job;
    bool locked = version->source != 0;

    for (const struct event *other = job.first; other < job.end; other++) {
        known |= is_success(other) && other->kind == EVENT_READ &&
                 other->version == version->version - 1;
        locked |= is_success(other) && other->kind == EVENT_LOCK;
    }
    if (!known) {
        breach(check, RULE_NO_UNREAD_WORK, version, "a write replaced work that it had not read");
    }
    if (!locked) {
        breach(check, RULE_NO_UNREAD_WORK, version, "a write without a lock was accepted");
    }
    if (replaced != NULL && replaced->serial >= version->serial) {
        breach(check, RULE_IN_ORDER, version, "the serial did not rise");
    }
}

static void check_state(struct slice events, struct breaches *breaches)
{
    struct check check = {
        index_of(events, is_of_a_state, job_of), index_of(events, is_version, version_of),
        index_of(events, is_success, end_of), index_of(events, is_rewind, end_of), breaches};
    int64_t highest = 0;
    int64_t previous = 0;

    for (size_t i = 0; i < check.sightings.count; i++) {
        struct event *sighting = &check.sightings.events[i];

        highest = sighting->version > highest ? sighting->version : highest;
        sighting->version = highest;
    }
    for (const struct event *event = events.first; event < events.end; event++) {
        if (event->kind <= EVENT_LAST_REQUEST) {
            check_request(&check, event);
        }
    }
    for (size_t i = 0; i < check.versions.count; i++) {
        const struct event *version = &check.versions.events[i];

        if (version->version != previous + 1) {
            breach(&check, RULE_NO_GAPS, version, "the versions have a gap or a fork");
        }
        previous = version->version;
        check_origin(&check, version);
        check_succession(&check, version);
    }
    free(check.jobs.events);
    free(check.versions.events);
    free(check.sightings.events);
    free(check.rewinds.events);
}

void breaches_release(struct breaches *breaches)
{
    buf_release(&breaches->report);
}

void checker_run(const struct history *history, struct breaches *breaches)
{
    if (history->count == 0) {
        return;
    }
    struct slice all = {history->events, history->events + history->count};
    struct index states = index_of(all, is_of_a_state, state_of);

    for (const struct event *next = states.events; next < states.events + states.count;) {
        struct slice state = with_key(&states, next->state);

        check_state(state, breaches);
        next = state.end;
    }
    free(states.events);
}
