/* Constant weights, reordered for oneDNN and shared by every shape and context of a model. */
#ifndef TENON_BACKENDS_ONEDNN_WEIGHTS_H
#define TENON_BACKENDS_ONEDNN_WEIGHTS_H

#include "backends/onednn/primitive.h"

/* At any stage before the run: whether input 1 can be absorbed, or has been. */
bool dnn_weights_are_constant(const tn_launch *launch);

/* A kernel's create stage: absorbs input 1, which `typical->weights` describes, in the order and
 * the type that suit that problem. The input may be unaligned. */
tenon_status dnn_weights_absorb(tn_launch *launch, const dnn_problem *typical);
void dnn_weights_destroy(void *state);

/* Builds `problem` over the absorbed weights, and gives the address to run it with. */
tenon_status dnn_weights_build_step(void *state, const dnn_problem *problem, dnn_step *step,
                                    const void **data);

#endif
