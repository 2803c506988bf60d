#include "backend/tfstate/summary.h"

#include <jansson.h>

#include "base/file.h"
#include "tests/support/scan_trace.h"
#include "tests/support/unit.h"

enum {
    STRIDE = 53
};

/* Reads the text with a cut at every byte, and expects one answer. */
static void summarize(struct span text, struct buf *trace)
{
    SCOPED(buf) again = {0};

    scan_trace_summary(text, SCAN_UNCUT, trace);
    for (size_t first = 0; first <= STRIDE; first++) {
        scan_trace_summary(text, (struct scan_cuts){first, first == 0 ? 1 : STRIDE}, &again);
        assert_string_equal(buf_text(&again), buf_text(trace));
    }
}

static void expect_of_bytes(struct span text, const char *part)
{
    SCOPED(buf) trace = {0};

    summarize(text, &trace);
    assert_contains(buf_text(&trace), part);
    assert_null(strstr(buf_text(&trace), "hunter2"));
}

/* In both, ' stands for ". */
static void expect(const char *text, const char *part)
{
    SCOPED_FREE char *both = mem_printf("%s%s", text, part);

    for (char *quote = both; (quote = strchr(quote, '\'')) != NULL;) {
        *quote = '"';
    }
    expect_of_bytes((struct span){both, strlen(text)}, both + strlen(text));
}

static void samples_agree_with_jansson(void **state)
{
    static const struct {
        const char *name;
        int resources;
    } samples[] = {
        {"terraform-0.11.14-format3", 0}, {"terraform-0.12.31", 3},
        {"terraform-1.15.5-plain", 1},    {"terraform-1.15.5-rich", 13},
        {"terraform-1.5.7-rich", 13},     {"tofu-1.11.5-encrypted", -1},
        {"tofu-1.11.5-plain", 1},         {"tofu-1.11.5-rich", 13},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        SCOPED_FREE char *path = mem_printf("tests/samples/%s.tfstate", samples[i].name);
        SCOPED(buf) text = {0};
        SCOPED(buf) trace = {0};
        struct error err;
        const char *lineage = NULL;
        const char *client = "";
        json_t *outputs = NULL;
        int serial = 0;
        int format = 0;

        assert_int_equal(file_read(path, SIZE_MAX, &text, &err), ST_OK);
        json_auto_t *document = json_loads(text.data, 0, NULL);
        assert_int_equal(json_unpack(document, "{si ss s?s s?i s?o s?[{so}]}", "serial", &serial,
                                     "lineage", &lineage, "terraform_version", &client, "version",
                                     &format, "outputs", &outputs, "modules", "outputs", &outputs),
                         0);
        SCOPED_FREE char *start = mem_printf(
            "serial=%d lineage=%s client=%s format=%d encrypted=%d resources=%d digits=%d outputs=",
            serial, lineage, client, format, format == 0, samples[i].resources, serial);
        summarize(buf_span(&text), &trace);
        assert_contains(buf_text(&trace), start);
        json_auto_t *found = json_loads(trace.data + strlen(start), JSON_DISABLE_EOF_CHECK, NULL);
        assert_true(outputs == NULL ? found == NULL : json_equal(found, outputs));
    }
}

static void a_state_needs_a_serial_and_a_version(void **state)
{
    (void)state;
    expect("{'serial':0,'version':4}", "serial=0 lineage= client= format=4 encrypted=0");
    expect("{'serial':1,'version':'4'}", "format=0 encrypted=0 resources=-1");
    expect("{'serial':1}", "not_a_state: the body is JSON, but not a state: it has neither");
    expect("{'version':4,'outputs':{'serial':1}}", "it has no 'serial'");
    expect("[{'serial':1,'version':4}]", "it is not an object");
    expect("'hunter2'", "it is not an object");
    expect("{'serial':'hunter2'", "malformed: ");
}

static void serial_is_a_plain_integer(void **state)
{
    const char *wrong[] = {"9007199254740992",
                           "18446744073709551617",
                           "-1",
                           "-0",
                           "1.0",
                           "1e2",
                           "'1'",
                           "null",
                           "true",
                           "[1]",
                           "'hunter2'"};

    (void)state;
    expect("{'version':4,'serial': 9007199254740991 }", "digits=9007199254740991 outputs=;");
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        SCOPED_FREE char *text = mem_printf("{'version':4,'serial':%s}", wrong[i]);

        expect(text, "not a state: its 'serial' is not a plain whole number");
    }
}

static void keys_match_as_in_go(void **state)
{
    const char *twins[] = {"serial",  "SERIAL",  "\\u0073erial", "ſerial", "\\u017Ferial",
                           "lineage", "LineAge", "version",      "verſion"};
    const char *strangers[] = {"serial ", "seria", "serial\\u0000", "serıal",
                               "serİal",  "",      "śerial"};
    struct scan_text key;

    (void)state;
    expect("{'ſerial':7,'LINEAGE':'x','\\u0056ersion':4}", "serial=7 lineage=x client= format=4");
    for (size_t i = 0; i < COUNT_OF(twins); i++) {
        SCOPED_FREE char *text =
            mem_printf("{'serial':1,'lineage':null,'version':4,'%s':1}", twins[i]);

        expect(text, "twice");
    }
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        SCOPED_FREE char *text = mem_printf("{'serial':1,'version':4,'%s':2}", strangers[i]);

        expect(text, "serial=1 ");
    }
    scan_text_decode(&key, SPAN("index_\\u212aey"));
    assert_true(scan_text_names(&key, "index_key"));
}

static void lineage_is_whole_or_refused(void **state)
{
    SCOPED_FREE char *longest = mem_printf("{'serial':1,'version':4,'lineage':'%01024d'}", 7);
    SCOPED_FREE char *too_long = mem_printf("{'serial':1,'version':4,'lineage':'%01025d'}", 7);

    (void)state;
    expect(longest, "007 client=");
    expect(too_long, "not a state: its 'lineage' is longer than 1024 bytes");
    expect("{'serial':1,'version':4,'lineage':null}", "lineage= ");
    expect("{'serial':1,'version':4,'lineage':'\\u00e9\\/'}", "lineage=é/ ");
    expect("{'serial':1,'version':4,'lineage':'a\\u0000hunter2'}", "holds a NUL");
    expect("{'serial':1,'version':4,'lineage':5}", "is not a string");
    expect("{'serial':1,'version':4,'lineage':{}}", "is not a string");
}

static void client_version_is_clipped(void **state)
{
    SCOPED_FREE char *text = mem_printf("{'serial':1,'version':4,'terraform_version':'%063dé'}", 7);

    (void)state;
    expect(text, "007 format=4");
}

static void envelope_hides_resources_and_outputs(void **state)
{
    (void)state;
    expect("{'serial':1,'encrypted_data':'x','outputs':{}}",
           "format=0 encrypted=1 resources=-1 digits=1 outputs=;");
    expect("{'serial':1,'version':4,'encrypted_data':'x','encryption_version':'v0'}",
           "format=0 encrypted=1");
    expect("{'serial':1,'version':4,'encrypted_data':'x'}", "format=4 encrypted=0");
}

static void format_4_counts_managed_instances_in_any_order(void **state)
{
    (void)state;
    expect("{'resources':[{'instances':[{},{'instances':[{}],'mode':'data'}],'mode':'managed'},"
           "{'instances':[{}],'mode':'data'},{'instances':[{}]},null,"
           "{'mode':'managed','instances':[{'outputs':{}}]},{'mode':'managed','instances':null}],"
           "'outputs': {'a':{'value':1}} ,'serial':1,'version':4}",
           "resources=3 digits=1 outputs={'a':{'value':1}};");
    expect("{'serial':1,'version':4,'outputs':null,'resources':null}",
           "resources=0 digits=1 outputs=;");
    expect("{'serial':1,'version':5,'outputs':{},'resources':[]}",
           "resources=-1 digits=1 outputs=;");
}

static void format_3_counts_all_modules_and_finds_the_root(void **state)
{
    (void)state;
    expect("{'modules':[{'path':['root','a'],'outputs':{'a':1},'resources':{'t.a':{'primary':{}}}},"
           "{'outputs':{'mine':2},'resources':{'data.t.b':{'primary':{}},'t.c':{'primary':null},"
           "'t.d.0':{'deposed':[{},{}],'primary':{}}},'path':['root']},"
           "{'path':['root','root'],'outputs':{'b':3}}],'outputs':{'c':4},'serial':1,'version':3}",
           "resources=4 digits=1 outputs={'mine':2};");
}

static void near_misses_are_named(void **state)
{
    (void)state;
    expect_of_bytes(SPAN("\xef\xbb\xbf{\"serial\":1,\"version\":4}"), "byte order mark");
    expect_of_bytes(SPAN("\xff\xfe{\0}\0"), "malformed: the body is UTF-16");
    expect_of_bytes(SPAN("\xfe\xff\0{\0}"), "UTF-16");
    expect_of_bytes(SPAN("{\0}\0"), "UTF-16");
    expect_of_bytes(SPAN("\0{\0}"), "UTF-16");
    expect_of_bytes(SPAN("\x1f\x8b\x08\0"), "gzip");
    expect_of_bytes(SPAN("\x28\xb5\x2f\xfd\0"), "zstd");
    expect_of_bytes(SPAN("PK\x03\x04"), "saved plan");
    expect("", "malformed: the body is empty");
    expect("{", "cut short");
    expect("{'serial':1,'version':4,'a':'hunter2", "malformed: the JSON is cut short");
    expect("{'serial':1,'version':4}hunter2", "malformed: the body is not JSON");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_agree_with_jansson),
        cmocka_unit_test(a_state_needs_a_serial_and_a_version),
        cmocka_unit_test(serial_is_a_plain_integer),
        cmocka_unit_test(keys_match_as_in_go),
        cmocka_unit_test(lineage_is_whole_or_refused),
        cmocka_unit_test(client_version_is_clipped),
        cmocka_unit_test(envelope_hides_resources_and_outputs),
        cmocka_unit_test(format_4_counts_managed_instances_in_any_order),
        cmocka_unit_test(format_3_counts_all_modules_and_finds_the_root),
        cmocka_unit_test(near_misses_are_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
