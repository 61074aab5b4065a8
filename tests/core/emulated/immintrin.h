/* Stands in for the compiler's header, so that the x86 kernels run on any CPU. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>

/* SIMDe 0.7's alias takes the wrong number of arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

/* And it lacks this one. */
#undef _mm512_cvtepi8_epi32
#define _mm512_cvtepi8_epi32(bytes)                                                                \
    _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_cvtepi8_epi32(bytes)),                        \
                       _mm256_cvtepi8_epi32(_mm_srli_si128(bytes, 8)), 1)
