/* The linker routes the core's question about the CPU here, so the product needs no hook. oneDNN
 * asks for itself, and emulates the instructions that are missing. */
#include <stdbool.h>

bool __wrap_tn_cpu_has_bf16(void);

bool __wrap_tn_cpu_has_bf16(void) {
    return true;
}
