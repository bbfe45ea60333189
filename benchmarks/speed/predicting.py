"""`Network.predict` beside ONNX Runtime's Python call, on a bare float32 graph of the same net."""

import os

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from racing import US, label, race, teacher_data

from nanoprop import Network

SHAPES = [(4, 32, 16, 4), (20, 100, 1), (32, 64, 64, 1), (784, 128, 10), (54, 256, 256, 256, 7)]


def session_for(net, threads):
    nodes, constants, name = [], [], "x"
    for index, (weights, biases) in enumerate(zip(net.weights, net.biases, strict=True)):
        if index:
            nodes.append(helper.make_node("Relu", [name], [name := f"a{index}"]))
        constants += [
            numpy_helper.from_array(weights.copy(), f"w{index}"),
            numpy_helper.from_array(biases, f"b{index}"),
        ]
        nodes.append(
            helper.make_node("Gemm", [name, f"w{index}", f"b{index}"], [name := f"z{index}"])
        )
    ends = (
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, size])]
        for n, size in (("x", net.sizes[0]), (name, net.sizes[-1]))
    )
    graph = helper.make_graph(nodes, "net", *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def rows_at_once(rows, calls):
    for sizes in SHAPES:
        net = Network(sizes, activation="relu", output="identity", seed=0)
        session = session_for(net, 1 if rows == 1 else len(os.sched_getaffinity(0)))
        X, _ = teacher_data(sizes, rows)
        names, feed = [session.get_outputs()[0].name], {"x": X}
        np.testing.assert_allclose(net.predict(X), session.run(names, feed)[0], atol=1e-4)

        def ours(net=net, X=X):
            for _ in range(calls):
                net.predict(X)

        def theirs(session=session, names=names, feed=feed):
            for _ in range(calls):
                session.run(names, feed)

        yield race(label(sizes), rows * calls, {US: ours, "ONNX Runtime": theirs})
