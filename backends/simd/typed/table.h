/* Defines the loops and their table. In an expression, the operands are x, y and z. */
#include "backends/simd/typed/loops.h"

#include <math.h>
#include <string.h>

#if defined(__GNUC__) && !defined(__clang__)
#define INDEPENDENT _Pragma("GCC ivdep")
#else
#define INDEPENDENT
#endif

typedef uint8_t flag, u8;
typedef int8_t i8;
typedef uint16_t u16;
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
typedef uint64_t u64;
typedef float f32;
typedef double f64;

/* The dtypes that each type stands for. Where only the bits matter, w8 to w64 stand for all the
 * integers of their width, and wrap. */
typedef u8 w8;
typedef u32 w32;
typedef u64 w64;
#define ONE(dtype) TN_DTYPE_BIT(TENON_##dtype)
enum {
    OF_flag = ONE(BOOL),
    OF_u8 = ONE(UINT8),
    OF_i8 = ONE(INT8),
    OF_i32 = ONE(INT32),
    OF_u32 = ONE(UINT32),
    OF_i64 = ONE(INT64),
    OF_u64 = ONE(UINT64),
    OF_f32 = ONE(FLOAT32),
    OF_f64 = ONE(FLOAT64),
    OF_w8 = OF_u8 | OF_i8,
    OF_w32 = OF_u32 | OF_i32,
    OF_w64 = OF_u64 | OF_i64,
};

/* From m = exp(2|x|) - 1, whose series keeps its precision near 0. libm's does not vectorise. */
static inline f64 tanh_series(f64 x) {
    const f64 ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
    const f64 twice = 2 * (fabs(x) > 20 ? 20 : fabs(x));
    /* Adding this rounds to a whole number, and leaves it in the low bits as an exponent. */
    const f64 magic = 0x1.8p52 + 1023, shifted = twice * 0x1.71547652b82fep0 + magic;
    const f64 rest = twice - (shifted - magic) * ln2_high - (shifted - magic) * ln2_low;
    f64 series = 1, power;
    for (int n = 13; n > 1; n--)
        series = 1 + series * (rest * (1.0 / n));
    u64 bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits <<= 52;
    memcpy(&power, &bits, sizeof power);
    const f64 m = power * (series * rest) + (power - 1);
    return copysign(m / (m + 2), x);
}

/* NaN gives 0. A mask does that here, which GCC vectorises better when narrowing. */
static inline f64 clamp(f64 x, f64 least, f64 most) {
    f64 clamped = x > least ? x : least;
    clamped = clamped < most ? clamped : most;
    u64 bits;
    memcpy(&bits, &clamped, sizeof bits);
    bits &= 0 - (u64)(x == x);
    memcpy(&clamped, &bits, sizeof bits);
    return clamped;
}

// clang-format off
#define ORDERED(X, T)                                                                              \
    X(equal, 2, T, flag, x == y)                                                                   \
    X(less, 2, T, flag, x < y)                                                                     \
    X(less_or_equal, 2, T, flag, x <= y)                                                           \
    X(greater, 2, T, flag, x > y)                                                                  \
    X(greater_or_equal, 2, T, flag, x >= y)

#define ARITHMETIC(X, T)                                                                           \
    X(add, 2, T, T, x + y)                                                                         \
    X(sub, 2, T, T, x - y)                                                                         \
    X(mul, 2, T, T, x * y)                                                                         \
    X(neg, 1, T, T, -x)

#define BITWISE(X, T)                                                                              \
    X(bitwise_and, 2, T, T, x & y)                                                                 \
    X(bitwise_or, 2, T, T, x | y)                                                                  \
    X(bitwise_xor, 2, T, T, x ^ y)                                                                 \
    X(bitwise_not, 1, T, T, ~x)

#define SHIFTS(X, T)                                                                               \
    X(shift_left, 2, T, T, y < 8 * sizeof(T) ? x << y : 0)                                         \
    X(shift_right, 2, T, T, y < 8 * sizeof(T) ? x >> y : 0)

/* NaN survives these. */
#define LARGER(a, b) ((((a) > (b)) | ((a) != (a))) ? (a) : (b))
#define SMALLER(a, b) ((((a) < (b)) | ((a) != (a))) ? (a) : (b))
#define EXTREMES(X, T)                                                                             \
    X(max, 2, T, T, LARGER(x, y))                                                                  \
    X(min, 2, T, T, SMALLER(x, y))                                                                 \
    X(clip, 3, T, T, ((y != y) | (z != z)) ? y + z : (x < y ? y : x) > z ? z : (x < y ? y : x))

#define SIGNED(X, T, W)                                                                            \
    X(abs, 1, T, T, x < 0 ? 0 - (W)x : (W)x)                                                       \
    X(relu, 1, T, T, x < 0 ? 0 : x)                                                                \
    X(sign, 1, T, T, (x > 0) - (x < 0))                                                            \
    X(div, 2, T, T, y == 0 ? 0 : y == -1 ? 0 - (W)x : (W)(x / y))

#define REAL(X, T, suffix)                                                                         \
    X(floor, 1, T, T, floor##suffix(x))                                                            \
    X(ceil, 1, T, T, ceil##suffix(x))                                                              \
    X(round, 1, T, T, nearbyint##suffix(x))                                                        \
    X(sign, 1, T, T, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x)                                      \
    X(is_nan, 1, T, flag, x != x)

/* A float is truncated and clamped, and NaN gives 0. */
#define CLAMPED(T, least, most)                                                                    \
    (x >= (double)(most) + 1 ? (most) : x > (least) ? (T)x : x == x ? (least) : 0)
#define CASTS_OF_REAL(X, T, other)                                                                 \
    X(cast, 1, T, other, x)                                                                        \
    X(cast, 1, T, flag, x != 0)                                                                    \
    X(cast, 1, T, u8, CLAMPED(u8, 0, UINT8_MAX))                                                   \
    X(cast, 1, T, i64, CLAMPED(i64, INT64_MIN, INT64_MAX))

#define CASTS_OF_WHOLE(X, T, value)                                                                \
    X(cast, 1, T, flag, x != 0)                                                                    \
    X(cast, 1, T, w8, value)                                                                       \
    X(cast, 1, T, w32, value)                                                                      \
    X(cast, 1, T, w64, value)                                                                      \
    X(cast, 1, T, f32, value)                                                                      \
    X(cast, 1, T, f64, value)

#define EACH_LOOP(X)                                                                               \
    ORDERED(X, f32) ORDERED(X, f64) ORDERED(X, i32) ORDERED(X, i64) ORDERED(X, u8)                 \
    ARITHMETIC(X, f64) ARITHMETIC(X, w8) ARITHMETIC(X, w32) ARITHMETIC(X, w64)                     \
    BITWISE(X, w8) BITWISE(X, w32) BITWISE(X, w64)                                                 \
    SHIFTS(X, u8) SHIFTS(X, u32) SHIFTS(X, u64)                                                    \
    EXTREMES(X, f64) EXTREMES(X, i32) EXTREMES(X, i64) EXTREMES(X, u8)                             \
    SIGNED(X, i32, w32) SIGNED(X, i64, w64)                                                        \
    REAL(X, f32, f) REAL(X, f64, )                                                                 \
    X(abs, 1, f64, f64, fabs(x))                                                                   \
    X(relu, 1, f64, f64, x < 0 ? 0 : x)                                                            \
    X(sqrt, 1, f64, f64, sqrt(x))                                                                  \
    X(tanh, 1, f64, f64, tanh_series(x))                                                           \
    X(reciprocal, 1, f64, f64, 1 / x)                                                              \
    X(div, 2, f64, f64, x / y)                                                                     \
    X(not, 1, flag, flag, !x)                                                                      \
    X(and, 2, flag, flag, !!x & !!y)                                                               \
    X(or, 2, flag, flag, !!x | !!y)                                                                \
    X(xor, 2, flag, flag, !x != !y)                                                                \
    X(equal, 2, flag, flag, !x == !y)                                                              \
    CASTS_OF_REAL(X, f32, f64) CASTS_OF_REAL(X, f64, f32)                                          \
    X(cast, 1, f32, i32, CLAMPED(i32, INT32_MIN, INT32_MAX))                                       \
    X(cast, 1, f64, i32, clamp(x, INT32_MIN, INT32_MAX))                                           \
    CASTS_OF_WHOLE(X, flag, x != 0) CASTS_OF_WHOLE(X, u8, x) CASTS_OF_WHOLE(X, i8, x)              \
    CASTS_OF_WHOLE(X, i32, x) CASTS_OF_WHOLE(X, i64, x)
// clang-format on

/* Tells the compiler that no remainder is left. */
static inline size_t whole_steps(size_t count) {
    return count / SIMD_LOOP_STEP * SIMD_LOOP_STEP;
}

#define DEFINE_LOOP(op, arity, T, R, expression)                                                   \
    static void op##_##T##_##R(const void *const *inputs, size_t count, void *out) {               \
        const T *first = inputs[0], *second = inputs[(arity) > 1], *last = inputs[(arity) - 1];    \
        INDEPENDENT                                                                                \
        for (size_t i = 0; i != whole_steps(count); i++) {                                         \
            const T x = first[i], y = second[i], z = last[i];                                      \
            ((R *)out)[i] = (R)(expression);                                                       \
            (void)y, (void)z;                                                                      \
        }                                                                                          \
    }
// NOLINTNEXTLINE(bugprone-signed-char-misuse,misc-redundant-expression)
EACH_LOOP(DEFINE_LOOP)

#define DEFINE_WHERE(T)                                                                            \
    static void where_##T(const void *const *inputs, size_t count, void *out) {                    \
        const flag *conditions = inputs[0];                                                        \
        const T *yes = inputs[1], *no = inputs[2];                                                 \
        INDEPENDENT                                                                                \
        for (size_t i = 0; i != whole_steps(count); i++) {                                         \
            const T x = yes[i], y = no[i];                                                         \
            ((T *)out)[i] = conditions[i] ? x : y;                                                 \
        }                                                                                          \
    }
DEFINE_WHERE(u8)
DEFINE_WHERE(u16)
DEFINE_WHERE(u32)
DEFINE_WHERE(u64)

#define ADDED(a, b) ((a) + (b))
// clang-format off
#define EACH_REDUCTION(X)                                                                          \
    X(reduce_max, i32, INT32_MIN, LARGER, total) X(reduce_min, i32, INT32_MAX, SMALLER, total)     \
    X(reduce_max, i64, INT64_MIN, LARGER, total) X(reduce_min, i64, INT64_MAX, SMALLER, total)     \
    X(reduce_max, f64, -INFINITY, LARGER, total) X(reduce_min, f64, INFINITY, SMALLER, total)      \
    X(reduce_sum, f64, 0, ADDED, total) X(reduce_mean, f64, 0, ADDED, total / (f64)count)
// clang-format on

/* In lanes, since the compiler may not reorder floats itself. */
#define DEFINE_REDUCTION(op, T, start, FOLD, result)                                               \
    static void op##_##T(const void *const *inputs, size_t count, void *out) {                     \
        const T *x = *inputs;                                                                      \
        T lanes[SIMD_LOOP_STEP], total = (start);                                                  \
        for (size_t i = 0; i < SIMD_LOOP_STEP; i++)                                                \
            lanes[i] = total;                                                                      \
        for (size_t first = 0; first != whole_steps(count); first += SIMD_LOOP_STEP)               \
            for (size_t i = 0; i < SIMD_LOOP_STEP; i++)                                            \
                lanes[i] = FOLD(lanes[i], x[first + i]);                                           \
        for (size_t half = SIMD_LOOP_STEP / 2; half > 0 && whole_steps(count); half /= 2)          \
            for (size_t i = 0; i < half; i++)                                                      \
                lanes[i] = FOLD(lanes[i], lanes[half + i]);                                        \
        total = lanes[0];                                                                          \
        for (size_t i = whole_steps(count); i < count; i++)                                        \
            total = FOLD(total, x[i]);                                                             \
        *(T *)out = (result);                                                                      \
    }
// NOLINTNEXTLINE(misc-redundant-expression)
EACH_REDUCTION(DEFINE_REDUCTION)

/* In strips that stay in registers. */
#define DEFINE_PRODUCT(T, name)                                                                    \
    void name(const T x[], size_t step, const T y[], size_t depth, size_t columns, T out[]) {      \
        enum { STRIP = 256 / sizeof(T) };                                                          \
        size_t first = 0;                                                                          \
        for (; first + STRIP <= columns; first += STRIP) {                                         \
            T sums[STRIP] = {0};                                                                   \
            for (size_t k = 0; k < depth; k++)                                                     \
                for (size_t i = 0; i < STRIP; i++)                                                 \
                    sums[i] += x[k * step] * y[k * columns + first + i];                           \
            memcpy(out + first, sums, sizeof sums);                                                \
        }                                                                                          \
        memset(out + first, 0, (columns - first) * sizeof(T));                                     \
        for (size_t k = 0; first < columns && k < depth; k++)                                      \
            for (size_t i = first; i < columns; i++)                                               \
                out[i] += x[k * step] * y[k * columns + i];                                        \
    }
DEFINE_PRODUCT(u32, simd_multiply_row_32)
DEFINE_PRODUCT(u64, simd_multiply_row_64)

#define LIST_LOOP(op, arity, T, R, expression) {#op, OF_##T, OF_##R, op##_##T##_##R},
#define LIST_REDUCTION(op, T, start, FOLD, result) {#op, OF_##T, OF_##T, op##_##T},

const simd_typed_loop simd_typed_loops[] = {
    {"where", OF_w8 | OF_flag, TN_ALL_DTYPES, where_u8},
    {"where", ONE(INT16) | ONE(UINT16) | ONE(FLOAT16) | ONE(BFLOAT16), TN_ALL_DTYPES, where_u16},
    {"where", OF_w32 | OF_f32, TN_ALL_DTYPES, where_u32},
    {"where", OF_w64 | OF_f64, TN_ALL_DTYPES, where_u64},
    EACH_REDUCTION(LIST_REDUCTION) EACH_LOOP(LIST_LOOP){"", 0, 0, NULL},
};
