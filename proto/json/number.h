/* Decimal numbers, which are most of the cost of a JSON request. */
#ifndef PROTO_JSON_NUMBER_H
#define PROTO_JSON_NUMBER_H

#include <stddef.h>
#include <stdint.h>

enum { PROTO_NUMBER_ROOM = 32, PROTO_LONGEST_NUMBER = 1100 };

/* Reads one JSON number, correctly rounded; 1e999 is infinity. Returns where it ends, or NULL if
 * it is malformed or longer than PROTO_LONGEST_NUMBER characters. */
const char *proto_parse_double(const char *text, const char *end, double *value);
/* Reads on from `at` while a comma, at most one space and a number follow, up to `room` times, and
 * returns where it stopped. Values past `count` may be overwritten. */
const char *proto_parse_more_doubles(const char *at, const char *end, double *values, size_t room,
                                     size_t *count);

/* Both need PROTO_NUMBER_ROOM bytes, write no NUL and return the length. A double has 15
 * significant digits and always a point or an exponent; if it is not finite, it is `null`. */
size_t proto_format_double(double value, char *out);
size_t proto_format_integer(int64_t value, char *out);

#endif
