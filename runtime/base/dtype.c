#include "runtime/base/tensor.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [TENON_FLOAT32] = {"float32", 4},   [TENON_UINT8] = {"uint8", 1},
    [TENON_INT8] = {"int8", 1},         [TENON_UINT16] = {"uint16", 2},
    [TENON_INT16] = {"int16", 2},       [TENON_INT32] = {"int32", 4},
    [TENON_INT64] = {"int64", 8},       [TENON_BOOL] = {"bool", 1},
    [TENON_FLOAT16] = {"float16", 2},   [TENON_FLOAT64] = {"float64", 8},
    [TENON_UINT32] = {"uint32", 4},     [TENON_UINT64] = {"uint64", 8},
    [TENON_BFLOAT16] = {"bfloat16", 2},
};

size_t tn_dtype_size(tenon_dtype dtype) {
    return tn_dtype_in(dtype, TN_ALL_DTYPES) ? dtypes[dtype].size : 0;
}

const char *tn_dtype_name(tenon_dtype dtype) {
    return tn_dtype_in(dtype, TN_ALL_DTYPES) ? dtypes[dtype].name : "none";
}

tenon_dtype tn_dtype_from_name(const char *name) {
    for (int dtype = 0; dtype < TN_COUNT_OF(dtypes); dtype++)
        if (dtypes[dtype].name && strcmp(dtypes[dtype].name, name) == 0)
            return (tenon_dtype)dtype;
    return TENON_NO_DTYPE;
}

typedef union element {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    int16_t i16;
    int32_t i32;
    float f32;
    double f64;
} element;

/* Fixed sizes let the compiler turn each copy into one move. */
static inline void copy_element(void *to, const void *from, size_t size) {
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

static inline element load(tenon_dtype dtype, const void *data, int64_t index) {
    element loaded = {.u64 = 0};
    size_t size = dtypes[dtype].size;
    copy_element(&loaded, (const char *)data + index * (int64_t)size, size);
    return loaded;
}

static inline void store(tenon_dtype dtype, void *data, int64_t index, element stored) {
    size_t size = dtypes[dtype].size;
    copy_element((char *)data + index * (int64_t)size, &stored, size);
}

/* float16 and bfloat16 differ only in how they share 15 bits between exponent and fraction. */
enum { FLOAT16_FRACTION_BITS = 10, BFLOAT16_FRACTION_BITS = 7, HALF_SIGN = 0x8000 };

static double decode_half(uint16_t bits, int fraction_bits) {
    int top_exponent = 0x7FFF >> fraction_bits, one = 1 << fraction_bits;
    int exponent = (bits & 0x7FFF) >> fraction_bits, fraction = bits & (one - 1);
    int scale = (exponent ? exponent : 1) - top_exponent / 2 - fraction_bits;
    double magnitude = exponent == top_exponent ? (fraction ? NAN : INFINITY)
                                                : ldexp(fraction + (exponent ? one : 0), scale);
    return bits & HALF_SIGN ? -magnitude : magnitude;
}

static uint16_t encode_half(double value, int fraction_bits) {
    int top_exponent = 0x7FFF >> fraction_bits, least_power = 1 - top_exponent / 2;
    int infinity = top_exponent << fraction_bits, sign = signbit(value) ? HALF_SIGN : 0;
    if (!isfinite(value))
        return (uint16_t)(sign | infinity | (isnan(value) ? 1 << (fraction_bits - 1) : 0));
    int power = value != 0 && ilogb(value) > least_power ? ilogb(value) : least_power;
    /* The leading one, and any carry from rounding, add themselves to the exponent. */
    int bits = ((power - least_power) << fraction_bits) +
               (int)nearbyint(ldexp(fabs(value), fraction_bits - power));
    return (uint16_t)(sign | (bits < infinity ? bits : infinity));
}

static int64_t truncate_and_clamp(double value, tenon_dtype dtype) {
    int bits = 8 * (int)dtypes[dtype].size;
    bool is_signed = tn_dtype_in(dtype, TN_SIGNED_DTYPES);
    uint64_t most = UINT64_MAX >> (64 - bits + is_signed);
    if (value >= (double)most)
        return (int64_t)most;
    if (!is_signed)
        return value > 0 ? (int64_t)(uint64_t)value : 0;
    if (value <= -(double)most - 1)
        return -(int64_t)most - 1;
    return isnan(value) ? 0 : (int64_t)value;
}

double tn_load_double(tenon_dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case TENON_FLOAT32:
        return load(TENON_FLOAT32, data, index).f32;
    case TENON_FLOAT64:
        return load(TENON_FLOAT64, data, index).f64;
    case TENON_FLOAT16:
        return decode_half(load(dtype, data, index).u16, FLOAT16_FRACTION_BITS);
    case TENON_BFLOAT16:
        return decode_half(load(dtype, data, index).u16, BFLOAT16_FRACTION_BITS);
    case TENON_UINT64:
        return (double)load(dtype, data, index).u64;
    default:
        return (double)tn_load_int(dtype, data, index);
    }
}

int64_t tn_load_int(tenon_dtype dtype, const void *data, int64_t index) {
    element loaded = load(dtype, data, index);
    switch (dtype) {
    case TENON_BOOL:
        return loaded.u8 != 0;
    case TENON_INT8:
        return (loaded.u8 ^ 0x80) - 0x80;
    case TENON_INT16:
        return loaded.i16;
    case TENON_INT32:
        return loaded.i32;
    case TENON_FLOAT16:
    case TENON_BFLOAT16:
    case TENON_FLOAT32:
    case TENON_FLOAT64:
        return truncate_and_clamp(tn_load_double(dtype, data, index), TENON_INT64);
    default: /* Every supported machine is little-endian, so narrow unsigned values are whole. */
        return (int64_t)loaded.u64;
    }
}

void tn_store_double(tenon_dtype dtype, void *data, int64_t index, double value) {
    element stored;
    if (dtype == TENON_FLOAT32)
        stored.f32 = (float)value;
    else if (dtype == TENON_FLOAT64)
        stored.f64 = value;
    else if (dtype == TENON_FLOAT16)
        stored.u16 = encode_half(value, FLOAT16_FRACTION_BITS);
    else if (dtype == TENON_BFLOAT16)
        stored.u16 = encode_half(value, BFLOAT16_FRACTION_BITS);
    else if (dtype == TENON_BOOL)
        stored.u8 = value != 0;
    else
        stored.u64 = (uint64_t)truncate_and_clamp(value, dtype);
    store(dtype, data, index, stored);
}

void tn_store_int(tenon_dtype dtype, void *data, int64_t index, int64_t value) {
    if (dtype == TENON_FLOAT32) /* Going through double would round twice. */
        store(dtype, data, index, (element){.f32 = (float)value});
    else if (tn_dtype_in(dtype, TN_FLOAT_DTYPES) || dtype == TENON_BOOL)
        tn_store_double(dtype, data, index, (double)value);
    else
        store(dtype, data, index, (element){.u64 = (uint64_t)value});
}
