/* A state's bytes, compressed, with what the scanner found in them. */
#pragma once

#include "backend/journal/body.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/records/version.h"
#include "backend/tfstate/summary.h"

struct content {
    struct body *body;
    struct tfstate_summary summary;
};

void content_release(struct content *content);

/* Takes a state as it arrives, and drops a byte order mark. */
struct upload *upload_new(const struct ledger *ledger);
/* Also adds each byte as it came to `md5`, if that is not NULL, at less cost than the caller could.
 * The digest is the upload's until that is finished or freed. */
struct upload *upload_new_digesting(const struct ledger *ledger, struct digest *md5);
void upload_free(struct upload *upload);
void upload_add(struct upload *upload, struct span bytes);
/* Once only. Fails as tfstate_reader_finish does. */
enum status upload_finish(struct upload *upload, struct content *content, struct error *err);

/* Scans a body that was stored, and takes a share of it. */
enum status content_from_body(struct body *body, struct content *content, struct error *err);

/* Changes the serial's digits, and no other byte. */
void content_set_serial(struct content *content, int64_t serial);

/* What a record says of it. Borrows from the content. */
struct content_facts content_facts_of(const struct content *content);
