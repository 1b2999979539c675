"""Spectra, in what ONNX's own cases leave out."""

import numpy as np
import pytest

import tenon
from single_node import Node, noise


def parts(spectrum):
    return np.stack([spectrum.real, spectrum.imag], -1)


@pytest.mark.parametrize("length", [1, 2, 13, 30, 64, 400])
def test_dft_of_any_length_follows_numpy(length):
    x = noise(2, 30, 3, 2, dtype=np.float64)
    real, z = x[..., :1], x[..., 0] + 1j * x[..., 1]
    for given, expected, attributes in [
        (x, parts(np.fft.fft(z, length, 1)), {}),
        (x, parts(np.fft.ifft(z, length, 1)), {"inverse": 1}),
        (real, parts(np.fft.rfft(z.real, length, 1)), {"onesided": 1}),
        (x, np.fft.irfft(z, length, 1)[..., None], {"onesided": 1, "inverse": 1}),
    ]:
        Node("DFT", given, length, -3, **attributes).check(expected, tolerance=1e-12)


@pytest.mark.parametrize("onesided", [0, 1])
@pytest.mark.parametrize("shape", [(2, 50), (2, 50, 1)])
def test_stft_follows_numpy(shape, onesided):
    signal, window = noise(*shape), noise(12)
    frames = np.lib.stride_tricks.sliding_window_view(signal.reshape(2, 50), 12, 1)[:, ::7]
    spectra = (np.fft.rfft if onesided else np.fft.fft)(frames * window)
    Node("STFT", signal, 7, window, onesided=onesided).check(parts(spectra).astype(np.float32))


def test_symmetric_windows_follow_numpy():
    Node("HannWindow", 9, periodic=0).check(np.hanning(9).astype(np.float32))
    Node("BlackmanWindow", 8, periodic=0).check(np.blackman(8).astype(np.float32))


@pytest.mark.parametrize(("bins", "length", "lowest"), [(80, 400, 0), (40, 512, 20)])
def test_mel_weights(bins, length, lowest):
    edges = np.float32([lowest, 7600])
    Node("MelWeightMatrix", bins, length, 16000, *edges).check_with_peer()


def test_errors_name_the_cause():
    with pytest.raises(tenon.Error, match="last axis holds the real and imaginary parts"):
        Node("DFT", noise(1, 4, 2), None, -1).run()
    with pytest.raises(tenon.Error, match="from 0 to half the sample rate"):
        Node("MelWeightMatrix", 8, 16, 0, *np.float32([0, 100])).run()
