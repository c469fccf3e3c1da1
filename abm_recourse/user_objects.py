"""A user's Python object inside frozen settings."""

import io
import pickle
import pkgutil
import uuid
from typing import Any

import cloudpickle
import numpy as np
from scipy import special

from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import InputError

_PROCESS = uuid.uuid4().hex  # what cannot be looked into, such as a connection, equals only itself


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # Functions such as `expit` name no module, so pickle takes the first that imported them.
        # That may be the user's own, which a worker need not have.
        name = value.__name__ if isinstance(value, np.ufunc) else None
        if name and getattr(special, name, None) is value:
            return pkgutil.resolve_name, (f"scipy.special:{name}",)
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    """As `cloudpickle.dumps`."""
    content = io.BytesIO()
    _Pickler(content).dump(value)
    return content.getvalue()


class UserObject:
    """Compares by content, names itself by a digest of that, and pickles even as a lambda."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self.value = value
        fingerprints = Fingerprints(_PROCESS)
        self.digest = fingerprints(value)
        self.is_only_code = not (fingerprints.met_data or fingerprints.opaque)
        self.name: str = name or getattr(value, "__name__", type(value).__name__).strip("<>")
        self.__name__ = f"{self.name} {self.digest[:12]}"

    def __fingerprint__(self) -> Any:
        """A study reads the value again, as the globals that its code uses may have changed."""
        return self.value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserObject) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<{self.__name__}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "value": dumps(self.value)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, value=pickle.loads(state["value"]))


def hold_function(value: Any) -> UserObject:
    if isinstance(value, UserObject):
        return value
    if isinstance(value, type):
        raise InputError(f"{value.__name__} is a class; give one made from it: {value.__name__}()")
    if not callable(value):
        raise InputError(f"should be a function, not {type(value).__name__}")
    return UserObject(value)
