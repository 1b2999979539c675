/* A stand-in for libcublas, of which tenon only asks the version. It brings cuBLASLt with it. */
#include <cublasLt.h>

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
    return cublasLtGetProperty(type, value);
}
