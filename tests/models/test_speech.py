"""The published speech synthesisers give ONNX Runtime's sound, and the example writes it to a WAV file."""

import subprocess
import sys
import wave

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import published
import speak
from command import relative_error

SPECTRUM = "/decoder/decoder/generator/Concat_3_output_0"  # Magnitudes, then as many phases.


@pytest.mark.parametrize("length", [12, 45])
def test_piper_matches(weft_at, length):
    model = published.download(speak.REPOSITORY, speak.VOICE)
    request = published.piper_request(length)
    expected = onnxruntime.InferenceSession(model).run(None, request)[0]
    assert relative_error(weft_at("model").run(model, request), expected) < 1e-3


def test_the_example_writes_speech(tmp_path):
    path = tmp_path / "speech.wav"
    subprocess.run(
        [sys.executable, speak.__file__, "--phonemes", published.PHONEMES, path],
        check=True,
    )
    with wave.open(str(path)) as sound:
        assert (sound.getnchannels(), sound.getframerate()) == (1, 22050)
        samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / 32768
    assert 2 < len(samples) / 22050 < 10
    loudness = samples[: len(samples) // 1000 * 1000].reshape(-1, 1000).std(axis=1)
    assert loudness.max() > 0.05 > 5 * loudness.min(), "it has syllables and pauses"


def test_kokoro_matches_on_both_sides_of_its_spectrum(weft_at, tmp_path):
    """It takes the phases of bins that hold only rounding, so no two runtimes give the same samples."""
    model = onnx.load(published.download(published.KOKORO, "onnx/model.onnx"))
    model.graph.output.add().name = SPECTRUM
    path = tmp_path / "kokoro.onnx"
    onnx.save(model, path)
    request = published.kokoro_request(20)
    sound, spectrum = onnxruntime.InferenceSession(path).run(None, request)
    got_sound, got_spectrum = weft_at("model").outputs(path, request, 2)
    assert got_sound.shape == sound.shape
    assert np.isfinite(got_sound).all()
    got, expected = (
        size * np.exp(1j * phase)
        for size, phase in (np.split(each, 2, 1) for each in (got_spectrum, spectrum))
    )
    # The source is a sine of up to 10,000 radians, which float32 holds to a thousandth.
    assert np.linalg.norm(got - expected) < 1e-2 * np.linalg.norm(expected)

    model.graph.output.pop()
    model.graph.node.remove(next(node for node in model.graph.node if SPECTRUM in node.output))
    model.graph.initializer.append(onnx.numpy_helper.from_array(spectrum, SPECTRUM))
    onnx.save(model, path)
    assert relative_error(weft_at("model").run(path, request), sound) < 1e-3
    path.unlink()


def test_the_phase_of_a_spectrum_is_pytorchs_where_it_is_real_or_zero(weft_at, tmp_path):
    text = """<ir_version: 9, opset_import: ["" : 17]> phase (float[3, 4, 1] signal) => (float[3, 4] angle)
        <int64 re = {0}, int64 im = {1}, float zero = {0}, float pi = {3.14159265}> {
        spectrum = DFT(signal)
        x = Gather<axis = 2>(spectrum, re)  y = Gather<axis = 2>(spectrum, im)
        slope = Div(y, x)  a = Atan(slope)  above = Add(a, pi)  below = Sub(a, pi)
        is_above = Greater(y, zero)  behind = Where(is_above, above, below)
        is_behind = Less(x, zero)  angle = Where(is_behind, behind, a)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "phase.onnx")
    signal = np.array([[0, 0, 0, 0], [-3, 1, 0, -2], [1, 2, 4, 8]], np.float32)
    expected = torch.fft.rfft(torch.from_numpy(signal)).angle().numpy()
    got = weft_at("model").run(tmp_path / "phase.onnx", {"signal": signal[..., None]})
    np.testing.assert_allclose(got[:, :3], expected, atol=1e-5)
