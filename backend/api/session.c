#include "backend/api/access.h"
#include "backend/api/browser.h"
#include "backend/api/handlers.h"
#include "backend/auth/sessions.h"

enum status session_begin(struct exchange *exchange, const char *replaced_ticket, struct error *err)
{
    struct auth *auth = exchange->options->auth;
    SCOPED(buf) ticket = {0};

    if (exchange->caller.kind == CALLER_ANONYMOUS) {
        return ST_OK;
    }
    if (exchange->caller.kind == CALLER_LOGIN) {
        return caller_refuse_to_mint(err);
    }
    enum status status =
        sessions_start(auth, &exchange->caller, exchange->request->address, &ticket, err);
    /* The browser is about to lose that ticket, and could then never sign a copy of it out. */
    if (status == ST_OK && replaced_ticket != NULL) {
        status = sessions_end(auth, replaced_ticket, exchange->request->address, err);
    }
    if (status == ST_OK) {
        browser_set_cookie(exchange, &session_cookie, buf_text(&ticket),
                           sessions_time_left_ms(auth, &exchange->caller));
    }
    return status;
}

enum status session_create(struct exchange *exchange, struct error *err)
{
    struct auth *auth = exchange->options->auth;
    struct credentials credentials = {.address = exchange->request->address};
    const struct parameter token = {"token", .text = &credentials.secret};

    if (exchange_read_body(exchange, &token, 1, err) != ST_OK) {
        return ST_INVALID;
    }
    enum status status = auth_identify(auth, &credentials, &exchange->caller, err);
    access_hide_fault(exchange, &credentials, status, err);
    if (status == ST_OK && exchange->caller.expired) {
        status = caller_refuse_expired(&exchange->caller, err);
    }
    if (status == ST_REFUSED) {
        exchange->request->reply.delay_ms = auth_note_failure(auth, &credentials);
    }
    if (status == ST_OK) {
        SCOPED_FREE char *replaced_ticket = browser_cookie(exchange, &session_cookie);

        status = session_begin(exchange, replaced_ticket, err);
    }
    return status == ST_OK ? token_whoami(exchange, err) : status;
}

enum status session_delete(struct exchange *exchange, struct error *err)
{
    SCOPED_FREE char *ticket = browser_cookie(exchange, &session_cookie);

    if (ticket != NULL && !browser_is_page(exchange->request)) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "the session goes on: its cookie counts only with the header "
                            "Tfledger-Page: 1. Send that too");
    }
    enum status status = ticket == NULL ? ST_OK
                                        : sessions_end(exchange->options->auth, ticket,
                                                       exchange->request->address, err);
    if (status != ST_OK) {
        access_hide_fault(exchange, &(struct credentials){.ticket = ticket}, status, err);
        return status;
    }
    browser_set_cookie(exchange, &session_cookie, "", 0);
    return exchange_reply(exchange, json_pack("{sb}", "signed_out", true));
}
