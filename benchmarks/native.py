"""What is timed from C: the FMA peak, and a call through each runtime's C API."""

import ctypes
import os
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_int64, c_void_p, cast
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .engines import Runner
from .inputs import Tensors

BUILD = Path(os.environ.get("TENON_BUILD_DIR", Path(__file__).parents[1] / "build"))
CALLS_PER_REPEAT = 1000
FLOAT32 = 1

Array = NDArray[np.float32]


@cache
def loops() -> ctypes.CDLL:
    return ctypes.CDLL(str(BUILD / "benchmarks/libtenon_bench_loops.so"))


def vector_isa() -> str | None:
    """The widest instruction set that the processor has and TENON_MAX_ISA allows."""
    flags = Path("/proc/cpuinfo").read_text().split()
    limit = os.environ.get("TENON_MAX_ISA", "avx512")
    if "avx512dq" in flags and limit == "avx512":
        return "avx512"
    return "avx2" if "avx2" in flags and limit != "baseline" else None


def time_fma() -> list[float]:
    """One turn of one core's peak: seconds for each floating-point operation."""
    loop = getattr(loops(), f"fma_{vector_isa()}")
    loop.restype = c_int64
    samples = []
    for _ in range(8):
        start = time.perf_counter()
        operations = loop(c_int64(1_000_000))
        samples.append((time.perf_counter() - start) / operations)
    return samples


def checked(status: int | None) -> None:
    if status:
        raise RuntimeError(f"a call through the C API failed with {status}")


def created(function: Callable[..., int], *arguments: Any) -> c_void_p:
    handle = c_void_p()
    checked(function(*arguments, byref(handle)))
    return handle


def library_of(package: str, pattern: str) -> ctypes.CDLL:
    spec = find_spec(package)
    if not spec or not spec.origin:
        raise ImportError(package)
    return ctypes.CDLL(str(next(Path(spec.origin).parent.glob(pattern))))


def repeated(function: Any, arguments: list[Any], arrays: tuple[Array, Array]) -> Runner:
    """The input and the output are in `arrays`, so no runtime allocates."""
    words = (c_void_p * 8)(*(cast(argument, c_void_p) for argument in arguments))
    call = partial(loops().repeat_call, cast(function, c_void_p), words, c_int64(CALLS_PER_REPEAT))

    def outputs(_keep_alive: list[Any] = arguments) -> Tensors:
        call()
        return {"output": arrays[1]}

    return Runner(call, outputs, CALLS_PER_REPEAT)


def dims_of(array: Array) -> Any:
    return (c_int64 * array.ndim)(*array.shape)


def data_of(array: Array) -> c_void_p:
    return array.ctypes.data_as(c_void_p)


def load_tenon(path: Path, inputs: Tensors, _threads: int) -> Runner:
    api = library_of("tenon", "lib/libtenon.so.0")
    arrays = inputs["input"], np.zeros_like(inputs["input"])
    context = created(api.tenon_context_create, created(api.tenon_model_load, bytes(path), None))
    x, y = (created(api.tenon_tensor_wrap, FLOAT32, a.ndim, dims_of(a), data_of(a)) for a in arrays)
    return repeated(api.tenon_run, [context, ctypes.pointer(x), 1, ctypes.pointer(y), 1], arrays)


def load_onnxruntime(path: Path, inputs: Tensors, threads: int) -> Runner:
    # The wheel has no header, but positions in OrtApi never change.
    create_env, create_session, run, create_options, set_threads = 3, 7, 9, 10, 24
    wrap_tensor, create_cpu_memory_info = 49, 69
    get_base = library_of("onnxruntime", "capi/libonnxruntime.so*").OrtGetApiBase
    get_base.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_int))
    table = get_base()[0](11)

    def api(position: int) -> Any:
        function = ctypes.CFUNCTYPE(c_void_p)(table[position])
        function.argtypes = None  # type: ignore[assignment]
        return function

    options = created(api(create_options))
    checked(api(set_threads)(options, threads))
    session = created(api(create_session), created(api(create_env), 3, b""), bytes(path), options)
    memory = created(api(create_cpu_memory_info), 0, 0)
    arrays = inputs["input"], np.zeros_like(inputs["input"])
    x, y = (
        created(
            api(wrap_tensor),
            memory,
            data_of(a),
            c_int64(a.nbytes),
            dims_of(a),
            c_int64(a.ndim),
            FLOAT32,
        )
        for a in arrays
    )
    x_name, y_name = ((ctypes.c_char_p * 1)(name) for name in (b"input", b"output"))
    arguments = [session, None, x_name, ctypes.pointer(x), 1, y_name, 1, ctypes.pointer(y)]
    return repeated(api(run), arguments, arrays)


def load_openvino(path: Path, inputs: Tensors, threads: int) -> Runner:
    api = library_of("openvino", "libs/libopenvino_c.so*")
    settings = b"INFERENCE_PRECISION_HINT", b"f32", b"INFERENCE_NUM_THREADS", b"%d" % threads
    core, model = created(api.ov_core_create), c_void_p()
    checked(
        api.ov_core_compile_model_from_file(
            core, bytes(path), b"CPU", c_int64(4), byref(model), *settings
        )
    )
    request = created(api.ov_compiled_model_create_infer_request, model)
    x, y = (
        np.ctypeslib.as_array(
            cast(
                created(api.ov_tensor_data, created(get, request)), ctypes.POINTER(ctypes.c_float)
            ),
            inputs["input"].shape,
        )
        for get in (api.ov_infer_request_get_input_tensor, api.ov_infer_request_get_output_tensor)
    )
    x[...] = inputs["input"]
    return repeated(api.ov_infer_request_infer, [request], (x, y))


C_LOADERS = {"tenon": load_tenon, "onnxruntime": load_onnxruntime, "openvino": load_openvino}
