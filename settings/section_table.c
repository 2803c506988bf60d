#include "base/mem.h"
#include "settings/section.h"

static const struct section_key issuer_keys[] = {
    {"url", SETTING_TEXT, .required = true},
    {"audience", SETTING_TEXT, .repeatable = true},
    {"client_id", .kind = SETTING_TEXT},
    {"client_secret", .kind = SETTING_SECRET},
    {"scopes", SETTING_TEXT, .fallback = "openid profile email"},
    {"jwks_url", .kind = SETTING_TEXT},
    {"ca_file", .kind = SETTING_TEXT},
};

static const struct section_key rule_keys[] = {
    {"issuer", SETTING_TEXT, .required = true},
    {"claim.", SETTING_TEXT, .required = true},
    {"grant", SETTING_TEXT, .required = true, .repeatable = true},
};

static const struct section_key certificate_keys[] = {
    {"common_name", .kind = SETTING_TEXT},
    {"grant", SETTING_TEXT, .required = true, .repeatable = true},
};

static const struct section_key retention_keys[] = {
    {"prefix", .kind = SETTING_TEXT},
    {"keep_versions", SETTING_COUNT, .min = 1},
    {"keep_age", SETTING_DURATION, .min = 1},
    {"every", SETTING_DURATION, .fallback = "24h", .min = 1000},
};

static const struct section_key webhook_keys[] = {
    {"url", SETTING_SECRET, .required = true},
    {"secret", .kind = SETTING_SECRET},
    {"events", .kind = SETTING_TEXT},
    {"prefix", .kind = SETTING_TEXT},
    {"format", SETTING_CHOICE, "json", .shape = "json|slack"},
    {"drop_threshold", SETTING_COUNT, "10", .min = 1},
    {"ca_file", .kind = SETTING_TEXT},
};

const struct section_kind section_kinds[] = {
    {"certificate", certificate_keys, COUNT_OF(certificate_keys)},
    {"issuer", issuer_keys, COUNT_OF(issuer_keys)},
    {"rule", rule_keys, COUNT_OF(rule_keys)},
    {"retention", retention_keys, COUNT_OF(retention_keys)},
    {"webhook", webhook_keys, COUNT_OF(webhook_keys)},
};

const size_t section_kinds_count = COUNT_OF(section_kinds);
