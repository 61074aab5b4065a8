#include "number.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* Both directions multiply by a 64-bit power of ten, and leave to the C library the few numbers
 * that this cannot settle. */

__extension__ typedef unsigned __int128 uint128;

enum { LOWEST_POWER = -64, HIGHEST_POWER = 40, EXACT_DIGITS = 19, PRINTED_DIGITS = 15 };

/* The leading 64 bits of each power of ten, rounded down. */
static const uint64_t power_bits[HIGHEST_POWER - LOWEST_POWER + 1] = {
    0xa87fea27a539e9a5, 0xd29fe4b18e88640e, 0x83a3eeeef9153e89, 0xa48ceaaab75a8e2b,
    0xcdb02555653131b6, 0x808e17555f3ebf11, 0xa0b19d2ab70e6ed6, 0xc8de047564d20a8b,
    0xfb158592be068d2e, 0x9ced737bb6c4183d, 0xc428d05aa4751e4c, 0xf53304714d9265df,
    0x993fe2c6d07b7fab, 0xbf8fdb78849a5f96, 0xef73d256a5c0f77c, 0x95a8637627989aad,
    0xbb127c53b17ec159, 0xe9d71b689dde71af, 0x9226712162ab070d, 0xb6b00d69bb55c8d1,
    0xe45c10c42a2b3b05, 0x8eb98a7a9a5b04e3, 0xb267ed1940f1c61c, 0xdf01e85f912e37a3,
    0x8b61313bbabce2c6, 0xae397d8aa96c1b77, 0xd9c7dced53c72255, 0x881cea14545c7575,
    0xaa242499697392d2, 0xd4ad2dbfc3d07787, 0x84ec3c97da624ab4, 0xa6274bbdd0fadd61,
    0xcfb11ead453994ba, 0x81ceb32c4b43fcf4, 0xa2425ff75e14fc31, 0xcad2f7f5359a3b3e,
    0xfd87b5f28300ca0d, 0x9e74d1b791e07e48, 0xc612062576589dda, 0xf79687aed3eec551,
    0x9abe14cd44753b52, 0xc16d9a0095928a27, 0xf1c90080baf72cb1, 0x971da05074da7bee,
    0xbce5086492111aea, 0xec1e4a7db69561a5, 0x9392ee8e921d5d07, 0xb877aa3236a4b449,
    0xe69594bec44de15b, 0x901d7cf73ab0acd9, 0xb424dc35095cd80f, 0xe12e13424bb40e13,
    0x8cbccc096f5088cb, 0xafebff0bcb24aafe, 0xdbe6fecebdedd5be, 0x89705f4136b4a597,
    0xabcc77118461cefc, 0xd6bf94d5e57a42bc, 0x8637bd05af6c69b5, 0xa7c5ac471b478423,
    0xd1b71758e219652b, 0x83126e978d4fdf3b, 0xa3d70a3d70a3d70a, 0xcccccccccccccccc,
    0x8000000000000000, 0xa000000000000000, 0xc800000000000000, 0xfa00000000000000,
    0x9c40000000000000, 0xc350000000000000, 0xf424000000000000, 0x9896800000000000,
    0xbebc200000000000, 0xee6b280000000000, 0x9502f90000000000, 0xba43b74000000000,
    0xe8d4a51000000000, 0x9184e72a00000000, 0xb5e620f480000000, 0xe35fa931a0000000,
    0x8e1bc9bf04000000, 0xb1a2bc2ec5000000, 0xde0b6b3a76400000, 0x8ac7230489e80000,
    0xad78ebc5ac620000, 0xd8d726b7177a8000, 0x878678326eac9000, 0xa968163f0a57b400,
    0xd3c21bcecceda100, 0x84595161401484a0, 0xa56fa5b99019a5c8, 0xcecb8f27f4200f3a,
    0x813f3978f8940984, 0xa18f07d736b90be5, 0xc9f2c9cd04674ede, 0xfc6f7c4045812296,
    0x9dc5ada82b70b59d, 0xc5371912364ce305, 0xf684df56c3e01bc6, 0x9a130b963a6c115c,
    0xc097ce7bc90715b3, 0xf0bdc21abb48db20, 0x96769950b50d88f4, 0xbc143fa4e250eb31,
    0xeb194f8e1ae525fd};

static int floor_log2_of_ten_to(int power) {
    return (power * 217706) >> 16;
}

static int floor_log10_of_two_to(int power) {
    return (power * 78913) >> 18;
}

/* ---- Reading ---- */

static bool is_digit(const char *at, const char *end) {
    return at < end && *at >= '0' && *at <= '9';
}

/* Joins neighbouring digits into pairs, the pairs into fours and the fours into one number. */
static uint64_t value_of_eight(uint64_t digits) {
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (digits * 10000 + (digits >> 32)) & 0xffffffff;
}

/* Appends a run of digits to `value`, which wraps after 19 of them. */
static inline const char *read_digits(const char *at, const char *end, uint64_t *value) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    for (; end - at >= 8; at += 8) {
        uint64_t digits = 0;
        memcpy(&digits, at, sizeof digits);
        digits ^= 0x3030303030303030;
        uint64_t others = (digits | (digits + 0x7676767676767676)) & 0x8080808080808080;
        if (others) {
            int count = __builtin_ctzll(others) / 8;
            *value = *value * scales[count] + value_of_eight(digits << 8 << (56 - 8 * count));
            return at + count;
        }
        *value = *value * 100000000 + value_of_eight(digits);
    }
    for (; is_digit(at, end); at++) {
        *value = *value * 10 + (uint64_t)(*at - '0');
    }
    return at;
}

/* `at` is just after the e. */
static const char *read_exponent(const char *at, const char *end, ptrdiff_t *power) {
    bool negative = at < end && *at == '-';
    at += negative || (at < end && *at == '+');
    if (!is_digit(at, end)) {
        return NULL;
    }
    ptrdiff_t exponent = 0;
    for (; is_digit(at, end); at++) {
        exponent = exponent < 100000 ? exponent * 10 + (*at - '0') : exponent;
    }
    *power += negative ? -exponent : exponent;
    return at;
}

/* digits × 10^power. False if the product is too near the middle of two doubles to round. */
static inline bool scale(uint64_t digits, int power, uint64_t *bits) {
    if (digits == 0) {
        *bits = 0;
        return true;
    }
    int zeros = __builtin_clzll(digits);
    uint64_t product =
        (uint64_t)(((uint128)(digits << zeros) * power_bits[power - LOWEST_POWER]) >> 64);
    /* The true product lies in [product, product + 2), and twice as far off once it is doubled. */
    bool doubled = product >> 63 == 0;
    product += product & (0 - (uint64_t)doubled);
    enum { SPARE_BITS = 11, HALF = 1 << (SPARE_BITS - 1) };
    uint64_t mantissa = ((product >> (SPARE_BITS - 1)) + 1) / 2;
    int exponent = floor_log2_of_ten_to(power) - zeros - doubled + SPARE_BITS + 53;
    /* The mantissa's leading bit, and any carry out of it, add to the exponent. */
    *bits = ((uint64_t)(exponent + 1022) << 52) + mantissa;
    uint64_t below_half = (HALF - product) % (2 * HALF);
    return below_half > 2;
}

static double parse_slowly(const char *text, size_t length) {
    char copy[PROTO_LONGEST_NUMBER + 1];
    memcpy(copy, text, length);
    copy[length] = '\0';
    return strtod(copy, NULL);
}

static ptrdiff_t leading_zeros(const char *at, const char *end) {
    ptrdiff_t zeros = 0;
    for (; at < end && (*at == '0' || *at == '.'); at++) {
        zeros += *at == '0';
    }
    return zeros;
}

const char *proto_parse_double(const char *text, const char *end, double *value) {
    bool negative = text < end && *text == '-';
    const char *first = text + negative;
    const char *at = first;
    uint64_t digits = 0;
    for (; is_digit(at, end); at++) {
        digits = digits * 10 + (uint64_t)(*at - '0');
    }
    ptrdiff_t count = at - first;
    if (count == 0 || (count > 1 && *first == '0')) {
        return NULL;
    }
    ptrdiff_t power = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, &digits);
        if (at == fraction) {
            return NULL;
        }
        power = fraction - at;
        count -= power;
    }
    if (count > EXACT_DIGITS) {
        count -= leading_zeros(first, at);
    }
    if (at < end && (*at == 'e' || *at == 'E')) {
        at = read_exponent(at + 1, end, &power);
    }
    if (!at || at - text > PROTO_LONGEST_NUMBER) {
        return NULL;
    }
    uint64_t bits = 0;
    if (count <= EXACT_DIGITS && power >= LOWEST_POWER && power <= HIGHEST_POWER &&
        scale(digits, (int)power, &bits)) {
        bits |= (uint64_t)negative << 63;
        memcpy(value, &bits, sizeof bits);
    } else {
        *value = parse_slowly(text, (size_t)(at - text));
    }
    return at;
}

/* ---- Reading a list ---- */

#ifdef __x86_64__

/* After a ReLU about half of a row is `0.0`. Which half cannot be predicted, and a wrong guess
 * costs as much as reading a number, so such rows are read with no branch on it. For rows without
 * zeros that way is no quicker. */

enum {
    WINDOW_BYTES = 32,
    MOST_ZEROS = 8,                        /* more than a window can spell */
    LOOKAHEAD_BYTES = 2 * WINDOW_BYTES + 8 /* for zeros, and then for a sign and a number */
};

static __m128i load_sixteen(const void *bytes) {
    return _mm_loadu_si128(bytes);
}

/* A bit for each byte of the window that is all ones. */
static uint64_t window_bits(__m128i first, __m128i second) {
    return (uint64_t)_mm_movemask_epi8(first) | (uint64_t)_mm_movemask_epi8(second) << 16;
}

/* How many items in a row are `0.0`. Each takes 4 bytes, or 5 if commas are `spaced`. */
static size_t count_zeros(const char *comma, bool spaced) {
    const char *zeros =
        spaced ? ", 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, " : ",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0";
    uint64_t same = window_bits(_mm_cmpeq_epi8(load_sixteen(comma), load_sixteen(zeros)),
                                _mm_cmpeq_epi8(load_sixteen(comma + 16), load_sixteen(zeros + 16)));
    /* An item counts once the comma after it has matched too. */
    unsigned matched = (unsigned)__builtin_ctzll(~(same >> 1));
    return spaced ? matched / 5 : matched / 4;
}

static __m128i are_digits(const char *text) {
    /* This moves the digits to the ten lowest signed values. */
    __m128i moved = _mm_add_epi8(load_sixteen(text), _mm_set1_epi8(0x80 - '0'));
    return _mm_cmplt_epi8(moved, _mm_set1_epi8(INT8_MIN + 10));
}

/* All ones in the first `count` bytes. It may be from -16 to 32. */
static __m128i first_bytes(ptrdiff_t count) {
    static const int64_t ones_then_zeros[8] = {-1, -1, -1, -1};
    return load_sixteen((const char *)ones_then_zeros + 32 - count);
}

/* The digits around a point, with zeros after them to make 19. At most 16 precede the point. */
static uint64_t nineteen_digits(const char *text, ptrdiff_t whole, ptrdiff_t count) {
    __m128i low_bits = _mm_set1_epi8(0x0f);
    __m128i before_point = first_bytes(whole);
    __m128i head = _mm_or_si128(_mm_and_si128(before_point, load_sixteen(text)),
                                _mm_andnot_si128(before_point, load_sixteen(text + 1)));
    head = _mm_and_si128(_mm_and_si128(head, low_bits), first_bytes(count));
    __m128i tail =
        _mm_and_si128(_mm_and_si128(load_sixteen(text + 17), low_bits), first_bytes(count - 16));
    /* As in value_of_eight. */
    __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(head, _mm_set1_epi16(10 << 8 | 1)), 8);
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    __m128i eights = _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000));
    uint64_t both = (uint64_t)_mm_cvtsi128_si64(eights);
    uint64_t last = (uint32_t)_mm_cvtsi128_si32(tail);
    return (both & UINT32_MAX) * 100000000000 + (both >> 32) * 1000 + (last & 0xff) * 100 +
           (last >> 8 & 0xff) * 10 + (last >> 16);
}

/* As proto_parse_double, but NULL for all except a point among up to 19 digits. */
static const char *parse_decimal(const char *text, double *value) {
    bool negative = *text == '-';
    uint64_t others = ~window_bits(are_digits(text), are_digits(text + 16)) ^ negative;
    ptrdiff_t point = __builtin_ctzll(others);
    ptrdiff_t length = __builtin_ctzll(others & (others - 1));
    bool leading_zero = text[negative] == '0';
    ptrdiff_t first = negative + leading_zero;
    ptrdiff_t whole = point - first;
    ptrdiff_t count = length - 1 - first;
    if (text[point] != '.' || count <= whole || count > EXACT_DIGITS || whole > 16 ||
        leading_zero != (whole == 0) || (text[length] | 0x20) == 'e') {
        return NULL;
    }
    uint64_t bits = 0;
    if (!scale(nineteen_digits(text + first, whole, count), (int)whole - EXACT_DIGITS, &bits)) {
        return NULL;
    }
    bits |= (uint64_t)negative << 63;
    memcpy(value, &bits, sizeof bits);
    return text + length;
}

/* Stops at an unusual item, when the zeros cease, and some way before the text or the room ends. */
static const char *parse_sparse_items(const char *at, const char *end, double *values, size_t room,
                                      size_t *count) {
    bool spaced = end - at > 1 && at[1] == ' ';
    size_t done = *count;
    /* A bit for each of the last 16 numbers that had zeros before it. */
    uint16_t after_zeros = 1;
    while (after_zeros && end - at >= LOOKAHEAD_BYTES && room - done > MOST_ZEROS && *at == ',') {
        size_t zeros = count_zeros(at, spaced);
        memset(values + done, 0, MOST_ZEROS * sizeof *values);
        done += zeros;
        at += zeros * (4 + spaced);
        after_zeros = (uint16_t)(after_zeros << 1 | (zeros > 0));
        const char *next =
            (at[1] == ' ') == spaced ? parse_decimal(at + 1 + spaced, values + done) : NULL;
        if (!next) {
            break;
        }
        done++;
        at = next;
    }
    *count = done;
    return at;
}

#endif

const char *proto_parse_more_doubles(const char *at, const char *end, double *values, size_t room,
                                     size_t *count) {
    size_t done = 0;
    while (done < room && end - at > 1 && *at == ',') {
        const char *next = proto_parse_double(at + 1 + (at[1] == ' '), end, &values[done]);
        if (!next) {
            break;
        }
        at = next;
        done++;
#ifdef __x86_64__
        if (at[-2] == '.' && at[-1] == '0' && values[done - 1] == 0) {
            at = parse_sparse_items(at, end, values, room, &done);
        }
#endif
    }
    *count = done;
    return at;
}

/* ---- Writing ---- */

/* Eight digits as characters, by the reverse of value_of_eight. */
static uint64_t eight_digits(uint64_t value) {
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t pairs = high | (fours - high * 100) << 16;
    high = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return high | (pairs - high * 10) << 8 | 0x3030303030303030;
}

/* The leading 15 digits of a positive double, and the power of ten of the first. */
static bool leading_digits(double value, uint64_t *digits, int *exponent) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    int binary_exponent = (int)(bits >> 52) - 1023;
    uint64_t mantissa = bits << 11 | (uint64_t)1 << 63;
    for (*exponent = floor_log10_of_two_to(binary_exponent);; ++*exponent) {
        int power = PRINTED_DIGITS - 1 - *exponent;
        if (power < LOWEST_POWER || power > HIGHEST_POWER) {
            return false;
        }
        uint64_t product = (uint64_t)(((uint128)mantissa * power_bits[power - LOWEST_POWER]) >> 64);
        int fraction_bits = 62 - binary_exponent - floor_log2_of_ten_to(power);
        *digits = ((product >> (fraction_bits - 1)) + 1) / 2;
        if (*digits < 1000000000000000) {
            return true;
        }
    }
}

/* Copies whole runs and then steps back, which is why the room is generous. */
static char *write_digits(uint64_t digits, int exponent, char *out) {
    uint64_t halves[4] = {eight_digits(digits / 10000000), eight_digits(digits % 10000000 * 10)};
    const char *text = (const char *)halves;
    bool scientific = exponent < -4 || exponent >= PRINTED_DIGITS - 1;
    if (exponent < 0 && !scientific) {
        static const char zeros[] = {'0', '.', '0', '0', '0'};
        memcpy(out, zeros, sizeof zeros);
        memcpy(out + 1 - exponent, text, 16);
        out += 1 - exponent + PRINTED_DIGITS;
    } else {
        int whole = scientific ? 1 : exponent + 1;
        memcpy(out, text, 16);
        out[whole] = '.';
        memcpy(out + whole + 1, text + whole, 16);
        out += 1 + PRINTED_DIGITS;
    }
    while (out[-1] == '0' && out[-2] != '.') {
        out--;
    }
    if (scientific) {
        *out++ = 'e';
        out += proto_format_integer(exponent, out);
    }
    return out;
}

size_t proto_format_double(double value, char *out) {
    if (!isfinite(value)) {
        static const char null[] = {'n', 'u', 'l', 'l'};
        memcpy(out, null, sizeof null);
        return sizeof null;
    }
    uint64_t digits = 0;
    int exponent = 0;
    if (value != 0 && !leading_digits(fabs(value), &digits, &exponent)) {
        /* Rounding the very largest doubles up would make them infinite. */
        value = copysign(fmin(fabs(value), 1.79769313486231e308), value);
        return (size_t)snprintf(out, PROTO_NUMBER_ROOM, "%.*g", PRINTED_DIGITS, value);
    }
    *out = '-';
    return (size_t)(write_digits(digits, exponent, out + (value < 0)) - out);
}

size_t proto_format_integer(int64_t value, char *out) {
    if (value >= 0 && value < 10) {
        *out = (char)('0' + value);
        return 1;
    }
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    size_t length = 1 + (value < 0);
    for (uint64_t rest = magnitude; rest >= 10; rest /= 10) {
        length++;
    }
    *out = '-';
    char *at = out + length;
    do {
        *--at = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    return length;
}
