"""What would make the figures mislead, and which setting to change."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from abm_recourse.classifiers.vetting import WORSE_THAN_CHANCE
from abm_recourse.metrics.scores import performance
from abm_recourse.studies.generator_pairs import Pair
from abm_recourse.studies.names import cell_name, listing
from abm_recourse.studies.stored import StoredCell
from abm_recourse.studies.words import share

_FEW_SEEDS = 5
_FEW_REJECTED = 0.02  # of the people
_MANY_UNANSWERED = 0.2  # of the requests
_FAR = 0.05  # of the control's decisions
_POOR_AUC = 0.6  # of an outcome model


class Caution(NamedTuple):
    text: str  # with no capital, as the name of a cell may go first
    size: float = 0  # of several cells, the one with the largest is told


def _accepted(cell: StoredCell) -> Iterator[np.ndarray]:
    """For each control, its first and last classifier's decisions on the step-0 rows."""
    for steps in cell.first_and_last("decisions", "control"):
        packed = [np.frombuffer(step["accepted"], np.uint8) for step in steps]
        yield np.unpackbits(packed, axis=1, count=steps[0]["people"])


def _few_rejected(cell: StoredCell) -> Caution | None:
    rejected = 1 - float(np.mean([first.mean() for first, _ in _accepted(cell)]))
    if rejected >= _FEW_REJECTED:
        return None
    policy = cell.settings["institution"]
    by_rank = [key for key in ("capacity", "accept_rate") if key in policy]
    remedy = "Raise institution.threshold, or set institution.accept_rate instead."
    if by_rank:
        remedy = f"Lower institution.{by_rank[0]}."
    who = f"only {share(rejected)} of people were" if rejected else "nobody was"
    text = f"{who} rejected at the start, so recourse has little or nothing to change. {remedy}"
    return Caution(text, -rejected)


def _nobody_acted(cell: StoredCell) -> Caution | None:
    requests = cell.requests
    if requests.anyone_acted:
        return None
    if requests.under_way and cell.rates:
        text = "nobody had changed anything by the end, though some were on their way. Raise steps."
        return Caution(text)
    if requests.answered:
        unlimited = {"budget": None, "halving_cost": None, "patience": None, "delay": 0}
        behaviour = cell.settings["behaviour"]
        limits = [f"behaviour.{key}" for key, x in unlimited.items() if behaviour.get(key) != x]
        check = f", or ease {listing(limits, 'or')}" if limits else ""
        return Caution(f"nobody acted on advice. Raise behaviour.uptake{check}.")
    if requests.made or _few_rejected(cell):
        return None  # another caution gives the cause
    key = "behaviour.request" if cell.settings["steps"] else "steps"
    return Caution(f"nobody asked for advice, so nobody acted. Raise {key}.")


def _no_advice(cell: StoredCell) -> Caution | None:
    requests = cell.requests
    unanswered = 1 - requests.share_answered
    if not unanswered > _MANY_UNANSWERED:
        return None
    ((reason, _),) = requests.refusals.most_common(1)
    rule = "institution.horizon" if cell.rates else "data.immutable"
    if cell.settings["institution"].get("disclose"):
        rule = "institution.disclose"
    text = (
        f"{share(unanswered)} of requests got no advice, mostly because {reason}. Costs and "
        f"promises leave them out. The rules may allow none: loosen one such as {rule}, or else "
        "try another generator."
    )
    return Caution(text, unanswered)


def _only_reasons(cell: StoredCell) -> Caution | None:
    requests = cell.requests
    if not requests.on_reasons:
        return None
    accepted = requests.accepted_on_reasons / requests.on_reasons
    text = (
        f"{share(accepted)} of the moves that followed reasons ended in acceptance. Reasons "
        "promise nothing and may fall short, so figures on promises leave them out."
    )
    return Caution(text, -accepted)


def _worse_than_chance(cell: StoredCell) -> Caution | None:
    auc = np.nan
    if cell.measured("auc", "control"):
        firsts = [first["auc"] for first, _ in cell.first_and_last("metrics", "control")]
        auc = np.array(firsts, dtype=float).mean()
    if np.isnan(auc):  # the panel is always stored, though training has seen most of it
        columns = ["step", "favourable", "first_probability"]
        panel = next(cell.read("panel", columns, "control")).query("step == 0")
        truth = panel["favourable"].to_numpy()
        auc = performance(truth, truth, panel["first_probability"].to_numpy())["auc"]
    if not auc < 0.5:
        return None
    text = (
        f"the first classifier is worse than chance (AUC {auc:.2f}), so its advice may point the "
        "wrong way. Check data.favourable, and that classifier gives the chance of that label."
    )
    return Caution(text, -auc)


def _poor_outcome_model(cell: StoredCell) -> Caution | None:
    if not cell.measured("truth_auc") or (auc := cell.level("truth_auc")["mean"]) >= _POOR_AUC:
        return None
    text = (
        f"the outcome model barely predicts who has a good outcome (AUC {auc:.2f}), so it cannot "
        "say what advice does to outcomes. Try another truth.chance, or more data."
    )
    return Caution(text, -auc)


def rosy_profit(cell: StoredCell) -> Caution | None:
    """Where the user did not ask for it, as no truth can be fitted to more than two classes."""
    assumed = cell.entry["label_rule"] == "assumed" and len(cell.data["classes"]) > 2
    if not assumed or not cell.settings.get("money"):
        return None
    return Caution(
        "profit assumes that everyone who follows advice then has a good outcome, which is the "
        "best case. Give the target two labels, so that true chances can be fitted."
    )


def _control_moved(cell: StoredCell) -> Caution | None:
    if cell.measured("disagreement", "control"):
        moved = float(cell.level("disagreement", "control")["mean"])
    elif cell.settings["changes"] or "capacity" in cell.settings["institution"]:
        return None  # the stored decisions would also show a moving threshold
    else:
        moved = float(np.mean([np.mean(first != last) for first, last in _accepted(cell)]))
    if moved < _FAR:
        return None
    text = (
        f"retraining alone, with no advice, changed {share(moved)} of the original decisions, so "
        "promises break for that reason too. Compare with institution.retrain_every = 0."
    )
    return Caution(text, moved)


_CHECKS = (
    _worse_than_chance,
    _poor_outcome_model,
    rosy_profit,
    _few_rejected,
    _nobody_acted,
    _no_advice,
    _only_reasons,
    _control_moved,
)


def _told(check: Callable[[StoredCell], Caution | None], cells: list[StoredCell]) -> Iterator[str]:
    """One sentence, however many cells it holds for."""
    found = {cell: caution for cell in cells if (caution := check(cell))}
    if not found:
        return
    worst = max(found, key=lambda cell: found[cell].size)
    text = found[worst].text
    if len(found) == len(cells) and len(set(found.values())) == 1:
        yield text[0].upper() + text[1:]
    else:
        others = f" (the worst of {len(found):,} such settings)"
        yield f"With {cell_name(worst.values)}{others * (len(found) > 1)}, {text}"


def _failed(cells: list[StoredCell]) -> Iterator[str]:
    total = sum(len(cell.entry["runs"]) for cell in cells)
    failed = total - sum(len(cell.runs) for cell in cells)
    if not failed:
        return
    text = f"{failed:,} of {total:,} runs failed, and the figures leave them out."
    if lost := [cell_name(cell.values) for cell in cells if not cell.runs]:
        them = "that setting" if len(lost) == 1 else "them"
        named = "; ".join(lost[:3]) + f" and {len(lost) - 3:,} more" * (len(lost) > 3)
        text += f" Every run failed with {named}: nothing is known about {them}."
    yield text


def _on_the_users_model(cells: list[StoredCell]) -> Iterator[str]:
    """What its trial found before the study, but for what `_worse_than_chance` tells."""
    notes = {cell: cell.entry.get("notes", []) for cell in cells}
    for note in dict.fromkeys(note for own in notes.values() for note in own):
        if not note.startswith(WORSE_THAN_CHANCE):
            caution = Caution(note[0].lower() + note[1:])
            yield from _told({cell: caution for cell in cells if note in notes[cell]}.get, cells)


def _unequal_success(pairs: list[Pair]) -> Iterator[str]:
    if unequal := [pair for pair in pairs if pair.success_differs]:
        yield min(unequal, key=lambda pair: pair.cell.requests.share_answered).warning


def _few_seeds(cells: list[StoredCell]) -> Iterator[str]:
    seeds = min(len(cell.runs) for cell in cells)
    if seeds < _FEW_SEEDS:
        what = "one gives no interval" if seeds == 1 else f"{seeds} give only rough intervals"
        yield f"There are too few seeds to tell: {what}. Set seeds to {_FEW_SEEDS} or more."


def cautions(cells: list[StoredCell], pairs: list[Pair]) -> list[str]:
    """The gravest first. `cells` include those in which no run finished."""
    finished = [cell for cell in cells if cell.runs]
    found = [*_failed(cells), *_on_the_users_model(cells)]
    for check in _CHECKS:
        among = finished
        if check is _nobody_acted and any(cell.requests.anyone_acted for cell in finished):
            # In a sweep, uptake 0 is the baseline and no slip.
            among = [cell for cell in finished if cell.settings["behaviour"]["uptake"] != 0]
        found += _told(check, among)
    return [*found, *_unequal_success(pairs), *_few_seeds(finished)]
