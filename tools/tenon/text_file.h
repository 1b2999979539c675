/* Text in the encodings that editors and spreadsheets save. */
#ifndef TENON_TOOLS_TENON_TEXT_FILE_H
#define TENON_TOOLS_TENON_TEXT_FILE_H

#include "tools/tenon/files.h"

/* Whether it has no control characters but those of layout. */
bool is_text(bytes content);
/* UTF-16 and UTF-32 become UTF-8, and other bytes stay as they are. Byte-order marks are dropped.
 * The result is to be freed; NULL if memory runs out. */
char *decode_text(bytes content);

#endif
