#include "backend/ledger/recover/move_plan.h"

#include <string.h>

#include "backend/tfstate/dependencies.h"
#include "backend/tfstate/identity.h"
#include "backend/tfstate/readdress.h"
#include "base/budget.h"
#include "base/random.h"
#include "base/text.h"

enum {
    NAMES_SHOWN = 5
};

void move_plan_release(struct move_plan *plan)
{
    plan_release(&plan->from);
    plan_release(&plan->to);
}

/* Terraform 0.12 wrote format 4 too, but with other names for providers and dependencies. */
static bool is_from_old_client(const struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->resource_count; i++) {
        const char *provider = inventory->resources[i]->provider;

        if (provider[0] != '\0' && strstr(provider, "provider[") == NULL) {
            return true;
        }
    }
    return inventory->format != 4;
}

static enum status load_head(struct plan *plan, int64_t number, struct secrets *secrets,
                             struct error *err)
{
    struct side *head = &plan->sides[PLAN_HEAD];
    const char *name = plan->change.name->text;

    head->ref.number = number;

    enum status status = side_read(head, plan->ledger, plan->change.name, err);
    if (status == ST_OK) {
        status = side_split(head, err);
    }
    if (status == ST_REFUSED && err->cause == CAUSE_OPAQUE) {
        return error_refuse(err, CAUSE_OPAQUE,
                            "%s is encrypted by OpenTofu, or in an unknown format, so the server "
                            "cannot edit it. Use a `removed` and an `import` block instead",
                            name);
    }
    if (status != ST_OK) {
        return error_wrap(err, status, "read %s", name);
    }
    if (head->body != NULL && is_from_old_client(&head->inventory)) {
        return error_refuse(err, CAUSE_NOT_MOVABLE,
                            "%s was written by Terraform 0.12 or earlier, whose format differs. "
                            "Apply it with a later client first",
                            name);
    }
    if (version_of(&head->entry).highest_serial >= TFSTATE_SERIAL_MAX) {
        return error_refuse(err, CAUSE_SERIAL_EXHAUSTED,
                            "%s once had the highest possible serial, so none can follow it. Use a "
                            "`removed` and an `import` block instead",
                            name);
    }
    return inventory_add_secrets(&head->inventory, secrets, err);
}

static enum status check_address(struct move_plan *plan, struct error *err)
{
    const struct side *head = &plan->from.sides[PLAN_HEAD];
    const struct name *name = plan->from.change.name;
    struct suggestion nearest = {.typed = buf_text(&plan->address->text)};

    if (head->body == NULL) {
        return error_refuse(err, CAUSE_NO_STATE,
                            "%s is deleted or was never written, so it has nothing to move. "
                            "`tfledger list` shows the states that exist",
                            name->text);
    }
    for (size_t i = 0; i < head->inventory.count; i++) {
        if (readdress_covers(plan->address, &head->inventory.items[i])) {
            return ST_OK;
        }
    }
    for (size_t i = 0; i < head->inventory.count; i++) {
        SCOPED_FREE char *shown =
            secrets_hide_keys(&plan->from.secrets, head->inventory.items[i].address);

        address_offer(&nearest, shown);
    }
    error_format(err, CAUSE_NO_RESOURCE, "%s has no resource at %s", name->text, nearest.typed);
    suggestion_append(&nearest, "Write the address as `state list` does", err);
    return ST_REFUSED;
}

enum status move_plan_departure(struct move_plan *plan, int64_t head, struct error *err)
{
    struct plan *from = &plan->from;
    enum status status = secrets_add_variables_within_budget(&from->secrets, from->variables, err);

    if (status == ST_OK) {
        status = load_head(from, head, &from->secrets, err);
    }
    if (status == ST_OK) {
        status = check_address(plan, err);
    }
    struct merge_request request = {.base = side_state(&from->sides[PLAN_HEAD]),
                                    .ours = side_state(&from->sides[PLAN_HEAD]),
                                    .scope = plan->address,
                                    .secrets = &from->secrets};
    return status == ST_OK ? merge_states(&request, &from->result.body, &from->result.inventory,
                                          &from->conflicts, err)
                           : status;
}

enum status move_plan_arrival(struct move_plan *plan, int64_t head, struct error *err)
{
    struct plan *to = &plan->to;
    struct side *old = &plan->from.sides[PLAN_HEAD];
    struct side *copy = &to->sides[PLAN_SOURCE];
    struct secrets *secrets = &plan->from.secrets;
    struct readdress readdress = {side_state(old), &to->sides[PLAN_HEAD].inventory, plan->address,
                                  plan->as, secrets};
    char lineage[RANDOM_ID_SIZE];
    enum status status = load_head(to, head, secrets, err);

    if (status == ST_OK) {
        status = readdress_copy(&readdress, &copy->body, &copy->inventory, err);
    }
    random_id(lineage);

    struct merge_request request = {
        .ours = side_state(&to->sides[PLAN_HEAD]),
        .theirs = side_state(copy),
        .mode = MERGE_OVERLAY,
        .scope = plan->as,
        .lineage = lineage,
        .client_version = version_of(&old->entry).content.client_version,
        .secrets = secrets,
    };
    return status == ST_OK ? merge_states(&request, &to->result.body, &to->result.inventory,
                                          &to->conflicts, err)
                           : status;
}

/* The first few names of a set, as a list in a sentence. To free. */
static char *list_names(json_t *names)
{
    struct buf text = {0};
    size_t count = 0;

    for (void *at = json_object_iter(names); at != NULL && count < NAMES_SHOWN;
         at = json_object_iter_next(names, at)) {
        buf_printf(&text, "%s%s", count++ > 0 ? ", " : "", json_object_iter_key(at));
    }
    if (count < json_object_size(names)) {
        buf_printf(&text, " and %zu more", json_object_size(names) - count);
    }
    return buf_detach(&text);
}

static enum status warn_of_dependencies(struct move_plan *plan, struct error *err)
{
    const char *from = plan->from.change.name->text;
    const char *to = plan->to.change.name->text;
    json_auto_t *needed = json_object();
    json_auto_t *needing = json_object();
    enum status status = dependencies_across(side_state(&plan->from.sides[PLAN_HEAD]),
                                             plan->address, needed, needing, err);
    SCOPED_FREE char *needed_list = list_names(needed);
    SCOPED_FREE char *needing_list = list_names(needing);

    if (json_object_size(needed) > 0) {
        plan_warn(&plan->from,
                  "what moves depends on %s in %s. Pass those values to %s, as with "
                  "terraform_remote_state",
                  needed_list, from, to);
    }
    if (json_object_size(needing) > 0) {
        plan_warn(&plan->from,
                  "what moves is needed by %s in %s. Read its values from %s, as with "
                  "terraform_remote_state",
                  needing_list, from, to);
    }
    return status;
}

/* "/aws" for provider["registry.terraform.io/hashicorp/aws"], if that is a root module's default
 * configuration; else NULL. */
static const char *default_provider_name(const char *provider)
{
    return span_starts_with(span_of(provider), "provider[") && provider[strlen(provider) - 1] == ']'
               ? strrchr(provider, '/')
               : NULL;
}

/* A client takes a resource's provider from the configuration, and fails if the resource is no
 * longer there and the recorded provider is not either. Every stack has the default ones. */
static void warn_of_providers(struct move_plan *plan)
{
    const struct inventory *present = &plan->to.sides[PLAN_HEAD].inventory;
    const struct inventory *coming = &plan->to.sides[PLAN_SOURCE].inventory;
    json_auto_t *known = json_object();
    json_auto_t *missing = json_object();
    SCOPED(address) module = {.scope = plan->as->scope};

    address_add_without_keys(&module.text, buf_text(&plan->as->text));
    for (size_t i = 0; i < present->resource_count; i++) {
        const char *provider = present->resources[i]->provider;
        const char *name = default_provider_name(provider);

        json_object_set(known, provider, json_true());
        json_object_set(known, name != NULL ? name : provider, json_true());
    }
    for (size_t i = 0; i < coming->resource_count; i++) {
        const char *provider = coming->resources[i]->provider;
        const char *name = default_provider_name(provider);

        if (provider[0] != '\0' && json_object_get(known, provider) == NULL &&
            !address_covers(&module, provider) &&
            (name == NULL || json_object_get(known, name) != NULL)) {
            json_object_set(missing, provider, json_true());
        }
    }
    if (json_object_size(missing) > 0) {
        SCOPED_FREE char *list = list_names(missing);

        plan_warn(&plan->from,
                  "nothing in %s uses %s yet. Give what moves a provider there that has the same "
                  "source, account and region",
                  plan->to.change.name->text, list);
    }
}

static void warn_of_doubles(struct move_plan *plan)
{
    const struct inventory *present = &plan->to.sides[PLAN_HEAD].inventory;
    const struct inventory *coming = &plan->to.sides[PLAN_SOURCE].inventory;
    json_auto_t *objects = json_object();
    json_auto_t *doubles = json_object();
    struct sha256_hex object;

    for (size_t i = 0; i < coming->count; i++) {
        if (identity_of(&coming->items[i], true, &object)) {
            json_object_set(objects, object.text, json_true());
        }
    }
    for (size_t i = 0; i < present->count; i++) {
        if (identity_of(&present->items[i], true, &object) &&
            json_object_get(objects, object.text) != NULL) {
            json_object_set(doubles, present->items[i].address, json_true());
        }
    }
    if (json_object_size(doubles) > 0) {
        SCOPED_FREE char *list = list_names(doubles);

        plan_warn(&plan->from,
                  "%s already has some of the same objects, at %s, so two addresses would manage "
                  "each of those",
                  plan->to.change.name->text, list);
    }
}

enum status move_plan_warn(struct move_plan *plan, struct error *err)
{
    enum status status = budget_reserve(2 * inventory_rows_bytes(&plan->to.result.inventory), err);

    if (status != ST_OK) {
        return status;
    }
    warn_of_providers(plan);
    warn_of_doubles(plan);
    return warn_of_dependencies(plan, err);
}
