#include "base/mem.h"
#include "base/settings_section.h"

static const struct section_key issuer_keys[] = {
    {"url", SETTING_TEXT, .required = true},
    {"audience", SETTING_TEXT, .required = true, .repeatable = true},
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

const struct section_kind section_kinds[] = {
    {"certificate", certificate_keys, COUNT_OF(certificate_keys)},
    {"issuer", issuer_keys, COUNT_OF(issuer_keys)},
    {"rule", rule_keys, COUNT_OF(rule_keys)},
};

const size_t section_kinds_count = COUNT_OF(section_kinds);
