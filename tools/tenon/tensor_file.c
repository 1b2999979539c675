#include "tools/tenon/tensor_file.h"

#include "tools/tenon/npy.h"

#include <stdlib.h>
#include <string.h>

static const char *describe_other_file(bytes content) {
    static const char *const kinds[][2] = {
        {"PK\x03\x04", "a zip archive: save the array on its own with numpy.save"},
        {"version https://git-lfs", "a Git LFS pointer: fetch the file with `git lfs pull`"},
        {"<", "a web page: download the file itself"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        size_t length = strlen(kinds[i][0]);
        if (content.size >= length && memcmp(content.data, kinds[i][0], length) == 0)
            return kinds[i][1];
    }
    return content.size ? "not a .npy file: save the array with numpy.save" : "empty";
}

exit_status read_tensor_file(const char *path, tenon_tensor **tensor) {
    unsigned char *data;
    size_t size;
    exit_status status = read_whole_file(path, &data, &size);
    bytes content = {data, size};
    if (!status)
        status = is_npy(content)
                     ? parse_npy(path, content, tensor)
                     : complain(STATUS_FAILURE, "%s is %s", path, describe_other_file(content));
    free(data);
    return status;
}
