"""What every settings object shares: validation, plain-data form and dotted updates."""

import difflib
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from abm_recourse import notebook

Share = Annotated[float, Field(ge=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Rounds = Annotated[int, Field(ge=1, le=20_000)]  # trees, epochs, iterations or samples


class InputError(ValueError):
    """A mistake in what the user gave. `key` is the dotted setting at fault, if there is one."""

    def __init__(self, problem: str, key: str = "") -> None:
        super().__init__(problem, key)
        self.problem, self.key = problem, key

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem

    def under(self, *parents: object) -> "InputError":
        return InputError(self.problem, ".".join(str(p) for p in (*parents, self.key) if p != ""))


class WriteError(InputError, OSError):
    """The place that the user gave could not be written to, as when its disk is full."""


def unknown(what: str, name: object, known: Iterable[object], key: str = "") -> InputError:
    """The error for a name that does not exist, pointing to the nearest one that does."""
    names = [str(item) for item in known]
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.65)
    nearest += [longer for longer in names if str(name) and longer.startswith(str(name))]
    choices = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {choices or 'none'}."
    return InputError(f"unknown {what} {name!r}. {hint}", key)


def whole(value: Any, key: str, low: int = 0, high: int | None = None) -> int:
    """An argument that must be a whole number, which may be one of numpy's."""
    value = value.item() if getattr(value, "shape", None) == () else value
    if type(value) is not int or value < low or (high is not None and value > high):
        span = f", {low} or more" if high is None else f" from {low} to {high:,}"
        raise InputError(f"should be a whole number{span}, not {value!r:.80}", key)
    return value


def _first_fault(error: ValidationError) -> InputError:
    faults = error.errors()
    # A union reports a fault for each member; one about the value says more than one about type.
    same_key = [fault for fault in faults if fault["loc"][:1] == faults[0]["loc"][:1]]
    fault = min(same_key, key=lambda f: (f["type"].endswith(("_type", "_of")), -len(f["loc"])))
    union_member = re.compile(r"constrained-|.*\[|(int|float|str|bool|callable)$")
    path = [part for part in fault["loc"] if not union_member.match(str(part))]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause.under(*path)
    if fault["type"] == "missing":
        return InputError("is required").under(*path)
    problem = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return InputError(f"{problem}, not {fault['input']!r:.80}").under(*path)


class Settings(BaseModel):
    """Frozen, validated settings. A constructor only stores them."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    # Sets of keys of which at most one may be given.
    _exclusive: ClassVar[tuple[tuple[str, ...], ...]] = ()
    # Whether these settings override others, so that only what was given counts, None included.
    _overrides: ClassVar[bool] = False

    if not TYPE_CHECKING:  # the checker keeps pydantic's typed constructor

        def __init__(self, /, **values: Any) -> None:
            fields = type(self).model_fields
            for key in values:
                if key not in fields:
                    raise unknown("key", key, fields)
            for keys in self._exclusive:
                given = [key for key in keys if values.get(key) is not None]
                if len(given) > 1:
                    raise InputError(f"{given[0]} and {given[1]} contradict each other; set one")
            try:
                super().__init__(**values)
            except ValidationError as error:
                raise _first_fault(error) from None

    def __hash__(self) -> int:
        return hash(json.dumps(self.to_dict(), sort_keys=True))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._in_force() == other._in_force()

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        """Only what was given, and makes a difference."""
        fields = type(self).model_fields
        given = self._given().items()
        return [x for x in given if self._overrides or not _is_default(x[1], fields[x[0]].default)]

    def _repr_html_(self) -> str:
        given = notebook.by_key(plain(self, given=True))
        return notebook.view(type(self).__name__, *[given] * bool(len(given)))

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        """What each key means: its entry under `Args:` in this class's docstring, or a parent's."""
        found: dict[str, str] = {}
        for parent in cls.__mro__:
            section = inspect.cleandoc(parent.__doc__ or "").partition("Args:\n")[2]
            for key, text in re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section, re.M):
                found.setdefault(key, " ".join(text.split()))
        return {key: text for key, text in found.items() if key in cls.model_fields}

    def _given(self) -> dict[str, Any]:
        return {key: value for key, value in self if key in self.model_fields_set}

    def _in_force(self) -> dict[str, Any]:
        return self._given() if self._overrides else dict(self)

    def _rivals(self, key: str) -> set[str]:
        return {rival for keys in self._exclusive if key in keys for rival in keys} - {key}

    def _table(self, given: bool) -> dict[str, Any]:
        """The keys to write down. None is left out wherever leaving it out means the same."""
        fields = type(self).model_fields
        chosen = {key for key, value in self._given().items() if value is not None}
        return {
            key: value
            for key, value in (self._given() if given else self._in_force()).items()
            if not self._rivals(key) & chosen
            and (value is not None or self._overrides or fields[key].default is not None)
        }

    def to_dict(self) -> dict[str, Any]:
        """Every setting in force, as plain data. Python objects appear as `<their name>`."""
        return dict(plain(self))

    def value_at(self, key: str) -> Any:
        """The value in force at a dotted key; None if there is none."""
        value: Any = self
        parts = key.split(".")
        while parts and value is not None:
            if isinstance(value, Mapping):
                value = value.get(".".join(parts), value.get(parts[0]))
                parts = parts[1:] if isinstance(value, Mapping | Settings) else []
            elif isinstance(value, tuple):
                value = value[int(parts.pop(0))]
            else:
                value = getattr(value, parts.pop(0), None)
        return value

    def updated(self, changes: Mapping[str, Any], *, displace: bool = False) -> Self:
        """A copy with new values at dotted keys, such as `{"behaviour.uptake": 0.3}`.

        A new value takes the place of a default that it contradicts, even of one that was written
        out. With `displace`, it also removes any other value that it contradicts.
        """
        heads = (key.partition(".")[0] for key, value in changes.items() if value is not None)
        rivals = {rival for key in heads for rival in self._rivals(key)}
        values = self._given()
        for key in rivals & values.keys():
            if displace or values[key] == type(self).model_fields[key].default:
                del values[key]
        return type(self)(**_merge(values, changes, dict(self), displace))


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and bool(value == default)


def _merge(
    values: Mapping[str, Any], changes: Mapping[str, Any], defaults: dict[str, Any], displace: bool
) -> dict[str, Any]:
    merged = {**values, **{key: value for key, value in changes.items() if "." not in key}}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in changes.items():
        if "." in key:
            head, rest = key.split(".", 1)
            nested.setdefault(head, {})[rest] = value
    for head, inner in nested.items():
        old = merged.get(head, defaults.get(head))
        try:
            if isinstance(old, Settings):
                merged[head] = old.updated(inner, displace=displace)
            elif isinstance(merged.get(head), int | float):
                raise InputError(f"is one number, so {next(iter(inner))!r} cannot be set in it")
            else:
                merged[head] = _merge(old if isinstance(old, Mapping) else {}, inner, {}, displace)
        except InputError as error:
            raise error.under(head) from None
    return merged


def plain(value: Any, *, given: bool = False, convert: Callable[[Any], Any] | None = None) -> Any:
    """Settings, or the value of one, as tables, lists, text, numbers and None.

    With `given`, defaults are left out. `convert` sees each value first, and may replace it; an
    InputError of its own gets that value's key. Any other Python object becomes `<its name>`.
    """
    if getattr(value, "shape", None) == ():  # a number of numpy's
        value = value.item()
    if convert:
        value = convert(value)
    if isinstance(value, Settings):
        value = value._table(given)
    if isinstance(value, Mapping):
        table = {}
        for key, item in value.items():
            try:
                table[str(key)] = plain(item, given=given, convert=convert)
            except InputError as error:
                raise error.under(key) from None
        return table
    if isinstance(value, list | tuple):
        return [plain(item, given=given, convert=convert) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return f"<{name_of(value)}>" if is_object(value) else value


def is_object(value: Any) -> bool:
    """Whether `plain` can only name it."""
    return not isinstance(
        value, Settings | Mapping | list | tuple | PurePath | str | int | float | None
    )


def name_of(value: Any) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


class Part(Settings):
    """One of a family of interchangeable parts. In a file, `kind` names its class."""

    in_files: ClassVar[bool] = True  # a wrapper of a Python object is not, so it is no choice

    @property
    def kind(self) -> str:
        return _kind(type(self))

    @classmethod
    def _descendants(cls) -> Iterator[type[Self]]:
        for child in cls.__subclasses__():
            yield child
            yield from child._descendants()

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """The family's classes by kind. A user's own takes the place of one of ours."""
        concrete = [x for x in cls._descendants() if x.in_files and not inspect.isabstract(x)]
        concrete.sort(key=lambda child: not child.__module__.startswith("abm_recourse."))
        return dict(sorted({_kind(child): child for child in concrete}.items()))

    @classmethod
    def _of_kind(cls, kind: object) -> type[Self]:
        family = next(base for base in cls.__mro__ if Part in base.__bases__)
        kinds: dict[str, type[Self]] = family.kinds()  # type: ignore[attr-defined]
        if str(kind) not in kinds:
            raise unknown("kind", kind, kinds)
        return kinds[str(kind)]

    @classmethod
    def _parse(cls, value: Any, default: str) -> Any:
        """Turn a kind's name, or a table of settings, into a part. Anything else passes through."""
        if isinstance(value, str):
            value = {"kind": value}
        if not isinstance(value, Mapping):
            return value
        values = dict(value)
        return cls._of_kind(values.pop("kind", default))(**values)

    def _table(self, given: bool) -> dict[str, Any]:
        return {"kind": self.kind, **super()._table(given)}

    def updated(self, changes: Mapping[str, Any], *, displace: bool = False) -> Self:
        """A new `kind` keeps those of the given settings that it also has."""
        if "kind" not in changes:
            return super().updated(changes, displace=displace)
        rest = dict(changes)
        other = self._of_kind(rest.pop("kind"))
        shared = {key: value for key, value in self._given().items() if key in other.model_fields}
        return other(**_merge(shared, rest, {}, displace))


def _kind(cls: type) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
