/* Fortran sees a row-major matrix as its transpose. It also takes the length of each character
 * argument at the end of the list. */
#include "linalg.h"

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *, size_t, size_t);
void dsyev_(const char *, const char *, const int *, double *, const int *, double *, double *,
            const int *, int *, size_t, size_t);
void dgeqrf_(const int *, const int *, double *, const int *, double *, double *, const int *,
             int *);
void dorgqr_(const int *, const int *, const int *, double *, const int *, const double *, double *,
             const int *, int *);
void dposv_(const char *, const int *, const int *, double *, const int *, double *, const int *,
            int *, size_t);

#define INT(value) (&(int){(int)(value)})

enum { WORK_PER_ROW = 128 }; /* enough for LAPACK's blocked algorithms */

void fit_multiply(fit_matrix a, fit_form a_form, fit_matrix b, fit_form b_form, fit_matrix out) {
    dgemm_(b_form ? "T" : "N", a_form ? "T" : "N", INT(out.columns), INT(out.rows),
           INT(a_form ? a.rows : a.columns), &(double){1}, b.values, INT(b.columns), a.values,
           INT(a.columns), &(double){0}, out.values, INT(out.columns), 1, 1);
}

void fit_eigenvectors(fit_job *job, fit_matrix symmetric, double *eigenvalues) {
    size_t size = symmetric.rows;
    double *work = FIT_NEW(job, double, (WORK_PER_ROW * size));
    int failed = 0;
    dsyev_("V", "U", INT(size), symmetric.values, INT(size), eigenvalues, work,
           INT(WORK_PER_ROW * size), &failed, 1, 1);
    if (failed) {
        fit_fail(job, QIPF_BAD_INPUT, "the rows' covariance has no usable eigenvectors");
    }
}

void fit_orthonormalise(fit_job *job, fit_matrix vectors) {
    const int *length = INT(vectors.columns);
    const int *count = INT(vectors.rows);
    const int *work_size = INT(WORK_PER_ROW * vectors.rows);
    double *work = FIT_NEW(job, double, (WORK_PER_ROW * vectors.rows));
    double *reflectors = FIT_NEW(job, double, vectors.rows);
    int failed = 0; /* only ever for an illegal argument */
    dgeqrf_(length, count, vectors.values, length, reflectors, work, work_size, &failed);
    dorgqr_(length, count, count, vectors.values, length, reflectors, work, work_size, &failed);
}

bool fit_solve(fit_matrix symmetric, double *vector) {
    const int *size = INT(symmetric.rows);
    int failed = 0;
    dposv_("U", size, INT(1), symmetric.values, size, vector, size, &failed, 1);
    return !failed;
}

double fit_square_distance(const double *a, const double *b, size_t count) {
    enum { LANES = 8 };
    double lanes[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            lanes[lane] += (a[i + lane] - b[i + lane]) * (a[i + lane] - b[i + lane]);
        }
    }
    double total = 0;
    for (size_t lane = 0; i > 0 && lane < LANES; lane++) {
        total += lanes[lane];
    }
    for (; i < count; i++) {
        total += (a[i] - b[i]) * (a[i] - b[i]);
    }
    return total;
}
