#include "runtime/base/text.h"
#include "runtime/op/op.h"

#include <string.h>

void tn_op_default_attrs(const tn_op *op, tn_attr attrs[TN_MAX_ATTRS]) {
    for (int i = 0; i < op->attr_count; i++)
        attrs[i] = op->attrs[i].initial;
}

int tn_op_find_attr(const tn_op *op, const char *name) {
    for (int i = 0; i < op->attr_count; i++)
        if (strcmp(op->attrs[i].name, name) == 0)
            return i;
    return -1;
}

static tenon_status set_choice(const tn_attr_spec *spec, const char *text, tn_attr *attr) {
    for (int i = 0; spec->choices[i]; i++) {
        if (tn_equal_ignoring_case(spec->choices[i], text)) {
            attr->i = i;
            return TENON_OK;
        }
    }
    tn_text choices = {0};
    for (int i = 0; spec->choices[i]; i++)
        tn_text_format(&choices, "%s%s", i ? ", " : "", spec->choices[i]);
    tn_error_set("%s is '%s'; it takes one of: %s", spec->name, text, tn_text_view(&choices));
    tn_text_free(&choices);
    return TENON_INVALID_ARGUMENT;
}

static tenon_status set_from_text(const tn_attr_spec *spec, const char *text, tn_pool *pool,
                                  tn_attr *attr) {
    if (!text)
        return tn_invalid("%s takes text, not numbers", spec->name);
    if (spec->kind == TN_ATTR_CHOICE)
        return set_choice(spec, text, attr);
    if (spec->kind == TN_ATTR_TEXT) {
        TN_TRY_ALLOC(attr->text = tn_pool_string(pool, text, strlen(text)));
        return TENON_OK;
    }
    attr->i = tn_dtype_from_name(text);
    return attr->i ? TENON_OK : tn_invalid("%s is '%s', which is not a dtype", spec->name, text);
}

static tenon_status set_from_numbers(const tn_attr_spec *spec, const tenon_attribute *given,
                                     tn_pool *pool, tn_attr *attr) {
    bool single = spec->kind == TN_ATTR_INT || spec->kind == TN_ATTR_FLOAT;
    bool whole = spec->kind == TN_ATTR_INT || spec->kind == TN_ATTR_INTS;
    size_t count = given->count;
    if (given->text || (single && count != 1) || count > INT32_MAX ||
        (count && !given->ints && (whole || !given->floats)))
        return tn_invalid("%s takes %s %snumber%s", spec->name, single ? "one" : "a list of",
                          whole ? "whole " : "", single ? "" : "s");
    if (whole) {
        const int64_t *ints = tn_pool_copy(pool, given->ints, count, sizeof *ints);
        TN_TRY_ALLOC(ints);
        *attr = single ? (tn_attr){.i = ints[0]} : (tn_attr){.ints = ints, .count = (int)count};
        return TENON_OK;
    }
    double *floats = tn_pool_alloc(pool, count, sizeof *floats);
    TN_TRY_ALLOC(floats);
    for (size_t i = 0; i < count; i++)
        floats[i] = given->ints ? (double)given->ints[i] : given->floats[i];
    *attr = single ? (tn_attr){.f = floats[0]} : (tn_attr){.floats = floats, .count = (int)count};
    return TENON_OK;
}

tenon_status tn_op_set_attr(const tn_op *op, tn_attr *attrs, int index,
                            const tenon_attribute *given, tn_pool *pool) {
    const tn_attr_spec *spec = &op->attrs[index];
    if (spec->kind == TN_ATTR_TEXT || spec->kind == TN_ATTR_CHOICE || spec->kind == TN_ATTR_DTYPE)
        return set_from_text(spec, given->text, pool, &attrs[index]);
    return set_from_numbers(spec, given, pool, &attrs[index]);
}

tenon_status tn_op_copy_attrs(const tn_op *op, const tn_attr *from, tn_pool *pool, tn_attr **to) {
    tn_attr *attrs = tn_pool_alloc(pool, (size_t)op->attr_count, sizeof *attrs);
    TN_TRY_ALLOC(attrs);
    for (int i = 0; i < op->attr_count; i++) {
        tn_attr *attr = &attrs[i];
        *attr = from ? from[i] : op->attrs[i].initial;
        size_t count = (size_t)attr->count;
        if (op->attrs[i].kind == TN_ATTR_INTS)
            TN_TRY_ALLOC(attr->ints = tn_pool_copy(pool, attr->ints, count, sizeof(int64_t)));
        else if (op->attrs[i].kind == TN_ATTR_FLOATS)
            TN_TRY_ALLOC(attr->floats = tn_pool_copy(pool, attr->floats, count, sizeof(double)));
        else if (op->attrs[i].kind == TN_ATTR_TEXT && attr->text)
            TN_TRY_ALLOC(attr->text = tn_pool_string(pool, attr->text, strlen(attr->text)));
    }
    *to = attrs;
    return TENON_OK;
}
