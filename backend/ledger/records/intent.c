#include "backend/ledger/records/intent.h"

#include "base/text.h"

CODEC_DEFINE(intent, INTENT_FIELDS)

bool intents_are_same(struct intent a, struct intent b)
{
    return a.id != NULL && text_equals(a.id, b.id);
}

struct actor intent_actor(const struct intent *intent)
{
    return (struct actor){.name = authorship_name(intent->by),
                          .address = intent->by.address,
                          .login = intent->by.login,
                          .display_name = intent->by.actor_name,
                          .context = intent->by.context};
}

enum status intent_refuse(const struct intent *intent, struct error *err)
{
    return error_refuse(err, CAUSE_UNFINISHED,
                        "the %s from %s to %s, which %s began, is not finished yet. Try again: the "
                        "next request that finds both states unlocked finishes it",
                        intent->kind == KIND_UNKNOWN ? "change" : kind_table[intent->kind].name,
                        intent->from, intent->to, authorship_label(intent->by).text);
}
