"""Checking a run that `Session.record` wrote."""

import ctypes as c

from weft import _structures as s
from weft._library import CONTEXT, Path, create, decode, encode_path, lib
from weft.options import read_device


def verify(
    path: Path,
    *,
    blocks: Path | None = None,
    device: str = "auto",
    tolerance: float = 0,
    allow_device_code: bool = False,
) -> str:
    """Checks every hash, and recomputes each node from its recorded inputs. Gives the root's content id.

    Raises:
        FormatError: The record is damaged or false.
        UnsupportedError: Nothing is wrong, but some node could not be recomputed.
    """
    options = s.VerifyOptions(**read_device(device), tolerance=tolerance)
    source = s.AuditOptions(
        context=CONTEXT, block_folder=encode_path(blocks), allow_device_code=allow_device_code
    )
    audit = create(lib.audit_open, encode_path(path), c.byref(source))
    try:
        lib.audit_verify(audit, c.byref(options), None)
        return decode(lib.cid_label(lib.audit_root(audit)).text)
    finally:
        lib.audit_close(audit)
