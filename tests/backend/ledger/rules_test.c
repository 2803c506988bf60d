/* The table of writes, row by row, with no store and no lock service. */
#include "backend/ledger/write/rules.h"

#include "tests/support/states.h"
#include "tests/support/unit.h"

#define HEAD(members) "{'kind':'write','actor':'bob','serial':5,'lineage':'a'" members "}"
#define UNDER(id) ",'lock':{'id':'" id "'}"
#define NAMED_LOCK "{'kind':'client','actor':'ann','fingerprint':'f'}"
#define SHARED_LOCK "{'kind':'client','actor':'ann','by_identity':true}"
#define SESSION_LOCK "{'kind':'client','actor':'ann','by_identity':true,'visit':'s'}"
#define BY_IDENTITY(name, session)                                                                 \
    {                                                                                              \
        .actor = (name), .fingerprint = "", .by_identity = true, .client_session = (session)       \
    }

enum {
    HEAD_NUMBER = 7,
    SAME_BYTES = 5 /* With the lineage "a", this serial makes the head's bytes. */
};

struct row {
    const char *name;
    enum verdict verdict;
    enum cause cause;
    int64_t serial;
    struct writer writer;
    const char *lock;    /* The notes of the lock "L", if it is held. */
    int64_t base_offset; /* From the head. */
    const char *head;    /* Its record; HEAD("") if NULL. */
    const char *lineage; /* "a" if NULL. */
    bool require_lock;
};

#define ACCEPTED VERDICT_ACCEPT, CAUSE_NONE
#define REPEATED VERDICT_REPEAT, CAUSE_NONE
#define REFUSED(cause) VERDICT_REFUSE, CAUSE_##cause

/* clang-format off */
static const struct row rows[] = {
    {"no lock", ACCEPTED, .serial = 6},
    {"a gap in serials", ACCEPTED, .serial = 60},
    {"a stale serial", REFUSED(STALE_SERIAL), .serial = 4},
    {"another lineage", REFUSED(LINEAGE_MISMATCH), .serial = 6, .lineage = "b"},
    {"a head without a lineage", ACCEPTED, .serial = 6, .head = "{'serial':5,'lineage':''}"},
    {"a tombstone", ACCEPTED, .serial = 1, .lineage = "b", .head = "{'kind':'delete'}"},
    {"the head's bytes", REPEATED, .serial = SAME_BYTES},
    {"a half-imported head", REFUSED(IMPORTING), .serial = 6, .head = HEAD(",'importing':true")},
    {"a lock is required", REFUSED(LOCK_REQUIRED), .serial = 6, .require_lock = true},
    {"an older version was read", REFUSED(SUPERSEDED), .serial = 6, .writer.read_version = 6},
    {"the head was read", ACCEPTED, .serial = 6, .writer.read_version = HEAD_NUMBER},

    {"its own lock", ACCEPTED, .serial = 6, .writer.lock.id = "L", .lock = NAMED_LOCK},
    {"past a lock", REFUSED(LOCKED), .serial = 6, .lock = NAMED_LOCK},
    {"under another lock", REFUSED(LOCKED), .serial = 6, .writer.lock.id = "M", .lock = NAMED_LOCK},
    {"with a hold's ID", REFUSED(LOCKED), .serial = 6, .writer.lock.id = "L", .lock = "{'kind':'hold'}"},
    {"its lock is gone", REFUSED(LOCK_LOST), .serial = 6, .writer.lock.id = "L"},
    {"its lock has no base", REFUSED(LOCK_LOST), .serial = 6, .writer.lock.id = "L", .lock = NAMED_LOCK,
     .base_offset = LOCK_NO_BASE - HEAD_NUMBER},
    {"another wrote since its lock", REFUSED(SUPERSEDED), .serial = 6, .writer.lock.id = "L",
     .lock = NAMED_LOCK, .base_offset = -1},
    {"it wrote since its lock", ACCEPTED, .serial = 6, .writer.lock.id = "L", .lock = NAMED_LOCK,
     .base_offset = -1, .head = HEAD(UNDER("L"))},
    {"a resend after its lock", REPEATED, .serial = SAME_BYTES, .writer.lock.id = "M", .lock = NAMED_LOCK,
     .head = HEAD(UNDER("M"))},

    {"its credential's lock", ACCEPTED, .serial = 6, .writer.lock = BY_IDENTITY("ann", NULL), .lock = SHARED_LOCK},
    {"another credential's", REFUSED(LOCKED), .serial = 6, .writer.lock = BY_IDENTITY("bob", NULL), .lock = SHARED_LOCK},
    {"its credential's named lock", REFUSED(LOCKED), .serial = 6, .writer.lock = BY_IDENTITY("ann", NULL), .lock = NAMED_LOCK},
    {"its session's lock", ACCEPTED, .serial = 6, .writer.lock = BY_IDENTITY("ann", "s"), .lock = SESSION_LOCK},
    {"another session's", REFUSED(LOCKED), .serial = 6, .writer.lock = BY_IDENTITY("ann", "t"), .lock = SESSION_LOCK},

    {"forced under a lock", VERDICT_ADOPT, CAUSE_STALE_SERIAL, .serial = 1,
     .writer = {.lock.id = "L", .forces = true}, .lock = NAMED_LOCK},
    {"forced without one", REFUSED(STALE_SERIAL), .serial = 1, .writer.forces = true},

    {"expired under its lock", ACCEPTED, .serial = 6, .lock = NAMED_LOCK,
     .writer = {.standing = WRITER_EXPIRED, .lock = {.id = "L", .fingerprint = "f"}}},
    {"expired under a borrowed lock", REFUSED(UNAUTHENTICATED), .serial = 6, .lock = NAMED_LOCK,
     .writer = {.standing = WRITER_EXPIRED, .lock = {.id = "L", .fingerprint = "g"}}},
    {"expired past a lock", REFUSED(LOCK_LOST), .serial = 6, .lock = NAMED_LOCK,
     .writer = {.standing = WRITER_EXPIRED, .lock = {.id = "M", .fingerprint = "f"}}},
    {"its lock was ended", REFUSED(LOCK_LOST), .serial = 6, .lock = NAMED_LOCK,
     .writer = {.standing = WRITER_LOCK_ENDED, .lock.id = "L"}},
};
/* clang-format on */

static void make_content(int64_t serial, const char *lineage, struct content *content)
{
    SCOPED_BODY *body = body_of_bytes(span_of(site_state(serial, lineage, "mark").text));
    struct error err;

    assert_int_equal(content_from_body(body, content, &err), ST_OK);
}

static void make_head(const char *record, struct entry *head)
{
    SCOPED_FREE char *json = states_json(record);
    json_auto_t *fields = doc_parse(span_of(json));
    SCOPED(content) content = {0};
    SCOPED(buf) object = {0};

    make_content(SAME_BYTES, "a", &content);
    entry_encode(
        "j", &(struct entry){.number = HEAD_NUMBER - 1}, 0,
        &(struct journal_draft){.fields = fields,
                                .body = kind_of(fields) == KIND_DELETE ? NULL : content.body},
        NULL, &object);
    entry_decode("j", HEAD_NUMBER, buf_span(&object), head);
    assert_null(head->damage);
}

static void each_row_has_its_verdict(void **state)
{
    (void)state;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        SCOPED(content) content = {0};
        SCOPED(entry) head = {0};
        SCOPED(holder) holder = {0};
        struct writer writer = row->writer;
        struct write_facts facts = {&writer, &content, &head, &holder, row->require_lock};
        struct error why = {0};

        writer.actor.name = "ann";
        make_content(row->serial, row->lineage != NULL ? row->lineage : "a", &content);
        make_head(row->head != NULL ? row->head : HEAD(""), &head);
        if (row->lock != NULL) {
            holder_set(&holder, &(struct lock){.name = mem_strdup("app"),
                                               .id = mem_strdup("L"),
                                               .info = states_json(row->lock),
                                               .base = HEAD_NUMBER + row->base_offset});
        }
        enum verdict verdict = rules_judge(&facts, &why);
        if (verdict != row->verdict || why.cause != row->cause) {
            fail_msg("%s: verdict %d, %s", row->name, verdict, why.message);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_row_has_its_verdict)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
