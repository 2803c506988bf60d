#include "backend/insight/index/schema.h"

const char index_schema[] =
    /* `number` and `hash` are of the newest entry seen. All versions up to `compared` are in
     * `versions`, and all entries up to `copied` in `records`. An id is random, so that late work
     * on a journal that was forgotten lands nowhere. `state` is empty for a system journal. The
     * purges and prunes up to the event `removals` are taken in. */
    "CREATE TABLE journals (name TEXT PRIMARY KEY, id INT UNIQUE, state TEXT, number INT,"
    "  hash TEXT, compared INT DEFAULT 0, copied INT DEFAULT 0,"
    "  removals INT DEFAULT 0) WITHOUT ROWID;"

    /* `base` is the version that it was compared with: 0 for the empty start, NULL for none. `gap`
     * says why its body cannot be read. One that was damaged later keeps what was known. */
    "CREATE TABLE versions (journal INT, number INT, base INT, added INT, changed INT, removed INT,"
    "  moved INT, gap TEXT, record TEXT, PRIMARY KEY (journal, number)) WITHOUT ROWID;"
    "CREATE INDEX gaps ON versions (journal, number, gap, record) WHERE gap IS NOT NULL;"

    /* The operations of several versions that were asked for. `number` is the last version, and
     * `base` the one before the first. The counts are NULL until the two are compared. */
    "CREATE TABLE net_changes (journal INT, number INT, base INT, added INT, changed INT,"
    "  removed INT, moved INT, gap TEXT, PRIMARY KEY (journal, number, base)) WITHOUT ROWID;"

    /* A move is filed under both its addresses. */
    "CREATE TABLE addresses (journal INT, address TEXT, PRIMARY KEY (journal, address))"
    "  WITHOUT ROWID;"
    "CREATE TABLE changes (journal INT, filed TEXT, number INT, action TEXT, address TEXT,"
    "  origin TEXT, PRIMARY KEY (journal, filed, number, action)) WITHOUT ROWID;"

    /* The objects that the version `number` removed or replaced, as its base had them. */
    "CREATE TABLE gone (journal INT, address TEXT, number INT, action TEXT, type TEXT, module TEXT,"
    "  provider TEXT, id TEXT, arn TEXT, name TEXT, PRIMARY KEY (journal, address, number))"
    "  WITHOUT ROWID;"

    /* The newest version's instances. `words` and `secrets` are all their text in lower case, by
     * which a search passes over a state in one step. `object` is from identity_of. */
    "CREATE TABLE catalog (state TEXT PRIMARY KEY, version INT, gap TEXT, words TEXT,"
    "  secrets TEXT);"
    "CREATE TABLE resources (state TEXT, address TEXT, mode TEXT, type TEXT, module TEXT,"
    "  provider TEXT, id TEXT, arn TEXT, name TEXT, object TEXT,"
    "  PRIMARY KEY (state, address)) WITHOUT ROWID;"
    "CREATE INDEX objects ON resources (type, id, object, state) WHERE object IS NOT NULL;"

    /* The timeline. Only a row of the access log has `last_time`, that of its last repeat.
     * An entry and the copies that renames made of it have the same `original`. */
    "CREATE TABLE records (journal TEXT, number INT, state TEXT, time INT, kind TEXT, actor TEXT,"
    "  record TEXT, damage TEXT, last_time INT, original TEXT, is_copy INT,"
    "  PRIMARY KEY (journal, number));"
    "CREATE TABLE access_batches (journal INT, number INT, PRIMARY KEY (journal, number))"
    "  WITHOUT ROWID;"
    "CREATE INDEX timeline ON records (time, journal, number, state, kind, actor, last_time);"
    "CREATE INDEX damaged ON records (journal, number) WHERE damage IS NOT NULL;";

const char index_retry_too_large[] =
    "UPDATE journals SET compared = 0"
    "  WHERE id IN (SELECT journal FROM versions INDEXED BY gaps WHERE gap = 'too_large');"
    "DELETE FROM versions INDEXED BY gaps WHERE gap = 'too_large';"
    "DELETE FROM net_changes WHERE gap = 'too_large';"
    "DELETE FROM catalog WHERE gap = 'too_large';";
