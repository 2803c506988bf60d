/* A provider for browsers' tests. Prints its URL, and serves until its input ends. It signs in ada,
 * whose `groups` has `platform`, for the client tfledger-page. */
#include <stdio.h>

#include "tests/support/login.h"

int main(void)
{
    struct login *login = login_start(&system_clock);

    printf("%s\n", login->issuer->url);
    fflush(stdout);
    while (getchar() != EOF) {
    }
    login_stop(login);
    return 0;
}
