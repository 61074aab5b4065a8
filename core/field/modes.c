#include "modes.h"

/* H_k(ψ) is a polynomial in p = ψ² for even k, and ψ times one for odd k. The recurrence carries
 * those polynomials, so ψ H_k′ / H_k is never 0 / 0 in the tails, where p underflows. */
void qipf_raw_modes(const qipf_field_tile *restrict fields, size_t rows, size_t modes,
                    double damping, double (*restrict raw)[QIPF_TILE]) {
    double lower[QIPF_TILE];   /* H_(k−2) */
    double hermite[QIPF_TILE]; /* H_(k−1) */
    for (size_t row = 0; row < rows; row++) {
        lower[row] = 0;
        hermite[row] = 1;
        raw[0][row] = fields->curvature[row] / 2; /* eq. 8 */
    }
    for (size_t k = 1; k <= modes; k++) {
        double order = (double)k;
        double odd = (double)(k % 2);
        for (size_t row = 0; row < rows; row++) {
            double p = fields->density[row];
            double raised = 2 * hermite[row] * (odd + (1 - odd) * p); /* 2ψ H_(k−1) */
            double h = raised - 2 * (order - 1) * lower[row];         /* eq. 9 */
            double n = order * raised;                                /* ψ H_k′ */
            lower[row] = hermite[row];
            hermite[row] = h;

            double ratio = n * h / (h * h + damping * damping * n * n);
            double p_slope = p * fields->slope[row];
            raw[k][row] = /* eq. 13 */
                ratio * (fields->curvature[row] / 2 + p_slope) - order * p_slope;
        }
    }
}
