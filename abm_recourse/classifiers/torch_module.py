"""A user's torch module as a classifier."""

import copy
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import BeforeValidator
from torch import Tensor, nn
from torch.nn import functional

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.base import Classifier, Differentiable, Fitted, Training
from abm_recourse.classifiers.network import descend
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.settings import Count, InputError, Positive
from abm_recourse.user_objects import UserObject

_BATCH = 8192


def _hold(model: Any) -> UserObject:
    if isinstance(model, UserObject):
        return model
    if not isinstance(model, nn.Module):
        raise InputError(f"should be a torch.nn.Module, not {model!r:.80}")
    return UserObject(copy.deepcopy(model).eval())


class TorchModule(Classifier):
    """A private copy of `model`, in evaluation mode, fed the features in the user's own units.

    Training is full-batch L-BFGS, with a Gaussian prior that is centred on the user's weights.

    Args:
        model: A `torch.nn.Module`.
        fitted: If false, it is trained at step 0.
        output: `"logits"` or `"chances"`. Without it, the module's values tell.
        penalty: The prior's precision: how strongly training holds the weights near yours.
        iterations: Of L-BFGS, at most. A retraining from the last weights gets a fifth as many.
    """

    model: Annotated[Any, BeforeValidator(_hold)]
    fitted: bool = True
    output: Literal["logits", "chances"] | None = None
    penalty: Positive = 10.0
    iterations: Count = 150
    max_rows: Count | None = 50_000

    in_files: ClassVar[bool] = False
    differentiable = True

    @property
    def retrainable(self) -> bool:  # type: ignore[override]
        return any(part.requires_grad for part in self.model.value.parameters())

    def pretrained(self, retrained: bool = False) -> bool:
        return self.fitted  # retraining starts from its weights, and is drawn back to them

    def fit(self, training: Training, previous: Fitted | None = None) -> Differentiable:
        warm = previous if isinstance(previous, _FittedModule) else None
        module = copy.deepcopy(warm.module if warm else self.model.value).to(training.device)
        output = warm.output if warm else self.output
        wrapped = _FittedModule(training, module, output)
        if self.retrainable and (warm or training.step > 0 or not self.fitted):
            self._train(wrapped, training, max(self.iterations // (5 if warm else 1), 1))
        return wrapped

    def _train(self, wrapped: "_FittedModule", training: Training, iterations: int) -> None:
        def flat(parts: Any) -> Floats:
            return np.concatenate([part.detach().cpu().double().numpy().ravel() for part in parts])

        def load(values: Floats) -> None:
            pieces = torch.tensor(values).split([part.numel() for part in parts])
            for part, piece in zip(parts, pieces, strict=True):
                part.data.copy_(piece.view(part.shape))

        def slope(piece: Tensor, truth: Tensor) -> tuple[float, Floats]:
            entropy = functional.cross_entropy(wrapped.outputs(piece), truth, reduction="sum")
            return entropy.item(), flat(torch.autograd.grad(entropy, parts, materialize_grads=True))

        def objective(steps: Floats) -> tuple[float, Floats]:
            load(values := first + unit * steps)
            loss, gradient = self.penalty * ((values - given) ** 2).sum() / 2, values - given
            gradient *= self.penalty
            for piece, truth in zip(inputs.split(_BATCH), labels.split(_BATCH), strict=True):
                entropy, steepness = slope(piece, truth)
                loss, gradient = loss + entropy, gradient + steepness
            return loss / len(labels), unit * (gradient / len(labels))

        parts = [part for part in wrapped.module.parameters() if part.requires_grad]
        given = flat(part for part in self.model.value.parameters() if part.requires_grad)
        inputs = wrapped.inputs(training.rows)
        labels = torch.tensor(training.labels, dtype=torch.long, device=training.device)
        with torch.enable_grad():
            # Inputs are in the user's units, so each weight moves in units of its gradient's size.
            pieces = zip(inputs[:64].split(1), labels[:64].split(1), strict=True)
            squares = np.mean([slope(*piece)[1] ** 2 for piece in pieces], axis=0)
            first, unit = flat(parts), (squares + 1e-2) ** -0.5
            load(first + unit * descend(objective, 0 * first, iterations))


def _layout(encoding: Encoding) -> tuple[list[str], list[int], Floats, Floats]:
    """Each input's name and feature, and the affine map to the inputs from encoded columns."""
    names, owners, weights, offsets = [], [], [], []
    for name, f in encoding.schema.columns.items():
        feature = encoding.schema.features[f]
        own = np.eye(max(encoding.schema.rules.levels[f], 1), encoding.width, encoding.first[f])
        labels, offset = [name], 0.0
        levels = [level == name for level in feature.levels] if feature.dummies else feature.levels
        if not levels:
            own, offset = own * encoding.scale[f], encoding.centre[f]
            for flag in np.flatnonzero((encoding.gaps == f) & ~np.isnan(encoding.marks)):
                own[0, len(encoding.owner) + flag] = encoding.marks[flag] - offset  # a special code
        elif all(isinstance(level, int | float) for level in levels):
            codes = np.array(levels, dtype=float)
            binary = feature.kind == "binary"
            own, offset = (own * np.diff(codes), codes[0]) if binary else (codes[None] @ own, 0.0)
        elif feature.kind == "categorical":
            labels = [f"{feature.name}={level}" for level in feature.levels]
        names += labels
        owners += [f] * len(labels)
        offsets += [offset] * len(labels)
        weights.append(own)
    return names, owners, np.vstack(weights).T, np.array(offsets)


class _FittedModule(Differentiable):
    score = Fitted.score

    def __init__(self, training: Training, module: nn.Module, output: str | None) -> None:
        super().__init__(training)
        self.module = module
        self.dtype = next((part.dtype for part in module.parameters()), torch.float32)
        names, self.owners, weight, offset = _layout(self.encoding)
        self.weight, self.offset = self.tensor(weight), self.tensor(offset)
        given = f"{len(names)} inputs ({', '.join(names)})"
        inputs = self.inputs(training.rows[:1000])
        try:
            values = module(inputs).detach().reshape(len(inputs), -1)
        except (RuntimeError, TypeError, AttributeError, IndexError) as error:
            raise InputError(f"the module cannot take {given}: {error}", "classifier") from error
        classes = len(self.favourable)
        if values.shape[1] != classes and (values.shape[1], classes) != (1, 2):
            problem = f"the module has {values.shape[1]} outputs, and the target {classes} labels"
            raise InputError(problem, "classifier")
        self.output = output or self._kind_of(inputs)

    def _kind_of(self, inputs: Tensor) -> str:
        """Logits may happen to lie between 0 and 1, but hardly for far-fetched people too."""
        far = 100 * (inputs - inputs.roll(1, 0))
        values = self.module(torch.cat([inputs, inputs + far, inputs - far])).detach()
        return "logits" if ((values < 0) | (values > 1)).any() else "chances"

    def inputs(self, rows: Floats) -> Tensor:
        """Numbers are taken from the rows, as the way through scaled units would round them."""
        mapped = self.tensor(self.encoding.encode(rows)) @ self.weight + self.offset
        own = np.where(self.encoding.schema.numeric, rows, np.nan)[:, self.owners]
        exact = torch.as_tensor(own, dtype=self.dtype, device=self.device)
        return exact.where(~exact.isnan(), mapped.to(self.dtype))

    def outputs(self, inputs: Tensor) -> Tensor:
        """A logit for each class."""
        values: Tensor = self.module(inputs)
        values = values.flatten(1) if values.ndim > 1 else values.reshape(-1, 1)
        if self.output == "logits":
            return functional.pad(values, (int(values.shape[1] == 1), 0))
        values = torch.cat([1 - values, values], 1) if values.shape[1] == 1 else values
        return (values + 1e-12).log()

    def forward(self, encoded: Tensor) -> Tensor:
        inputs = (encoded @ self.weight + self.offset).to(self.dtype)
        return self._score_of(self.outputs(inputs)).float()

    def logits(self, rows: Floats) -> Floats:
        logits = np.empty((len(rows), len(self.favourable)))
        with torch.no_grad():
            for start in range(0, len(rows), _BATCH):
                piece = slice(start, start + _BATCH)
                logits[piece] = self.outputs(self.inputs(rows[piece])).cpu().numpy()
        return logits
