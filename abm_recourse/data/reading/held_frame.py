"""A user's pandas, polars or Arrow table inside frozen settings."""

import hashlib

import narwhals
import numpy as np
import pandas as pd

from abm_recourse.data import limits
from abm_recourse.settings import InputError
from abm_recourse.user_objects import UserObject


class HeldFrame(UserObject):
    """A private copy of a DataFrame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        limits.check_size(*frame.shape)
        table = frame.reset_index(drop=True).set_axis(list(map(str, frame)), axis=1)
        table = pd.DataFrame(table, copy=True)
        for at, dtype in enumerate(table.dtypes):
            if isinstance(dtype, np.dtype) and not dtype.isnative:  # pandas cannot sort those
                table.isetitem(at, table.iloc[:, at].to_numpy(dtype.newbyteorder()))
        super().__init__(table, "frame")
        self.numbered = tuple(int(x) for x in frame if pd.api.types.is_integer(x))
        if self.numbered:  # users' models can tell the column 3 from the column "3"
            self.digest = hashlib.sha256(f"{self.digest}{self.numbered}".encode()).hexdigest()

    def __fingerprint__(self) -> str:
        return self.digest  # nobody else can change the copy


def hold_frame(frame: object) -> HeldFrame | None:
    if isinstance(frame, pd.DataFrame):
        return HeldFrame(frame)
    if frame is None or isinstance(frame, HeldFrame):
        return frame
    other = narwhals.from_native(frame, pass_through=True)
    if isinstance(other, narwhals.LazyFrame):
        other = other.head(limits.MAX_ROWS + 1).collect()
    if not isinstance(other, narwhals.DataFrame):
        raise InputError(f"should be a pandas, polars or Arrow table, not {type(frame).__name__}")
    limits.check_size(*other.shape)
    return HeldFrame(other.to_pandas())
