#include "agent/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "agent/nofollow.h"
#include "base/random.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

#define HARD_LINK 1
#define ITEMS(...) ((const struct item[]){__VA_ARGS__, {0}})

/* `text` is a file's content, or a link's target. */
struct item {
    const char *path;
    mode_t type;
    const char *text;
};

struct fixture {
    char *top;
    struct descriptor root;
    struct bundle_limits limits;
    struct buf archive;
    struct buf got;
    struct error err;
};

static void start_afresh(struct fixture *fx)
{
    descriptor_release(&fx->root);
    assert_int_equal(nofollow_remove(AT_FDCWD, "root", &fx->err), ST_OK);
    assert_int_equal(nofollow_open_folder(AT_FDCWD, "root", &(int64_t){0}, &fx->root, &fx->err),
                     ST_OK);
}

static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    *fx = (struct fixture){scratch_new(), {-1}, .limits = {1 << 20, 100}};
    *state = fx;
    assert_int_equal(chdir(fx->top), 0);
    start_afresh(fx);
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    descriptor_release(&fx->root);
    scratch_free(fx->top);
    buf_release(&fx->archive);
    buf_release(&fx->got);
    free(fx);
    return 0;
}

/* In the PAX format, as the clients write it. */
static void make_archive(struct fixture *fx, const struct item *items)
{
    struct archive *writer = archive_write_new();
    size_t used = 0;

    buf_truncate(&fx->archive, 0);
    archive_write_set_format_pax(writer);
    archive_write_add_filter_gzip(writer);
    archive_write_open_memory(writer, buf_reserve(&fx->archive, 1 << 20), 1 << 20, &used);
    for (; items->path != NULL; items++) {
        struct archive_entry *entry = archive_entry_new();
        size_t size = items->type == AE_IFREG ? strlen(items->text) : 0;

        archive_entry_set_pathname(entry, items->path);
        archive_entry_set_mode(entry, (items->type == HARD_LINK ? AE_IFREG : items->type) | 04755);
        archive_entry_set_size(entry, (int64_t)size);
        if (items->type == AE_IFLNK) {
            archive_entry_set_symlink(entry, items->text);
        } else if (items->type == HARD_LINK) {
            archive_entry_set_hardlink(entry, items->text);
        }
        assert_true(archive_write_header(writer, entry) >= ARCHIVE_WARN);
        assert_int_equal(archive_write_data(writer, items->text, size), size);
        archive_entry_free(entry);
    }
    archive_write_free(writer);
    buf_advance(&fx->archive, used);
}

static enum status unpack_again(struct fixture *fx)
{
    start_afresh(fx);
    return bundle_unpack(buf_span(&fx->archive), fx->root.fd, fx->limits, &fx->err);
}

static enum status unpack(struct fixture *fx, const struct item *items)
{
    make_archive(fx, items);
    return unpack_again(fx);
}

static void assert_refused(struct fixture *fx, const struct item *items, const char *why)
{
    SCOPED(strings) names = {0};

    assert_int_equal(unpack(fx, items), ST_INVALID);
    assert_contains(fx->err.message, why);
    assert_int_equal(folder_list(AT_FDCWD, ".", &names, &fx->err), ST_OK);
    assert_int_equal(names.count, 1);
}

static const char *content_of(struct fixture *fx, const char *path)
{
    assert_int_equal(file_read(path, SIZE_MAX, &fx->got, &fx->err), ST_OK);
    return buf_text(&fx->got);
}

static struct stat info_of(const char *path)
{
    struct stat info = {0};

    assert_int_equal(lstat(path, &info), 0);
    return info;
}

static void an_upload_keeps_its_names_links_and_modes(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *name = mem_printf("modules/%0200d/größe.tf", 7);
    SCOPED_FREE char *path = mem_printf("root/%s", name);

    assert_int_equal(unpack(fx, ITEMS({"./", AE_IFDIR, ""}, {name, AE_IFREG, "long"},
                                      {"./shared/x.tf", AE_IFREG, "x"}, {"shared/", AE_IFDIR, ""},
                                      {"a/b/up", AE_IFLNK, "./../../shared"},
                                      {"chain", AE_IFLNK, "a/b/up/x.tf"})),
                     ST_OK);
    assert_string_equal(content_of(fx, path), "long");
    assert_string_equal(content_of(fx, "root/chain"), "x");
    assert_int_equal(info_of(path).st_mode, S_IFREG | 0755);
}

static void paths_that_lead_out_are_refused(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *full = mem_printf("%s/out", fx->top);

    assert_refused(fx, ITEMS({"../out", AE_IFREG, "x"}), "../out leads out");
    assert_refused(fx, ITEMS({"a/../../out", AE_IFDIR, ""}), "leads out");
    assert_refused(fx, ITEMS({full, AE_IFREG, "x"}), "leads out");
}

static void links_that_lead_out_are_refused_also_in_chains(void **state)
{
    struct fixture *fx = *state;

    assert_refused(fx, ITEMS({"l", AE_IFLNK, fx->top}), "the link l may lead out");
    assert_refused(fx, ITEMS({"l", AE_IFLNK, ".."}), "may lead out");
    assert_refused(fx, ITEMS({"././a//l", AE_IFLNK, "../../out"}), "may lead out");
    assert_refused(fx, ITEMS({"here", AE_IFLNK, "."}, {"l", AE_IFLNK, "here/.."}), "link l may");
    assert_refused(fx, ITEMS({"l", AE_IFLNK, "a/up/../x"}, {"a/up", AE_IFLNK, ".."}), "link l may");
    assert_refused(fx, ITEMS({"here", AE_IFLNK, "."}, {"here/l", AE_IFLNK, ".."}), "behind a link");
}

static void nothing_is_written_through_a_link(void **state)
{
    struct fixture *fx = *state;

    assert_refused(fx, ITEMS({"l", AE_IFLNK, "f"}, {"l", AE_IFREG, "x"}), "in the archive twice");
    assert_int_equal(access("root/f", F_OK), -1);
    assert_refused(fx, ITEMS({"d", AE_IFDIR, ""}, {"l", AE_IFLNK, "d"}, {"l/f", AE_IFREG, "x"}),
                   "behind a link");
}

static void devices_pipes_and_hard_links_are_refused(void **state)
{
    static const mode_t types[] = {AE_IFCHR, AE_IFBLK, AE_IFIFO, HARD_LINK};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        assert_refused(*state, ITEMS({"f", AE_IFREG, "x"}, {"odd", types[i], "f"}),
                       "odd is a device, pipe");
    }
}

static void size_and_count_are_capped(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *deep = mem_printf("%03000d", 1);

    fx->limits = (struct bundle_limits){6, 3};
    assert_int_equal(unpack(fx, ITEMS({"a", AE_IFREG, "123"}, {"d/b", AE_IFREG, "456"})), ST_OK);
    assert_refused(fx, ITEMS({"a", AE_IFREG, "123"}, {"b", AE_IFREG, "4567"}), "max_unpacked_size");
    assert_int_equal(access("root/b", F_OK), -1);
    assert_refused(fx, ITEMS({"a/b/c/d", AE_IFREG, ""}), "max_unpacked_files");
    assert_refused(fx, ITEMS({deep, AE_IFREG, ""}), "shorten it");
}

static void what_is_not_a_file_cannot_inflate_without_end(void **state)
{
    struct fixture *fx = *state;
    struct archive *writer = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    SCOPED_FREE char *filler = mem_alloc(1 << 19);
    size_t used = 0;

    archive_write_set_format_pax(writer);
    archive_write_set_options(writer, "xattrheader=SCHILY");
    archive_write_add_filter_gzip(writer);
    archive_write_open_memory(writer, buf_reserve(&fx->archive, 1 << 20), 1 << 20, &used);
    archive_entry_set_pathname(entry, "d");
    archive_entry_set_mode(entry, AE_IFDIR);
    archive_entry_xattr_add_entry(entry, "user.filler", filler, 1 << 19);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(archive_write_header(writer, entry), ARCHIVE_OK);
    }
    archive_entry_free(entry);
    archive_write_free(writer);
    buf_advance(&fx->archive, used);
    fx->limits = (struct bundle_limits){6, 4};
    assert_int_equal(unpack_again(fx), ST_INVALID);
    assert_contains(fx->err.message, "max_unpacked_size");
}

static void gzip_within_gzip_is_refused(void **state)
{
    struct fixture *fx = *state;
    gzFile outer = gzopen("twice", "w");

    make_archive(fx, ITEMS({"a", AE_IFREG, "123"}));
    assert_true(gzwrite(outer, fx->archive.data, (unsigned)fx->archive.len) > 0);
    assert_int_equal(gzclose(outer), Z_OK);
    buf_truncate(&fx->archive, 0);
    assert_int_equal(file_read("twice", SIZE_MAX, &fx->archive, &fx->err), ST_OK);
    assert_int_equal(unpack_again(fx), ST_INVALID);
}

static void a_damaged_archive_is_refused(void **state)
{
    struct fixture *fx = *state;

    make_archive(fx, ITEMS({"a", AE_IFREG, "123"}));
    buf_truncate(&fx->archive, 60);
    assert_int_equal(unpack_again(fx), ST_INVALID);
    buf_truncate(&fx->archive, 0);
    buf_add_text(&fx->archive, "resource {}");
    assert_int_equal(unpack_again(fx), ST_INVALID);
    assert_contains(fx->err.message, "not a whole gzip tar");
}

static void what_is_packed_unpacks_without_what_is_unfit(void **state)
{
    struct fixture *fx = *state;
    SCOPED(bundle_packing) packing = {fx->limits, .packed_max_bytes = 1 << 20};
    SCOPED_FREE char *name = mem_printf("root/d/%0150dé", 1);

    assert_int_equal(unpack(fx, ITEMS({"d/run.sh", AE_IFREG, "run"}, {"l", AE_IFLNK, "d/run.sh"},
                                      {"d/big/x", AE_IFREG, "x"}, {"empty", AE_IFDIR, ""})),
                     ST_OK);
    assert_int_equal(nofollow_write(AT_FDCWD, "secret", SPAN("outside"), &fx->err), ST_OK);
    assert_int_equal(symlink("../secret", "root/out") + symlink(fx->top, "root/top") +
                         mkfifo("root/pipe", 0600) + link("root/d/run.sh", name) +
                         utimensat(AT_FDCWD, name, (struct timespec[]){{9, 0}, {9, 0}}, 0),
                     0);
    strings_add(&packing.skipped, SPAN("d/big"));
    assert_int_equal(bundle_pack(fx->root.fd, &packing, &fx->archive, &fx->err), ST_OK);
    assert_int_equal(packing.unsupported.count, 3);

    assert_int_equal(unpack_again(fx), ST_OK);
    assert_string_equal(content_of(fx, "root/l"), "run");
    assert_string_equal(content_of(fx, name), "run");
    assert_int_equal(info_of(name).st_mode, S_IFREG | 0755);
    assert_int_equal(info_of(name).st_mtime, 9);
    assert_true(S_ISDIR(info_of("root/empty").st_mode));
    assert_int_equal(access("root/out", F_OK) + access("root/top", F_OK) +
                         access("root/pipe", F_OK) + access("root/d/big", F_OK),
                     -4);
}

static void packing_keeps_the_limits_of_unpacking_and_of_the_server(void **state)
{
    struct fixture *fx = *state;
    char noise[5000];
    struct bundle_packing packing = {{sizeof(noise), 1}, .packed_max_bytes = sizeof(noise)};

    random_fill(noise, sizeof(noise));
    assert_int_equal(
        nofollow_write(fx->root.fd, "f", (struct span){noise, sizeof(noise)}, &fx->err), ST_OK);
    assert_int_equal(bundle_pack(fx->root.fd, &packing, &fx->archive, &fx->err), ST_INVALID);
    assert_contains(fx->err.message, "all that the server takes");
    packing.packed_max_bytes *= 2;
    assert_int_equal(bundle_pack(fx->root.fd, &packing, &fx->archive, &fx->err), ST_OK);
    packing.limits.bytes--;
    assert_int_equal(bundle_pack(fx->root.fd, &packing, &fx->archive, &fx->err), ST_INVALID);
    assert_contains(fx->err.message, "max_unpacked_size");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_upload_keeps_its_names_links_and_modes),
        TEST(paths_that_lead_out_are_refused),
        TEST(links_that_lead_out_are_refused_also_in_chains),
        TEST(nothing_is_written_through_a_link),
        TEST(devices_pipes_and_hard_links_are_refused),
        TEST(size_and_count_are_capped),
        TEST(a_damaged_archive_is_refused),
        TEST(what_is_packed_unpacks_without_what_is_unfit),
        TEST(packing_keeps_the_limits_of_unpacking_and_of_the_server),
        TEST(what_is_not_a_file_cannot_inflate_without_end),
        TEST(gzip_within_gzip_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
