#!/usr/bin/env python3
"""Speaks English text with a Piper voice, and writes a WAV file.

Needs weft's package, pip install huggingface-hub, and the espeak-ng command unless --phonemes is given.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

import weft

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
START, GAP, END = "^", "_", "$"


def load_settings() -> dict[str, Any]:
    return dict(json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_text(encoding="utf-8")))


def phonemise(text: str, language: str) -> str:
    """eSpeak drops punctuation, which tells the voice where to pause, so it gets one clause at a time."""
    if not shutil.which("espeak-ng"):
        sys.exit("espeak-ng is not installed: install it, or give IPA with --phonemes")
    command = ["espeak-ng", "-q", "--ipa", "-v", language]
    clauses = re.findall(r"(.+?)([,.;:!?]*)(?:(?<=[,.;:!?])\s+|$)", " ".join(text.split()))
    return " ".join(
        " ".join(subprocess.check_output(command, input=words, encoding="utf-8").split()) + marks
        for words, marks in clauses
    )


def request_for(phonemes: str, settings: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """The model's inputs. A sound that the voice does not know is left out."""
    known = settings["phoneme_id_map"]
    symbols = [each for sound in START + phonemes if sound in known for each in (sound, GAP)] + [END]
    ids = np.array([[number for symbol in symbols for number in known[symbol]]], np.int64)
    scales = [settings["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
    return {"input": ids, "input_lengths": np.array([ids.size]), "scales": np.array(scales, np.float32)}


def synthesise(request: dict[str, NDArray[Any]]) -> NDArray[np.float32]:
    (samples,) = weft.InferenceSession(hf_hub_download(REPOSITORY, VOICE)).run(None, request)
    return samples.ravel()


def write_wav(path: Path, samples: NDArray[np.float32], rate: int) -> None:
    with path.open("wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, len(samples), "NONE", ""))
        sound.writeframes((samples.clip(-1, 1) * 32767).astype(np.int16).tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("output", type=Path, help="the WAV file to write")
    parser.add_argument("--phonemes", action="store_true", help="the text is IPA already")
    arguments = parser.parse_args()
    settings = load_settings()
    phonemes = (
        arguments.text if arguments.phonemes else phonemise(arguments.text, settings["espeak"]["voice"])
    )
    samples = synthesise(request_for(phonemes, settings))
    rate = settings["audio"]["sample_rate"]
    write_wav(arguments.output, samples, rate)
    print(f"wrote {len(samples) / rate:.1f} s to {arguments.output}")


if __name__ == "__main__":
    main()
