"""What a study found, in plain words: the one source of `Results.findings` and the report's top.

`leads.py` has the figures, `breakdowns.py` those by group and by feature, `cautions.py` what would
mislead, and `assumptions.py` what they rest on. `text.py` sets them out for a terminal.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from abm_recourse.studies.results import Results
from abm_recourse.views.findings.assumptions import assumptions, is_assumption
from abm_recourse.views.findings.breakdowns import (
    Breakdown,
    flagged_groups,
    funnel,
    gaming,
    money_by_group,
)
from abm_recourse.views.findings.cautions import Caution, cautions
from abm_recourse.views.findings.generator_pairs import GeneratorPair, against_best_answering
from abm_recourse.views.findings.leads import Lead, leads, omits_sampling_error
from abm_recourse.views.names import listing, setting_name
from abm_recourse.views.period import Period


@dataclass(frozen=True)
class StudyFindings:
    opening: str
    cautions: list[Caution]
    leads: list[Lead]
    funnel: Breakdown | None
    money: Breakdown | None  # by group
    flagged: list[str]  # groups that are accepted much less often
    gaming: Breakdown | None
    generators: list[GeneratorPair]
    certainty: list[str]
    assumptions: list[tuple[str, str]]  # a heading and its text
    notes: list[str]  # on the data


def find(results: Results) -> StudyFindings | None:
    """None if no run finished."""
    cells = results.paired.by_cell
    finished = [cell for cell in cells if cell.runs]
    if not finished:
        return None
    pairs = against_best_answering(finished)
    return StudyFindings(
        opening=_opening(finished),
        cautions=cautions(cells, pairs),
        leads=leads(finished),
        funnel=funnel(finished),
        money=money_by_group(finished),
        flagged=list(flagged_groups(finished)),
        gaming=gaming(finished),
        generators=pairs,
        certainty=list(_certainty(finished)),
        assumptions=assumptions(finished),
        notes=list(dict.fromkeys(note for cell in finished for note in cell.data["notes"])),
    )


def _opening(cells: list[Results]) -> str:
    steps = {step for cell in cells for step in cell.last_steps}
    period = Period.of(cells)
    when = f"after {period.span(min(steps))}" if len(steps) == 1 else "at the end of each run"
    text = f"The effect of recourse {when}, against the same people given no advice."
    if len(cells) == 1:
        return text
    text += f" Each figure is a range over {len(cells):,} settings"
    varied = [key for key in cells[0].values if len({cell.values[key] for cell in cells}) > 1]
    if unknowns := [setting_name(key) for key in varied if is_assumption(key)]:
        return f"{text}; the lender cannot choose {listing(unknowns, 'or')}."
    return f"{text}."


def _certainty(cells: list[Results]) -> Iterator[str]:
    fewest = min(len(cell.runs) for cell in cells)
    most = max(len(cell.runs) for cell in cells)
    if most > 1:
        runs = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
        yield (
            f"These are means of {runs} runs with different luck (seeds). An effect is clear if "
            "its 95% interval leaves out 0. A measure that can only rise is never called clear."
        )
    if len(cells) > 2:
        yield "A range's ends are the extremes, so among like settings it is a little too wide."
    ends = [(cell.last_steps[0], cell.settings["steps"]) for cell in cells]
    if early := [f"{end} of {steps}" for end, steps in sorted(ends) if end < steps]:
        step = Period.of(cells).one
        yield (
            f"Runs stopped early, from {step} {early[0]}, because nobody was left to advise. "
            "Each counts at its own last step."
        )
    if any(cell.resamples for cell in cells):
        yield "The intervals allow for the data being a sample, by repeating runs on resamples."
    elif most > 1 and any(omits_sampling_error(cell) for cell in cells):
        yield (
            "Every seed uses the same data, so the intervals leave out the sampling error of the "
            "file itself."
        )
    yield "Intervals cover luck, not wrong assumptions. This is a simulation, not a forecast."
