"""What would make the figures mislead, and which setting to change."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from abm_recourse.metrics.scores import performance
from abm_recourse.studies import grid
from abm_recourse.studies.results import Results
from abm_recourse.views import assumptions
from abm_recourse.views.generator_pairs import against_best_answering
from abm_recourse.views.names import listing, of_cell
from abm_recourse.views.period import capital
from abm_recourse.views.report.groups import FOUR_FIFTHS, ratio_text
from abm_recourse.views.words import share

_MOST_NAMED = 3
_FEW_REJECTED = 0.02  # of the people
_FAR = 0.05  # of the control's decisions
_POOR_AUC = 0.6  # of an outcome model


class Caution(NamedTuple):
    text: str  # a check gives it no capital, as the name of a cell may go first
    size: float = 0  # of several cells, the one with the largest is told
    cause: str = ""
    cells: tuple[dict[str, Any], ...] = ()  # the varied values of those that it holds for


def _accepted(cell: Results) -> Iterator[np.ndarray]:
    """For each control, its first and last classifier's decisions on the step-0 rows."""
    for _, steps in cell.stored("decisions", "control"):
        packed = [np.frombuffer(steps["accepted"][at].as_py(), np.uint8) for at in (0, -1)]
        yield np.unpackbits(packed, axis=1, count=steps["people"][0].as_py())


def _few_rejected(cell: Results) -> Caution | None:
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


def _nobody_acted(cell: Results) -> Caution | None:
    requests = cell.requests
    if requests.anyone_acted:
        return None
    slow = any(x["mutable"] and x.get("max_change_per_step") for x in cell.data["features"])
    if requests.under_way and slow:
        text = "nobody had changed anything by the end, though some were on their way. Raise steps."
        return Caution(text)
    if requests.answered:
        unlimited = {"budget": None, "halving_cost": None, "patience": None, "delay": 0}
        behaviour = cell.settings["behaviour"]
        limits = [f"behaviour.{key}" for key, x in unlimited.items() if behaviour.get(key) != x]
        check = f", or ease {listing(limits, 'or')}" if limits else ""
        return Caution(f"nobody acted on advice. Raise behaviour.uptake{check}.")
    if requests.made or _few_rejected(cell):
        return None  # another caution gives the cause, or the share who can be helped does
    key = "behaviour.request" if cell.settings["steps"] else "steps"
    return Caution(f"nobody asked for advice, so nobody acted. Raise {key}.")


def _only_reasons(cell: Results) -> Caution | None:
    requests = cell.requests
    if not requests.on_reasons:
        return None
    accepted = requests.accepted_on_reasons / requests.on_reasons
    text = (
        f"{share(accepted)} of the moves that followed reasons ended in acceptance. Reasons "
        "promise nothing and may fall short, so figures on promises leave them out."
    )
    return Caution(text, -accepted)


def _worse_than_chance(cell: Results) -> Caution | None:
    if "worse_than_chance" in cell.entry.get("doubts", ()):
        return None  # the trial of the user's model has said so
    auc = np.nan
    if cell.measured("auc", "control"):
        auc = cell.by_seed("auc", "control", step=0).mean(skipna=False)
    if np.isnan(auc):  # the panel is always stored, though training has seen most of it
        columns = ["step", "favourable", "first_probability"]
        _, stored = next(cell.stored("panel", "control"))
        panel = stored.select(columns).to_pandas().query("step == 0")
        truth = panel["favourable"].to_numpy()
        auc = performance(truth, truth, panel["first_probability"].to_numpy())["auc"]
    if not auc < 0.5:
        return None
    text = (
        f"the first classifier is worse than chance (AUC {auc:.2f}), so its advice may point the "
        "wrong way. Check data.favourable, and that classifier gives the chance of that label."
    )
    return Caution(text, -auc)


def _poor_outcome_model(cell: Results) -> Caution | None:
    if not cell.measured("truth_auc") or (auc := cell.level("truth_auc")["mean"]) >= _POOR_AUC:
        return None
    text = (
        f"the outcome model barely predicts who has a good outcome (AUC {auc:.2f}), so it cannot "
        "say what advice does to outcomes. Try another truth.chance, or more data."
    )
    return Caution(text, -auc)


def _of_settings(cause: str, cell: Results) -> Caution | None:
    text = assumptions.cautions(cell.entry).get(cause)
    return Caution(text) if text else None


def _low_ratio(cell: Results) -> Caution | None:
    measured = [x for x in cell.data["groups"] if cell.measured(f"accept_ratio.{x}")]
    ratios = {x: float(cell.level(f"accept_ratio.{x}")["mean"]) for x in measured}
    if not (low := sorted((x for x in ratios if ratios[x] < FOUR_FIFTHS), key=ratios.__getitem__)):
        return None
    named = []
    for group in low[:_MOST_NAMED]:
        text = ratio_text(ratios[group])
        if cell.measured(metric := f"accept_ratio.{group}", "control"):
            text += f", against {ratio_text(cell.level(metric, 'control')['mean'])} without advice"
        named.append(f'"{group}" ({text})')
    named += [f"{len(low) - _MOST_NAMED:,} more"] * (len(low) > _MOST_NAMED)
    text = (
        f'acceptance is below {FOUR_FIFTHS} of that of "{cell.data["groups"][0]}" for '
        f"{listing(named)}. This is no legal test, and a small group can fall below by chance."
    )
    return Caution(text, -ratios[low[0]])


def _control_moved(cell: Results) -> Caution | None:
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
        "promises break for that reason too."
    )
    return Caution(text, moved)


_CHECKS: dict[str, Callable[[Results], Caution | None]] = {
    "placeholders": partial(_of_settings, "placeholders"),
    "worse_than_chance": _worse_than_chance,
    "poor_outcome_model": _poor_outcome_model,
    "rosy_profit": partial(_of_settings, "rosy_profit"),
    "few_rejected": _few_rejected,
    "nobody_acted": _nobody_acted,
    "only_reasons": _only_reasons,
    "low_ratio": _low_ratio,
    "control_moved": _control_moved,
}


def _told(
    cause: str, check: Callable[[Results], Caution | None], cells: list[Results]
) -> Iterator[Caution]:
    """One sentence, however many cells it holds for."""
    found = {cell: caution for cell in cells if (caution := check(cell))}
    if not found:
        return
    worst = max(found, key=lambda cell: found[cell].size)
    text = found[worst].text
    if len(found) < len(cells) or len({x.text for x in found.values()}) > 1:
        others = f" (the worst of {len(found):,} such settings)"
        text = f"With {of_cell(worst)}{others * (len(found) > 1)}, {text}"
    yield Caution(capital(text), found[worst].size, cause, tuple(cell.values for cell in found))


def _failed(cells: list[Results]) -> Iterator[Caution]:
    total = len(cells) * len(cells[0].manifest["seeds"])
    failed = total - sum(len(cell.runs) for cell in cells)
    if not failed:
        return
    text = f"{failed:,} of {total:,} runs failed, and the figures leave them out."
    if lost := [of_cell(cell) for cell in cells if not cell.runs]:
        them = "that setting" if len(lost) == 1 else "them"
        named = "; ".join(lost[:3]) + f" and {len(lost) - 3:,} more" * (len(lost) > 3)
        text += f" Every run failed with {named}: nothing is known about {them}."
    for first in cells[0].manifest["failures"][:1]:
        where = grid.name(first["values"])
        text += f" The first: {where}{', ' * bool(where)}seed {first['seed']}: {first['cause']}"
    yield Caution(text, failed, "failed", tuple(cell.values for cell in cells if not cell.runs))


def _on_the_users_model(cells: list[Results]) -> Iterator[Caution]:
    """What its trial found before the study."""
    notes = {cell: cell.entry.get("notes", []) for cell in cells}
    for note in dict.fromkeys(note for own in notes.values() for note in own):
        caution = Caution(note[0].lower() + note[1:])
        yield from _told("note", {x: caution for x in cells if note in notes[x]}.get, cells)


def _unequal_success(cells: list[Results]) -> Iterator[Caution]:
    if unequal := [pair for pair in against_best_answering(cells) if pair.success_differs]:
        worst = min(unequal, key=lambda pair: pair.cell.requests.share_answered)
        yield Caution(worst.warnings[0], 1 - worst.cell.requests.share_answered, "unequal_success")


def of(results: Results) -> list[Caution]:
    """The gravest first."""
    cells = results.paired.by_cell
    finished = [cell for cell in cells if cell.runs]
    found = [*_failed(cells), *_on_the_users_model(cells)]
    for cause, check in _CHECKS.items():
        among = finished
        if check is _nobody_acted and any(cell.requests.anyone_acted for cell in finished):
            # In a sweep, uptake 0 is the baseline and no slip.
            among = [cell for cell in finished if cell.settings["behaviour"]["uptake"] != 0]
        found += _told(cause, check, among)
    return [*found, *_unequal_success(finished)]
