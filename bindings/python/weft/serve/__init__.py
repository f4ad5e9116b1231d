"""Serving a model with Ray Serve. It needs the extra [ray].

    handle = weft.serve.run("model.onnx", replicas=4)
    outputs = handle.infer.remote({"x": x}).result()

The command weft-serve does the same, and stays until it is interrupted.
"""

from weft.serve.deployment import delete, run

__all__ = ["delete", "run"]
