/* GELU, SiLU and hard swish, as exporters spell them out. Each is x * (a + b * gate(p(x))) for a
 * polynomial p. Comparing coefficients finds them however their factors are ordered and grouped. */
#include "ops/elementwise/elementwise.h"
#include "ops/fusions/fusions.h"
#include "ops/fusions/match.h"

#include <math.h>

enum { POWERS = 4, DEEPEST_TERM = 6 };

/* at[i][j] multiplies gate^i * x^j. */
typedef struct polynomial {
    double at[2][POWERS];
} polynomial;

#define ROOT_OF_TWO_OVER_PI 0.7978845608028654

static const struct form {
    const tn_op *gate;
    polynomial inside, outside;
    const tn_op *result;
} forms[] = {{&tn_op_erf, {{{0, 0.7071067811865476}}}, {{{0, 0.5}, {0, 0.5}}}, &tn_op_gelu},
             {&tn_op_tanh,
              {{{0, ROOT_OF_TWO_OVER_PI, 0, ROOT_OF_TWO_OVER_PI * 0.044715}}},
              {{{0, 0.5}, {0, 0.5}}},
              &tn_op_gelu_tanh},
             {&tn_op_sigmoid, {{{0, 1}}}, {{{0}, {0, 1}}}, &tn_op_silu},
             {&tn_op_hard_sigmoid, {{{0, 1}}}, {{{0}, {0, 1}}}, &tn_op_hard_swish},
             {&tn_op_clip, {{{3, 1}}}, {{{0}, {0, 1.0 / 6}}}, &tn_op_hard_swish}};

typedef struct search {
    const tn_rewriter *rewriter;
    int x;
    const tn_node *gate;
    const struct form *form;
} search;

/* Allows for constants that were rounded to the dtype, and no more. */
static bool is_about(const search *found, double given, double wanted) {
    tenon_dtype dtype = tn_known(found->rewriter, found->x)->dtype;
    double tolerance = dtype == TENON_FLOAT64 ? 1e-15 : dtype == TENON_FLOAT32 ? 3e-7 : 1e-3;
    return fabs(given - wanted) <= tolerance * fabs(wanted);
}

static bool is_arithmetic(const tn_node *node) {
    return node && (node->op == &tn_op_mul || node->op == &tn_op_div || node->op == &tn_op_add);
}

/* x is read more than once, so it is where the nodes with a single reader end. */
static void find_unknowns(search *found, const tn_node *node, int depth) {
    for (int side = 0; side < 2; side++) {
        int value = node->inputs[side];
        const tn_node *producer = tn_match(found->rewriter, value, NULL);
        if (!producer && !tn_is_constant(found->rewriter, value))
            found->x = value;
        if (is_arithmetic(producer) && depth < DEEPEST_TERM)
            find_unknowns(found, producer, depth + 1);
        for (int i = 0; producer && i < TN_COUNT_OF(forms); i++) {
            if (producer->op == forms[i].gate) {
                found->gate = producer;
                found->form = &forms[i];
            }
        }
    }
}

/* Like terms are never combined, so nothing can cancel and hide a loss of precision. */
static bool add_term(polynomial *sum, int gate_power, int power, double coefficient) {
    if (coefficient == 0)
        return true;
    if (gate_power > 1 || power >= POWERS || sum->at[gate_power][power] != 0)
        return false;
    sum->at[gate_power][power] = coefficient;
    return true;
}

static bool add_product(polynomial *sum, const polynomial *a, const polynomial *b) {
    for (int i = 0; i < 2 * POWERS; i++)
        for (int j = 0; j < 2 * POWERS; j++)
            if (!add_term(sum, i / POWERS + j / POWERS, i % POWERS + j % POWERS,
                          a->at[i / POWERS][i % POWERS] * b->at[j / POWERS][j % POWERS]))
                return false;
    return true;
}

static bool expand_value(const search *found, int value, int depth, polynomial *sum);

/* These two add to `sum`. */
static bool expand_node(const search *found, const tn_node *node, int depth, polynomial *sum) {
    if (!node || depth > DEEPEST_TERM || node->input_count != 2)
        return false;
    int first = node->inputs[0], second = node->inputs[1];
    if (node->op == &tn_op_add)
        return expand_value(found, first, depth, sum) && expand_value(found, second, depth, sum);
    polynomial a = {0}, b = {0};
    double scalar = 0;
    bool by_scalar = tn_match_scalar_for(found->rewriter, second, found->x, &scalar);
    if (node->op == &tn_op_pow)
        return first == found->x && by_scalar && scalar == 3 && add_term(sum, 0, 3, 1);
    if (node->op == &tn_op_div && by_scalar && scalar != 0)
        b.at[0][0] = 1 / scalar;
    else if (node->op != &tn_op_mul || !expand_value(found, second, depth, &b))
        return false;
    return expand_value(found, first, depth, &a) && add_product(sum, &a, &b);
}

static bool expand_value(const search *found, int value, int depth, polynomial *sum) {
    double scalar;
    if (value == found->x)
        return add_term(sum, 0, 1, 1);
    if (value == found->gate->outputs[0])
        return add_term(sum, 1, 0, 1);
    if (tn_match_scalar_for(found->rewriter, value, found->x, &scalar))
        return tn_is_plain_factor(scalar) && add_term(sum, 0, 0, scalar);
    return expand_node(found, tn_match_shared(found->rewriter, value, NULL), depth + 1, sum);
}

static bool coefficients_agree(const search *found, const polynomial *a, const polynomial *b) {
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < POWERS; j++)
            if (!is_about(found, a->at[i][j], b->at[i][j]))
                return false;
    return true;
}

static bool gate_has_usual_settings(const search *found) {
    const tn_node *gate = found->gate;
    double low, high;
    if (gate->op == &tn_op_hard_sigmoid)
        return is_about(found, gate->attrs[TN_UNARY_ALPHA].f, 1.0 / 6) &&
               gate->attrs[TN_UNARY_BETA].f == 0.5;
    return gate->op != &tn_op_clip ||
           (tn_match_scalar_for(found->rewriter, tn_node_input(gate, 1), found->x, &low) &&
            tn_match_scalar_for(found->rewriter, tn_node_input(gate, 2), found->x, &high) &&
            low == 0 && high == 6);
}

static void recognise(tn_rewriter *rewriter, const tn_node *node) {
    search found = {.rewriter = rewriter, .x = TN_NO_VALUE};
    find_unknowns(&found, node, 0);
    if (!found.gate || !tn_is_float(rewriter, found.x) || !gate_has_usual_settings(&found))
        return;
    polynomial inside = {0}, outside = {0};
    if (expand_node(&found, node, 0, &outside) &&
        coefficients_agree(&found, &outside, &found.form->outside) &&
        expand_value(&found, found.gate->inputs[0], 0, &inside) &&
        coefficients_agree(&found, &inside, &found.form->inside))
        tn_replace(rewriter,
                   tn_emit(&rewriter->emit, found.form->result, NULL, TN_VALUES(found.x)));
}

const tn_rewrite tn_activation_rewrites[] = {
    {TN_STAGE_SIMPLIFY, &tn_op_mul, recognise}, {TN_STAGE_SIMPLIFY, &tn_op_div, recognise}, {0}};
