/* Brings the summary of the store up to date, as far as a query or the thread needs it. */
#include "backend/insight/index/catalog.h"
#include "backend/insight/index/snapshot.h"
#include "backend/ledger/records/version.h"
#include "base/text.h"

enum outcome {
    OUTCOME_FAILED,
    OUTCOME_DEFERRED, /* To a pass that takes one state at a time, so each has all the memory. */
    OUTCOME_DONE,
};

struct round {
    const struct effort *effort;
    const struct coverage *coverage;
    struct strings journals;
    struct strings states;
    enum outcome *outcomes;
    bool is_parallel;
};

static void round_release(struct round *round)
{
    strings_release(&round->journals);
    strings_release(&round->states);
    free(round->outcomes);
}

static int64_t content_size(struct indexed_head head)
{
    SCOPED(entry) entry = {0};

    heads_make_entry(head, &entry);
    return version_of(&entry).content.size;
}

/* `version` may have the head's content already. ST_EXISTS: the state is deferred. */
static enum status refresh_catalog(const struct round *round, struct indexed_head head,
                                   struct scanned_version *version, struct error *err)
{
    const struct effort *effort = round->effort;
    int64_t size = content_size(head);
    struct name state;
    enum status status = name_parse(head.state, &state, err);

    if (status != ST_OK || effort_passes_over(effort, size)) {
        return status;
    }
    if (version->number != head.number) {
        if (round->is_parallel && size >= LARGE_STATE_BYTES) {
            return ST_EXISTS;
        }
        scanned_version_release(version);
        status = scanned_version_read(effort, &state, head.number, version, err);
    }
    if (status == ST_OK && round->is_parallel &&
        (text_equals(version->gap, cause_name(CAUSE_TOO_LARGE)) ||
         inventory_rows_bytes(&version->inventory) >= LARGE_STATE_BYTES)) {
        return ST_EXISTS;
    }
    return status == ST_OK ? catalog_put(effort->index, head, &state, version, err) : status;
}

/* Damage may have been mended since. */
static bool needs_catalog(const struct effort *effort, struct indexed_head head)
{
    struct db *db = effort->index->db;
    struct error ignored;

    if (head.catalogued < head.number || effort->unasked) {
        return head.catalogued < head.number;
    }
    db_begin(db);
    bool is_damaged = db_number(db, "SELECT 1 FROM catalog WHERE state = ? AND gap = 'damaged'",
                                DB_TEXT(head.state));
    db_end(db, &ignored);
    return is_damaged;
}

static enum status refresh_journal(const struct round *round, const char *journal,
                                   struct error *err)
{
    const struct effort *effort = round->effort;
    unsigned needs = round->coverage->needs;
    SCOPED(scanned_version) version = {0};
    json_auto_t *row = NULL;
    enum status status = heads_read(effort->index, journal, &row, err);
    struct indexed_head head = indexed_head_decode(row);
    bool takes_content = (needs & NEEDS_CATALOG) != 0 && head.of_versions;

    if (status == ST_OK && (head.marks > head.handled || head.damaged || head.rewound)) {
        bool seems_small =
            head.number > 0 ? content_size(head) < LARGE_STATE_BYTES : !effort->unasked;

        status = heads_refresh(effort, head, takes_content && seems_small ? &version : NULL, err);
        status = status == ST_OK ? heads_read(effort->index, journal, &row, err) : status;
        head = indexed_head_decode(row);
    }
    if (status == ST_OK && (needs & NEEDS_RECORDS) != 0) {
        status = records_catch_up(effort, head, err);
    }
    if (status != ST_OK || !takes_content) {
        return status;
    }
    if (head.rewound) {
        return effort->unasked ? ST_OK : error_set(err, ST_FAILED, "%s is rewound", head.state);
    }
    return needs_catalog(effort, head) ? refresh_catalog(round, head, &version, err) : ST_OK;
}

/* With `left`, one state's failure does not keep the others from being refreshed. */
static enum status refresh_in_round(void *self, size_t place, struct error *err)
{
    struct round *round = self;
    enum status status = effort_is_over(round->effort)
                             ? error_set(err, ST_UNAVAILABLE, "the node is stopping")
                             : refresh_journal(round, round->journals.items[place], err);

    round->outcomes[place] = status == ST_OK       ? OUTCOME_DONE
                             : status == ST_EXISTS ? OUTCOME_DEFERRED
                                                   : OUTCOME_FAILED;
    /* The thread does not try every journal on a store that is down. */
    bool ends_round =
        round->coverage->left == NULL || (round->effort->unasked && status == ST_UNAVAILABLE);
    return round->outcomes[place] == OUTCOME_FAILED && ends_round ? status : ST_OK;
}

static bool add_if_covered(void *self, const struct db_value *columns, size_t count)
{
    struct round *round = self;
    const struct coverage *coverage = round->coverage;

    (void)count;
    if (coverage->covers == NULL ||
        coverage->covers(coverage->self, columns[0].text, columns[1].text)) {
        strings_add(&round->journals, span_of(columns[0].text));
        strings_add(&round->states, span_of(columns[1].text));
    }
    return true;
}

/* Only a query looks again at what is damaged or rewound, so that an idle node makes no requests.
 * The thread goes in the other direction, so that the two share the work. */
static enum status find_work(struct round *round, struct error *err)
{
    struct db *db = round->effort->index->db;
    unsigned needs = round->coverage->needs;

    db_begin(db);
    db_each(db, add_if_covered, round,
            "SELECT journal, state FROM heads WHERE journal IN ("
            " SELECT journal FROM heads INDEXED BY marked WHERE marks > handled"
            " UNION SELECT journal FROM heads INDEXED BY unsound WHERE (damaged OR rewound) AND ?1"
            " UNION SELECT journal FROM heads INDEXED BY uncatalogued"
            "  WHERE of_versions AND catalogued < number AND ?2 AND (?1 OR NOT rewound)"
            " UNION SELECT journal FROM catalog INDEXED BY catalog_gaps"
            "  WHERE gap IS NOT NULL AND gap = 'damaged' AND ?1 AND ?2"
            " UNION SELECT journal FROM heads INDEXED BY uncopied WHERE copied < number AND ?3"
            " UNION SELECT journal FROM records INDEXED BY damaged"
            "  WHERE damage IS NOT NULL AND ?1 AND ?3)"
            " ORDER BY iif(?1, journal, NULL), journal DESC",
            DB_NUMBER(!round->effort->unasked), DB_NUMBER((needs & NEEDS_CATALOG) != 0),
            DB_NUMBER((needs & NEEDS_RECORDS) != 0));
    return db_end(db, err);
}

static enum status refuse_too_far_behind(struct error *err)
{
    return error_refuse(err, CAUSE_TOO_LARGE, "the index is too far behind");
}

static enum status refresh_covered(const struct effort *effort, const struct coverage *coverage,
                                   struct error *err)
{
    SCOPED(round) round = {.effort = effort, .coverage = coverage};
    enum status status = find_work(&round, err);
    size_t count = round.journals.count;

    if (status != ST_OK || (coverage->journals_max > 0 && count > coverage->journals_max)) {
        return status != ST_OK ? status : refuse_too_far_behind(err);
    }
    round.outcomes = mem_alloc((count + 1) * sizeof(*round.outcomes));
    round.is_parallel = count > 1;
    status = effort_in_parallel(count, refresh_in_round, &round, err);
    round.is_parallel = false;
    for (size_t i = 0; status == ST_OK && i < count; i++) {
        if (round.outcomes[i] == OUTCOME_DEFERRED) {
            status = refresh_in_round(&round, i, err);
        }
        if (round.outcomes[i] != OUTCOME_DONE && coverage->left != NULL) {
            json_object_set_new(coverage->left, round.states.items[i], json_null());
        }
    }
    return status;
}

static bool is_of_workspaces(const void *self, const char *journal, const char *state)
{
    (void)self, (void)state;
    return text_equals(journal, WORKSPACES_JOURNAL);
}

/* The variables come first, since they say what the catalog must leave out. */
static enum status refresh_marked(const struct effort *effort, const struct coverage *coverage,
                                  struct error *err)
{
    enum status status = ST_OK;

    if ((coverage->needs & NEEDS_CATALOG) != 0) {
        struct effort untimed = *effort;

        untimed.deadline_ms = INT64_MAX;
        status = refresh_covered(&untimed, &(struct coverage){.covers = is_of_workspaces}, err);
        status = status == ST_OK ? catalog_follow_variables(effort->index, err) : status;
    }
    json_object_clear(coverage->left);
    return status == ST_OK ? refresh_covered(effort, coverage, err) : status;
}

/* The three things that a query starts with. They overlap, so it waits for the store only once. */
enum opening_step {
    STEP_FOLLOW_FEED,
    STEP_READ_NOTICE,
    STEP_CONFIRM_NEWEST,
    STEP_COUNT
};

struct opening {
    const struct effort *effort;
    const struct coverage *coverage;
    /* From before the steps. A later one may have passed a notice whose sweep another thread has
     * not finished. */
    const json_t *progress;
    bool is_blind;
    bool has_refreshed;
    bool needs_sweep;
    bool has_lost_newest;
};

static enum status read_unlisted(struct index *index, unsigned *parts, struct error *err)
{
    json_auto_t *row = NULL;
    enum status status = following_read(index, &row, err);

    *parts = row != NULL ? (unsigned)following_decode(row).unlisted : ALL_PARTS;
    return status;
}

static enum status follow_feed(struct opening *opening, struct error *err)
{
    struct index *index = opening->effort->index;
    unsigned unlisted = 0;
    enum status status = following_follow(index, FEED_RELAXED, &opening->is_blind, err);

    if (status != ST_OK || (status = read_unlisted(index, &unlisted, err)) != ST_OK) {
        return status;
    }
    opening->is_blind |= opening->coverage->sweeps;
    /* The thread waits for the feed to come back. It then says which sweep is due. */
    opening->has_refreshed = unlisted == 0 && (!opening->is_blind || opening->effort->unasked);
    return opening->has_refreshed ? refresh_marked(opening->effort, opening->coverage, err) : ST_OK;
}

static enum status take_opening_step(void *self, size_t step, struct error *err)
{
    struct opening *opening = self;

    if (step == STEP_READ_NOTICE) {
        opening->needs_sweep = following_needs_sweep(opening->effort->index, opening->progress);
        return ST_OK;
    }
    return step == STEP_FOLLOW_FEED
               ? follow_feed(opening, err)
               : heads_confirm_newest(opening->effort, &opening->has_lost_newest, err);
}

static enum status sweep_and_refresh(const struct opening *opening, struct error *err)
{
    const struct effort *effort = opening->effort;
    const struct coverage *coverage = opening->coverage;
    unsigned parts = ALL_PARTS;
    enum status status = opening->is_blind ? ST_OK : read_unlisted(effort->index, &parts, err);

    if (status == ST_OK && parts != 0 && effort->may_not_sweep) {
        return ST_OK;
    }
    if (status == ST_OK && parts != 0) {
        status = coverage->journals_max > 0 ? refuse_too_far_behind(err)
                                            : following_sweep(effort, parts, coverage->prefix, err);
    }
    return status == ST_OK ? refresh_marked(effort, coverage, err) : status;
}

enum status index_catch_up(const struct effort *effort, const struct coverage *coverage,
                           struct error *err)
{
    struct index *index = effort->index;
    struct opening opening = {.effort = effort, .coverage = coverage};
    /* Without a feed, sweeping a few states costs less than loading all. */
    bool wants_snapshot =
        ledger_options_of(index->ledger)->locks != NULL || name_prefix(coverage->prefix).len == 0;
    json_auto_t *progress = NULL;
    enum status status = snapshot_load_once(effort, wants_snapshot, err);

    if (status == ST_OK && (status = following_read(index, &progress, err)) == ST_OK) {
        size_t steps = effort->unasked            ? 1
                       : coverage->confirms_heads ? STEP_CONFIRM_NEWEST
                                                  : STEP_COUNT;

        opening.progress = progress;
        status = parallel_for(steps, take_opening_step, &opening, err);
    }
    if (status == ST_OK && opening.has_lost_newest) {
        status = following_demand_sweep(index, err);
    }
    if (status == ST_OK && opening.needs_sweep && !opening.is_blind) {
        /* The notice that the node remembers is out of date if the step could not read it. */
        status = following_follow(index, FEED_EXACT, &opening.is_blind, err);
    }
    if (status != ST_OK ||
        (opening.has_refreshed && !opening.has_lost_newest && !opening.needs_sweep)) {
        return status;
    }
    return sweep_and_refresh(&opening, err);
}
