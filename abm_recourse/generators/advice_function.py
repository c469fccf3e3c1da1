"""A plain function as a generator."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, model_validator
from scipy.special import expit

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.frames import Naming, frame_rows, raw_frame, under_either_names
from abm_recourse.data.features.schema import Schema
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import SAFE, Problem
from abm_recourse.settings import InputError
from abm_recourse.user_objects import hold_function

_MAX_OPTIONS = 50


def _mutable(schema: Schema) -> list[str]:
    return [name for name, at in schema.columns.items() if schema.mutable[at]]


# What a function is also given if it has a parameter of that name.
_EXTRAS: dict[str, Callable[[Problem, Naming], Any]] = {
    "threshold": lambda problem, _: float(expit(problem.bar + SAFE)),
    "mutable": lambda problem, named: list(named(pd.DataFrame(columns=_mutable(problem.schema)))),
    "training": lambda problem, named: named(raw_frame(problem.schema, problem.reference.rows)),
    "seed": lambda problem, _: problem.streams.key("advice function", problem.step) % 2**31,
}


class AdviceFunction(Generator):
    """`function(people, predict)` gives a DataFrame of advice, whose index says whose it is.

    `people` is a DataFrame, and `predict` gives each row of one its chance of the favourable label.
    A person may get several rows or none. A column that is left out does not change.
    """

    function: Annotated[Any, BeforeValidator(hold_function)]

    in_files: ClassVar[bool] = False

    def _extras(self) -> list[str]:
        parameters = list(inspect.signature(self.function.value).parameters)
        return [name for name in parameters[2:] if name in _EXTRAS]

    @model_validator(mode="after")
    def _check_parameters(self) -> "AdviceFunction":
        try:
            inspect.signature(self.function.value).bind(0, 0, **dict.fromkeys(self._extras()))
        except TypeError as error:
            wanted = f"(people, predict), and then any of {', '.join(_EXTRAS)}"
            raise InputError(f"{self.function.name} should take {wanted}: {error}") from None
        return self

    def propose(self, problem: Problem) -> Floats:
        schema, name = problem.schema, self.function.name

        def rows_of(frame: object, what: str, before: Floats | None = None) -> Floats:
            try:
                if not isinstance(frame, pd.DataFrame):
                    raise InputError(f"should be a DataFrame, not {type(frame).__name__}")
                return frame_rows(schema, frame, before)
            except InputError as error:
                raise InputError(f"{what}: {error}", "generator") from None

        def predict(frame: pd.DataFrame) -> Floats:
            rows = rows_of(frame, f"what {name} gave to predict")
            given = set(map(str, frame))
            if absent := [column for column in schema.columns if column not in given]:
                raise InputError(f"{name} called predict without {absent[0]!r}", "generator")
            return np.asarray(expit(problem.margin(rows) + problem.bar))

        index = pd.Index(problem.people)

        def advise(named: Naming) -> Any:
            people = named(raw_frame(schema, problem.rows).set_axis(index))
            extras = {key: _EXTRAS[key](problem, named) for key in self._extras()}
            return self.function.value(people, predict, **extras)

        advice = under_either_names(schema, advise)
        if advice is None:
            return problem.rows
        whose = index.get_indexer(advice.index if isinstance(advice, pd.DataFrame) else index)
        rows = rows_of(advice, f"the advice of {name}", problem.rows[whose])
        if (whose < 0).any():
            fault = f"{name} gave advice with the index {advice.index.tolist()[whose.argmin()]!r}"
            raise InputError(f"{fault}, which is nobody's; keep the index of people", "generator")
        option = pd.Series(whose).groupby(whose).cumcount().to_numpy(dtype=int)
        if option.max(initial=0) >= _MAX_OPTIONS:
            raise InputError(f"{name} gave one person over {_MAX_OPTIONS} rows", "generator")
        options = np.repeat(problem.rows[:, None], option.max(initial=0) + 1, axis=1)
        options[whose, option] = np.where(np.isnan(rows), problem.rows[whose], rows)
        return options
