/* Runs an ONNX model that has one float32 input and one float32 output, on a tensor of ones. */
#include <tenon/tenon.h>

#include <stdio.h>

enum { MOST_DIMS = 8 };

static tenon_status make_ones(const tenon_model *model, tenon_tensor **input) {
    tenon_value_info info = {.size = sizeof info};
    tenon_status status = tenon_model_input(model, 0, &info);
    if (status != TENON_OK)
        return status;
    int64_t dims[MOST_DIMS];
    int rank = 0;
    for (; rank < info.rank && rank < MOST_DIMS; rank++)
        dims[rank] = info.dims[rank] == TENON_DYNAMIC ? 1 : info.dims[rank];
    status = tenon_tensor_create(TENON_FLOAT32, rank, dims, NULL, input);
    for (int64_t i = 0; status == TENON_OK && i < tenon_tensor_element_count(*input); i++)
        ((float *)tenon_tensor_data(*input))[i] = 1;
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: %s MODEL.onnx\n", argv[0]);
        return 2;
    }
    tenon_model *model = NULL;
    tenon_context *context = NULL;
    tenon_tensor *input = NULL, *output = NULL;

    int failed = tenon_model_load(argv[1], NULL, &model) || tenon_context_create(model, &context) ||
                 make_ones(model, &input) || tenon_run(context, &input, 1, &output, 1);
    if (failed)
        (void)fprintf(stderr, "%s\n", tenon_last_error());
    else if (tenon_tensor_dtype(output) == TENON_FLOAT32)
        for (int64_t i = 0; i < tenon_tensor_element_count(output); i++)
            printf("%g\n", ((const float *)tenon_tensor_data(output))[i]);

    tenon_tensor_free(output);
    tenon_tensor_free(input);
    tenon_context_free(context);
    tenon_model_free(model);
    return failed;
}
