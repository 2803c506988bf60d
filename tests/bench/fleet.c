/* Nodes with a key file, on a store of many states that is 20 ms away. */
#include <err.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/bench/measures.h"
#include "tests/support/fleet.h"
#include "tests/support/launch.h"
#include "tests/support/scratch.h"

#define PREFIX "fleet"

enum {
    USUAL_STATES = 10000,
    REFUSALS = 500,
    ROUNDS = 25,
    /* In its sixth minute a node lists the states for its slow sweep, which then lasts for days. */
    SETTLE_S = 360,
    IDLE_S = 600, /* The pace of the slowest jobs that run more than hourly. */
    PROBE_S = 10,
    QUIET_REQUESTS_MAX = 50, /* In that time. */
    MONTH_S = 30 * 24 * 3600,
};

/* AWS's prices in us-east-1. A LIST costs as much as a PUT. */
static const double DOLLARS_A_PUT = 0.005 / 1000;
static const double DOLLARS_A_GET = 0.0004 / 1000;

struct fleet {
    struct rig *rig;
    /* Both go through the proxy, since a store at another address counts as a copy. */
    struct server *writer;
    struct server *reader;
    char *token; /* A stored one. */
    int states;
    int disks;  /* That nodes have been given so far. */
    int writes; /* After the fill. */
};

static unsigned take_requests(const struct rig *rig)
{
    struct proxy_tally tally = proxy_take_tally(rig->proxy);

    return tally.puts + tally.others;
}

/* Starts a node with an empty disk, which has had no request yet. */
static void start_new_node(struct fleet *fleet, struct server *server)
{
    SCOPED_FREE char *disk = mem_printf("%s/index-%d", fleet->rig->folder, ++fleet->disks);

    setenv("TFLEDGER_INDEX_DIR", disk, 1);
    server_launch(fleet->rig, server, PREFIX, true);
    server_use_token(server, fleet->token);
    unsetenv("TFLEDGER_INDEX_DIR");
}

static void fill_to(struct fleet *fleet, int states)
{
    proxy_delay(fleet->rig->proxy, 0);
    start_new_node(fleet, fleet->writer);
    fleet_fill(fleet->writer->url, fleet->token, fleet->states, states);
    fleet->states = states;
    /* The timeline waits until the index has taken in every write. */
    time_get(fleet->rig, fleet->writer, "/v1/audit");
    server_wait_idle(fleet->writer);
    proxy_delay(fleet->rig->proxy, STORE_DELAY_MS);
}

enum query {
    QUERY_LIST,
    QUERY_SEARCH,
    QUERY_AUDIT,
    QUERY_COUNT
};

static const char *const query_names[] = {"list", "search", "audit"};

/* The state that `list` shows first, and that the writes after the fill go to. */
enum {
    FIRST_STATE = 0
};

/* Asks for a first page, and ends the benchmark unless that is complete and has the last write. */
static double time_query(const struct fleet *fleet, enum query query)
{
    SCOPED_FREE char *search =
        mem_printf("/v1/search?q=%s", fleet_resource_id(FIRST_STATE, FLEET_RESOURCES - 1).text);
    const char *const targets[] = {"/v1/states?refusals=true", search, "/v1/audit"};
    const char *const lists[] = {"states", "resources", "entries"};
    double start = now_ms();
    json_auto_t *page = read_json(fleet->rig, fleet->reader, targets[query]);
    double took_ms = now_ms() - start;
    const json_t *first = json_array_get(json_object_get(page, lists[query]), 0);
    bool shows_any_state = query == QUERY_AUDIT && fleet->writes == 0;

    if (first == NULL ||
        json_is_false(json_object_get(json_object_get(page, "index"), "complete")) ||
        (!shows_any_state && doc_number(first, "version", 0) != FLEET_VERSIONS + fleet->writes)) {
        SCOPED(buf) text = {0};

        doc_dump(page, &text);
        errx(EXIT_FAILURE, "%s is not up to date: %.600s", targets[query], buf_text(&text));
    }
    return took_ms;
}

struct cold_start {
    unsigned requests;
    double ms[1 + QUERY_COUNT]; /* The start, and each query. */
};

static struct cold_start time_cold_start(struct fleet *fleet)
{
    struct cold_start cold = {0};

    server_stop(fleet->writer);
    server_stop(fleet->reader);
    take_requests(fleet->rig);

    double start = now_ms();
    start_new_node(fleet, fleet->reader);
    cold.ms[0] = now_ms() - start;
    for (enum query query = 0; query < QUERY_COUNT; query++) {
        cold.ms[1 + query] = time_query(fleet, query);
    }
    cold.requests = take_requests(fleet->rig);
    return cold;
}

static void report_cold_starts(struct fleet *fleet, int states)
{
    struct rig *rig = fleet->rig;

    fill_to(fleet, states / 10);
    struct cold_start few = time_cold_start(fleet);
    server_stop(fleet->reader);
    fill_to(fleet, states);
    double writer_mb = server_peak_mb(fleet->writer);
    struct cold_start all = time_cold_start(fleet);

    report(rig, "Fleet: requests of a new node's start, `list`, `search` and `audit`", all.requests,
           100, "%d states of %d versions", states, FLEET_VERSIONS);
    report(rig, "Fleet: seconds for the same",
           (all.ms[0] + all.ms[1] + all.ms[2] + all.ms[3]) / 1e3, 5, "%.0f, %.0f, %.0f and %.0f ms",
           all.ms[0], all.ms[1], all.ms[2], all.ms[3]);
    report(rig, "Fleet: those requests over a tenth of the states",
           (double)all.requests / few.requests, 2, "%u over %u", all.requests, few.requests);
    report(rig, "Fleet: peak MB of the node that took and indexed the writes", writer_mb, 250,
           "%d resources", states * FLEET_RESOURCES);
}

static void write_on_other_node(struct fleet *fleet)
{
    SCOPED(buf) text = {0};

    fleet_add_state(&text, FIRST_STATE, FLEET_VERSIONS + ++fleet->writes);
    write_text(fleet->rig, fleet->writer, fleet_name(FIRST_STATE).text, buf_span(&text));
}

static void report_warm_query(struct fleet *fleet, enum query query)
{
    struct rig *rig = fleet->rig;
    SCOPED(sample) small = {0};
    struct series requests = {0};
    struct series after_write = {0};
    struct series repeated = {0};
    struct series bare = {0};

    sample_init(&small, 20 * KB, 1);
    for (int round = 0; round < ROUNDS; round++) {
        write_on_other_node(fleet);
        take_requests(rig);
        series_add(&after_write, time_query(fleet, query));
        series_add(&requests, take_requests(rig));
        series_add(&repeated, time_query(fleet, query));
        series_add(&bare, time_bare_through_proxy(rig, &small));
    }
    SCOPED_FREE char *requests_row =
        mem_printf("Fleet: requests of a warm `%s` after another node's write", query_names[query]);
    SCOPED_FREE char *time_row =
        mem_printf("Fleet: that `%s` over bare GET + PUT of 20 KB", query_names[query]);
    report(rig, requests_row, series_median(&requests), 5, "the median of %d rounds", ROUNDS);
    report(rig, time_row, series_median(&after_write) / series_median(&bare), 1,
           "%.1f ms over %.1f ms; %.1f ms with no write before it", series_median(&after_write),
           series_median(&bare), series_median(&repeated));
}

/* Gives the requests until the nodes' background work has ended. */
static unsigned wait_until_quiet(const struct rig *rig)
{
    unsigned total = 0;

    for (unsigned latest = UINT_MAX; latest > QUIET_REQUESTS_MAX; total += latest) {
        clock_sleep_ms(&system_clock, PROBE_S * INT64_C(1000));
        latest = take_requests(rig);
    }
    return total;
}

static void report_row_with_refusals(struct fleet *fleet)
{
    struct rig *rig = fleet->rig;
    int state = fleet->states - 1;
    SCOPED_FREE char *target = mem_printf("/v1/states/%s", fleet_name(state).text);
    struct series requests = {0};

    proxy_delay(rig->proxy, 0);
    /* Each has the lineage of another state. */
    for (int i = 0; i < REFUSALS; i++) {
        SCOPED(buf) text = {0};

        fleet_add_state(&text, fleet->states + i, 1);
        write_refused(rig, fleet->writer, fleet_name(state).text, buf_span(&text));
    }
    proxy_delay(rig->proxy, STORE_DELAY_MS);
    wait_until_quiet(rig);
    for (int round = 0; round < ROUNDS; round++) {
        take_requests(rig);
        json_auto_t *row = read_json(rig, fleet->reader, target);

        if (doc_number(row, "waiting_refusals", 0) != REFUSALS) {
            errx(EXIT_FAILURE, "%s does not count %d refusals", target, REFUSALS);
        }
        series_add(&requests, take_requests(rig));
    }
    double first = requests.values[0];
    report(rig, "Fleet: requests for a state's row with 500 waiting refusals", first, 5,
           "the first time, after a pause; then a median of %.0f", series_median(&requests));
}

static void report_first_token_check(struct fleet *fleet)
{
    proxy_delay(fleet->rig->proxy, 0);
    for (int i = 0; i < fleet->states; i++) {
        SCOPED_FREE char *name = mem_printf("job%d", i);

        free(token_make(fleet->rig, fleet->writer, name, "read:*"));
    }
    proxy_delay(fleet->rig->proxy, STORE_DELAY_MS);
    clock_sleep_ms(&system_clock, 1500);
    time_get(fleet->rig, fleet->writer, "/v1/whoami");
    server_stop(fleet->writer);
    start_new_node(fleet, fleet->reader);
    server_wait_idle(fleet->reader);
    take_requests(fleet->rig);

    double took_ms = time_get(fleet->rig, fleet->reader, "/v1/whoami");
    report(fleet->rig, "Fleet: requests of a cold node's first token check",
           take_requests(fleet->rig), 20, "%d tokens; %.0f ms", fleet->states, took_ms);
}

static void report_idle_cost(struct fleet *fleet)
{
    struct rig *rig = fleet->rig;
    SCOPED_FREE char *log = mem_printf("%s/agent.log", rig->folder);
    int status = 0;

    setenv("TFLEDGER_RUNS", "true", 1);
    start_new_node(fleet, fleet->reader);
    unsetenv("TFLEDGER_RUNS");
    double settled_ms = now_ms() + SETTLE_S * 1e3;
    SCOPED_FREE char *token = token_make(rig, fleet->reader, "agent", "agent:*");
    setenv("TFLEDGER_TOKEN", token, 1);
    pid_t agent = launch(SERVICE_ARGS(server_program(fleet->reader), "agent", "--url",
                                      fleet->reader->url, "--binary", "tofu"),
                         log);
    time_get(rig, fleet->reader, "/readyz");
    /* The first node with runs looks at each state once. */
    unsigned at_start = wait_until_quiet(rig);
    while (now_ms() < settled_ms) {
        at_start += wait_until_quiet(rig);
    }
    for (int seconds = 0; seconds < IDLE_S; seconds += PROBE_S) {
        clock_sleep_ms(&system_clock, PROBE_S * INT64_C(1000));
        time_get(rig, fleet->reader, "/readyz");
    }
    struct proxy_tally tally = proxy_take_tally(rig->proxy);
    unsigned gets = tally.others - tally.lists;

    if (waitpid(agent, &status, WNOHANG) != 0) {
        errx(EXIT_FAILURE, "the agent has ended. Run `tfledger agent` to see why");
    }
    kill(agent, SIGTERM);
    waitpid(agent, &status, 0);
    report(rig, "Fleet: dollars a month for an idle node with runs, an agent and a probe",
           ((tally.puts + tally.lists) * DOLLARS_A_PUT + gets * DOLLARS_A_GET) * MONTH_S / IDLE_S,
           1, "%u GET, %u LIST and %u PUT in %d s, after %u requests at its first start", gets,
           tally.lists, tally.puts, IDLE_S, at_start);
}

/* `folder` is NULL for `verify`. */
static double time_command(const struct fleet *fleet, int64_t delay_ms, const char *command,
                           const char *folder)
{
    proxy_delay(fleet->rig->proxy, delay_ms);

    double start = now_ms();
    run_program(fleet->rig, SERVICE_ARGS(server_program(fleet->reader), command, "--url",
                                         fleet->reader->url, folder, "--all"));
    return (now_ms() - start) / 1e3;
}

static void report_whole_store(struct fleet *fleet, const char *command)
{
    double seconds[2];
    SCOPED_FREE char *token = token_make(fleet->rig, fleet->reader, command, "admin:*");

    setenv("TFLEDGER_TOKEN", token, 1);
    for (int is_far = 0; is_far < 2; is_far++) {
        char *folder = text_equals(command, "export") ? scratch_new() : NULL;

        seconds[is_far] = time_command(fleet, is_far ? STORE_DELAY_MS : 0, command, folder);
        if (folder != NULL) {
            scratch_free(folder);
        }
    }
    SCOPED_FREE char *row = mem_printf("Fleet: `%s` over the same on loopback", command);
    report(fleet->rig, row, seconds[1] / seconds[0], 2, "%.1f s over %.1f s", seconds[1],
           seconds[0]);
}

static int states_wanted(void)
{
    const char *text = getenv("STATES");
    int64_t states = USUAL_STATES;

    if (text != NULL && (!text_to_number(span_of(text), USUAL_STATES, &states) || states < 20)) {
        errx(2, "STATES must be a number from 20 to %d", USUAL_STATES);
    }
    return (int)states;
}

void measure_fleet(struct rig *rig)
{
    struct fleet fleet = {rig, .writer = &rig->servers[0], .reader = &rig->servers[1]};
    SCOPED_FREE char *key_file = mem_printf("%s/keys", rig->folder);
    int states = states_wanted();

    run_program(rig, SERVICE_ARGS(server_program(fleet.writer), "key", "new", key_file));
    setenv("TFLEDGER_KEY_FILE", key_file, 1);
    server_launch(rig, fleet.writer, PREFIX, true);
    fleet.token = token_make(rig, fleet.writer, "fleet", "write:*");

    report_cold_starts(&fleet, states);
    start_new_node(&fleet, fleet.writer);
    server_wait_idle(fleet.writer);
    server_wait_idle(fleet.reader);
    for (enum query query = 0; query < QUERY_COUNT; query++) {
        report_warm_query(&fleet, query);
    }
    report_row_with_refusals(&fleet);
    report(rig, "Fleet: peak MB of the new node", server_peak_mb(fleet.reader), 250, "%d resources",
           states * FLEET_RESOURCES);
    report_first_token_check(&fleet);
    report_idle_cost(&fleet);
    report_whole_store(&fleet, "verify");
    report_whole_store(&fleet, "export");
    report(rig, "Fleet: peak MB of the node that ran both", server_peak_mb(fleet.reader), 250,
           "%d resources and %d tokens", states * FLEET_RESOURCES, states);

    proxy_delay(rig->proxy, 0);
    server_stop(fleet.reader);
    unsetenv("TFLEDGER_KEY_FILE");
    unsetenv("TFLEDGER_TOKEN");
    free(fleet.token);
}
