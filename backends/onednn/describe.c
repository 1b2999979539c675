/* From a problem to oneDNN's description of it. Versions 2 and 3 differ only here. */
#include "backends/onednn/primitive.h"

#include <string.h>

/* `owned` is a struct in version 2 and a handle in version 3. */
typedef struct open_view {
    dnn_layout layout;
    dnnl_memory_desc_t owned;
} open_view;
enum { SOURCE, WEIGHTS, BIAS, RESULT, VIEW_COUNT };

#define CONVOLUTION_ARGUMENTS(problem, views)                                                      \
    dnnl_forward_inference, dnnl_convolution_direct, (views)[SOURCE].layout,                       \
        (views)[WEIGHTS].layout, (views)[BIAS].layout, (views)[RESULT].layout, (problem)->strides, \
        (problem)->gaps, (problem)->pad_begin, (problem)->pad_end
#define POOLING_ARGUMENTS(problem, views)                                                          \
    dnnl_forward_inference, (problem)->pooling, (views)[SOURCE].layout, (views)[RESULT].layout,    \
        (problem)->strides, (problem)->kernel, (problem)->gaps, (problem)->pad_begin,              \
        (problem)->pad_end
#define MATMUL_ARGUMENTS(views)                                                                    \
    (views)[SOURCE].layout, (views)[WEIGHTS].layout, (views)[BIAS].layout, (views)[RESULT].layout

static dnnl_data_type_t data_type(const dnn_view *view) {
    return view->bf16 ? dnnl_bf16 : dnnl_f32;
}

#if DNNL_VERSION_MAJOR < 3

static dnnl_status_t make_layout(const dnn_view *view, open_view *opened) {
    opened->layout = &opened->owned;
    if (view->any_order)
        return dnnl_memory_desc_init_by_tag(&opened->owned, view->rank, view->dims, data_type(view),
                                            dnnl_format_tag_any);
    return dnnl_memory_desc_init_by_strides(&opened->owned, view->rank, view->dims, data_type(view),
                                            view->strides);
}

static void close_view(open_view *opened) {
    (void)opened;
}

static dnnl_status_t append_post_op(dnnl_post_ops_t list, dnn_post_op op) {
    return dnnl_post_ops_append_eltwise(list, 1, op.algorithm, op.alpha, op.beta);
}

static dnnl_status_t describe_op(const dnn_problem *problem, const open_view *views,
                                 dnnl_primitive_attr_t attr, dnnl_primitive_desc_t *description) {
    union {
        dnnl_matmul_desc_t matmul;
        dnnl_convolution_desc_t convolution;
        dnnl_pooling_v2_desc_t pooling;
    } op;
    dnnl_status_t status;
    if (problem->kind == DNN_MATMUL)
        status = dnnl_matmul_desc_init(&op.matmul, MATMUL_ARGUMENTS(views));
    else if (problem->kind == DNN_POOLING)
        status = dnnl_pooling_v2_forward_desc_init(&op.pooling, POOLING_ARGUMENTS(problem, views));
    else
        status = dnnl_dilated_convolution_forward_desc_init(&op.convolution,
                                                            CONVOLUTION_ARGUMENTS(problem, views));
    return status ? status : dnnl_primitive_desc_create(description, &op, attr, dnn_engine, NULL);
}

#else

static dnnl_status_t make_layout(const dnn_view *view, open_view *opened) {
    dnnl_status_t status;
    if (view->any_order)
        status = dnnl_memory_desc_create_with_tag(&opened->owned, view->rank, view->dims,
                                                  data_type(view), dnnl_format_tag_any);
    else
        status = dnnl_memory_desc_create_with_strides(&opened->owned, view->rank, view->dims,
                                                      data_type(view), view->strides);
    opened->layout = opened->owned;
    return status;
}

static void close_view(open_view *opened) {
    if (opened->owned)
        (void)dnnl_memory_desc_destroy(opened->owned);
}

static dnnl_status_t append_post_op(dnnl_post_ops_t list, dnn_post_op op) {
    return dnnl_post_ops_append_eltwise(list, op.algorithm, op.alpha, op.beta);
}

static dnnl_status_t describe_op(const dnn_problem *problem, const open_view *views,
                                 dnnl_primitive_attr_t attr, dnnl_primitive_desc_t *description) {
    if (problem->kind == DNN_MATMUL)
        return dnnl_matmul_primitive_desc_create(description, dnn_engine, MATMUL_ARGUMENTS(views),
                                                 attr);
    if (problem->kind == DNN_POOLING)
        return dnnl_pooling_forward_primitive_desc_create(description, dnn_engine,
                                                          POOLING_ARGUMENTS(problem, views), attr);
    return dnnl_convolution_forward_primitive_desc_create(
        description, dnn_engine, CONVOLUTION_ARGUMENTS(problem, views), attr);
}

#endif

static dnnl_status_t set_attributes(dnnl_primitive_attr_t attr, dnn_post_op post_op) {
    /* oneDNN's own scratchpad would tie a primitive to the thread that made it. */
    dnnl_status_t status = dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user);
#if DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 205
    /* ONEDNN_DEFAULT_FPMATH_MODE would otherwise let it round to bfloat16. */
    if (!status)
        status = dnnl_primitive_attr_set_fpmath_mode(attr, dnnl_fpmath_mode_strict);
#endif
    dnnl_post_ops_t list;
    if (status || !post_op.algorithm || (status = dnnl_post_ops_create(&list)))
        return status;
    if (!(status = append_post_op(list, post_op)))
        status = dnnl_primitive_attr_set_post_ops(attr, list);
    (void)dnnl_post_ops_destroy(list);
    return status;
}

static dnnl_status_t describe_views(const dnn_problem *problem, const open_view *views,
                                    dnnl_primitive_desc_t *description) {
    dnnl_primitive_attr_t attr;
    dnnl_status_t status = dnnl_primitive_attr_create(&attr);
    if (status)
        return status;
    status = set_attributes(attr, problem->post_op);
    if (!status && problem->kind == DNN_REORDER)
        status = dnnl_reorder_primitive_desc_create(description, views[SOURCE].layout, dnn_engine,
                                                    views[RESULT].layout, dnn_engine, attr);
    else if (!status)
        status = describe_op(problem, views, attr, description);
    (void)dnnl_primitive_attr_destroy(attr);
    return status;
}

tenon_status dnn_describe(const dnn_problem *problem, dnnl_primitive_desc_t *description) {
    const dnn_view *given[] = {&problem->source, &problem->weights, &problem->bias,
                               &problem->result};
    open_view views[VIEW_COUNT];
    memset(views, 0, sizeof views);
    dnnl_status_t status = dnnl_success;
    for (int i = 0; !status && i < VIEW_COUNT; i++)
        if (!(views[i].layout = given[i]->layout) && given[i]->rank)
            status = make_layout(given[i], &views[i]);
    const tn_team host_team = tn_parallel_exchange_team((tn_team){.threads = problem->threads});
    if (!status)
        status = describe_views(problem, views, description);
    tn_parallel_exchange_team(host_team);
    for (int i = 0; i < VIEW_COUNT; i++)
        close_view(&views[i]);
    return dnn_check(status, "find an implementation for these shapes");
}

const char *dnn_implementation(const_dnnl_primitive_desc_t description) {
    const char *name = "unknown";
    (void)dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, (void *)&name);
    return name;
}

dnn_layout dnn_argument_layout(const_dnnl_primitive_desc_t description, int argument) {
    return dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, argument);
}

dnn_view dnn_dense_view(int rank, const int64_t *dims) {
    dnn_view view = {.rank = rank};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; stride *= dims[axis--]) {
        view.dims[axis] = dims[axis];
        view.strides[axis] = stride;
    }
    return view;
}
