/* The GPU code in ELF and PE files, and in the wheels that hold them. */
#include "tests/fuzz/harness.h"
#include "tools/tenon/zip.h"

#include <string.h>

enum { MOST_KINDS = 8 };

static void scan(void *user, const char *name, bytes content, const char *damage) {
    (void)user, (void)name;
    static const tenon_gpu_info gpus[] = {{.capability = "3.5", .driver_cuda = 11040},
                                          {.capability = "8.6", .driver_cuda = 12060},
                                          {.capability = "12.0"}};
    tenon_gpu_code code[MOST_KINDS];
    size_t count = 0, chosen;
    if (damage ||
        !accepted(tenon_gpu_code_scan(content.data, content.size, code, MOST_KINDS, &count)))
        return;
    EXPECT(count <= MOST_KINDS);
    for (size_t i = 0; i < count; i++)
        EXPECT(code[i].count > 0 && memchr(code[i].target, '\0', sizeof code[i].target));
    for (size_t i = 0; i < sizeof gpus / sizeof *gpus; i++)
        if (accepted(tenon_gpu_code_choose(code, count, &gpus[i], &chosen)))
            EXPECT(chosen < count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bytes content = {data, size};
    scan(NULL, "", content, NULL);
    (void)read_zip(content, scan, NULL);
    return 0;
}
