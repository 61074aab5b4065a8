#include "check_main.h"
#include "proto/json/scanner.h"
#include "proto/json/writer.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void assert_reads_as_jansson_does(const char *quoted) {
    proto_fault fault = {0};
    proto_arena arena = {.fault = &fault};
    proto_scanner json = proto_scan(quoted, strlen(quoted), &arena);
    const char *text = NULL;
    bool accepted = proto_scan_string(&json, "text", &text) && proto_scan_finish(&json);
    json_t *expected = json_loads(quoted, JSON_DECODE_ANY, NULL);
    if (accepted != (expected != NULL) ||
        (accepted && strcmp(text, json_string_value(expected)) != 0)) {
        ck_abort_msg("%s", quoted);
    }
    json_decref(expected);
    proto_arena_clear(&arena, NULL);
}

START_TEST(every_code_unit_reads_as_in_jansson) {
    for (unsigned unit = 0; unit <= 0xffff; unit++) {
        char quoted[32];
        snprintf(quoted, sizeof quoted, "\"\\u%04x\"", unit);
        assert_reads_as_jansson_does(quoted);
        snprintf(quoted, sizeof quoted, "\"\\u%04X\\u%04X\"", 0xd800 + unit % 1031, unit);
        assert_reads_as_jansson_does(quoted);
    }
}

START_TEST(mixed_and_broken_escapes_read_as_in_jansson) {
    static const char *const pieces[] = {"\\", "\\u", "d83d", "de00", "00", "e9",
                                         "\"", "/",   "b",    "f",    "n",  "r",
                                         "t",  "x",   "\xc3", "\xa9", "😀"};
    unsigned seed = 0;
    for (int trial = 0; trial < 50000; trial++) {
        char quoted[64] = "\"";
        char *end = quoted + 1;
        for (int i = trial % 7; i > 0; i--) {
            end = stpcpy(end, pieces[(size_t)rand_r(&seed) % (sizeof pieces / sizeof *pieces)]);
        }
        stpcpy(end, "\"");
        assert_reads_as_jansson_does(quoted);
    }
}

static void assert_writes_what_jansson_reads(const char *text) {
    proto_arena arena = {0};
    proto_buffer quoted = {.arena = &arena};
    proto_write_string(&quoted, text);
    json_t *read = json_loadb(quoted.data, quoted.size, JSON_DECODE_ANY, NULL);
    ck_assert_pstr_eq(json_string_value(read), text);
    json_decref(read);
    proto_arena_clear(&arena, NULL);
}

/* Plain text is passed over eight bytes at a time. */
START_TEST(any_byte_is_noticed_at_any_place) {
    for (size_t place = 1; place < 20; place++) {
        for (unsigned byte = 1; byte <= 0xff; byte++) {
            char quoted[] = "\"aaaaaaaaaaaaaaaaaaaaa\"";
            quoted[place] = (char)byte;
            assert_reads_as_jansson_does(quoted);
            quoted[21] = '\0';
            if (byte < 0x80) {
                assert_writes_what_jansson_reads(quoted + 1);
            }
        }
    }
}

/* Found by fuzzing, when jansson read such strings. */
START_TEST(running_out_of_memory_inside_an_escaped_string_is_a_refusal) {
    static char quoted[20000];
    memset(quoted, 'a', sizeof quoted);
    quoted[0] = quoted[sizeof quoted - 1] = '"';
    quoted[1] = quoted[2] = '\\';
    for (size_t limit = 1000; limit < sizeof quoted; limit += 1000) {
        proto_fault fault = {0};
        proto_arena arena = {.fault = &fault, .limit = limit};
        proto_scanner json = proto_scan(quoted, sizeof quoted, &arena);
        const char *text = NULL;
        ck_assert(!proto_scan_string(&json, "text", &text));
        ck_assert_uint_eq(fault.status, PROTO_TOO_LARGE);
        proto_arena_clear(&arena, NULL);
    }
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_code_unit_reads_as_in_jansson);
    tcase_add_test(tests, mixed_and_broken_escapes_read_as_in_jansson);
    tcase_add_test(tests, any_byte_is_noticed_at_any_place);
    tcase_add_test(tests, running_out_of_memory_inside_an_escaped_string_is_a_refusal);
}
