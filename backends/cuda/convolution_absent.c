/* Takes the place of convolution.c in a build that found no cuDNN headers. */
#include "backends/cuda/convolution.h"

const char *cuda_cudnn_problem(int index) {
    (void)index;
    return "this build of tenon was made without cuDNN's headers";
}

void cuda_stop_cudnn(cuda_stream *stream) {
    (void)stream;
}

tenon_status cuda_convolution_prepare(cuda_convolution *convolution, cuda_stream *stream,
                                      const tn_window *window, tn_precision precision) {
    (void)convolution, (void)window, (void)precision;
    return tn_unsupported("%s", cuda_cudnn_problem(stream->index));
}

tenon_status cuda_convolution_run(cuda_convolution *convolution, cuda_stream *stream,
                                  void *const pointers[CUDA_CONVOLUTION_POINTERS]) {
    (void)convolution, (void)pointers;
    return tn_unsupported("%s", cuda_cudnn_problem(stream->index));
}

void cuda_convolution_release(cuda_convolution *convolution) {
    (void)convolution;
}
