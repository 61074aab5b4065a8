#include "model/model.h"
#include "models.h"
#include "recipes/gather.h"

#include <float.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static char folder[] = "/tmp/qipf-test-XXXXXX";

static void enter_folder(void) {
    memset(strrchr(folder, '-') + 1, 'X', 6);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

/* Fails if a temporary file was left behind. */
static void leave_folder(void) {
    unlink("model.qipf");
    ck_assert(chdir("/") == 0 && rmdir(folder) == 0);
}

static qipf_model *model_of(int sort) {
    example made = example_of(sort);
    return fitted(&made.data, &made.settings);
}

static unsigned char *bytes_of(const qipf_model *model) {
    return memcpy(kept(model->file_size, 1), model->file, model->file_size);
}

static void write_file(const void *bytes, size_t size) {
    FILE *file = fopen("model.qipf", "wb");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void assert_load_fails(const char *path, qipf_status status, const char *words) {
    qipf_model *model = NULL;
    qipf_error error;
    ck_assert_int_eq(qipf_model_load(path, &model, &error), status);
    ck_assert_ptr_null(model);
    ck_assert_msg(strstr(error.message, words), "%s", error.message);
}

static void assert_file_holds(const qipf_model *model) {
    qipf_model *loaded = NULL;
    ck_assert_int_eq(qipf_model_load("model.qipf", &loaded, NULL), QIPF_OK);
    ck_assert_str_eq(qipf_model_info(loaded)->revision, qipf_model_info(model)->revision);
    qipf_model_release(loaded);
}

START_TEST(a_saved_model_scores_the_same_with_its_file_gone) {
    example made = example_of(_i);
    qipf_model *model = fitted(&made.data, &made.settings);
    qipf_model *loaded = NULL;
    ck_assert_int_eq(qipf_model_save(model, "model.qipf", NULL), QIPF_OK);
    ck_assert_int_eq(qipf_model_load("model.qipf", &loaded, NULL), QIPF_OK);
    write_file("", 0);
    const qipf_result *wanted = scored(model, &made.fresh);
    const qipf_result *found = scored(loaded, &made.fresh);
    for (size_t row = 0; row < FRESH_ROWS; row++) {
        assert_same_result(model, &found[row], &wanted[row], 0);
    }
    qipf_model_release(model);
    qipf_model_release(loaded);
}
END_TEST

START_TEST(the_same_inputs_give_the_same_bytes_and_others_another_revision) {
    example made = example_of(_i);
    qipf_model *first = fitted(&made.data, &made.settings);
    qipf_model *again = fitted(&made.data, &made.settings);
    made.settings.flag_rate = 0.06;
    qipf_model *other = fitted(&made.data, &made.settings);
    ck_assert_uint_eq(again->file_size, first->file_size);
    ck_assert(memcmp(again->file, first->file, first->file_size) == 0);
    ck_assert_str_ne(other->info.revision, first->info.revision);
    qipf_model_release(first);
    qipf_model_release(again);
    qipf_model_release(other);
}
END_TEST

START_TEST(a_truncated_or_extended_file_is_refused) {
    qipf_model *model = model_of(PIVOTED);
    for (size_t size = 0; size < model->file_size; size += 1 + size / 16) {
        write_file(model->file, size);
        assert_load_fails("model.qipf", QIPF_BAD_MODEL, "not a whole qipf model");
    }
    write_file(model->file, model->file_size - 1);
    assert_load_fails("model.qipf", QIPF_BAD_MODEL, "not a whole qipf model");
    write_file(memcpy(kept(model->file_size + 1, 1), model->file, model->file_size),
               model->file_size + 1);
    assert_load_fails("model.qipf", QIPF_BAD_MODEL, "");
    qipf_model_release(model);
}
END_TEST

START_TEST(a_flipped_bit_is_refused) {
    qipf_model *model = model_of(PIVOTED);
    unsigned char *bytes = bytes_of(model);
    for (size_t at = 0; at < model->file_size; at += at < 200 ? 1 : 11) {
        unsigned char bit = (unsigned char)(1U << (unsigned)(8 * uniform()));
        qipf_model *damaged = NULL;
        bytes[at] ^= bit;
        ck_assert_int_eq(qipf_model_parse(bytes, model->file_size, &damaged, NULL), QIPF_BAD_MODEL);
        bytes[at] ^= bit;
    }
    qipf_model_release(model);
}
END_TEST

static unsigned char *after(unsigned char *bytes, size_t size, const char *text) {
    unsigned char *found = memmem(bytes, size, text, strlen(text));
    ck_assert_ptr_nonnull(found);
    return found + strlen(text);
}

static void renew_checksum(unsigned char *bytes, size_t size) {
    unsigned char *digits = memset(after(bytes, size, "\"checksum\":\""), '0', 8);
    char text[9];
    snprintf(text, sizeof text, "%08x", (unsigned)crc32_z(0, bytes, size));
    memcpy(digits, text, 8);
}

/* As if another program had written the file, with a checksum that fits. */
START_TEST(an_edited_header_is_refused_or_safe_to_score) {
    example made = example_of(_i);
    qipf_model *model = fitted(&made.data, &made.settings);
    size_t size = model->file_size;
    unsigned char *bytes = bytes_of(model);
    qipf_result *results = kept(FRESH_ROWS, 4096);
    size_t first = (size_t)(after(bytes, size, "\"settings\"") - bytes);
    size_t end = (size_t)((const unsigned char *)model->widths.values - model->file);
    size_t refused = 0;
    size_t loaded = 0;
    for (size_t at = first; at < end && at < 4000; at++) {
        bool starts_number = bytes[at] >= '0' && bytes[at] <= '9' && strchr(":[,", bytes[at - 1]);
        if (!starts_number) {
            continue;
        }
        bytes[at] = (unsigned char)('0' + (bytes[at] - '0' + 1 + (int)(9 * uniform())) % 10);
        renew_checksum(bytes, size);
        qipf_model *edited = NULL;
        if (qipf_model_parse(bytes, size, &edited, NULL) == QIPF_OK) {
            qipf_score(edited, &made.fresh, 0, NULL, qipf_results_init(edited, FRESH_ROWS, results),
                       NULL);
        }
        refused += !edited;
        loaded += edited != NULL;
        qipf_model_release(edited);
        bytes[at] = model->file[at];
    }
    ck_assert(refused > 0 && loaded > 0);
    qipf_model_release(model);
}
END_TEST

/* Such an energy would make `potential` infinite. */
START_TEST(an_energy_near_the_largest_double_is_refused) {
    qipf_model *model = model_of(CENTRES);
    unsigned char *bytes = bytes_of(model);
    memcpy(bytes + ((const unsigned char *)model->energies.values - model->file),
           &(double){DBL_MAX}, sizeof(double));
    renew_checksum(bytes, model->file_size);
    write_file(bytes, model->file_size);
    assert_load_fails("model.qipf", QIPF_BAD_MODEL, "calibration");
    qipf_model_release(model);
}
END_TEST

START_TEST(a_size_that_nothing_uses_takes_no_memory) {
    qipf_model *model = model_of(CENTRES);
    qipf_model draft = *model;
    draft.spread.classes = INT32_MAX;
    qipf_model *edited = NULL;
    ck_assert_int_eq(qipf_model_seal(&draft, &edited, NULL), QIPF_OK);
    qipf_workspace *workspace = qipf_workspace_new();
    qipf_buffers buffers;
    ck_assert(qipf_buffers_for(edited, QIPF_TILE, workspace, &buffers));
    ck_assert_uint_lt(buffers.spare_floats, 1000);
    qipf_workspace_free(workspace);
    qipf_model_release(edited);
    qipf_model_release(model);
}
END_TEST

START_TEST(a_later_format_asks_for_an_upgrade) {
    qipf_model *model = model_of(CENTRES);
    unsigned char *bytes = bytes_of(model);
    *after(bytes, model->file_size, "\"format_version\":\"") = '9';
    renew_checksum(bytes, model->file_size);
    write_file(bytes, model->file_size);
    assert_load_fails("model.qipf", QIPF_BAD_MODEL, "upgrade");
    qipf_model_release(model);
}
END_TEST

START_TEST(a_file_of_format_1_is_saved_as_it_was_read) {
    enum { ROOM = 1 << 20 };
    const char *paths[] = {FIXTURES "/format-1.qipf", "model.qipf"};
    qipf_model *model = NULL;
    ck_assert_int_eq(qipf_model_load(paths[0], &model, NULL), QIPF_OK);
    ck_assert_int_eq(qipf_model_save(model, paths[1], NULL), QIPF_OK);
    char *bytes[] = {kept(ROOM, 1), kept(ROOM, 1)};
    for (size_t i = 0; i < 2; i++) {
        FILE *file = fopen(paths[i], "rb");
        ck_assert(file && fread(bytes[i], 1, ROOM, file) == model->file_size && !fclose(file));
    }
    ck_assert(memcmp(bytes[0], bytes[1], model->file_size) == 0);
    qipf_model_release(model);
}
END_TEST

START_TEST(foreign_files_are_named_for_what_they_are) {
    static const char checkpoint[] =
        "\x36\0\0\0\0\0\0\0"
        "{\"w\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,4]}}"
        "\0\0\0\0";
    write_file(checkpoint, sizeof checkpoint - 1);
    assert_load_fails("model.qipf", QIPF_BAD_MODEL, "not a qipf model");
    static const char text[] = "version 1\noid sha256:0123456789abcdef\nsize 1024\n";
    write_file(text, sizeof text - 1);
    assert_load_fails("model.qipf", QIPF_BAD_MODEL, "not a whole qipf model");
    assert_load_fails(".", QIPF_IO_FAILED, "not a regular file");
    assert_load_fails("absent.qipf", QIPF_IO_FAILED, "No such file");
    ck_assert(unlink("model.qipf") == 0 && mkfifo("model.qipf", 0600) == 0);
    assert_load_fails("model.qipf", QIPF_IO_FAILED, "not a regular file");
}
END_TEST

START_TEST(a_failed_save_keeps_the_old_file) {
    qipf_model *old = model_of(PIVOTED);
    qipf_model *new = model_of(CENTRES);
    ck_assert_int_eq(qipf_model_save(old, "model.qipf", NULL), QIPF_OK);
    struct rlimit usual;
    ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){new->file_size / 2, usual.rlim_max});
    qipf_status status = qipf_model_save(new, "model.qipf", NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_eq(status, QIPF_IO_FAILED);
    assert_file_holds(old);

    ck_assert_int_eq(qipf_model_save(new, "absent/model.qipf", NULL), QIPF_IO_FAILED);
    ck_assert_int_eq(qipf_model_save(new, "model.qipf", NULL), QIPF_OK);
    assert_file_holds(new);
    qipf_model_release(old);
    qipf_model_release(new);
}
END_TEST

void add_tests(TCase *tests) {
    use_seeded_data(tests);
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_loop_test(tests, a_saved_model_scores_the_same_with_its_file_gone, 0, SORTS);
    tcase_add_loop_test(tests, the_same_inputs_give_the_same_bytes_and_others_another_revision, 0,
                        SORTS);
    tcase_add_test(tests, a_truncated_or_extended_file_is_refused);
    tcase_add_test(tests, a_flipped_bit_is_refused);
    tcase_add_loop_test(tests, an_edited_header_is_refused_or_safe_to_score, 0, SORTS);
    tcase_add_test(tests, an_energy_near_the_largest_double_is_refused);
    tcase_add_test(tests, a_size_that_nothing_uses_takes_no_memory);
    tcase_add_test(tests, a_later_format_asks_for_an_upgrade);
    tcase_add_test(tests, a_file_of_format_1_is_saved_as_it_was_read);
    tcase_add_test(tests, foreign_files_are_named_for_what_they_are);
    tcase_add_test(tests, a_failed_save_keeps_the_old_file);
}
