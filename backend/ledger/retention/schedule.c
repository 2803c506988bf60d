#include "backend/ledger/retention/schedule.h"

#include <string.h>

#include "backend/ledger/retention/prune.h"
#include "backend/ledger/states.h"
#include "base/text.h"
#include "base/ticker.h"
#include "settings/section.h"

#define SECTION "retention"

enum {
    LOOK_INTERVAL_MS = 60000
};

struct rule {
    const char *name;
    const char *prefix;
    struct prune_limits limits;
    int64_t every_ms;
    int64_t due_ms;
    bool clock_in_doubt; /* In its last run. */
};

struct prune_schedule {
    struct rule *rules;
    struct rule *running; /* The one that is being applied. */
    size_t count;
    const struct log *log;
    struct ledger *ledger;
    struct budget *budget;
    struct ticker *ticker;
    _Atomic bool stopping;
};

static enum status add_rule(struct prune_schedule *schedule, const struct section *section,
                            struct error *err)
{
    const struct setting_value *prefix = section_value(section, "prefix");
    struct rule rule = {
        .name = section->name,
        .prefix = prefix->text == NULL ? "" : prefix->text,
        .limits = {section_value(section, "keep_versions")->number,
                   section_value(section, "keep_age")->number},
        .every_ms = section_value(section, "every")->number,
        .due_ms = INT64_MIN,
    };

    if (name_prefix_check(rule.prefix, err) != ST_OK) {
        return section_blame(section, prefix, err);
    }
    for (size_t i = 0; i < schedule->count; i++) {
        if (span_equals(name_prefix(schedule->rules[i].prefix), name_prefix(rule.prefix))) {
            error_format(err, CAUSE_NONE, "[" SECTION " %s] has the same prefix; keep one of them",
                         schedule->rules[i].name);
            return section_blame(section, NULL, err);
        }
    }
    schedule->rules = mem_resize(schedule->rules, schedule->count + 1, sizeof(rule));
    schedule->rules[schedule->count++] = rule;
    return ST_OK;
}

enum status prune_schedule_new(const struct settings *settings, const struct log *log,
                               struct prune_schedule **schedule, struct error *err)
{
    struct prune_schedule *made = mem_alloc(sizeof(*made));

    made->log = log;
    for (const struct section *section = section_next(settings, SECTION, NULL); section != NULL;
         section = section_next(settings, SECTION, section)) {
        if (add_rule(made, section, err) != ST_OK) {
            prune_schedule_free(made);
            return ST_INVALID;
        }
    }
    *schedule = made;
    return ST_OK;
}

void prune_schedule_free(struct prune_schedule *schedule)
{
    if (schedule != NULL) {
        schedule->stopping = true;
        ticker_free(schedule->ticker);
        free(schedule->rules);
        free(schedule);
    }
}

static bool schedule_is_running(void *self)
{
    const struct prune_schedule *schedule = self;

    return !schedule->stopping;
}

/* The longest prefix decides. */
static bool rule_applies(const struct prune_schedule *schedule, const struct rule *rule,
                         const char *name)
{
    for (size_t i = 0; i < schedule->count; i++) {
        const char *prefix = schedule->rules[i].prefix;

        if (name_prefix(prefix).len > name_prefix(rule->prefix).len &&
            name_prefix_covers(prefix, name)) {
            return false;
        }
    }
    return true;
}

static void prune_state(struct prune_schedule *schedule, struct rule *rule, const struct name *name)
{
    SCOPED_FREE char *actor = mem_printf(SECTION ":%s", rule->name);
    struct prune_request request = {.name = name,
                                    .actor = {.name = actor},
                                    .limits = rule->limits,
                                    .is_awaited = schedule_is_running,
                                    .self = schedule};
    SCOPED(prune_outcome) outcome = {0};
    struct error err;
    bool failed = ledger_prune(schedule->ledger, &request, &outcome, &err) != ST_OK;

    rule->clock_in_doubt |= outcome.clock_in_doubt;
    if (failed || outcome.count > 0) {
        json_t *fields = json_object();

        doc_set_text(fields, "rule", rule->name);
        doc_set_text(fields, "state", name->text);
        doc_set_number(fields, "versions", outcome.count);
        doc_set_text(fields, "message", failed ? err.message : NULL);
        log_write(schedule->log, failed ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                  failed ? "prune_failed" : "pruned", fields);
    }
}

static enum status prune_if_due(void *self, const struct name *name, const struct entry *head,
                                struct error *err)
{
    struct prune_schedule *schedule = self;
    struct rule *rule = schedule->running;

    if (!schedule_is_running(schedule)) {
        return error_set(err, ST_FAILED, "the node is stopping");
    }
    if (head->number > 1 && head->number > rule->limits.keep_versions &&
        rule_applies(schedule, rule, name->text)) {
        prune_state(schedule, rule, name);
    }
    return ST_OK;
}

void prune_schedule_run(struct prune_schedule *schedule, struct ledger *ledger,
                        const struct clock *clock)
{
    schedule->ledger = ledger;
    for (size_t i = 0; i < schedule->count; i++) {
        struct rule *rule = &schedule->rules[i];
        struct error err;

        if (clock_steady_ms(clock) < rule->due_ms ||
            (rule->limits.keep_versions == 0 && rule->limits.keep_age_ms == 0)) {
            continue;
        }
        rule->clock_in_doubt = false;
        schedule->running = rule;
        if (ledger_each_state(ledger, (struct states_query){.prefix = rule->prefix, .all = true},
                              prune_if_due, schedule, &err) == ST_OK) {
            bool sooner = rule->clock_in_doubt && rule->every_ms > CLOCK_PROOF_MS;

            rule->due_ms = clock_steady_ms(clock) + (sooner ? CLOCK_PROOF_MS : rule->every_ms);
        } else if (schedule_is_running(schedule)) {
            log_message(schedule->log, LOG_LEVEL_WARNING, "prune_failed", "[" SECTION " %s]: %s",
                        rule->name, err.message);
        }
    }
}

static void run_due_rules(void *self)
{
    struct prune_schedule *schedule = self;
    struct budget_account *account = budget_account_new(schedule->budget, BUDGET_QUERY);

    {
        BUDGET_SCOPE(account);
        prune_schedule_run(schedule, schedule->ledger, &system_clock);
    }
    budget_account_free(account);
}

void prune_schedule_start(struct prune_schedule *schedule, struct ledger *ledger,
                          struct budget *budget)
{
    int64_t interval_ms = LOOK_INTERVAL_MS;

    for (size_t i = 0; i < schedule->count; i++) {
        if (schedule->rules[i].every_ms < interval_ms) {
            interval_ms = schedule->rules[i].every_ms;
        }
    }
    schedule->ledger = ledger;
    schedule->budget = budget;
    if (schedule->count > 0) {
        schedule->ticker = ticker_new(interval_ms, run_due_rules, schedule);
    }
}
