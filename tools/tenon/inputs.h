/* From --input and --shape to a tensor for every input of the model. */
#ifndef TENON_TOOLS_TENON_INPUTS_H
#define TENON_TOOLS_TENON_INPUTS_H

#include "tools/tenon/session.h"

/* Fills `state->inputs`, and says on stderr what it converted or made up. */
exit_status gather_inputs(session *state);

tenon_value_info input_info(const session *state, size_t index);

#endif
