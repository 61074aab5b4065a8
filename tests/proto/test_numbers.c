#include "check_main.h"
#include "proto/json/number.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ITEMS = 60, TEXT_BYTES = MOST_ITEMS * 48 };

static unsigned below(unsigned *seed, unsigned limit) {
    return (unsigned)rand_r(seed) % limit;
}

static char *write_digits(char *out, unsigned count, unsigned *seed) {
    bool nines = below(seed, 8) == 0;
    for (unsigned i = 0; i < count; i++) {
        *out++ = (char)(nines ? '9' : '0' + below(seed, 10));
    }
    return out;
}

/* A well-formed number, in one of the forms that clients write or at the edge of one. */
static char *write_number(char *out, unsigned *seed) {
    static const char *const zeros[] = {"0.0", "0.0", "0.0", "0.0", "-0.0", "0", "0.00", "0.0e5"};
    double value = ldexp(below(seed, 1 << 24) - 0x1p23, -(int)below(seed, 40));
    switch (below(seed, 8)) {
    case 0: return out + sprintf(out, "%.17g", value);
    case 1: return out + sprintf(out, "%.*f", (int)below(seed, 22), value);
    /* Halfway between two doubles. */
    case 2: return out + sprintf(out, "%lld.5", (1LL << 52) + below(seed, 1000));
    case 3:
        out = stpcpy(out, below(seed, 2) ? "-9" : "1");
        out = stpcpy(write_digits(out, below(seed, 19), seed), ".");
        return write_digits(out, 1 + below(seed, 21), seed);
    default: return stpcpy(out, zeros[below(seed, 8)]);
    }
}

static size_t write_list(char *text, size_t count, unsigned *seed) {
    unsigned spacing = below(seed, 3);
    char *out = text;
    for (size_t i = 0; i < count; i++) {
        out = stpcpy(out, (spacing < 2 ? spacing : below(seed, 2)) ? ", " : ",");
        out = below(seed, 2) ? stpcpy(out, "0.0") : write_number(out, seed);
    }
    *out = '\0';
    return (size_t)(out - text);
}

/* The text and the values get no spare byte, so that a sanitizer sees any overrun. */
static size_t parse_list(const char *text, size_t length, double *values, size_t room,
                         size_t *count) {
    char *copy = memcpy(malloc(length ? length : 1), text, length);
    double *tight = malloc(room * sizeof *tight);
    size_t read =
        (size_t)(proto_parse_more_doubles(copy, copy + length, tight, room, count) - copy);
    memcpy(values, tight, *count * sizeof *values);
    free(tight);
    free(copy);
    return read;
}

static bool same(double one, double other) {
    return one == other && !signbit(one) == !signbit(other);
}

START_TEST(a_list_reads_as_strtod_does) {
    unsigned seed = 0;
    for (int trial = 0; trial < 20000; trial++) {
        char text[TEXT_BYTES];
        size_t items = 1 + below(&seed, MOST_ITEMS);
        size_t length = write_list(text, items, &seed);
        size_t room = 1 + below(&seed, 2 * MOST_ITEMS);
        double values[MOST_ITEMS];
        size_t count = 0;
        size_t read = parse_list(text, length, values, room, &count);
        bool right = count == (room < items ? room : items);
        char *at = text;
        for (size_t i = 0; right && i < count; i++) {
            right = same(values[i], strtod(at + 1, &at));
        }
        if (!right || at != text + read) {
            ck_abort_msg("%.500s", text);
        }
    }
}

START_TEST(a_broken_list_stops_where_its_numbers_do) {
    static const char intruders[] = "0.-+eE, ]\n/:\xb0\xae";
    unsigned seed = 0;
    for (int trial = 0; trial < 40000; trial++) {
        char text[TEXT_BYTES];
        size_t length = write_list(text, MOST_ITEMS / 3, &seed);
        for (int i = trial % 3; i >= 0; i--) {
            text[below(&seed, (unsigned)length)] = intruders[below(&seed, sizeof intruders)];
        }
        double values[MOST_ITEMS];
        size_t count = 0;
        size_t read = parse_list(text, length, values, MOST_ITEMS, &count);
        const char *at = text;
        size_t found = 0;
        bool right = true;
        for (double value = 0; right && *at == ','; found++) {
            const char *next = proto_parse_double(at + 1 + (at[1] == ' '), text + length, &value);
            if (!next) {
                break;
            }
            right = found < count && same(values[found], value);
            at = next;
        }
        if (!right || found != count || at != text + read) {
            ck_abort_msg("%.500s", text);
        }
    }
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_list_reads_as_strtod_does);
    tcase_add_test(tests, a_broken_list_stops_where_its_numbers_do);
}
