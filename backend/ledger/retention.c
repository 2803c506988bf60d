#include "backend/ledger/retention.h"

#include <string.h>

#include "backend/ledger/prune.h"
#include "backend/ledger/states.h"
#include "base/settings_section.h"
#include "base/text.h"
#include "base/ticker.h"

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
};

struct retention {
    struct rule *rules;
    size_t count;
    const struct log *log;
    struct ledger *ledger;
    struct ticker *ticker;
    _Atomic bool stopping;
};

static enum status add_rule(struct retention *retention, const struct section *section,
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

    /* Taken as it stands, an exception for "prod/" and an asterisk would spare nothing. */
    if (strchr(rule.prefix, '*') != NULL) {
        error_format(err, CAUSE_NONE, "a prefix is how names start, and takes no asterisk");
        return section_blame(section, prefix, err);
    }
    for (size_t i = 0; i < retention->count; i++) {
        if (text_equals(retention->rules[i].prefix, rule.prefix)) {
            error_format(err, CAUSE_NONE, "[" SECTION " %s] has the same prefix; keep one of them",
                         retention->rules[i].name);
            return section_blame(section, NULL, err);
        }
    }
    retention->rules = mem_resize(retention->rules, retention->count + 1, sizeof(rule));
    retention->rules[retention->count++] = rule;
    return ST_OK;
}

enum status retention_new(const struct settings *settings, const struct log *log,
                          struct retention **retention, struct error *err)
{
    struct retention *made = mem_alloc(sizeof(*made));

    made->log = log;
    for (const struct section *section = section_next(settings, SECTION, NULL); section != NULL;
         section = section_next(settings, SECTION, section)) {
        if (add_rule(made, section, err) != ST_OK) {
            retention_free(made);
            return ST_INVALID;
        }
    }
    *retention = made;
    return ST_OK;
}

void retention_free(struct retention *retention)
{
    if (retention != NULL) {
        retention->stopping = true;
        ticker_free(retention->ticker);
        free(retention->rules);
        free(retention);
    }
}

static bool goes_on(void *self)
{
    const struct retention *retention = self;

    return !retention->stopping;
}

/* The longest prefix decides. */
static bool governs(const struct retention *retention, const struct rule *rule, const char *name)
{
    for (size_t i = 0; i < retention->count; i++) {
        const char *prefix = retention->rules[i].prefix;

        if (strlen(prefix) > strlen(rule->prefix) && span_starts_with(span_of(name), prefix)) {
            return false;
        }
    }
    return true;
}

static void prune_state(struct retention *retention, const struct rule *rule,
                        const struct name *name)
{
    SCOPED_FREE char *actor = mem_printf(SECTION ":%s", rule->name);
    struct prune_request request = {.name = name,
                                    .actor = {.name = actor},
                                    .limits = rule->limits,
                                    .is_awaited = goes_on,
                                    .self = retention};
    SCOPED(prune_outcome) outcome = {0};
    struct error err;
    bool failed = ledger_prune(retention->ledger, &request, &outcome, &err) != ST_OK;

    if (failed || outcome.count > 0) {
        json_t *fields = json_object();

        doc_set_text(fields, "rule", rule->name);
        doc_set_text(fields, "state", name->text);
        doc_set_number(fields, "versions", outcome.count);
        doc_set_text(fields, "message", failed ? err.message : NULL);
        log_write(retention->log, failed ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                  failed ? "prune_failed" : "pruned", fields);
    }
}

static enum status apply(struct retention *retention, const struct rule *rule, struct error *err)
{
    struct states_query query = {.prefix = rule->prefix, .all = true};
    struct name last;

    for (bool more = true; more && goes_on(retention); query.after = &last) {
        SCOPED(states_page) page = {0};
        enum status status = ledger_states(retention->ledger, &query, &page, err);

        if (status != ST_OK) {
            return status;
        }
        for (size_t i = 0; i < page.count && goes_on(retention); i++) {
            last = page.names[i];
            if (page.heads[i].number > 1 && page.heads[i].number > rule->limits.keep_versions &&
                governs(retention, rule, last.text)) {
                prune_state(retention, rule, &last);
            }
        }
        more = page.more;
    }
    return ST_OK;
}

void retention_run(struct retention *retention, struct ledger *ledger, const struct clock *clock)
{
    retention->ledger = ledger;
    for (size_t i = 0; i < retention->count; i++) {
        struct rule *rule = &retention->rules[i];
        struct error err;

        if (clock_steady_ms(clock) < rule->due_ms ||
            (rule->limits.keep_versions == 0 && rule->limits.keep_age_ms == 0)) {
            continue;
        }
        if (apply(retention, rule, &err) == ST_OK) {
            rule->due_ms = clock_steady_ms(clock) + rule->every_ms;
        } else {
            log_message(retention->log, LOG_LEVEL_WARNING, "prune_failed", "[" SECTION " %s]: %s",
                        rule->name, err.message);
        }
    }
}

static void tick(void *self)
{
    struct retention *retention = self;

    retention_run(retention, retention->ledger, &system_clock);
}

void retention_start(struct retention *retention, struct ledger *ledger)
{
    int64_t interval_ms = LOOK_INTERVAL_MS;

    for (size_t i = 0; i < retention->count; i++) {
        if (retention->rules[i].every_ms < interval_ms) {
            interval_ms = retention->rules[i].every_ms;
        }
    }
    retention->ledger = ledger;
    if (retention->count > 0) {
        retention->ticker = ticker_new(interval_ms, tick, retention);
    }
}
