"""Re-allocates the registers of DEX bytecode, and checks every method that it rewrites.

A file is given as its path or as its bytes. An app is a DEX file, an APK, a JAR, a bundle, or split APKs in an
archive or a folder.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from pathlib import Path
from typing import Any, Literal

from dexalloc import _native
from dexalloc._native import (
    Annotation,
    Assembly,
    Block,
    Class,
    Error,
    FieldRef,
    Finding,
    Insn,
    Instruction,
    Method,
    MethodRef,
    Register,
    Repair,
    SmaliFinding,
)

__all__ = [
    "Annotation",
    "App",
    "Assembly",
    "Block",
    "Class",
    "Error",
    "FieldRef",
    "File",
    "Finding",
    "Flags",
    "Insn",
    "Instruction",
    "Method",
    "MethodRef",
    "Options",
    "Output",
    "Register",
    "Repair",
    "SmaliFinding",
    "assemble",
    "edit",
    "open",
    "optimize",
    "repair_smali",
    "verify",
]

File = bytes | str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field means what the flag of `dexalloc optimize` with its name does."""

    effort: Literal["fast", "default", "max"] = "default"
    min_sdk: int | None = None
    debug_info: Literal["keep", "lines", "addresses", "none"] = "keep"
    layout: Literal["auto", "download", "keep"] = "auto"
    compression: Literal["zlib", "smallest"] = "zlib"
    deflate_dex: bool = False
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    disable: Sequence[str] = ()
    classpath: Sequence[File] = ()
    mapping: File | None = None
    previous: File | None = None
    dm: Sequence[File] = ()
    text_profile: File | None = None
    whole_program: bool = False
    jobs: int | None = None


@dataclass(frozen=True)
class Output:
    """What a run gives. Nothing has been written."""

    data: bytes
    """The new app. An archive needs signing again. For a folder it is empty."""
    mapping: bytes | None
    """The new mapping file, if one was given or the lines have become addresses."""
    dm: list[bytes]
    """One new file for each of `Options.dm`."""
    report: dict[str, Any]
    """What `--report` writes."""
    splits: dict[str, bytes] = field(default_factory=dict)
    """For a folder, the new APKs by their file names."""


class Flags(IntFlag):
    """The access flags of classes and members, as the DEX format numbers them."""

    PUBLIC = 0x1
    PRIVATE = 0x2
    PROTECTED = 0x4
    STATIC = 0x8
    FINAL = 0x10
    SYNCHRONIZED = 0x20
    VOLATILE = BRIDGE = 0x40
    TRANSIENT = VARARGS = 0x80
    NATIVE = 0x100
    INTERFACE = 0x200
    ABSTRACT = 0x400
    STRICT = 0x800
    SYNTHETIC = 0x1000
    ANNOTATION = 0x2000
    ENUM = 0x4000
    CONSTRUCTOR = 0x10000
    DECLARED_SYNCHRONIZED = 0x20000


class App:
    """What `open` gives. Reading always shows the app as it was opened; edits are noted, and `save` makes them."""

    def __init__(self, opened: _native.Classes) -> None:
        self._opened = opened

    @property
    def classes(self) -> list[Class]:
        """Those that the app defines, in the order of its files."""
        return self._opened.classes()

    @property
    def methods(self) -> list[MethodRef]:
        """Those of all its classes."""
        return [method for owner in self.classes for method in owner.methods]

    def find_class(self, name: str) -> Class | None:
        """A class that the app defines or names, by `Lcom/example/Foo;` or `com.example.Foo`."""
        return self._opened.find_class(name)

    def find_method(self, signature: str) -> MethodRef | None:
        """A method that the app defines, by `Lcom/example/Foo;->run(I)V`."""
        return self._opened.find_method(signature)

    def find_field(self, signature: str) -> FieldRef | None:
        """A field that the app defines, by `Lcom/example/Foo;->count:I`."""
        return self._opened.find_field(signature)

    def add_class(self, smali: str) -> None:
        """Adds the classes in a smali text to the first DEX file of the base."""
        self._opened.add_class(smali)

    def save(self) -> Output:
        """Gives the whole app with its edits. Any fault that the app did not have, in any class, is an `Error`."""
        return _output(self._opened.save())


_DEFAULTS = Options()


def open(app: File, options: Options = _DEFAULTS) -> App:
    """Reads the classes of an app. `classpath`, `min_sdk`, `jobs`, `compression`, `deflate_dex` and `dm` count."""
    return App(_native.open(_read_app(app), _with_contents(options)))


def optimize(app: File, options: Options = _DEFAULTS) -> Output:
    """Makes the code of an app smaller. A method that cannot be handled is copied, and named in the report."""
    return _output(_native.optimize(_read_app(app), _with_contents(options)))


def edit(
    app: File,
    callback: Callable[[Method], object],
    options: Options = _DEFAULTS,
    *,
    add: Sequence[File] = (),
    optimize: bool = False,
    strict: bool = True,
) -> Output:
    """Shows each chosen method to `callback`, one at a time, and gives those that it changes registers anew.

    The order of the methods is only fixed with `Options(jobs=1)`. An exception in `callback` ends the run.
    The classes in `add` (DEX files, archives of them, or smali) join the app as they are. Unless `optimize` is set,
    only the passes that serve the choice of registers run. A method whose edits are dropped is an `Error`; with
    `strict=False` it is only in the report.
    """
    output = _output(_native.edit(_read_app(app), _with_contents(options), callback, _read_all(add), optimize))
    dropped = output.report["skipped"] + output.report["rejected"]
    if strict and dropped:
        method, reason = dropped[0]["method"], dropped[0]["reason"]
        raise Error(f"{len(dropped)} methods are not changed; the first is {method!r}: {reason!r}")
    return output


def verify(app: File, options: Options = _DEFAULTS) -> list[Finding]:
    """The first fault of each method that has one. Of the options, `classpath` and `jobs` count."""
    return _native.verify(_read_app(app), _with_contents(options))


def repair_smali(
    texts: Mapping[str, str],
    *,
    grow: bool = False,
    keep_registers: bool = False,
    classpath: Sequence[File] = (),
    original: File | None = None,
) -> dict[str, Repair]:
    """Judges smali texts, keyed by their paths, as one app, and repairs what does not assemble."""
    files = [(name, text.encode()) for name, text in texts.items()]
    repairs = _native.repair_smali(files, grow, keep_registers, _read_all(classpath), _read_if_given(original))
    return dict(zip(texts, repairs, strict=True))


def assemble(texts: Mapping[str, str], *, min_sdk: int | None = None, strict: bool = False) -> Assembly:
    """Assembles smali texts, keyed by their names. An `Error` gives the name, the line and the column of each fault."""
    return _native.assemble([(name, text.encode()) for name, text in texts.items()], min_sdk, strict)


def _read(file: File) -> tuple[str, bytes]:
    """A name for messages, and the contents."""
    return ("<bytes>", file) if isinstance(file, bytes) else (os.fspath(file), Path(file).read_bytes())


def _folder(file: File | None) -> str | None:
    """The path, if it is that of a folder."""
    return None if file is None or isinstance(file, bytes) or not Path(file).is_dir() else os.fspath(file)


def _read_app(app: File) -> tuple[str, bytes | None]:
    folder = _folder(app)
    return _read(app) if folder is None else (folder, None)


def _read_if_given(file: File | None) -> tuple[str, bytes] | None:
    return None if file is None else _read(file)


def _read_all(files: Sequence[File]) -> list[tuple[str, bytes]]:
    if isinstance(files, str | bytes):
        raise TypeError("expected a list of files, not one file")
    return [_read(file) for file in files]


def _with_contents(options: Options) -> dict[str, object]:
    previous_folder = _folder(options.previous)
    return vars(options) | {
        "classpath": _read_all(options.classpath),
        "mapping": _read_if_given(options.mapping),
        "previous": None if previous_folder else _read_if_given(options.previous),
        "previous_folder": previous_folder,
        "dm": _read_all(options.dm),
        "text_profile": _read_if_given(options.text_profile),
    }


def _output(fields: tuple[bytes, list[tuple[str, bytes]], bytes | None, list[bytes], str]) -> Output:
    data, splits, mapping, dm, report = fields
    return Output(data, mapping, dm, json.loads(report), dict(splits))
