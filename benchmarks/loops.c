/* Loops for the benchmark, which loads them with ctypes. */
#include <stdint.h>

typedef uintptr_t word;
typedef word (*entry_point)(word, word, word, word, word, word, word, word);

/* Calls a runtime's own entry point, which takes up to eight pointers or sizes. */
void repeat_call(entry_point function, const word *a, int64_t count) {
    while (count-- > 0)
        function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
}

#ifdef __x86_64__
#include <immintrin.h>

/* Enough independent sums to keep two FMA units busy. As an array, they would live on the stack. */
enum { CHAINS = 12 };
// clang-format off
#define EACH_CHAIN(X, how) \
    X(how, 0) X(how, 1) X(how, 2) X(how, 3) X(how, 4) X(how, 5) \
    X(how, 6) X(how, 7) X(how, 8) X(how, 9) X(how, 10) X(how, 11)
// clang-format on
#define START(vector, i) vector sum##i = half;
#define STEP(prefix, i)                                                                            \
    sum##i = prefix##_fmadd_ps(sum##i, half, half);                                                \
    __asm__ volatile("" : "+v"(sum##i));

/* Each gives the floating-point operations that it did. */
#define FMA_LOOP(name, isa, vector, prefix)                                                        \
    __attribute__((target(isa))) int64_t name(int64_t rounds) {                                    \
        const vector half = prefix##_set1_ps(0.5F);                                                \
        EACH_CHAIN(START, vector)                                                                  \
        for (int64_t round = 0; round < rounds; round++) {                                         \
            EACH_CHAIN(STEP, prefix)                                                               \
        }                                                                                          \
        return rounds * CHAINS * 2 * (int64_t)(sizeof(vector) / sizeof(float));                    \
    }

FMA_LOOP(fma_avx2, "avx2,fma", __m256, _mm256)
FMA_LOOP(fma_avx512, "avx512f", __m512, _mm512)
#endif
