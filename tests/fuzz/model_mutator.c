/* Random bytes nearly always break a model's JSON, so most mutations change one value instead.
 * The file then parses, and reaches validation and scoring. */
#include "fuzz.h"

#include <float.h>
#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

#define PICK(list, seed) (list)[(size_t)rand_r(seed) % (sizeof(list) / sizeof *(list))]

static const char *const numbers[] = {"0",          "1",     "2",      "3",      "4",
                                      "12",         "33",    "-1",     "0.5",    "1e-9",
                                      "1e-308",     "1e308", "-1e308", "5e-324", "0.9999999999",
                                      "2147483647", "1e30",  "-1e30",  "1e150",  "1e-150"};
static const double values[] = {0,     -0.0,   1,      -1,     0.5,     2,        3,
                                12,    -700,   1e30,   -1e30,  1e150,   1e-150,   1e-30,
                                1e300, -1e300, 1e-300, 5e-324, DBL_MAX, -DBL_MAX, FLT_MAX};
static const char *const *const vocabularies[] = {(const char *const[]){"", "true", "false", NULL},
                                                  qipf_recipe_names,
                                                  qipf_task_names,
                                                  qipf_output_kind_names,
                                                  qipf_query_names,
                                                  qipf_statistic_names,
                                                  qipf_basis_names,
                                                  qipf_coverage_by_names};

static const char *another_value(const char *old, unsigned *seed) {
    for (size_t i = 0; i < sizeof vocabularies / sizeof *vocabularies; i++) {
        size_t count = 0;
        while (vocabularies[i][count + 1]) {
            count++;
        }
        if (count > 0 && qipf_name_index(vocabularies[i], old) > 0) {
            return vocabularies[i][1 + (size_t)rand_r(seed) % count];
        }
    }
    return PICK(numbers, seed);
}

static bool among(uint8_t byte, const char *characters) {
    return byte != 0 && strchr(characters, byte);
}

/* Replaces the word or number after the next colon. */
static size_t change_setting(uint8_t *data, size_t size, size_t room, size_t at, unsigned *seed) {
    while (at < size && data[at] != ':') {
        at++;
    }
    while (at < size && among(data[at], ":\\\"[")) {
        at++;
    }
    char old[32] = "";
    size_t length = 0;
    for (; at + length < size && length + 1 < sizeof old; length++) {
        if (among(data[at + length], ",\\\"]}")) {
            break;
        }
        old[length] = (char)data[at + length];
    }
    const char *value = another_value(old, seed);
    size_t value_length = strlen(value);
    if (size - length + value_length > room) {
        return size;
    }
    memmove(data + at + value_length, data + at + length, size - at - length);
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): it goes into the middle of a file */
    memmove(data + at, value, value_length);
    return size - length + value_length;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    const uint8_t *newline = memchr(data, '\n', size);
    size_t header = newline ? (size_t)(newline + 1 - data) : size;
    size_t doubles = (size - header) / sizeof(double);
    int way = rand_r(&seed) % 4;
    if (way == 0 || doubles == 0) {
        return LLVMFuzzerMutate(data, size, room);
    }
    if (way == 1) {
        return change_setting(data, size, room, (size_t)rand_r(&seed) % header, &seed);
    }
    double value = PICK(values, &seed);
    size_t at = (size_t)rand_r(&seed) % doubles;
    for (int run = way == 2 ? 1 : rand_r(&seed) % 32; run > 0 && at < doubles; run--) {
        memcpy(data + header + sizeof value * at++, &value, sizeof value);
    }
    return size;
}
