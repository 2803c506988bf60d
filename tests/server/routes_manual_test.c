/* The manual lists every route with its role, and no other. */
#include "backend/api/routes.h"
#include "base/file.h"
#include "base/text.h"
#include "server/node.h"
#include "tests/support/unit.h"

#define PAGE "docs/reference/protocol.md"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Adds the line "METHOD PATH ROLE" for each of the methods. A segment of the path that stands for a
 * value, which is {name} in a table and NAME in the manual, becomes an asterisk. */
static void add_lines(struct buf *lines, const char *methods, const char *path, const char *role)
{
    SCOPED(buf) plain = {0};

    while (*path++ == '/') {
        struct span segment = {path, strcspn(path, "/")};
        bool is_value = path[0] == '{' || strspn(path, CAPITALS) == segment.len;

        buf_add_char(&plain, '/');
        buf_add(&plain, is_value ? span_of("*") : segment);
        path += segment.len;
    }
    for (size_t len; (len = strspn(methods, CAPITALS)) > 0; methods += strspn(methods, ", ")) {
        buf_printf(lines, "%.*s %s %s\n", (int)len, methods, buf_text(&plain), role);
        methods += len;
    }
}

static void add_table(struct buf *lines, const struct route *rows, size_t count)
{
    for (const struct route *row = rows; row < rows + count; row++) {
        const char *role = row->access == MAY_ANYBODY     ? "none"
                           : row->access == MAY_SIGNED_IN ? "any"
                                                          : action_role((enum action)row->access);

        add_lines(lines, row->methods, row->pattern, role);
    }
}

/* The row's first cell has each route between backticks, and its second has the role. */
static void add_manual_row(struct buf *lines, char *row)
{
    char *cell = strtok_r(row, "|", &row);
    const char *role = strtok_r(row, "|` ", &row);

    for (char *part; (part = strtok_r(cell, "`", &cell)) != NULL;) {
        if (strchr(part, '/') != NULL) {
            add_lines(lines, part, strchr(part, '/'), role);
        }
    }
}

static void add_manual(struct buf *lines)
{
    SCOPED(buf) page = {0};
    struct error err;
    bool in_table = false;

    assert_int_equal(file_read(PAGE, 1 << 20, &page, &err), ST_OK);
    for (char *rest = page.data, *line; (line = strsep(&rest, "\n")) != NULL;) {
        in_table = span_starts_with(span_of(line), "| Route |") || (in_table && line[0] == '|');
        if (in_table && span_starts_with(span_of(line), "| `")) {
            add_manual_row(lines, line);
        }
    }
}

/* Both texts start and end with a line break. */
static int report_missing(const char *wanted, const char *present, const char *complaint)
{
    int missing = 0;

    for (const char *end; (end = strchr(wanted + 1, '\n')) != NULL; wanted = end) {
        if (memmem(present, strlen(present), wanted, (size_t)(end - wanted) + 1) == NULL) {
            print_error("%s: %.*s", complaint, (int)(end - wanted), wanted + 1);
            missing++;
        }
    }
    return missing;
}

static void the_manual_has_the_routes_and_roles_of_the_tables(void **state)
{
    SCOPED(buf) served = {0};
    SCOPED(buf) listed = {0};

    (void)state;
    buf_add_char(&served, '\n');
    add_table(&served, routes, route_count);
    for (const struct route_table *const *table = node_route_tables; *table != NULL; table++) {
        add_table(&served, (*table)->routes, (*table)->route_count);
    }
    buf_add_char(&listed, '\n');
    add_manual(&listed);

    int unlisted = report_missing(served.data, listed.data, PAGE " lacks");
    int unserved = report_missing(listed.data, served.data, "only " PAGE " has");
    assert_int_equal(unlisted + unserved, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_has_the_routes_and_roles_of_the_tables),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
