/* Changes an ONNX file field by field. A changed byte seldom leaves the lengths of a protobuf
 * right, or a tensor's data of the size of its shape, so it would seldom reach an op. */
#include "runtime/base/tensor.h"
#include "tests/fuzz/onnx_input.h"

#include <math.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t most, unsigned seed);

/* A length is written in two bytes. */
enum { MOST_BYTES = (1 << 14) - 1, MOST_FIELDS = MOST_BYTES / 2, MOST_TENSOR_BYTES = 4096 };

typedef enum kind {
    LEAF,
    MODEL,
    OPSET,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    ENTRY,
    VALUE,
    TYPE,
    TENSOR_TYPE,
    SHAPE,
    DIM
} kind;

static const struct {
    kind within;
    int number;
    kind holds;
} messages[] = {{MODEL, ONNX_MODEL_GRAPH, GRAPH},
                {MODEL, ONNX_MODEL_OPSET, OPSET},
                {MODEL, ONNX_MODEL_METADATA, ENTRY},
                {MODEL, ONNX_MODEL_FUNCTION, FUNCTION},
                {FUNCTION, ONNX_FUNCTION_NODE, NODE},
                {FUNCTION, ONNX_FUNCTION_OPSET, OPSET},
                {FUNCTION, ONNX_FUNCTION_DEFAULT_ATTRIBUTE, ATTRIBUTE},
                {GRAPH, ONNX_GRAPH_NODE, NODE},
                {GRAPH, ONNX_GRAPH_INITIALIZER, TENSOR},
                {GRAPH, FUZZ_GRAPH_FEED, TENSOR},
                {GRAPH, ONNX_GRAPH_INPUT, VALUE},
                {GRAPH, ONNX_GRAPH_OUTPUT, VALUE},
                {NODE, ONNX_NODE_ATTRIBUTE, ATTRIBUTE},
                {ATTRIBUTE, ONNX_ATTRIBUTE_TENSOR, TENSOR},
                {ATTRIBUTE, ONNX_ATTRIBUTE_GRAPH, GRAPH},
                {TENSOR, ONNX_TENSOR_EXTERNAL_DATA, ENTRY},
                {VALUE, ONNX_VALUE_TYPE, TYPE},
                {TYPE, ONNX_TYPE_TENSOR, TENSOR_TYPE},
                {TENSOR_TYPE, ONNX_TENSOR_TYPE_SHAPE, SHAPE},
                {SHAPE, ONNX_SHAPE_DIM, DIM}};

typedef struct item {
    tn_field field;
    kind within, holds;
    int parent, end; /* its own fields follow it, up to `end` */
    int copies;      /* how often it is written */
    tn_field added;  /* written after it, if it has a number */
} item;

/* Item 0 is the model. */
typedef struct tree {
    item items[MOST_FIELDS];
    int count;
} tree;

static tree own, donor;
static uint64_t random_state;

static uint64_t below(uint64_t limit) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 33) % limit;
}

#define ANY(array) ((array)[below(TN_COUNT_OF(array))])

static void read_fields(tree *into, int parent) {
    kind within = into->items[parent].holds;
    tn_span rest = into->items[parent].field.bytes;
    for (tn_field field;
         within && into->count < MOST_FIELDS && tn_proto_take_field(&rest, &field);) {
        item *next = &into->items[into->count++];
        *next = (item){.field = field, .within = within, .parent = parent, .copies = 1};
        for (int i = 0; i < TN_COUNT_OF(messages) && field.wire == TN_WIRE_BYTES; i++)
            if (messages[i].within == within && messages[i].number == field.number)
                next->holds = messages[i].holds;
        read_fields(into, into->count - 1);
    }
    into->items[parent].end = into->count;
}

static bool read_tree(tree *into, const uint8_t *data, size_t size) {
    into->items[0] = (item){.field.bytes = {(const char *)data, size}, .holds = MODEL};
    into->count = 1;
    read_fields(into, 0);
    return into->count > 1;
}

static bool is_field(const item *it, kind within, int number) {
    return it->within == within && it->field.number == number;
}

static uint8_t output[MOST_BYTES];
static size_t written; /* may pass the end of `output` */

static void put(uint64_t byte) {
    if (written < MOST_BYTES)
        output[written] = (uint8_t)byte;
    written++;
}

static void put_varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        put(value | 0x80);
    put(value);
}

/* Bytes repeat, or are cut, to the length in `scalar`. */
static void put_field(tn_field field) {
    put_varint((uint64_t)field.number << 3 | field.wire);
    if (field.wire == TN_WIRE_VARINT || field.wire == TN_WIRE_BYTES)
        put_varint(field.scalar);
    for (size_t i = 0; field.wire == TN_WIRE_BYTES && i < field.scalar; i++)
        put(field.bytes.size ? (uint8_t)field.bytes.data[i % field.bytes.size] : 0);
    int width = field.wire == TN_WIRE_FIXED32 ? 4 : field.wire == TN_WIRE_FIXED64 ? 8 : 0;
    for (int i = 0; i < width; i++)
        put(field.scalar >> 8 * i);
}

static void put_fields(int parent);

static void put_message(int index) {
    put_varint((uint64_t)own.items[index].field.number << 3 | TN_WIRE_BYTES);
    size_t start = written += 2;
    put_fields(index);
    if (written <= MOST_BYTES) {
        output[start - 2] = (uint8_t)((written - start) | 0x80);
        output[start - 1] = (uint8_t)((written - start) >> 7);
    }
}

static void put_fields(int parent) {
    for (int i = parent + 1; i < own.items[parent].end; i = own.items[i].end) {
        for (int copy = 0; copy < own.items[i].copies; copy++) {
            if (own.items[i].holds)
                put_message(i);
            else
                put_field(own.items[i].field);
        }
        if (own.items[i].added.number)
            put_field(own.items[i].added);
    }
}

static tenon_dtype dtype_of(int tensor) {
    for (int i = tensor + 1; i < own.items[tensor].end; i++)
        if (is_field(&own.items[i], TENSOR, ONNX_TENSOR_DTYPE))
            return (tenon_dtype)own.items[i].field.scalar;
    return TENON_NO_DTYPE;
}

static void fit_data_to_shape(item *raw) {
    double bytes = (double)tn_dtype_size(dtype_of(raw->parent));
    for (int i = raw->parent + 1; i < own.items[raw->parent].end; i++)
        if (is_field(&own.items[i], TENSOR, ONNX_TENSOR_DIMS))
            bytes *= pow((double)own.items[i].field.scalar, own.items[i].copies);
    if (bytes <= MOST_TENSOR_BYTES && raw->field.wire == TN_WIRE_BYTES)
        raw->field.scalar = (uint64_t)bytes;
}

/* 0 if the result is too long. */
static size_t write_tree(uint8_t *data, size_t most) {
    bool fit = below(32);
    for (int i = 1; i < own.count && fit; i++)
        if (is_field(&own.items[i], TENSOR, ONNX_TENSOR_RAW))
            fit_data_to_shape(&own.items[i]);
    written = 0;
    put_fields(0);
    if (written > most || written > MOST_BYTES)
        return 0;
    memcpy(data, output, written);
    return written;
}

static uint64_t any_integer(uint64_t old) {
    static const int powers[] = {4, 5, 6, 8, 16, 20, 30, 31, 31, 32, 32, 40, 44, 62, 63, 63};
    uint64_t edge = ((uint64_t)1 << ANY(powers)) + below(3) - 1;
    const uint64_t choices[] = {0,       below(4), below(20), -below(6), old + 1,
                                old - 1, edge,     edge,      -edge};
    return ANY(choices);
}

static double any_real(void) {
    static const double reals[] = {0,   1,   0.5,  2,    3,    1e-3,  1e-30,    1e-45,
                                   1e4, 3e9, 1e13, 1e19, 3e38, 1e300, INFINITY, NAN};
    return ANY(reals) * (below(3) ? 1 : -1);
}

static _Alignas(8) uint8_t changed_bytes[MOST_BYTES];

static void change_bytes(item *it) {
    tn_field *field = &it->field;
    size_t size = field->bytes.size;
    if (size + 16 > MOST_BYTES)
        return;
    memcpy(changed_bytes, field->bytes.data, size);
    tenon_dtype dtype = is_field(it, TENSOR, ONNX_TENSOR_RAW) ? dtype_of(it->parent) : 0;
    size_t count = tn_dtype_size(dtype) ? size / tn_dtype_size(dtype) : 0;
    int64_t at = count ? (int64_t)below(count) : 0;
    if (!count)
        size = LLVMFuzzerMutate(changed_bytes, size, size + 16);
    else if (tn_dtype_in(dtype, TN_FLOAT_DTYPES))
        tn_store_double(dtype, changed_bytes, at, any_real());
    else
        tn_store_int(dtype, changed_bytes, at,
                     (int64_t)any_integer((uint64_t)tn_load_int(dtype, changed_bytes, at)));
    field->bytes = (tn_span){(const char *)changed_bytes, size};
    field->scalar = size;
}

typedef bool item_test(const item *it);

static bool is_anything(const item *it) {
    return it->within;
}

static bool is_size(const item *it) {
    return it->field.wire == TN_WIRE_VARINT &&
           (is_field(it, TENSOR, ONNX_TENSOR_DIMS) || is_field(it, DIM, ONNX_DIM_VALUE));
}

static bool is_dtype(const item *it) {
    return it->field.wire == TN_WIRE_VARINT && (is_field(it, TENSOR, ONNX_TENSOR_DTYPE) ||
                                                is_field(it, TENSOR_TYPE, ONNX_TENSOR_TYPE_DTYPE));
}

/* What ops compute with: elements, and the values of attributes. */
static bool is_operand(const item *it) {
    return is_field(it, TENSOR, ONNX_TENSOR_RAW) ||
           (it->within == ATTRIBUTE && !it->holds && it->field.number > ONNX_ATTRIBUTE_NAME &&
            it->field.number < ONNX_ATTRIBUTE_TYPE);
}

static bool is_repeated(const item *it) {
    return is_size(it) || is_operand(it) || it->within == NODE || it->holds == DIM ||
           it->holds == SHAPE;
}

static bool is_edge(const item *it) {
    return it->field.wire == TN_WIRE_BYTES &&
           (is_field(it, NODE, ONNX_NODE_INPUT) || is_field(it, NODE, ONNX_NODE_OUTPUT) ||
            is_field(it, VALUE, ONNX_VALUE_NAME));
}

static bool is_setting(const item *it) {
    return is_field(it, MODEL, FUZZ_MODEL_WAYS) || is_field(it, OPSET, ONNX_OPSET_VERSION);
}

static bool is_feed_or_weight(const item *it) {
    return it->within == GRAPH && it->holds == TENSOR;
}

/* A random item that passes the test, or else the first. */
static item *pick(tree *from, item_test *test) {
    item *chosen = &from->items[1];
    for (int i = 1, seen = 0; i < from->count; i++)
        if (test(&from->items[i]) && below(++seen) == 0)
            chosen = &from->items[i];
    return chosen;
}

static void change_value(item *it) {
    float real = (float)any_real();
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    if (it->field.wire == TN_WIRE_BYTES)
        change_bytes(it);
    else if (is_setting(it))
        it->field.scalar = below(it->within == MODEL ? WAY_COUNT : 26);
    else
        it->field.scalar = it->field.wire == TN_WIRE_VARINT ? any_integer(it->field.scalar) : bits;
}

/* Shapes and dtypes that agreed still do. */
static void change_everywhere(item_test *test, uint64_t value) {
    uint64_t old = pick(&own, test)->field.scalar;
    for (int i = 1; i < own.count; i++)
        if (test(&own.items[i]) && own.items[i].field.scalar == old)
            own.items[i].field.scalar = value;
}

/* An empty tensor needs no memory, however long its other axes are. */
static void make_hollow(void) {
    for (uint64_t huge = 1 + below(2); huge > 0; huge--)
        change_everywhere(is_size, (uint64_t)1 << (20 + below(24)));
    if (below(2))
        change_everywhere(is_size, 0);
    else
        pick(&own, is_size)->field.scalar = 0;
}

static void rewire(void) {
    tn_field *from = &pick(&own, is_edge)->field, *to = &pick(&own, is_edge)->field;
    if (from->wire == TN_WIRE_BYTES && to->wire == TN_WIRE_BYTES) {
        to->bytes = from->bytes;
        to->scalar = below(4) ? from->scalar : 0;
    }
}

static void change_tree(void) {
    uint64_t choice = below(22);
    if (choice < 7)
        change_value(pick(&own, is_operand));
    else if (choice < 8)
        change_value(pick(&own, is_anything));
    else if (choice < 9)
        change_value(pick(&own, is_setting));
    else if (choice < 11)
        change_value(pick(&own, is_size));
    else if (choice < 13)
        change_everywhere(is_size, any_integer(2));
    else if (choice < 14)
        change_everywhere(is_dtype, 1 + below(TENON_BFLOAT16));
    else if (choice < 17)
        pick(&own, below(4) ? is_repeated : is_anything)->copies = below(2) ? 0 : 2 + !below(8) * 8;
    else if (choice < 18)
        rewire();
    else if (choice < 20)
        make_hollow();
    else
        pick(&own, is_feed_or_weight)->field.number ^= FUZZ_GRAPH_FEED ^ ONNX_GRAPH_INITIALIZER;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    random_state = seed;
    if (!below(32) || !read_tree(&own, data, size))
        return LLVMFuzzerMutate(data, size, most);
    change_tree();
    return write_tree(data, most);
}

static bool is_part_of_node(const item *it) {
    return it->holds == ATTRIBUTE || is_field(it, NODE, ONNX_NODE_TYPE);
}

/* A field of the other file replaces one of its kind, or joins a message of its parent's kind. */
static bool graft(const item *given) {
    item *chosen = NULL;
    bool replaces = !given->holds || below(2);
    for (int i = 1, seen = 0; i < own.count; i++)
        if (own.items[i].within == given->within &&
            (!replaces || own.items[i].field.number == given->field.number) && below(++seen) == 0)
            chosen = &own.items[i];
    if (chosen) {
        chosen->added = given->field;
        chosen->copies = !replaces;
    }
    return chosen;
}

/* libFuzzer calls this as often as the mutator, though few grafts give a valid model. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t most, unsigned seed) {
    random_state = seed;
    if (below(4) || !read_tree(&own, data, size) || !read_tree(&donor, other, other_size) ||
        !graft(pick(&donor, below(2) ? is_part_of_node : is_anything)))
        return 0;
    return write_tree(out, most);
}
