/* Writes small ONNX files. Fields go by their numbers in onnx.proto, which must be under 16. */
#ifndef TENON_TESTS_RUNTIME_ONNX_WRITER_H
#define TENON_TESTS_RUNTIME_ONNX_WRITER_H

#include "runtime/base/error.h"

typedef struct message {
    size_t size;
    unsigned char bytes[2048];
} message;

message joined(int count, const message *parts);
#define JOIN(...) joined(TN_COUNT_OF(((message[]){__VA_ARGS__})), (message[]){__VA_ARGS__})

message number(int field, int64_t value);
message nested(int field, message inner);
message text(int field, const char *string);

/* Each letter of `inputs` and `outputs` is a name. A graph's are float32, of any shape. */
message node(const char *type, const char *inputs, const char *outputs, message attributes);
message graph_of(const char *inputs, const char *outputs, message nodes);
message body(const char *attribute, message graph);

#endif
