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

INLINE void store_shorts(int16_t *out, ints first, ints second) {
    vst1q_s16(out, vcombine_s16(vmovn_s32(first), vmovn_s32(second)));
}

INLINE void dots(const int16_t *cells, size_t stride, size_t count, const int16_t *query,
                 int32_t *out) {
    for (size_t i = 0; i < count; i += 4, cells += 4 * stride) {
        ints low[4] = {{0}};
        ints high[4] = {{0}};
        for (size_t j = 0; j < stride; j += SHORTS) {
            int16x8_t x = vld1q_s16(query + j);
            UNROLL for (size_t c = 0; c < 4; c++) {
                int16x8_t centre = vld1q_s16(cells + c * stride + j);
                low[c] = vmlal_s16(low[c], vget_low_s16(centre), vget_low_s16(x));
                high[c] = vmlal_high_s16(high[c], centre, x);
            }
        }
        ints first = vpaddq_s32(vpaddq_s32(low[0], high[0]), vpaddq_s32(low[1], high[1]));
        ints second = vpaddq_s32(vpaddq_s32(low[2], high[2]), vpaddq_s32(low[3], high[3]));
        vst1q_s32(out + i, vpaddq_s32(first, second));
    }
}

INLINE void add_four(ints values, double unit, double *out) {
    doubles low = vcvtq_f64_s64(vmovl_s32(vget_low_s32(values)));
    doubles high = vcvtq_f64_s64(vmovl_high_s32(values));
    vst1q_f64(out, vld1q_f64(out) + low * unit);
    vst1q_f64(out + 2, vld1q_f64(out + 2) + high * unit);
}

INLINE void add_weighted_columns(const int16_t *cells, size_t stride, size_t count,
                                 const int16_t *weights, size_t vectors, double unit,
                                 double *centroid) {
    ints totals[8] = {{0}};
    for (size_t i = 0; i < count; i++, cells += stride) {
        UNROLL for (size_t v = 0; v < vectors; v++) {
            int16x8_t centre = vld1q_s16(cells + v * SHORTS);
            totals[2 * v] = vmlal_n_s16(totals[2 * v], vget_low_s16(centre), weights[i]);
            totals[2 * v + 1] = vmlal_high_n_s16(totals[2 * v + 1], centre, weights[i]);
        }
    }
    UNROLL for (size_t v = 0; v < 2 * vectors; v++) {
        add_four(totals[v], unit, centroid + v * FLOATS);
    }
}

INLINE void add_weighted(const int16_t *cells, size_t stride, size_t count, const int16_t *weights,
                         double unit, double *centroid) {
    size_t j = 0;
    for (; j + 4 * SHORTS <= stride; j += 4 * SHORTS) {
        add_weighted_columns(cells + j, stride, count, weights, 4, unit, centroid + j);
    }
    for (; j < stride; j += SHORTS) {
        add_weighted_columns(cells + j, stride, count, weights, 1, unit, centroid + j);
    }
}

const qipf_kernel qipf_kernel_neon = VECTOR_KERNEL("neon");
