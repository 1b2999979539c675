/* Input files, told apart by their contents. */
#ifndef TENON_TOOLS_TENON_TENSOR_FILE_H
#define TENON_TOOLS_TENON_TENSOR_FILE_H

#include "tools/common/messages.h"

/* The tensor has the file's own dtype and shape. */
exit_status read_tensor_file(const char *path, tenon_tensor **tensor);

#endif
