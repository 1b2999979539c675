"""A model given as bytes finds its external data in a directory, which only the C API takes."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np

from test_onnx_files import BIAS, WEIGHT, X, move_out, plain_model


def test_bytes_and_a_directory(build_dir, tmp_path):
    source, folder = plain_model(), tmp_path / "modèle 模型"
    move_out(source.graph.initializer[0], folder, "w.bin", offset=3)
    content, result = source.SerializeToString(), np.zeros((len(X), len(BIAS)), np.float32)
    library = ctypes.CDLL(build_dir / "lib/libtenon.so")
    library.tenon_last_error.restype = ctypes.c_char_p
    graph, model, context, x, y = (c_void_p() for _ in range(5))

    def call(name, *arguments):
        assert library[f"tenon_{name}"](*arguments) == 0, library.tenon_last_error()

    call("graph_load_memory", content, c_size_t(len(content)), bytes(folder), byref(graph))
    call("model_compile", graph, None, byref(model))
    call("context_create", model, byref(context))
    for array, tensor in (X, x), (result, y):
        call("tensor_wrap", 1, 2, array.ctypes.shape, c_void_p(array.ctypes.data), byref(tensor))
    call("run", context, byref(x), c_size_t(1), byref(y), c_size_t(1))
    np.testing.assert_allclose(result, np.minimum(X @ WEIGHT + BIAS, 3), atol=1e-4)
    handles = [("tensor", x), ("tensor", y), ("context", context), ("model", model)]
    for kind, handle in [*handles, ("graph", graph)]:
        library[f"tenon_{kind}_free"](handle)
