#include "ops/sequence/sequence.h"

#include "backends/reference/reference.h"
#include "ops/shapes.h"

#include <inttypes.h>
#include <string.h>

/* Reads the member at byte `*offset`, and moves that past it. */
static tenon_status read_member(const tn_tensor *sequence, size_t *offset, tn_tensor *member) {
    tn_member_header header = {.rank = -1};
    size_t left = tn_tensor_bytes(sequence) - *offset;
    if (left >= sizeof header)
        memcpy(&header, (const char *)sequence->data + *offset, sizeof header);
    if (header.rank < 0 || header.rank > TN_MAX_RANK ||
        tn_tensor_init(member, sequence->dtype, (int)header.rank, header.dims, false) != TENON_OK ||
        tn_tensor_bytes(member) > left - sizeof header)
        return tn_invalid("its input is not a sequence");
    member->data = (char *)sequence->data + *offset + sizeof header;
    *offset += sizeof header + tn_tensor_bytes(member);
    return TENON_OK;
}

/* Steps over at most `most` members. */
static tenon_status skip_members(const tn_tensor *sequence, int64_t most, int64_t *count,
                                 size_t *offset) {
    tn_tensor member;
    for (*count = 0, *offset = 0; *count < most && *offset < tn_tensor_bytes(sequence); ++*count)
        TN_TRY(read_member(sequence, offset, &member));
    return TENON_OK;
}

/* Gives where the elements go. */
static char *write_header(char *next, const tn_tensor *member) {
    tn_member_header header = {.rank = member->rank};
    memcpy(header.dims, member->dims, (size_t)member->rank * sizeof(int64_t));
    memcpy(next, &header, sizeof header);
    return next + sizeof header;
}

static char *append(char *next, const void *data, size_t offset, size_t bytes) {
    if (bytes)
        memcpy(next, (const char *)data + offset, bytes);
    return next + bytes;
}

static tenon_status allocate_sequence(tn_launch *launch, size_t bytes) {
    tn_tensor *output = launch->call.outputs;
    output->rank = 1;
    output->dims[0] = (int64_t)(bytes / tn_dtype_size(output->dtype));
    return launch->allocate_output(launch, 0);
}

/* The byte offset of the position in input 1. With `between`, it may be the end. */
static tenon_status find_position(const tn_call *call, bool between, size_t *offset) {
    int64_t count;
    if (tn_element_count(&call->inputs[1]) != 1)
        return tn_invalid("the position must have one element");
    TN_TRY(skip_members(call->inputs, INT64_MAX, &count, offset));
    int64_t given = tn_load_int(call->inputs[1].dtype, call->inputs[1].data, 0),
            last = count - !between;
    int64_t position = given == TN_SEQUENCE_END ? last : given < 0 ? given + count : given;
    if (position < 0 || position > last)
        return tn_invalid("position %" PRId64 " is outside a sequence of %" PRId64,
                          given == TN_SEQUENCE_END ? -1 : given, count);
    return skip_members(call->inputs, position, &count, offset);
}

static tenon_status run_splice(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *sequence = call->inputs;
    size_t head, added = 0;
    tn_tensor erased;
    TN_TRY(find_position(call, call->input_count > 2, &head));
    size_t tail = head;
    if (call->input_count == 2)
        TN_TRY(read_member(sequence, &tail, &erased));
    for (int i = 2; i < call->input_count && added <= TN_MAX_BYTES; i++)
        added += sizeof(tn_member_header) + tn_tensor_bytes(&call->inputs[i]);
    TN_TRY(allocate_sequence(launch, head + added + tn_tensor_bytes(sequence) - tail));
    char *next = append(call->outputs->data, sequence->data, 0, head);
    for (const tn_tensor *x = call->inputs + 2; x < call->inputs + call->input_count; x++)
        next = append(write_header(next, x), x->data, 0, tn_tensor_bytes(x));
    append(next, sequence->data, tail, tn_tensor_bytes(sequence) - tail);
    return TENON_OK;
}

static tenon_status run_at(tn_launch *launch) {
    size_t offset;
    tn_tensor member;
    TN_TRY(find_position(&launch->call, false, &offset));
    TN_TRY(read_member(launch->call.inputs, &offset, &member));
    tn_copy_shape(launch->call.outputs, &member);
    TN_TRY(launch->allocate_output(launch, 0));
    append(launch->call.outputs->data, member.data, 0, tn_tensor_bytes(&member));
    return TENON_OK;
}

static tenon_status run_length(tn_launch *launch) {
    size_t offset;
    return skip_members(launch->call.inputs, INT64_MAX, launch->call.outputs->data, &offset);
}

static size_t bytes_from(const tn_tensor *tensor, int axis) {
    return (size_t)tn_dims_product(tensor, axis, tensor->rank) * tn_dtype_size(tensor->dtype);
}

static int64_t piece_size(const tn_tensor *sizes, int64_t piece, int64_t left) {
    int64_t size = sizes ? tn_load_int(sizes->dtype, sizes->data, sizes->rank ? piece : 0) : 1;
    return (!sizes || !sizes->rank) && size > left ? left : size;
}

static tenon_status count_pieces(const tn_tensor *sizes, int64_t length, int64_t *count) {
    bool listed = sizes && sizes->rank > 0;
    int64_t even_size = listed ? 0 : piece_size(sizes, 0, length);
    if (even_size > 0) {
        *count = (length + even_size - 1) / even_size;
        return TENON_OK;
    }
    for (*count = 0; listed && *count < tn_element_count(sizes); ++*count) {
        int64_t size = piece_size(sizes, *count, length);
        if (size < 0 || size > length)
            break;
        length -= size;
    }
    if (length > 0 || (listed && *count < tn_element_count(sizes)))
        return tn_invalid("the sizes do not add up to the length of the axis");
    return TENON_OK;
}

static tenon_status run_split(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *x = call->inputs, *sizes = tn_optional_input(call, 1);
    int axis;
    int64_t count, begin = 0;
    TN_TRY(tn_resolve_axis(call->attrs[TN_SEQUENCE_AXIS].i, x->rank, &axis));
    TN_TRY(count_pieces(sizes, x->dims[axis], &count));
    TN_TRY(
        allocate_sequence(launch, tn_tensor_bytes(x) + (size_t)count * sizeof(tn_member_header)));
    char *next = call->outputs->data;
    size_t step = bytes_from(x, axis + 1);
    for (int64_t piece = 0; piece < count; piece++) {
        tn_tensor member = *x;
        int64_t size = member.dims[axis] = piece_size(sizes, piece, x->dims[axis] - begin);
        if (!sizes && !call->attrs[TN_SEQUENCE_FLAG].i)
            memmove(member.dims + axis, member.dims + axis + 1,
                    (size_t)(--member.rank - axis) * sizeof size);
        next = write_header(next, &member);
        for (int64_t outer = 0; step && size && outer < tn_dims_product(x, 0, axis); outer++)
            next = append(next, x->data, (size_t)(outer * x->dims[axis] + begin) * step,
                          (size_t)size * step);
        begin += size;
    }
    return TENON_OK;
}

/* The next member, with the new axis if there is to be one. */
static tenon_status read_part(const tn_call *call, size_t *offset, tn_tensor *part, int *axis) {
    bool new_axis = call->attrs[TN_SEQUENCE_FLAG].i;
    TN_TRY(read_member(call->inputs, offset, part));
    if (part->rank + new_axis > TN_MAX_RANK)
        return tn_unsupported("the result has more than %d dimensions", TN_MAX_RANK);
    TN_TRY(tn_resolve_axis(call->attrs[TN_SEQUENCE_AXIS].i, part->rank + new_axis, axis));
    if (new_axis) {
        memmove(part->dims + *axis + 1, part->dims + *axis,
                (size_t)(part->rank++ - *axis) * sizeof(int64_t));
        part->dims[*axis] = 1;
    }
    return TENON_OK;
}

static tenon_status shape_concatenation(const tn_call *call) {
    tn_tensor *output = call->outputs, part;
    size_t offset = 0;
    int axis;
    if (tn_tensor_bytes(call->inputs) == 0)
        return tn_invalid("the sequence is empty");
    TN_TRY(read_part(call, &offset, &part, &axis));
    tn_copy_shape(output, &part);
    while (offset < tn_tensor_bytes(call->inputs)) {
        TN_TRY(read_part(call, &offset, &part, &axis));
        int64_t size = part.dims[axis];
        part.dims[axis] = output->dims[axis];
        if (!tn_same_shape(&part, output))
            return tn_invalid("the members' shapes differ off the axis");
        output->dims[axis] += size;
        TN_TRY(tn_tensor_check_size(output));
    }
    return TENON_OK;
}

static tenon_status run_concat(tn_launch *launch) {
    const tn_call *call = &launch->call;
    TN_TRY(shape_concatenation(call));
    TN_TRY(launch->allocate_output(launch, 0));
    char *column = call->outputs->data;
    for (size_t offset = 0; offset < tn_tensor_bytes(call->inputs);) {
        tn_tensor part;
        int axis;
        TN_TRY(read_part(call, &offset, &part, &axis));
        size_t run = bytes_from(&part, axis), row = bytes_from(call->outputs, axis);
        for (size_t outer = 0; outer * run < tn_tensor_bytes(&part); outer++)
            append(column + outer * row, part.data, outer * run, run);
        column += tn_tensor_bytes(&part) ? run : 0;
    }
    return TENON_OK;
}

const tn_kernel tn_reference_sequence[] = {
    {.op = "sequence_splice", .run = run_splice},
    {.op = "sequence_at", .run = run_at},
    {.op = "sequence_length", .run = run_length},
    {.op = "split_to_sequence", .run = run_split},
    {.op = "concat_from_sequence", .run = run_concat},
    {0},
};
