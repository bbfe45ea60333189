"""The C that does not depend on the model's weights, as templates for `str.format`."""

from nanoprop.model.member import GELU_CUBIC, GELU_SCALE, LEAKY_SLOPE

# {f} picks the float or the double form of a function or a constant.
ACTIVATIONS = {
    "sigmoid": "1 / (1 + exp{f}(-x))",
    "tanh": "tanh{f}(x)",
    "softsign": "x / (1 + fabs{f}(x))",
    "relu": "x < 0 ? 0 : x",
    "leaky_relu": f"x < 0 ? {LEAKY_SLOPE}{{f}} * x : x",
    "silu": "x / (1 + exp{f}(-x))",
    "gelu": f"x / 2 * (1 + tanh{{f}}({GELU_SCALE}{{f}} * (x + {GELU_CUBIC}{{f}} * x * x * x)))",
    "exp": "exp{f}(x)",
}

EACH = """\
static void apply_{activation}{f}({real} *values, long n)
{{
    for (long i = 0; i < n; i++) {{
        const {real} x = values[i];
        values[i] = {formula};
    }}
}}"""

SOFTMAX = """\
static void apply_softmax{f}({real} *values, long n)
{{
    {real} largest = values[0], sum = 0;
    for (long i = 1; i < n; i++)
        if (values[i] > largest) largest = values[i];
    for (long i = 0; i < n; i++) sum += values[i] = exp{f}(values[i] - largest);
    for (long i = 0; i < n; i++) values[i] /= sum;
}}"""

DENSE = """\
/* y = x w + b, where x has m entries and y has n. */
static void dense{f}(const {real} *restrict x, long m, const {real} *w, const {real} *b,
                   {real} *restrict y, long n)
{{
    for (long j = 0; j < n; j++) y[j] = b[j];
    for (long i = 0; i < m; i++, w += n)
        for (long j = 0; j < n; j++) y[j] += x[i] * w[j];
}}"""

CLIP = """\
static double clip(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}"""

CHECK = """\
/* Copies the inputs, in the form that the encodings read, and counts those out of range. */
static int check(const double *in, double *row)
{{
    int outside = 0;
    for (long i = 0; i < {n}; i++) {{
        const double x = in[i];
        int beyond = isinf(x) || x < {lows}[i] || x > {highs}[i];
        row[i] = isinf(x) ? (double)NAN : x;
        if ({is_category}[i]) {{
            const int gap = isnan(x) || x == {gap};
            beyond = !gap && (beyond || x != floor(x));
            row[i] = gap ? {gap} : beyond ? {unseen} : x;
        }}
        outside += beyond;
    }}
    return outside;
}}"""

CLASS = """\
int {name}_class(const float out[{name}_OUTPUTS])
{{
    int best = 0;
    for (int i = 1; i < {name}_OUTPUTS; i++)
        if ({this} > {best}) best = i;
    return best;
}}"""
