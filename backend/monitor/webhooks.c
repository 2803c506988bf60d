#include "backend/monitor/webhooks.h"

#include <string.h>
#include <unistd.h>

#include "backend/insight/alarm.h"
#include "backend/monitor/exposition.h"
#include "backend/monitor/notice.h"
#include "backend/monitor/sender.h"
#include "base/net.h"
#include "base/text.h"
#include "settings/section.h"

#define SECTION "webhook"

enum {
    SECRET_MIN_BYTES = 16,
    FIRST_PAUSE_MS = 1000,
};

struct hook {
    const char *name;
    const char *prefix;
    bool wanted[KIND_COUNT];
    bool for_slack;
    int64_t drop_threshold;
    struct sender *sender;
};

struct webhooks {
    struct hook *hooks;
    size_t count;
};

static enum status read_events(const struct section *section, bool wanted[KIND_COUNT],
                               struct error *err)
{
    const struct setting_value *events = section_value(section, "events");
    SCOPED(strings) names = {0};

    strings_split(&names, events->text, " \t,");
    bool is_valid = events->text == NULL || names.count > 0;
    memset(wanted, events->text == NULL, KIND_COUNT * sizeof(*wanted));
    for (size_t i = 0; i < names.count; i++) {
        enum kind kind = kind_named(span_of(names.items[i]));

        is_valid &= kind_table[kind].headline != NULL;
        wanted[kind] = true;
    }
    if (is_valid) {
        return ST_OK;
    }
    error_format(err, CAUSE_NONE, "must list some of:");
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (kind_table[i].headline != NULL) {
            error_append(err, " %s", kind_table[i].name);
        }
    }
    return section_blame(section, events, err);
}

static enum status check_section(const struct section *section, bool for_slack, struct error *err)
{
    const struct setting_value *url = section_value(section, "url");
    const struct setting_value *secret = section_value(section, "secret");
    const struct setting_value *prefix = section_value(section, "prefix");
    const struct setting_value *ca_file = section_value(section, "ca_file");
    SCOPED(net_url) parsed = {0};

    if (!net_url_parse(&parsed, url->text)) {
        error_format(err, CAUSE_NONE, "must be an https:// or http:// address");
        return section_blame(section, url, err);
    }
    if (secret->text == NULL ? !for_slack : strlen(secret->text) < SECRET_MIN_BYTES) {
        error_format(
            err, CAUSE_NONE,
            "needs a secret of at least %d characters, such as one from: openssl rand -hex 32",
            SECRET_MIN_BYTES);
        return section_blame(section, secret->text == NULL ? NULL : secret, err);
    }
    if (name_prefix_check(prefix->text, err) != ST_OK) {
        return section_blame(section, prefix, err);
    }
    if (ca_file->text != NULL && access(ca_file->text, R_OK) != 0) {
        error_format(err, CAUSE_NONE, "cannot be read; check the path and its permissions");
        return section_blame(section, ca_file, err);
    }
    return ST_OK;
}

static enum status add_hook(struct webhooks *webhooks, const struct section *section,
                            const struct log *log, struct error *err)
{
    const char *prefix = section_value(section, "prefix")->text;
    struct hook hook = {
        .name = section->name,
        .prefix = prefix == NULL ? "" : prefix,
        .for_slack = text_equals(section_value(section, "format")->text, "slack"),
        .drop_threshold = section_value(section, "drop_threshold")->number,
    };

    if (check_section(section, hook.for_slack, err) != ST_OK ||
        read_events(section, hook.wanted, err) != ST_OK) {
        return ST_INVALID;
    }
    hook.sender = sender_new(&(struct sender_options){
        .name = section->name,
        .url = section_value(section, "url")->text,
        .secret = section_value(section, "secret")->text,
        .ca_file = section_value(section, "ca_file")->text,
        .first_pause_ms = FIRST_PAUSE_MS,
        .log = log,
    });
    webhooks->hooks = mem_resize(webhooks->hooks, webhooks->count + 1, sizeof(hook));
    webhooks->hooks[webhooks->count++] = hook;
    return ST_OK;
}

enum status webhooks_new(const struct settings *settings, const struct log *log,
                         struct webhooks **webhooks, struct error *err)
{
    const struct section *section = section_next(settings, SECTION, NULL);
    struct webhooks *made = section == NULL ? NULL : mem_alloc(sizeof(*made));

    for (; section != NULL; section = section_next(settings, SECTION, section)) {
        if (add_hook(made, section, log, err) != ST_OK) {
            webhooks_free(made);
            return ST_INVALID;
        }
    }
    *webhooks = made;
    return ST_OK;
}

void webhooks_free(struct webhooks *webhooks)
{
    if (webhooks == NULL) {
        return;
    }
    for (size_t i = 0; i < webhooks->count; i++) {
        sender_stop(webhooks->hooks[i].sender);
    }
    for (size_t i = 0; i < webhooks->count; i++) {
        sender_free(webhooks->hooks[i].sender);
    }
    free(webhooks->hooks);
    free(webhooks);
}

static bool hook_takes(const struct hook *hook, enum kind event, const char *state)
{
    return hook->wanted[event] && (state == NULL || name_prefix_covers(hook->prefix, state));
}

static bool hook_wants(const struct hook *hook, const json_t *notice)
{
    enum kind event = field_get_kind(notice, "event");
    struct loss loss = {field_get_number_or_zero(notice, "dropped"),
                        field_get_number_or_zero(notice, "resources_before")};

    return hook_takes(hook, event, field_get_text_or_null(notice, "state")) &&
           (event != KIND_RESOURCES_DROPPED || loss_is_alarming(loss, hook->drop_threshold));
}

bool webhooks_want(const struct webhooks *webhooks, enum kind event, const char *state)
{
    for (size_t i = 0; i < webhooks->count; i++) {
        if (hook_takes(&webhooks->hooks[i], event, state)) {
            return true;
        }
    }
    return false;
}

void webhooks_send(const struct webhooks *webhooks, json_t *notice)
{
    for (size_t i = 0; notice != NULL && i < webhooks->count; i++) {
        const struct hook *hook = &webhooks->hooks[i];

        if (hook_wants(hook, notice)) {
            json_auto_t *payload = hook->for_slack ? notice_for_slack(notice) : json_incref(notice);
            SCOPED(buf) body = {0};

            doc_dump(payload, &body);
            sender_send(hook->sender, doc_text(notice, "id", ""), doc_text(notice, "event", ""),
                        buf_span(&body));
        }
    }
    json_decref(notice);
}

void webhooks_tell_commit(void *self, const struct commit *commit)
{
    webhooks_send(self, notice_of_commit(commit));
}

void webhooks_tell_stale_lock(void *self, const struct lock *lock, const char *fact)
{
    webhooks_send(self, notice_of_stale_lock(lock, fact));
}

void webhooks_render(struct webhooks *webhooks, struct buf *out)
{
    SCOPED(buf) failures = {0};
    SCOPED(buf) drops = {0};
    SCOPED(buf) queues = {0};
    struct family delivered = family_begin(out, "webhook_deliveries_total", "counter",
                                           "Messages that a receiver accepted.");
    struct family failed = family_begin(&failures, "webhook_failed_attempts_total", "counter",
                                        "Attempts that it did not accept.");
    struct family dropped = family_begin(&drops, "webhook_drops_total", "counter",
                                         "Messages that will never be delivered.");
    struct family queued = family_begin(&queues, "webhook_queue_length", "gauge",
                                        "Messages that wait or are under way.");

    for (size_t i = 0; i < webhooks->count; i++) {
        const char *name = webhooks->hooks[i].name;
        const struct sender_counts *counts = sender_counts(webhooks->hooks[i].sender);

        family_add(delivered, counts->delivered, "webhook=\"%s\"", name);
        family_add(failed, counts->failed_attempts, "webhook=\"%s\"", name);
        family_add(dropped, counts->given_up, "webhook=\"%s\",cause=\"given_up\"", name);
        family_add(dropped, counts->overflowed, "webhook=\"%s\",cause=\"queue_full\"", name);
        family_add(queued, counts->queued, "webhook=\"%s\"", name);
    }
    buf_printf(out, "%s%s%s", failures.data, drops.data, queues.data);
}
