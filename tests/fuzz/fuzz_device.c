/* The strings that name devices. An input is lines, whose first letters say what they are: Device,
 * Placement, Memory limit, Shape, Backend, pRecision, or CUDA_Visible_DEVICES. */
#include "diagnosis/visibility.h"
#include "runtime/base/device.h"
#include "tests/fuzz/harness.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = 8 };

static void check_device(const char *text) {
    tn_device device, again;
    if (!accepted(tn_device_parse(text, &device)))
        return;
    EXPECT(tn_device_parse(tn_device_name(device).text, &again) == TENON_OK);
    EXPECT(tn_same_device(device, again));
}

static void check_visible_devices(const char *text) {
    static const char *const uuids[] = {"GPU-11aa-00", "GPU-11bb-01", "GPU-22cc-02"};
    tn_visibility list = tn_read_visible_devices(text, uuids, TN_COUNT_OF(uuids));
    EXPECT(list.count >= 0 && list.count <= TN_MAX_GPUS);
    for (int i = 0; i < list.count; i++) {
        EXPECT(list.gpus[i] >= TN_MIG_INSTANCE && list.gpus[i] < TN_COUNT_OF(uuids));
        for (int j = 0; j < i; j++)
            EXPECT(list.gpus[i] == TN_MIG_INSTANCE || list.gpus[i] != list.gpus[j]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *placements[MOST_LINES], *limits[MOST_LINES], *shapes[MOST_LINES];
    tenon_options options = {.size = sizeof options,
                             .placements = placements,
                             .memory_limits = limits,
                             .shapes = shapes,
                             .threads = 1,
                             .machine = two_gpus};
    /* Each line has memory of its own, so that reading past its end is seen. */
    char *whole = as_text(data, size), *rest = whole, *lines[MOST_LINES] = {0};
    for (int i = 0; i < MOST_LINES && rest; i++) {
        const char *line = strsep(&rest, "\n"), *text = lines[i] = strdup(line + !!*line);
        if (*line == 'D')
            check_device(options.device = text);
        else if (*line == 'P')
            placements[options.placement_count++] = text;
        else if (*line == 'M')
            limits[options.memory_limit_count++] = text;
        else if (*line == 'S')
            shapes[options.shape_count++] = text;
        else if (*line == 'B')
            options.backend = text;
        else if (*line == 'R')
            options.precision = text;
        else if (*line == 'V')
            check_visible_devices(text);
    }
    if (accepted(tenon_options_check(&options)))
        plan_network(&options);
    for (int i = 0; i < MOST_LINES; i++)
        free(lines[i]);
    free(whole);
    return 0;
}
