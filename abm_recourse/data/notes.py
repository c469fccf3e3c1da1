"""What a user should know about how their data was understood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """Like an error, it has a message for people, and fields for code to go by."""

    cause: str  # such as "identifier" or "totals"
    column: str | None  # None if it is about the whole table
    message: str  # with a column, the rest of a sentence that starts with its name

    def __str__(self) -> str:
        return f"{self.message}." if self.column is None else f"{self.column!r} {self.message}."
