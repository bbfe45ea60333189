"""Running exported models the way their users would."""

import re
import subprocess

import numpy as np
import onnx
import onnxruntime

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Wshadow", "-Wconversion"]
SANITIZED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

_DRIVER = """\
#include <stdio.h>
#include "net.h"

int main(void)
{
    double in[net_INPUTS];
    float out[net_OUTPUTS];
    while (fread(in, sizeof in, 1, stdin) == 1) {
        printf("%d", net_predict(in, out));
#ifdef net_LABELS
        printf(" %d", net_class(out));
#else
        printf(" -1");
#endif
        for (int i = 0; i < net_OUTPUTS; i++) printf(" %.9g", out[i]);
        puts("");
    }
    return 0;
}
"""


def run_onnx(model, folder, data):
    """The graph's outputs for a matrix, or for a dict of NumPy columns."""
    path = folder / "net.onnx"
    model.export(path)
    onnx.checker.check_model(path, full_check=True)
    if isinstance(data, dict):
        feed = {column.name: _as_input(data[column.name]) for column in model.schema.inputs}
    else:
        feed = {"X": data.astype(float)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, feed)


def _as_input(values):
    if values.dtype.kind == "M":
        values = (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return values.astype(object if values.dtype.kind == "U" else float)[:, None]


def compile_and_run(folder, main, *arguments, stdin=b""):
    (folder / "main.c").write_text(main)
    subprocess.run(["gcc", *STRICT, "main.c", *arguments, "-lm"], cwd=folder, check=True)
    return subprocess.run(
        [folder / "a.out"], input=stdin, stdout=subprocess.PIPE, check=True
    ).stdout


def run_c(model, folder, rows, flags=SANITIZED):
    """For each row of parsed inputs: the count out of range, the class index and `out`."""
    model.export(folder / "net.c")
    stdin = np.ascontiguousarray(rows, float).tobytes()
    printed = compile_and_run(folder, _DRIVER, "net.c", *flags, stdin=stdin)
    results = np.loadtxt(printed.decode().splitlines(), ndmin=2)
    return results[:, 0], results[:, 1].astype(int), results[:, 2:]


def defined(header):
    """The header's whole-number constants."""
    found = re.findall(r"(?m)^#define (\w+) \(?(-?\d+)", header.read_text(encoding="utf-8"))
    return {name: int(value) for name, value in found}
