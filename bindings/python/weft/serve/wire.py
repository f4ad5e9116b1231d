"""Arrays in the body of an HTTP message: NumPy's .npz, or a JSON object of nested lists."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from weft.errors import ArgumentError
from weft.serve.batching import Arrays

NPZ, JSON = "application/x-npz", "application/json"
MOST_BYTES = 256 << 20


def form_of(body: bytes) -> str:
    return NPZ if body.startswith(b"PK") else JSON


def decode(body: bytes, subject: str = "the body") -> dict[str, Any]:
    try:
        if form_of(body) == JSON:
            feeds = json.loads(body)
            if not isinstance(feeds, dict):
                raise ValueError("it is not an object with a member for each input")
            return feeds
        with np.load(io.BytesIO(body), allow_pickle=False) as file:
            if sum(member.file_size for member in file.zip.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES >> 20} MiB")
            return dict(file)
    except Exception as error:  # The readers have many ways to say that it is damaged.
        raise ArgumentError(f"{subject} is no valid JSON or .npz: {error}") from None


def encode(arrays: Arrays, form: str) -> bytes:
    if form == JSON:
        return json.dumps({name: y.tolist() for name, y in arrays.items()}).encode()
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:  # np.savez would take some names for its own parameters.
        for name, y in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, y, allow_pickle=False)
    return body.getvalue()
