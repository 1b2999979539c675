#include "tools/tenon/output_names.h"

#include "tools/common/messages.h"
#include "tools/tenon/system.h"

#include <string.h>

/* Leaves room for a number. */
enum { LONGEST_STEM = sizeof(file_stem) - 24 };

const char *output_name(const tenon_model *model, size_t index) {
    tenon_value_info info = {.size = sizeof info, .name = ""};
    tenon_model_output(model, index, &info);
    return info.name;
}

static file_stem make_safe(const char *name) {
    file_stem stem = {"_"};
    size_t used = is_device_name(name); /* which keeps the underscore in front */
    while (*name && used < LONGEST_STEM) {
        int length = utf8_length(name);
        bool hides_file = used == 0 && *name == '.';
        if (!length || is_control(name) || hides_file || strchr("/\\:*?\"<>|", *name)) {
            stem.text[used++] = '_';
        } else {
            memcpy(stem.text + used, name, (size_t)length);
            used += (size_t)length;
        }
        name += length ? length : 1;
    }
    return stem;
}

static bool is_taken(const file_stem *stems, size_t count, const char *text) {
    for (size_t i = 0; i < count; i++)
        if (same_file_name(stems[i].text, text))
            return true;
    return false;
}

void choose_file_stems(const tenon_model *model, file_stem *stems) {
    size_t count = tenon_model_output_count(model);
    for (size_t i = 0; i < count; i++) {
        file_stem safe = make_safe(output_name(model, i));
        if (strcmp(safe.text, output_name(model, i)) == 0 && !is_taken(stems, count, safe.text))
            stems[i] = safe;
    }
    for (size_t i = 0; i < count; i++) {
        if (*stems[i].text)
            continue;
        file_stem stem = make_safe(output_name(model, i));
        size_t length = strlen(stem.text);
        for (unsigned number = 2; is_taken(stems, count, stem.text); number++)
            snprintf(stem.text + length, sizeof stem.text - length, "_%u", number);
        stems[i] = stem;
    }
}
