#!/usr/bin/env python3
"""Writes the models that tests/cases_test.c and its kin run, each in a folder with its data sets."""

import argparse
import shutil
from pathlib import Path

import edges
import exported


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the cases in it are replaced")
    folder = parser.parse_args().folder
    for model in folder.glob("*/model.onnx"):
        shutil.rmtree(model.parent)
    edges.write_all(folder)
    exported.write_all(folder)


if __name__ == "__main__":
    main()
