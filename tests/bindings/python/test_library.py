"""The package's copies of the C declarations are those of the headers."""

import ctypes as c
import re
import subprocess

from weft import _arrays, _library, _structures, errors, training

CHECKS = """
#include <type_traits>
#include <cstddef>
#include "weft/weft.h"
template <class T> constexpr int kind() {
  if constexpr (std::is_void_v<T>) return 0;
  else return (std::is_pointer_v<T> ? 1 : std::is_floating_point_v<T> ? 2
               : std::is_class_v<T> || std::is_union_v<T> || std::is_array_v<T> ? 3 : 4) + 10 * sizeof(T);
}
template <int... KINDS> struct kinds {};
template <class Result, class... Parameters>
kinds<kind<Result>(), kind<Parameters>()...> of(Result (*)(Parameters...));
"""


def kind(ctype):
    if ctype is None:
        return 0
    if issubclass(ctype, c.Structure | c.Union | c.Array):
        family = 3
    elif issubclass(ctype, c.c_void_p | c.c_char_p | c._Pointer | c._CFuncPtr):
        family = 1
    else:
        family = 2 if ctype is c.c_double else 4
    return family + 10 * c.sizeof(ctype)


def compile_checks(pytestconfig, lines):
    command = ["c++", "-std=c++17", "-fsyntax-only", "-I", pytestconfig.rootpath / "include", "-xc++", "-"]
    result = subprocess.run(
        command, input=CHECKS + "\n".join(lines), text=True, capture_output=True, check=False
    )
    assert result.returncode == 0, result.stderr


def test_each_prototype_is_the_headers(pytestconfig):
    lines = []
    for name, types in _library.PROTOTYPES.items():
        kinds = ", ".join(str(kind(ctype)) for ctype in types)
        lines.append(f"static_assert(std::is_same_v<decltype(of(weft_{name})), kinds<{kinds}>>);")
    compile_checks(pytestconfig, lines)


def test_each_structure_starts_as_the_headers_does(pytestconfig):
    lines = []
    for name, structure in vars(_structures).items():
        if not (
            isinstance(structure, type)
            and issubclass(structure, c.Structure)
            and hasattr(structure, "_fields_")
        ):
            continue
        c_name = "weft" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name) + "_t"
        lines.append(f"static_assert(sizeof({c_name}) >= {c.sizeof(structure)});")
        for field, ctype in structure._fields_:
            lines.append(f"static_assert(offsetof({c_name}, {field}) == {getattr(structure, field).offset});")
            lines.append(f"static_assert(kind<decltype({c_name}::{field})>() == {kind(ctype)});")
    assert len(lines) > 200
    compile_checks(pytestconfig, lines)


def test_the_constants_are_the_headers(pytestconfig):
    def short(name):
        name = name.replace("uint", "u").replace("int", "i").replace("float", "f").replace("_", "").upper()
        return {"F8E8M0FNU": "F8E8M0", "F4E2M1FN": "F4E2M1"}.get(name, name)

    lines = [
        f"static_assert(WEFT_{short(name)} == {code});" for code, name in enumerate(_arrays.DTYPES) if name
    ]
    for family, words in training.WORDS.items():
        lines += [
            f"static_assert(WEFT_{family.upper()}_{word.upper()} == {i});" for i, word in enumerate(words)
        ]
    lines.append("constexpr weft_training_options_t usual = WEFT_TRAINING_OPTIONS_INIT;")
    for field, _ in _structures.TrainingOptions._fields_[1:]:
        lines.append(f"static_assert(usual.{field} == {training.DEFAULTS.get(field, 0)});")
    odd = {"File": "IO", "OutOfMemory": "MEMORY", "HalfOverflow": "OVERFLOW"}
    for status, error in errors.BY_STATUS.items():
        word = error.__name__.removesuffix("Error")
        word = odd.get(word, re.sub("(?<=.)(?=[A-Z])", "_", word))
        lines.append(f"static_assert(WEFT_ERROR_{word.upper()} == {status});")
    compile_checks(pytestconfig, lines)
