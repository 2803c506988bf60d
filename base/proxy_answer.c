#include "base/proxy_answer.h"

#include <stddef.h>

const char *proxy_answer_explain(unsigned http_status)
{
    if (http_status / 100 == 3) {
        return "a proxy redirects this address, and redirects are not followed. Give the address "
               "that it redirects to, which often starts with https://";
    }
    if (http_status == 413) {
        return "a proxy in front of the server refuses a request this large. Raise the proxy's "
               "limit, which in nginx is client_max_body_size";
    }
    if (http_status >= 502 && http_status <= 504) {
        return "a proxy got no answer from the server behind it. Check that the server runs, and "
               "the proxy's log";
    }
    return NULL;
}
