"""The authors' settings, for a generator whose defaults are not theirs."""

from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from abm_recourse.settings import Settings


class WithPreset(Settings):
    """With `preset = "published"`, each setting that is not given takes the authors' value."""

    preset: Literal["default", "published"] = "default"

    _published: ClassVar[dict[str, Any]]  # the authors' values, where they are not the defaults

    @classmethod
    def published(cls, **settings: Any) -> Self:
        """The generator with its authors' settings, apart from any that are given in `settings`."""
        return cls(preset="published", **settings)

    @model_validator(mode="after")
    def _apply_preset(self) -> Self:
        if self.preset == "published":
            # They do not count as given, so a file or a label shows only the preset, and a sweep
            # to another preset or kind leaves them behind.
            for key in self._published.keys() - self.model_fields_set:
                object.__setattr__(self, key, self._published[key])
        return self
