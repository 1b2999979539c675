#include "tests/kernels/sample.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NUMBERS = 64 };

bool next_word(const char **text, char word[WORD_BYTES]) {
    if (!*text)
        return false;
    *text += strspn(*text, " ");
    int length = (int)strcspn(*text, " ");
    (void)snprintf(word, WORD_BYTES, "%.*s", length, *text);
    *text += length;
    return length > 0;
}

double next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-53;
}

/* Reads numbers that commas or colons separate, and moves past them. */
static int read_numbers(char **text, double numbers[MOST_NUMBERS]) {
    int count = 0;
    for (char *end; count < MOST_NUMBERS; count++) {
        numbers[count] = strtod(*text, &end);
        if (end == *text)
            break;
        *text = end + (*end == ',' || *end == ':');
    }
    return count;
}

static void fill_seeded(tn_tensor *tensor, double low, double high, uint64_t seed) {
    bool whole = !tn_dtype_in(tensor->dtype, TN_FLOAT_DTYPES);
    for (int64_t i = 0, count = tn_element_count(tensor); i < count; i++) {
        double value = low + (high - low + whole) * next_random(&seed);
        tn_store_double(tensor->dtype, tensor->data, i, whole ? floor(value) : value);
    }
}

/* Few enough that most results of a product or a window stay finite. */
static void sprinkle(tn_tensor *tensor, int kinds, uint64_t seed) {
    const double specials[] = {NAN, INFINITY, -INFINITY};
    int64_t count = tn_element_count(tensor);
    for (int i = 2; i >= 0 && count && tn_dtype_in(tensor->dtype, TN_FLOAT_DTYPES); i--)
        tn_store_double(tensor->dtype, tensor->data, (int64_t)(next_random(&seed) * (double)count),
                        specials[i % kinds]);
}

static tenon_status fill_input(tn_tensor *tensor, char *text, uint64_t seed) {
    double numbers[MOST_NUMBERS] = {-1, 1};
    if (!tn_dtype_in(tensor->dtype, TN_FLOAT_DTYPES)) {
        numbers[0] = tn_dtype_in(tensor->dtype, TN_SIGNED_DTYPES) ? -9 : 0;
        numbers[1] = tensor->dtype == TENON_BOOL ? 1 : 9;
    }
    char kind = *text;
    int count = 0;
    if (kind == '=' || kind == '~') {
        text++;
        count = read_numbers(&text, numbers);
    }
    if (kind == '=' && count)
        for (int64_t i = 0; i < tn_element_count(tensor); i++)
            tn_store_double(tensor->dtype, tensor->data, i, numbers[i % count]);
    else
        fill_seeded(tensor, numbers[0], numbers[1], seed);
    if (*text == '?' || *text == '!')
        sprinkle(tensor, *text++ == '?' ? 1 : 3, ~seed);
    return *text ? tn_invalid("an input ends in '%s'", text) : TENON_OK;
}

static tenon_status parse_input(kernel_sample *sample, char *word, tenon_dtype dtype) {
    int index = sample->call.input_count++;
    if (index == MOST_TENSORS)
        return tn_invalid("there are too many inputs");
    if (strcmp(word, "-") == 0)
        return TENON_OK;
    if (*word == '$') {
        sample->constants |= TN_INPUT(index);
        word++;
    }
    char *text = strchr(word, '[');
    if (!text)
        return tn_invalid("input %d has no shape", index);
    *text++ = '\0';
    double numbers[MOST_NUMBERS];
    int64_t dims[MOST_NUMBERS];
    int rank = read_numbers(&text, numbers);
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = (int64_t)numbers[axis];
    if (*text++ != ']')
        return tn_invalid("the shape of input %d does not end", index);
    tn_tensor *tensor = &sample->inputs[index];
    TN_TRY(tn_tensor_init(tensor, *word ? tn_dtype_from_name(word) : dtype, rank, dims, false));
    TN_TRY_ALLOC(tensor->data = tn_pool_alloc(&sample->pool, tn_tensor_bytes(tensor) + 1, 1));
    return fill_input(tensor, text, 0x9E3779B97F4A7C15U * (uint64_t)(index + 1));
}

static tenon_status parse_attribute(kernel_sample *sample, char *word) {
    const tn_op *op = sample->call.op;
    char *value = strchr(word, '=');
    if (value)
        *value++ = '\0';
    int index = tn_op_find_attr(op, word);
    if (!value || index < 0)
        return tn_invalid("'%s' does not set an attribute", word);
    double floats[MOST_NUMBERS];
    int64_t ints[MOST_NUMBERS];
    tenon_attribute given = {.name = word, .count = (size_t)read_numbers(&value, floats)};
    tn_attr_kind kind = op->attrs[index].kind;
    if (*value) {
        given.text = value;
    } else if (kind == TN_ATTR_FLOAT || kind == TN_ATTR_FLOATS) {
        given.floats = floats;
    } else {
        for (size_t i = 0; i < given.count; i++)
            ints[i] = (int64_t)floats[i];
        given.ints = ints;
    }
    return tn_op_set_attr(op, sample->attrs, index, &given, &sample->pool);
}

tenon_status sample_parse(kernel_sample *sample, const tn_op *op, tenon_dtype dtype,
                          const char *inputs, const char *attributes, int output_count) {
    int fewest = op->min_outputs ? op->min_outputs : 1;
    sample->call = (tn_call){.op = op,
                             .attrs = sample->attrs,
                             .inputs = sample->inputs,
                             .outputs = sample->outputs,
                             .output_count = output_count ? output_count : fewest};
    tn_op_default_attrs(op, sample->attrs);
    char word[WORD_BYTES];
    while (next_word(&inputs, word))
        TN_TRY(parse_input(sample, word, dtype));
    while (next_word(&attributes, word))
        TN_TRY(parse_attribute(sample, word));
    return tn_op_infer(&sample->call);
}
