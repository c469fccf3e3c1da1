"""Slow statistics of the same samples are computed once."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from abm_recourse.fingerprint import Fingerprints

_MOST = 512  # answers, each of a few numbers

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


class Memo:
    """The latest answers of functions of arrays and plain values, by the content of those.

    Worlds that share a step 0 ask the same at first, and a control often asks the same throughout.
    """

    def __init__(self) -> None:
        self._answers: dict[str, Any] = {}

    def __call__(
        self,
        function: Callable[Arguments, Answer],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Answer:
        key = Fingerprints()((function.__module__, function.__name__, arguments, named))
        answer = self._answers.pop(key, None)
        if answer is None:
            answer = function(*arguments, **named)
        self._answers[key] = answer  # last, since the first is the next to go
        if len(self._answers) > _MOST:
            self._answers.pop(list(self._answers)[0], None)  # noqa: RUF015 (safe among threads)
        return cast(Answer, answer)
