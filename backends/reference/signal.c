#include "ops/signal/signal.h"
#include "backends/reference/carve.h"
#include "backends/reference/reference.h"

#include <math.h>

typedef struct number {
    double real, imaginary;
} number;

typedef struct transform {
    int axis;
    int64_t length;
    number *roots; /* of unity, in the transform's direction */
    number *line, *result, *terms;
} transform;

static tenon_status lay_out(tn_launch *launch, transform *work) {
    TN_TRY(tn_dft_resolve(&launch->call, &work->axis, &work->length));
    tn_carver scratch = {launch->scratch, 0};
    work->roots = tn_carve(&scratch, 2 * work->length);
    work->line = tn_carve(&scratch, 2 * work->length);
    work->result = tn_carve(&scratch, 2 * work->length);
    work->terms = tn_carve(&scratch, 2 * work->length);
    launch->scratch_bytes = scratch.bytes;
    return TENON_OK;
}

static int64_t least_factor(int64_t n) {
    for (int64_t factor = 2; factor * factor <= n; factor++)
        if (n % factor == 0)
            return factor;
    return n;
}

/* Cooley and Tukey's method, for any length: transforms the `count` numbers that lie evenly spread
 * from `from` on, by joining the transforms of interleaved parts. */
static void fourier(const transform *work, const number *from, number *to, int64_t count) {
    if (count == 1) {
        *to = *from;
        return;
    }
    int64_t step = work->length / count, parts = least_factor(count), size = count / parts;
    for (int64_t part = 0; part < parts; part++)
        fourier(work, from + part * step, to + part * size, size);
    for (int64_t first = 0; first < size; first++) {
        for (int64_t part = 0; part < parts; part++)
            work->terms[part] = to[part * size + first];
        for (int64_t k = first; k < count; k += size) {
            number sum = work->terms[0];
            for (int64_t part = 1, power = k; part < parts; part++) {
                number term = work->terms[part], root = work->roots[power * step];
                sum.real += term.real * root.real - term.imaginary * root.imaginary;
                sum.imaginary += term.real * root.imaginary + term.imaginary * root.real;
                power += power + k < count ? k : k - count;
            }
            to[k] = sum;
        }
    }
}

/* Cuts or pads a line to the length. Half a spectrum is made whole by its symmetry. */
static void load_line(const transform *work, const tn_tensor *x, int64_t start, int64_t step,
                      bool half) {
    for (int64_t i = 0; i < work->length; i++) {
        bool mirrored = half && i > work->length / 2;
        int64_t source = mirrored ? work->length - i : i;
        double parts[2] = {0, 0};
        if (source < x->dims[work->axis])
            tn_load_doubles(x, start + source * step, 1, x->dims[x->rank - 1], parts);
        work->line[i] = (number){parts[0], mirrored ? -parts[1] : parts[1]};
    }
}

static tenon_status prepare_dft(tn_launch *launch) {
    transform work;
    return lay_out(launch, &work);
}

static tenon_status run_dft(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *x = call->inputs, *out = call->outputs;
    bool inverse = call->attrs[TN_DFT_INVERSE].i;
    transform work;
    TN_TRY(lay_out(launch, &work));
    double length = (double)work.length, scale = inverse ? 1 / length : 1;
    for (int64_t i = 0; i < work.length; i++) {
        double angle = (inverse ? TN_TURN : -TN_TURN) * (double)i / length;
        work.roots[i] = (number){cos(angle), sin(angle)};
    }
    /* A line of real parts stands for that of the imaginary parts beside it too. */
    tn_lines from = tn_lines_along(x, work.axis), to = tn_lines_along(out, work.axis);
    int64_t x_parts = x->dims[x->rank - 1], out_parts = out->dims[out->rank - 1];
    for (int64_t line = 0; line < to.count / out_parts; line++) {
        load_line(&work, x, tn_line_start(from, line * x_parts), from.step,
                  inverse && call->attrs[TN_DFT_ONESIDED].i);
        fourier(&work, work.line, work.result, work.length);
        for (int64_t i = 0, start = tn_line_start(to, line * out_parts); i < to.length; i++) {
            double parts[] = {scale * work.result[i].real, scale * work.result[i].imaginary};
            tn_store_doubles(out, start + i * to.step, 1, out_parts, parts);
        }
    }
    return TENON_OK;
}

static double read_number(const tn_call *call, int input) {
    return tn_load_double(call->inputs[input].dtype, call->inputs[input].data, 0);
}

/* The spectrum's bin at one of the corners, which are evenly spaced in mels. Mels are a multiple of
 * log(1 + hertz / 700), so that quantity grows by one ratio from each corner to the next. */
static double mel_corner(const tn_call *call, int64_t corner) {
    double low = 1 + read_number(call, TN_MEL_LOWER_HERTZ) / 700;
    double high = 1 + read_number(call, TN_MEL_UPPER_HERTZ) / 700;
    double share = (double)corner / (read_number(call, TN_MEL_BINS) + 2);
    double hertz = 700 * (low * pow(high / low, share) - 1);
    return floor((read_number(call, TN_MEL_DFT_LENGTH) + 1) * hertz /
                 read_number(call, TN_MEL_SAMPLE_RATE));
}

static tenon_status run_mel_weight_matrix(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *out = call->outputs;
    for (int64_t mel = 0; mel < out->dims[1]; mel++) {
        double left = mel_corner(call, mel), peak = mel_corner(call, mel + 1);
        double right = mel_corner(call, mel + 2);
        if (!(left >= 0 && left <= right && right <= (double)out->dims[0]))
            return tn_invalid("the edges must be in order, from 0 to half the sample rate");
        for (int64_t bin = 0; bin < out->dims[0]; bin++) {
            double at = (double)bin, foot = at < peak ? left : right;
            double weight = at == peak                ? 1
                            : at > left && at < right ? (at - foot) / (peak - foot)
                                                      : 0;
            tn_store_double(out->dtype, out->data, bin * out->dims[1] + mel, weight);
        }
    }
    return TENON_OK;
}

const tn_kernel tn_reference_signal[] = {
    {.op = "dft", .prepare = prepare_dft, .run = run_dft},
    {.op = "mel_weight_matrix", .run = run_mel_weight_matrix},
    {0},
};
