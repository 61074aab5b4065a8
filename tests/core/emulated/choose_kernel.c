/* Stands in for core/kernels/select.c, which would ask the CPU. */
#include "kernels/kernel.h"

#ifndef CHOSEN_KERNEL
#define CHOSEN_KERNEL qipf_kernel_reference
#endif

qipf_status qipf_kernel_select(const qipf_kernel **kernel, qipf_error *error) {
    (void)error;
    *kernel = &CHOSEN_KERNEL;
    return QIPF_OK;
}
