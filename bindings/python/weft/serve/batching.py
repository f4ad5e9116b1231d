"""Answering several requests with one run."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from weft._arrays import Array, Port
from weft.errors import ArgumentError, DeviceLostError, Error
from weft.session import Session

Arrays = dict[str, Array]


def has_batch(inputs: Sequence[Port], outputs: Sequence[Port]) -> bool:
    """Each input begins with one open axis, and no output is known to begin otherwise."""
    firsts = {port.shape[0] if port.shape else 0 for port in inputs}
    if len(firsts) != 1 or isinstance(first := firsts.pop(), int):
        return False
    return all(port.shape is None or (port.shape and port.shape[0] in (first, None)) for port in outputs)


def padded_sizes(most: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12 and so on, so that traffic compiles few shapes and padding stays under a third."""
    sizes = {size << shift for size in (1, 3) for shift in range(most.bit_length())}
    return sorted({size for size in sizes if size < most} | {most})


def _rows(request: Arrays) -> int:
    """0 for one that cannot be joined with others."""
    sizes = {len(x) if x.ndim else 0 for x in request.values()}
    return sizes.pop() if len(sizes) == 1 else 0


class Batcher:
    """Joins requests that differ only in their rows, up to `most` rows. With 0 it joins none."""

    def __init__(self, session: Session, most: int) -> None:
        self._session, self._most = session, most
        self._sizes = padded_sizes(most) if most else []

    def answer(self, requests: Sequence[Arrays]) -> list[Arrays | Error]:
        groups: defaultdict[object, list[list[int]]] = defaultdict(lambda: [[]])
        rows = [_rows(request) for request in requests]
        for index, request in enumerate(requests):
            shapes = frozenset((name, x.dtype, x.shape[1:]) for name, x in request.items())
            batches = groups[shapes if 0 < rows[index] <= self._most else index]
            if batches[-1] and sum(rows[i] for i in (*batches[-1], index)) > self._most:
                batches.append([])
            batches[-1].append(index)
        answers: dict[int, Arrays | Error] = {}
        for batches in groups.values():
            for batch in batches:
                answers.update(zip(batch, self._isolate([requests[i] for i in batch]), strict=True))
        return [answers[index] for index in range(len(requests))]

    def _isolate(self, batch: list[Arrays]) -> list[Arrays | Error]:
        """The engine cannot say which request spoilt a run, so each half of a batch that fails runs again."""
        try:
            return list(self._run(batch))
        except DeviceLostError:
            raise
        except Error as error:
            half = len(batch) // 2
            return self._isolate(batch[:half]) + self._isolate(batch[half:]) if half else [error]

    def _run(self, batch: list[Arrays]) -> list[Arrays]:
        """Rows are padded with the last one, as zeros might be bad data."""
        ends = np.cumsum([_rows(request) for request in batch]).tolist()
        rows = next((size for size in self._sizes if size >= ends[-1] > 0), ends[-1])
        if len(batch) == 1 and rows == ends[0]:
            return [self._session.run(batch[0])]
        joined = {
            name: np.concatenate([*(request[name] for request in batch), *[last[-1:]] * (rows - ends[-1])])
            for name, last in batch[-1].items()
        }
        outputs = self._session.run(joined)
        for name, y in outputs.items():
            if y.shape[:1] != (rows,):
                raise ArgumentError(f'output "{name}" has no batch axis, so serve it with a batch size of 1')
        starts = [0, *ends]
        return [
            {name: y[start:end] for name, y in outputs.items()}
            for start, end in zip(starts, ends, strict=False)
        ]
