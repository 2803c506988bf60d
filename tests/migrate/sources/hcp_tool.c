/* The mock of HCP Terraform, with the states in the folder that is its operand. Prints its URL, and
 * serves until its input ends. */
#include <stdio.h>

#include "tests/support/fake_hcp.h"

int main(int argc, char **argv)
{
    struct fake_hcp service = {.folder = argv[argc - 1], .is_calm = true};
    struct mock_http *archive = mock_http_start(fake_hcp_serve_archive, &service);

    service.archive = mock_http_url(archive);
    struct mock_http *api = mock_http_start(fake_hcp_serve, &service);
    printf("%s\n", mock_http_url(api));
    fflush(stdout);
    while (getchar() != EOF) {
    }
    mock_http_stop(api);
    mock_http_stop(archive);
    return 0;
}
