#include "backend/ledger/side.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "backend/ledger/read.h"
#include "backend/tfstate/outline.h"
#include "base/parallel.h"
#include "base/text.h"

#define REFUSAL_PREFIX "refusal:"

enum status side_ref_parse(const char *text, const char *what, struct side_ref *ref,
                           struct error *err)
{
    struct side_ref parsed = {span_starts_with(span_of(text), REFUSAL_PREFIX), SIDE_HEAD};
    struct span digits = span_of(text + (parsed.is_refusal ? strlen(REFUSAL_PREFIX) : 0));

    if (!text_equals(text, "head") && !text_to_number(digits, ENTRY_NUMBER_MAX, &parsed.number)) {
        return error_set(
            err, ST_INVALID,
            "%s must be a version's number, 0 for nothing, head, or " REFUSAL_PREFIX "ID", what);
    }
    *ref = parsed;
    return ST_OK;
}

struct side_ref_text side_ref_name(struct side_ref ref)
{
    struct side_ref_text name = {"nothing"};

    if (ref.is_refusal || ref.number != 0) {
        snprintf(name.text, sizeof(name.text), "%s %" PRId64,
                 ref.is_refusal ? "refusal" : "version", ref.number);
    }
    return name;
}

void side_release(struct side *side)
{
    entry_release(&side->entry);
    body_free(side->body);
    inventory_release(&side->inventory);
    *side = (struct side){0};
}

struct split_state side_state(struct side *side)
{
    return (struct split_state){side->body, &side->inventory};
}

enum status side_read(struct side *side, struct ledger *ledger, const struct name *name,
                      struct error *err)
{
    int64_t number = side->ref.number;

    if (side->ref.is_refusal) {
        return ledger_refusal(ledger, name, number, &side->entry, &side->body, err);
    }
    enum status status =
        number == 0 ? ST_OK : ledger_read(ledger, name, number, &side->entry, &side->body, err);
    bool deleted = status == ST_REFUSED && err->cause == CAUSE_NO_VERSION &&
                   kind_of(side->entry.record) == KIND_DELETE;
    return deleted ? ST_OK : status;
}

static enum status look_into(struct side *side, bool outline, struct error *err)
{
    enum status status = side->body == NULL ? ST_OK
                         : outline          ? inventory_outline(side->body, &side->inventory, err)
                                            : inventory_read(side->body, &side->inventory, err);

    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "look into %s", side_ref_name(side->ref).text);
}

enum status side_split(struct side *side, struct error *err)
{
    return look_into(side, false, err);
}

static enum status outline_one(void *sides, size_t index, struct error *err)
{
    return look_into((struct side *)sides + index, true, err);
}

enum status sides_outline(struct side sides[2], struct error *err)
{
    enum status status = parallel_for(2, outline_one, sides, err);

    return status == ST_OK ? outlines_refine(side_state(&sides[0]), side_state(&sides[1]), err)
                           : status;
}

static enum status split_one(void *sides, size_t index, struct error *err)
{
    return side_split((struct side *)sides + index, err);
}

struct loading {
    struct side *sides;
    struct ledger *ledger;
    const struct name *name;
};

static enum status read_one(void *self, size_t index, struct error *err)
{
    struct loading *loading = self;

    return side_read(&loading->sides[index], loading->ledger, loading->name, err);
}

enum status sides_load(struct side sides[2], struct ledger *ledger, const struct name *name,
                       struct error *err)
{
    struct loading loading = {sides, ledger, name};
    enum status status = parallel_for(2, read_one, &loading, err);

    return status == ST_OK ? parallel_for(2, split_one, sides, err) : status;
}

enum status sides_load_to_diff(struct side sides[2], struct ledger *ledger, const struct name *name,
                               struct error *err)
{
    struct loading loading = {sides, ledger, name};
    enum status status = parallel_for(2, read_one, &loading, err);

    return status == ST_OK ? sides_outline(sides, err) : status;
}

enum status sides_add_secrets(const struct side *before, const struct side *after,
                              const json_t *variables, struct secrets *secrets, struct error *err)
{
    enum status status = secrets_add_variables_within_budget(secrets, variables, err);

    if (status == ST_OK) {
        status = inventory_add_secrets(&before->inventory, secrets, err);
    }
    return status == ST_OK ? inventory_add_secrets(&after->inventory, secrets, err) : status;
}
