"""Digests of content: settings, tables, and the user's own code and fitted models.

Pickles will not do: they name importable code without its content, and their bytes differ from
process to process.
"""

import copyreg
import dis
import functools
import hashlib
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.settings import Settings

_PACKAGE = Path(__file__).parent
_LIBRARIES = (_PACKAGE, Path(sysconfig.get_path("stdlib")))
_DATA = ("ndarray", "DataFrame", "Series", "Tensor", "Parameter", "Booster")
_READS_ANYTHING = {"open", "eval", "exec", "globals", "__import__"}
# What Python, abc and pydantic keep in a class or module, beside what its author wrote.
_BOOKKEEPING = (
    *("__abstractmethods__", "__annotat", "__builtins__", "__cached__", "__class_vars__"),
    *("__dataclass_", "__dict__", "__doc__", "__file__", "__firstlineno__", "__loader__"),
    *("__module__", "__path__", "__private_attributes__", "__pydantic_", "__signature__"),
    *("__slotnames__", "__spec__", "__warningregistry__", "__weakref__", "_abc_"),
)


@functools.cache
def package_digest() -> str:
    """Of the source that a run depends on, so that an edit counts without a new version."""
    files = sorted(
        file for file in _PACKAGE.rglob("*.py") if _PACKAGE / "views" not in file.parents
    )
    return hashlib.sha256(b"".join(file.read_text("utf-8").encode() for file in files)).hexdigest()


@functools.cache
def _library(name: str | None) -> str | None:
    """What identifies an installed module; None for one of the user's own."""
    module, top = sys.modules.get(name or ""), (name or "").partition(".")[0]
    if module is None or top in ("__main__", "__mp_main__"):
        return None
    file = vars(module).get("__file__")
    if file is None:  # compiled in, or part of a package
        known = top in sys.stdlib_module_names or (top != name and _library(top))
        return name if known else None
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    if not installed and not any(map(Path(file).is_relative_to, _LIBRARIES)):
        return None
    source = Path(file).read_bytes() if file.endswith(".py") and Path(file).is_file() else b""
    version = getattr(sys.modules.get(top), "__version__", "")
    return f"{name} {version} {hashlib.sha256(source).hexdigest()}"


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _written(owner: type | ModuleType) -> dict[str, Any]:
    members = sorted(vars(owner).items())
    return {name: member for name, member in members if not name.startswith(_BOOKKEEPING)}


def _column(values: "pd.Series[Any] | pd.Index[Any]") -> tuple[Any, ...]:
    """What counts of a column or an index, however pandas has laid it out in memory."""
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith(("mixed", "unknown")):  # pandas would hash 1 like "1", and no list at all
        return str(values.dtype), values.tolist()
    hashes = pd.util.hash_pandas_object(values, index=False).to_numpy()
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _column(values.dtype.categories), values.dtype.ordered, hashes
    return str(values.dtype), kind, hashes


class Fingerprints:
    """Gives equal digests, in any process, to values that behave alike.

    A value that cannot be looked into counts by its identity, and by `nonce`. By default, no other
    object gives that digest again. A class may define `__fingerprint__` to give what counts of it.
    """

    def __init__(self, nonce: str | None = None) -> None:
        self.modules: set[str] = set()  # the user's own, which workers may be unable to import
        self.opaque: set[str] = set()  # what could not be looked into
        self.met_data = False  # an array, a table or a model
        self._nonce = nonce or uuid.uuid4().hex
        self._known: dict[int, tuple[Any, str]] = {}
        self._met: dict[int, tuple[Any, int]] = {}

    def __call__(self, value: Any) -> str:
        """Settings are digested part by part, so a model that cells share is read once."""
        if isinstance(value, Settings):
            value = (type(value), value._in_force(), value.__pydantic_private__)
        if type(value) is dict:
            value = (dict, *value.items())
        if type(value) in (tuple, list):
            return hashlib.sha256(" ".join(map(self, value)).encode()).hexdigest()
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if id(value) not in self._known:
            self._met = {}
            self._known[id(value)] = value, self._digest(value)
        return self._known[id(value)][1]

    def _digest(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if type(value) not in (tuple, frozenset, CodeType):  # these cannot hold themselves
            if id(value) in self._met:
                return f"@{self._met[id(value)][1]}"
            self._met[id(value)] = value, len(self._met)
        try:
            parts = " ".join(map(self._digest, self._parts(value)))
        except Exception:  # a lock, a connection, or anything else that refuses to be read
            self.opaque.add(getattr(value, "__qualname__", type(value).__name__))
            parts = f"{self._nonce} {id(value)}"
        return hashlib.sha256(f"{type(value).__name__} {parts}".encode()).hexdigest()

    def _parts(self, value: Any) -> Any:
        fits = any("fit" in vars(kind) for kind in type(value).__mro__)
        self.met_data |= fits or type(value).__name__ in _DATA
        if type(value) in (tuple, list):
            return value
        if type(value) in (dict, MappingProxyType):
            return value.items()
        if type(value) in (set, frozenset):
            return map(self._digest, sorted(value, key=repr))
        if hasattr(type(value), "__fingerprint__"):
            return [value.__fingerprint__()]
        if isinstance(value, Settings):
            return type(value), value._in_force(), value.__pydantic_private__
        if type(value) is pd.DataFrame:
            columns = [_column(column) for _, column in value.items()]
            labels = [(list(axis.names), _column(axis)) for axis in value.axes]
            return labels, columns, value.attrs
        torch = sys.modules.get("torch")  # slow to load, and there is no tensor until it is
        if torch and isinstance(value, torch.Tensor):
            flat = value.detach().cpu().reshape(-1).contiguous().view(torch.uint8)
            return str(value.dtype), tuple(value.shape), value.requires_grad, flat.numpy().tobytes()
        if type(value) is np.ndarray:
            if value.dtype.names:  # the padding between fields holds anything
                return [(name, value[name]) for name in value.dtype.names]
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return str(value.dtype), value.shape, content
        if isinstance(value, np.dtype):
            return [str(value)]
        return self._code_parts(value)

    def _code_parts(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return [self._home(value.__name__) or _written(value)]
        if isinstance(value, type):
            library = self._home(value.__module__)
            if library and not self._is_made_to_order(value):
                return library, value.__qualname__
            return value.__name__, value.__bases__, _written(value)
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            names = value.co_names, value.co_freevars
            return value.co_code, value.co_consts, value.co_exceptiontable, arguments, names
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod):
            return [value.__wrapped__]
        if type(value).__name__ in ("member_descriptor", "_tuplegetter", "ellipsis"):
            return []
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):  # it pickles as a name, which may stand for a wrapped function
            return recipe, getattr(value, "__module__", None), getattr(value, "__wrapped__", None)
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _function_parts(self, function: FunctionType) -> Any:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        if library := self._home(function.__globals__.get("__name__")):
            return library, function.__qualname__, cells  # a decorator's cells hold user's code
        steps, used = list(_instructions(function.__code__)), {}
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if step.argval in function.__globals__:
                    used[step.argval] = function.__globals__[step.argval]
                elif step.argval in _READS_ANYTHING:
                    raise ValueError(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, names = steps[at - 2].argval, steps[at - 1].argval
                used[f"import {at}"] = __import__(
                    step.argval, function.__globals__, {}, names, level
                )
        defaults = function.__defaults__, function.__kwdefaults__
        return function.__code__, defaults, cells, used, vars(function)

    def _home(self, module: str | None) -> str | None:
        library = _library(module)
        if library is None and module in sys.modules:
            self.modules.add(str(module))
        return library

    @staticmethod
    def _is_made_to_order(kind: type) -> bool:
        """`type(name, bases, members)` can leave a user's class in a library's name."""
        functions = (item for item in vars(kind).values() if isinstance(item, FunctionType))
        found = getattr(sys.modules[kind.__module__], kind.__qualname__.partition(".")[0], None)
        return found is None and any(not _library(item.__module__) for item in functions)
