/* Telling a model from the other things that people are handed in its place. */
#include "runtime/onnx/importer.h"

#include <inttypes.h>
#include <string.h>

#define FROM_PYTORCH "load it in PyTorch and export it with torch.onnx.export"
#define FROM_TENSORFLOW "convert it with tf2onnx"
#define FROM_PADDLE "a Paddle model; convert it with paddle2onnx"
#define FROM_SOURCE "export the model to ONNX, for example with optimum-cli export onnx"

static const struct signature {
    size_t offset;
    const char *magic;
    const char *verdict;
} signatures[] = {
    {0, "PK\x03\x04",
     "a zip archive, as a PyTorch checkpoint is; " FROM_PYTORCH ", or unpack another archive"},
    {0, "\x80\x02", "a Python pickle, as an older PyTorch checkpoint is; " FROM_PYTORCH},
    {0, "\x80\x04\x95", "a Python pickle; export the model from the framework that saved it"},
    {0, "\x1F\x8B", "a gzip archive; unpack it first"},
    {257, "ustar", "a tar archive; unpack it first"},
    {0, "\x89HDF", "an HDF5 file, as a Keras model is; " FROM_TENSORFLOW},
    {4, "TFL3", "a TensorFlow Lite model; " FROM_TENSORFLOW " --tflite"},
    {4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF file; " FROM_SOURCE},
    {0, "\x93NUMPY", "a NumPy array; give it as an input instead"},
    {0, "{\"base_code\"", FROM_PADDLE},
    {0, "{\"", "JSON text, such as a configuration or a server's error; look for the .onnx file"},
    {8, "{\"", "a safetensors file, which has weights but no graph; " FROM_SOURCE}};

static bool has_at(tn_span file, size_t offset, const char *magic) {
    size_t length = strlen(magic);
    return file.size >= offset + length && memcmp(file.data + offset, magic, length) == 0;
}

bool tn_is_lfs_pointer(tn_span file) {
    return has_at(file, 0, "version https://git-lfs");
}

static bool is_markup(tn_span file) {
    size_t at = has_at(file, 0, "\xEF\xBB\xBF") ? 3 : 0;
    while (at < file.size && file.data[at] && strchr(" \t\r\n", file.data[at]))
        at++;
    return has_at(file, at, "<");
}

static bool has_field(tn_span message, int number, tn_wire wire) {
    tn_field field;
    return tn_proto_find(message, number, wire, &field);
}

/* Other formats are protobuf too, and differ in the types of their first two fields. */
static const char *name_other_protobuf(tn_span file) {
    tn_span first = tn_proto_bytes(file, 1), second = tn_proto_bytes(file, 2);
    if (has_field(first, 1, TN_WIRE_VARINT) && has_field(first, 2, TN_WIRE_VARINT))
        return FROM_PADDLE;
    if (has_field(first, 1, TN_WIRE_BYTES) && has_field(first, 2, TN_WIRE_BYTES))
        return "a TensorFlow graph; " FROM_TENSORFLOW " --graphdef";
    if (tn_proto_int(file, 1, 0) == 1 && has_field(second, 2, TN_WIRE_BYTES))
        return "a TensorFlow SavedModel; " FROM_TENSORFLOW " --saved-model";
    if (has_at(file, 0, "\x08") && has_field(file, ONNX_TENSOR_DTYPE, TN_WIRE_VARINT))
        return "an ONNX tensor; give it as an input instead";
    return NULL;
}

static const char *name_other_format(tn_span file) {
    if (tn_is_lfs_pointer(file))
        return "a Git LFS pointer; fetch the real file with `git lfs pull`";
    if (is_markup(file))
        return "a web page or other markup; download the raw file, not the page that shows it";
    for (int i = 0; i < TN_COUNT_OF(signatures); i++)
        if (has_at(file, signatures[i].offset, signatures[i].magic))
            return signatures[i].verdict;
    return name_other_protobuf(file);
}

/* The size that the file should have, if it starts like a model and ends within a field. */
static uint64_t promised_size(tn_span file) {
    tn_span rest = file;
    tn_field field;
    while (tn_proto_take_field(&rest, &field))
        continue;
    bool cut = has_at(file, 0, "\x08") && field.wire == TN_WIRE_BYTES &&
               field.number <= ONNX_MODEL_FUNCTION && field.scalar < TN_MAX_BYTES;
    return cut ? file.size - rest.size + (field.scalar > rest.size ? field.scalar : rest.size + 1)
               : 0;
}

tenon_status tn_onnx_identify(tn_span file) {
    if (!file.size)
        return tn_malformed("the file is empty; download or export it again");
    tenon_status encoding = tn_onnx_check_encoding(file);
    bool has_graph = has_field(file, ONNX_MODEL_GRAPH, TN_WIRE_BYTES);
    if (has_graph && encoding != TENON_INVALID_MODEL)
        return encoding;
    const char *other = name_other_format(file);
    if (other)
        return tn_malformed("the file is not an ONNX model: it is %s", other);
    uint64_t promised = promised_size(file);
    if (promised)
        return tn_malformed("the file is truncated: it has %zu bytes of at least %" PRIu64
                            "; download or export it again",
                            file.size, promised);
    if (encoding != TENON_OK)
        return encoding;
    return tn_malformed("the file has no graph: it is truncated, or is not an ONNX model");
}

tenon_status tn_onnx_identify_tensor(tn_span file) {
    bool typed = has_field(file, ONNX_TENSOR_DTYPE, TN_WIRE_VARINT);
    if (typed && tn_onnx_is_whole_tensor(file)) {
        if (has_field(file, ONNX_TENSOR_SEGMENT, TN_WIRE_BYTES))
            return tn_unsupported("it is an ONNX sequence or optional, not a tensor");
        if (tn_proto_int(file, ONNX_TENSOR_IS_EXTERNAL, 0))
            return tn_unsupported("it is an ONNX tensor whose data lies in another file");
        return TENON_OK;
    }
    /* A tensor starts with its dimensions, packed or not, or else with its dtype. */
    if (typed && (has_at(file, 0, "\x08") || has_at(file, 0, "\x0A") || has_at(file, 0, "\x10")))
        return tn_malformed("it is an ONNX tensor that is truncated or damaged");
    const char *other = has_field(file, ONNX_MODEL_GRAPH, TN_WIRE_BYTES) && has_at(file, 0, "\x08")
                            ? "an ONNX model"
                            : name_other_format(file);
    if (!other)
        return tn_malformed("it is truncated, or is not an ONNX tensor");
    /* The advice that follows the name is for those who wanted a model. */
    return tn_malformed("it is %.*s, not a tensor", (int)strcspn(other, ";"), other);
}
