#include "tests/runtime/onnx_writer.h"

#include "tests/runtime/checks.h"

#include <string.h>

message joined(int count, const message *parts) {
    message whole = {0};
    for (int i = 0; i < count; whole.size += parts[i++].size) {
        assert_true(whole.size + parts[i].size <= sizeof whole.bytes);
        memcpy(whole.bytes + whole.size, parts[i].bytes, parts[i].size);
    }
    return whole;
}

static message varint(uint64_t value) {
    message coded = {0};
    for (; value >= 0x80; value >>= 7)
        coded.bytes[coded.size++] = (unsigned char)(value | 0x80);
    coded.bytes[coded.size++] = (unsigned char)value;
    return coded;
}

message number(int field, int64_t value) {
    return JOIN(varint((uint64_t)field << 3), varint((uint64_t)value));
}

message nested(int field, message inner) {
    return JOIN(varint((uint64_t)field << 3 | 2), varint(inner.size), inner);
}

message text(int field, const char *string) {
    message inner = {.size = strlen(string)};
    memcpy(inner.bytes, string, inner.size);
    return nested(field, inner);
}

/* Each letter of `inputs` and `outputs` is a name. */
message node(const char *type, const char *inputs, const char *outputs, message attributes) {
    message fields = JOIN(text(4, type), attributes);
    for (; *inputs; inputs++)
        fields = JOIN(fields, text(1, (char[]){*inputs, 0}));
    for (; *outputs; outputs++)
        fields = JOIN(fields, text(2, (char[]){*outputs, 0}));
    return nested(1, fields);
}

static message ports(int field, const char *names) {
    message list = {0}, floats = nested(2, nested(1, number(1, TENON_FLOAT32)));
    for (; *names; names++)
        list = JOIN(list, nested(field, JOIN(text(1, (char[]){*names, 0}), floats)));
    return list;
}

message graph_of(const char *inputs, const char *outputs, message nodes) {
    return JOIN(nodes, ports(11, inputs), ports(12, outputs));
}

message body(const char *attribute, message graph) {
    return nested(5, JOIN(text(1, attribute), nested(6, graph)));
}
