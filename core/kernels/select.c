#include "error.h"
#include "kernel.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_KERNELS = 3 };

/* Best first. The compiler's feature tests include the OS's support for the wider registers. */
static size_t usable_kernels(const qipf_kernel *usable[MAX_KERNELS]) {
    size_t count = 0;
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
            __builtin_cpu_supports("avx512dq")) {
            usable[count++] = &qipf_kernel_avx512;
        }
        usable[count++] = &qipf_kernel_avx2;
    }
#elif defined(__aarch64__)
    usable[count++] = &qipf_kernel_neon; /* every AArch64 Linux has it */
#endif
    usable[count++] = &qipf_kernel_reference;
    return count;
}

qipf_status qipf_kernel_select(const qipf_kernel **kernel, qipf_error *error) {
    const qipf_kernel *usable[MAX_KERNELS];
    size_t count = usable_kernels(usable);
    const char *forced = getenv("QIPF_KERNEL");
    for (size_t i = 0; i < count; i++) {
        if (!forced || !*forced || strcasecmp(forced, usable[i]->name) == 0) {
            *kernel = usable[i];
            return QIPF_OK;
        }
    }
    return QIPF_FAIL(error, QIPF_BAD_USAGE,
                     "QIPF_KERNEL is '%.40s', but this machine can run only: %s%s%s%s%s", forced,
                     usable[0]->name, count > 1 ? ", " : "", count > 1 ? usable[1]->name : "",
                     count > 2 ? ", " : "", count > 2 ? usable[2]->name : "");
}

qipf_status qipf_kernel_name(const char **name, qipf_error *error) {
    const qipf_kernel *kernel = NULL;
    qipf_status status = qipf_kernel_select(&kernel, error);
    if (status == QIPF_OK) {
        *name = kernel->name;
    }
    return status;
}
