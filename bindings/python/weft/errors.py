"""One exception for each of the library's statuses. Its text is the library's message."""


class Error(RuntimeError):
    """Any failure of weft's."""


class ArgumentError(Error, ValueError):
    """A call got something that it cannot take, such as an input of the wrong type or shape."""


class GraphError(Error, ValueError):
    """The graph is not valid, or not for these shapes."""


class UnsupportedError(Error):
    """It is valid, but weft cannot run it."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class FormatError(Error, ValueError):
    """A file is damaged, or of another kind."""


class OutOfMemoryError(Error):
    """The host or the GPU has too little memory."""


class DeviceError(Error):
    """CUDA or one of its libraries failed."""


class NoDeviceError(DeviceError):
    """No GPU is usable."""


class DeviceLostError(DeviceError):
    """The process must restart to use the GPU."""


class FaultError(Error):
    """A launch met bad data, such as an index out of range or a full key-value cache."""


class NoBucketError(Error):
    """The engine takes only buckets, and these shapes are none of them."""


class HalfOverflowError(Error, OverflowError):
    """A value outgrew the fp16 that weft had narrowed it to."""


BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: GraphError,
    3: UnsupportedError,
    4: FileError,
    5: FormatError,
    6: OutOfMemoryError,
    7: NoDeviceError,
    8: DeviceError,
    9: FaultError,
    11: NoBucketError,
    12: DeviceLostError,
    13: HalfOverflowError,
}
