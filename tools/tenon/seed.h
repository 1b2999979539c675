/* Values for an input that was given no file. */
#ifndef TENON_TOOLS_TENON_SEED_H
#define TENON_TOOLS_TENON_SEED_H

#include <tenon/tenon.h>

/* Fills the tensor in a way that suits its dtype and name, the same every time, and returns words
 * for what it chose. */
const char *seed_tensor(const char *name, tenon_tensor *tensor);

#endif
