#include "tools/tenon/elements.h"

#include "tools/tenon/shape.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

number real_number(double value) {
    return (number){.value = value};
}

number whole_number(int64_t value) {
    return (number){(double)value, true, value < 0 ? 0 - (uint64_t)value : (uint64_t)value};
}

char dtype_kind(tenon_dtype dtype) {
    if (dtype == TENON_BFLOAT16)
        return 'f';
    return tenon_dtype_name(dtype)[0];
}

/* float16 and bfloat16 differ only in how they share 15 bits between exponent and fraction. */
static int fraction_bits(tenon_dtype dtype) {
    return dtype == TENON_FLOAT16 ? 10 : 7;
}

static double widen_half(unsigned bits, int fraction_width) {
    int top_exponent = 0x7FFF >> fraction_width, bias = top_exponent / 2;
    int exponent = (int)(bits & 0x7FFF) >> fraction_width;
    unsigned unit = 1U << fraction_width, fraction = bits & (unit - 1);
    double value = exponent ? ldexp(unit + fraction, exponent - bias - fraction_width)
                            : ldexp(fraction, 1 - bias - fraction_width);
    if (exponent == top_exponent)
        value = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -value : value;
}

static uint16_t narrow_to_half(double value, int fraction_width) {
    int top_exponent = 0x7FFF >> fraction_width, bias = top_exponent / 2;
    unsigned sign = signbit(value) ? 0x8000 : 0;
    unsigned infinity = (unsigned)top_exponent << fraction_width;
    if (isnan(value))
        return 0x7FFF;
    if (fabs(value) >= ldexp(1, bias + 1))
        return (uint16_t)(sign | infinity);
    int exponent = fabs(value) < ldexp(1, 1 - bias) ? 1 - bias : ilogb(value);
    /* Adding, unlike masking, lets the leading bit and a rounding carry raise the exponent. */
    unsigned units = (unsigned)nearbyint(ldexp(fabs(value), fraction_width - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + bias - 1) << fraction_width) + units));
}

static uint64_t load_bits(const void *data, size_t size, int64_t index) {
    switch (size) {
    case 1:
        return ((const uint8_t *)data)[index];
    case 2:
        return ((const uint16_t *)data)[index];
    case 4:
        return ((const uint32_t *)data)[index];
    default:
        return ((const uint64_t *)data)[index];
    }
}

static void store_bits(void *data, size_t size, int64_t index, uint64_t bits) {
    if (size == 1)
        ((uint8_t *)data)[index] = (uint8_t)bits;
    else if (size == 2)
        ((uint16_t *)data)[index] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)data)[index] = (uint32_t)bits;
    else
        ((uint64_t *)data)[index] = bits;
}

number load_element(const tenon_tensor *tensor, int64_t index) {
    tenon_dtype dtype = tenon_tensor_dtype(tensor);
    const void *data = tenon_tensor_data(tensor);
    if (dtype == TENON_FLOAT32)
        return real_number(((const float *)data)[index]);
    if (dtype == TENON_FLOAT64)
        return real_number(((const double *)data)[index]);
    size_t size = tenon_dtype_size(dtype);
    uint64_t bits = load_bits(data, size, index), sign_bit = UINT64_C(1) << (8 * size - 1);
    if (dtype_kind(dtype) == 'f')
        return real_number(widen_half((unsigned)bits, fraction_bits(dtype)));
    if (dtype_kind(dtype) == 'i')
        return whole_number((int64_t)((bits ^ sign_bit) - sign_bit));
    return (number){(double)bits, true, bits};
}

static bool exact_magnitude(number element, uint64_t *magnitude) {
    double size = fabs(element.value);
    if (!element.is_integer && !(size == floor(size) && size < 0x1p64))
        return false;
    *magnitude = element.is_integer ? element.magnitude : (uint64_t)size;
    return true;
}

static bool store_integer(tenon_tensor *tensor, int64_t index, number element) {
    tenon_dtype dtype = tenon_tensor_dtype(tensor);
    size_t size = tenon_dtype_size(dtype);
    bool negative = element.value < 0;
    uint64_t magnitude, most = dtype == TENON_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size);
    if (dtype_kind(dtype) == 'i')
        most = most / 2 + negative;
    else if (negative)
        return false;
    if (!exact_magnitude(element, &magnitude) || magnitude > most)
        return false;
    store_bits(tenon_tensor_data(tensor), size, index, negative ? 0 - magnitude : magnitude);
    return true;
}

bool store_element(tenon_tensor *tensor, int64_t index, number element) {
    tenon_dtype dtype = tenon_tensor_dtype(tensor);
    void *data = tenon_tensor_data(tensor);
    if (dtype_kind(dtype) != 'f')
        return store_integer(tensor, index, element);
    if (dtype == TENON_FLOAT64)
        ((double *)data)[index] = element.value;
    else if (dtype == TENON_FLOAT32)
        ((float *)data)[index] = (float)element.value;
    else
        ((uint16_t *)data)[index] = narrow_to_half(element.value, fraction_bits(dtype));
    number stored = load_element(tensor, index);
    uint64_t magnitude;
    if (element.is_integer)
        return exact_magnitude(stored, &magnitude) && magnitude == element.magnitude;
    return isfinite(stored.value) || !isfinite(element.value);
}

number_text spell_number(number element) {
    number_text result;
    if (element.is_integer)
        snprintf(result.text, sizeof result.text, "%s%" PRIu64, element.value < 0 ? "-" : "",
                 element.magnitude);
    else
        snprintf(result.text, sizeof result.text, "%.*g", FLT_DIG,
                 isnan(element.value) ? NAN : element.value);
    return result;
}

/* Such as "[1, 2]": the subscripts of the element at `index`. */
static shape_text spell_position(const tenon_tensor *tensor, int64_t index) {
    shape position = shape_of(tensor);
    for (int axis = position.rank - 1; axis >= 0; axis--) {
        int64_t size = position.dims[axis];
        position.dims[axis] = index % size;
        index /= size;
    }
    return spell_shape(position);
}

bool convert_tensor(tenon_dtype dtype, tenon_tensor **tensor, remark *said) {
    tenon_tensor *from = *tensor, *to = NULL;
    if (tenon_tensor_create(dtype, tenon_tensor_rank(from), tenon_tensor_dims(from), NULL, &to))
        return refuse(said, "%s", tenon_last_error());
    int64_t count = tenon_tensor_element_count(from);
    for (int64_t i = 0; i < count; i++) {
        number element = load_element(from, i);
        if (store_element(to, i, element))
            continue;
        tenon_tensor_free(to);
        return refuse(said, "expected %s, given %s whose element %s is %s, which %s cannot hold",
                      tenon_dtype_name(dtype), tenon_dtype_name(tenon_tensor_dtype(from)),
                      spell_position(from, i).text, spell_number(element).text,
                      tenon_dtype_name(dtype));
    }
    *tensor = to;
    tenon_tensor_free(from);
    return true;
}
