/* Explains an answer that came from a proxy, and not from the server behind it. */
#pragma once

/* The cause and the next step. NULL if the status does not tell. */
const char *proxy_answer_explain(unsigned http_status);
