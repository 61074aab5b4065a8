#include <arm_neon.h>

#define VECTOR_BYTES 16

#include "vector_double.h"
#include "vector_grid.h"

INLINE floats max_floats(floats a, floats b) {
    return vmaxq_f32(a, b);
}

INLINE doubles max_doubles(doubles a, doubles b) {
    return vmaxq_f64(a, b);
}

INLINE doubles min_doubles(doubles a, doubles b) {
    return vminq_f64(a, b);
}

INLINE float largest_float(floats v) {
    return vmaxvq_f32(v);
}

INLINE float total_floats(floats v) {
    return vaddvq_f32(v);
}

INLINE double total_doubles(doubles v) {
    return vaddvq_f64(v);
}

INLINE void four_totals(floats v, float *out) {
    vst1q_f32(out, v);
}

/* Half a block at a time, since each vector of centres widens into two of totals. */
INLINE void dots(const int16_t *cells, size_t pairs, const int16_t *query, ints *out) {
    enum { HALF = BLOCK_VECTORS / 2 };
    for (size_t half = 0; half < 2; half++, cells += QIPF_BLOCK, out += HALF) {
        int32x4_t low[HALF] = {{0}};
        int32x4_t high[HALF] = {{0}};
        for (size_t j = 0; j < pairs; j++) {
            int32_t pair = 0;
            memcpy(&pair, query + 2 * j, sizeof pair);
            int16x8_t both = vreinterpretq_s16_s32(vdupq_n_s32(pair));
            UNROLL for (size_t v = 0; v < HALF; v++) {
                int16x8_t centres = vld1q_s16(cells + j * PAIR_CELLS + v * SHORTS);
                low[v] = vmlal_s16(low[v], vget_low_s16(centres), vget_low_s16(both));
                high[v] = vmlal_high_s16(high[v], centres, both);
            }
        }
        UNROLL for (size_t v = 0; v < HALF; v++) {
            out[v] = vpaddq_s32(low[v], high[v]);
        }
    }
}

INLINE void arrange_weights(ints *weights) {
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        weights[v] |= weights[v] << 16;
    }
}

INLINE int32x2_t weigh_pair(const int16_t *cells, const ints *weights) {
    int32x4_t low = {0};
    int32x4_t high = {0};
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        int16x8_t centres = vld1q_s16(cells + v * SHORTS);
        int16x8_t weight = vreinterpretq_s16_s32(weights[v]);
        low = vmlal_s16(low, vget_low_s16(centres), vget_low_s16(weight));
        high = vmlal_high_s16(high, centres, weight);
    }
    int32x4_t both = vaddq_s32(low, high);
    return vadd_s32(vget_low_s32(both), vget_high_s32(both));
}

INLINE ints weigh(const int16_t *cells, const ints *weights) {
    return vcombine_s32(weigh_pair(cells, weights), weigh_pair(cells + PAIR_CELLS, weights));
}

INLINE ints widen_bytes(const int8_t *from) {
    int32_t four = 0;
    memcpy(&four, from, sizeof four);
    return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four)))));
}

INLINE ints byte_products(const int8_t *bytes, const int16_t *shorts) {
    int16x8_t wide = vmovl_s8(vld1_s8(bytes));
    int16x8_t query = vld1q_s16(shorts);
    return vmlal_high_s16(vmull_s16(vget_low_s16(wide), vget_low_s16(query)), wide, query);
}

INLINE int_quad total_each(const ints *four) {
    return vpaddq_s32(vpaddq_s32(four[0], four[1]), vpaddq_s32(four[2], four[3]));
}

INLINE unsigned lanes_above(floats a, floats b) {
    return (unsigned)vaddvq_s32((a > b) & (ints){1, 2, 4, 8});
}

const qipf_kernel qipf_kernel_neon = VECTOR_KERNEL("neon");
