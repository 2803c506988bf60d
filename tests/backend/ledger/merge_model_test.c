/* Seeded histories, whose merges and reverts are compared with a model: an array of numbers. */
#include <string.h>

#include "base/text.h"
#include "tests/support/dice.h"
#include "tests/support/states.h"
#include "tests/support/unit.h"

enum {
    SEEDS = 40,
    KEYS = 3,
    INSTANCES = 4 * KEYS,
    OUTPUTS = 3,
    UNITS = INSTANCES + OUTPUTS,
    OPERATIONS = 4,
};

/* 0 stands for nothing. An instance whose number is a multiple of 5 also has a deposed object. */
struct model {
    int units[UNITS];
    int data;
};

struct history {
    struct site *site;
    struct dice dice;
    char *state;  /* The address that clients use. */
    char *routes; /* The start of its routes under /v1. */
    int serial;
};

static void history_release(struct history *history)
{
    free(history->state);
    free(history->routes);
}

static struct history history_of(struct site *site, int seed)
{
    return (struct history){site, dice_seeded(seed, 0), mem_printf("/state/s%d", seed),
                            mem_printf("/v1/states/s%d/-/", seed), 0};
}

static char *address_of(int unit)
{
    return unit >= INSTANCES ? mem_printf("output.o%d", unit)
                             : mem_printf("%st.r%d[%d]", unit < KEYS ? "module.m." : "",
                                          unit / KEYS, unit % KEYS);
}

/* `gap` is white space, which differs between clients. */
static void add_instance(struct buf *out, int unit, int value, const char *gap)
{
    buf_printf(out, "{%s'index_key':%d,'attributes':{'id':'%d-%d','value':%d}}", gap, unit % KEYS,
               unit, value / 2, value);
}

static void add_resource(struct buf *out, const struct model *model, int resource, const char *gap,
                         const char **joint)
{
    const char *comma = NULL;

    for (int unit = resource * KEYS; unit < (resource + 1) * KEYS; unit++) {
        if (model->units[unit] == 0) {
            continue;
        }
        if (comma == NULL) {
            buf_printf(
                out, "%s%s{%s'mode':'managed','type':'t','name':'r%d','provider':'p','instances':[",
                *joint, gap, resource == 0 ? "'module':'module.m'," : "", resource);
            *joint = ",";
        }
        buf_printf(out, "%s%s", comma != NULL ? comma : "", gap);
        comma = ",";
        add_instance(out, unit, model->units[unit], gap);
        if (model->units[unit] % 5 == 0) {
            buf_printf(out, ",{'index_key':%d,'deposed':'d%d','attributes':{'id':'old-%d'}}",
                       unit % KEYS, model->units[unit], unit);
        }
    }
    buf_add_text(out, comma != NULL ? "]}" : "");
}

static char *render(const struct model *model, int serial, const char *gap, int rotation)
{
    SCOPED(buf) out = {0};
    const char *joint = "";

    buf_printf(&out, "{'version':4,'serial':%d,'lineage':'a','outputs':{", serial);
    for (int unit = INSTANCES; unit < UNITS; unit++) {
        if (model->units[unit] != 0) {
            buf_printf(&out, "%s%s'o%d':%s{'value':%d}", joint, gap, unit, gap, model->units[unit]);
            joint = ",";
        }
    }
    buf_printf(&out, "%s},'resources':[", gap);
    joint = "";
    for (int i = 0; i < INSTANCES / KEYS; i++) {
        add_resource(&out, model, (i + rotation) % (INSTANCES / KEYS), gap, &joint);
    }
    if (model->data != 0) {
        buf_printf(&out,
                   "%s{'mode':'data','type':'t','name':'d','provider':'p','instances':[{'"
                   "attributes':{'value':%d}}]}",
                   joint, model->data);
    }
    buf_printf(&out, "%s]}", gap);
    return states_json(buf_text(&out));
}

static struct model changed(struct dice *dice, struct model model, int one_in)
{
    for (int unit = 0; unit < UNITS; unit++) {
        if (dice_one_in(dice, one_in)) {
            model.units[unit] = dice_one_in(dice, 2) ? 0 : (int)dice_between(dice, 1, 5);
        }
    }
    model.data = (int)dice_between(dice, 0, 2);
    return model;
}

static unsigned save(struct history *history, const char *lock, const struct model *model,
                     int serial, const char *gap)
{
    SCOPED_FREE char *target = mem_printf("%s?ID=%s", history->state, lock);
    SCOPED_FREE char *text = render(model, serial, gap, (int)dice_between(&history->dice, 0, 3));

    return site_call(history->site, "POST", target, text);
}

/* Writes one to three versions under a lock, which it keeps. Returns how many. */
static int operate(struct history *history, const char *lock, struct model *model, int one_in)
{
    int saves = (int)dice_between(&history->dice, 1, 3);

    assert_int_equal(site_lock(history->site, "LOCK", history->state, lock), 200);
    for (int i = 0; i < saves; i++) {
        *model = changed(&history->dice, *model, one_in);
        assert_int_equal(save(history, lock, model, ++history->serial, "\n "), 200);
    }
    return saves;
}

static void unlock(struct history *history, const char *lock)
{
    assert_int_equal(site_lock(history->site, "UNLOCK", history->state, lock), 200);
}

static unsigned post(struct history *history, const char *route, const json_t *request)
{
    SCOPED_FREE char *target = mem_printf("%s%s", history->routes, route);
    SCOPED(buf) body = {0};

    doc_dump(request, &body);
    return site_call(history->site, "POST", target, buf_text(&body));
}

/* The current version has the model's content, and what `ours` had alike with the same bytes. */
static void assert_current(struct history *history, const struct model *model,
                           const struct model *ours)
{
    SCOPED_FREE char *text = render(model, 1, "", 0);
    SCOPED(side) expected = {0};
    SCOPED(side) found = {0};
    struct error err;

    assert_int_equal(site_call(history->site, "GET", history->state, NULL), 200);
    assert_int_equal(states_split(span_of(text), &expected, &err), ST_OK);
    assert_int_equal(states_split(buf_span(&history->site->answer.body), &found, &err), ST_OK);

    json_auto_t *diff = states_diff(&expected, &found, DIFF_PATHS);
    assert_int_equal(json_array_size(json_object_get(diff, "changes")), 0);
    assert_int_equal(found.inventory.resource_count, expected.inventory.resource_count);
    for (int unit = 0; unit < INSTANCES; unit++) {
        if (model->units[unit] != 0 && model->units[unit] == ours->units[unit]) {
            SCOPED(buf) instance = {0};

            add_instance(&instance, unit, model->units[unit], "\n ");

            SCOPED_FREE char *bytes = states_json(buf_text(&instance));
            assert_contains(buf_text(&history->site->answer.body), bytes);
        }
    }
}

/* The model of a merge. It decides each conflict at random, and adds that choice to `request`. */
static struct model merged(struct dice *dice, const struct model sides[3], json_t *request,
                           struct strings *conflicts)
{
    struct model result = sides[1];

    for (int unit = 0; unit < UNITS; unit++) {
        int base = sides[0].units[unit];
        int ours = sides[1].units[unit];
        int theirs = sides[2].units[unit];
        bool takes_theirs = ours == base;

        if (ours != base && theirs != base && ours != theirs) {
            SCOPED_FREE char *address = address_of(unit);

            takes_theirs = dice_one_in(dice, 2);
            strings_add(conflicts, span_of(address));
            json_array_append_new(json_object_get(request, takes_theirs ? "theirs" : "ours"),
                                  json_string(address));
        }
        result.units[unit] = takes_theirs ? theirs : ours;
    }
    return result;
}

/* `sides` are base, ours and theirs. Returns the number of conflicts. */
static size_t check_against_model(struct history *history, const char *route, const char *key,
                                  int number, const struct model sides[3])
{
    struct site *site = history->site;
    json_auto_t *undecided = json_pack("{si}", key, number);
    json_auto_t *decided = json_pack("{si s[] s[]}", key, number, "ours", "theirs");
    SCOPED(strings) conflicts = {0};
    struct model result = merged(&history->dice, sides, decided, &conflicts);
    bool is_same = memcmp(&result, &sides[1], sizeof(result)) == 0;

    if (conflicts.count > 0) {
        assert_refused(site, post(history, route, undecided), 409, "conflict");
        doc_set_flag(undecided, "dry_run", true);
        assert_int_equal(post(history, route, undecided), 200);
        assert_int_equal(json_array_size(json_object_get(site->json, "conflicts")),
                         conflicts.count);
        for (size_t i = 0; i < conflicts.count; i++) {
            SCOPED_FREE char *member =
                mem_printf("\"address\":\"%s\",\"cause\"", conflicts.items[i]);

            assert_contains(buf_text(&site->answer.body), member);
        }
        assert_current(history, &sides[1], &sides[1]);
    }
    /* A merge that only decides conflicts is recorded all the same. */
    if (is_same && (conflicts.count == 0 || text_equals(route, "revert"))) {
        assert_refused(site, post(history, route, decided), 409, "not_restorable");
    } else {
        assert_int_equal(post(history, route, decided), 200);
    }
    assert_current(history, &result, &sides[1]);
    return conflicts.count;
}

static size_t check_one_merge(struct site *site, int seed)
{
    SCOPED(history) history = history_of(site, seed);
    json_auto_t *force = json_pack("{ss}", "id", "A");
    struct model sides[3] = {0};

    operate(&history, "start", &sides[0], 1);
    unlock(&history, "start");
    if (dice_one_in(&history.dice, 2)) {
        operate(&history, "A", &sides[0], 6);
    } else {
        assert_int_equal(site_lock(site, "LOCK", history.state, "A"), 200);
    }
    /* Some of its saves may never have reached the server. */
    int serial = history.serial + (int)dice_between(&history.dice, 0, 2);
    assert_int_equal(post(&history, "unlock", force), 200);
    sides[1] = sides[2] = sides[0];
    operate(&history, "B", &sides[1], 6);
    unlock(&history, "B");

    int refusals = (int)dice_between(&history.dice, 1, 3);
    for (int i = 0; i < refusals; i++) {
        sides[2] = changed(&history.dice, sides[2], 6);
        assert_int_equal(save(&history, "A", &sides[2], ++serial, ""), 410);
    }
    return check_against_model(&history, "merge", "refusal", 1 + refusals, sides);
}

static size_t check_one_revert(struct site *site, int seed)
{
    SCOPED(history) history = history_of(site, seed);
    struct model after[OPERATIONS + 1] = {0};
    int last[OPERATIONS + 1] = {0};

    for (int i = 1; i <= OPERATIONS; i++) {
        SCOPED_FREE char *lock = mem_printf("L%d", i);

        after[i] = after[i - 1];
        last[i] = last[i - 1] + operate(&history, lock, &after[i], i == 1 ? 1 : 8);
        unlock(&history, lock);
    }
    int chosen = (int)dice_between(&history.dice, 1, OPERATIONS);
    int version = (int)dice_between(&history.dice, last[chosen - 1] + 1, last[chosen]);

    return check_against_model(
        &history, "revert", "version", version,
        (struct model[]){after[chosen], after[OPERATIONS], after[chosen - 1]});
}

static void check_seeds(struct site *site, size_t (*check)(struct site *site, int seed))
{
    int with_conflicts = 0;

    for (int seed = 1; seed <= SEEDS; seed++) {
        with_conflicts += check(site, seed) > 0;
    }
    assert_in_range(with_conflicts, SEEDS / 10, SEEDS - SEEDS / 10);
}

static void merges_agree_with_the_model(void **state)
{
    check_seeds(*state, check_one_merge);
}

static void reverts_agree_with_the_model(void **state)
{
    check_seeds(*state, check_one_revert);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(merges_agree_with_the_model),
        site_test(reverts_agree_with_the_model),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
