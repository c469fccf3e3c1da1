"""A study's page. `leads.py` has its first screen's figures, and `evidence.py` what follows."""

from functools import partial

from abm_recourse.studies.results import Results
from abm_recourse.views import names, record
from abm_recourse.views.assumptions import Assumptions
from abm_recourse.views.names import listing
from abm_recourse.views.page.render import Page
from abm_recourse.views.period import capital
from abm_recourse.views.report import cautions, evidence
from abm_recourse.views.report.leads import Leads
from abm_recourse.views.report.outline import Outline
from abm_recourse.views.verdict import VerdictWords
from abm_recourse.views.words import about, count

_MOST_SOURCES = 4


def page(results: Results) -> Page:
    """From stored results alone."""
    warnings = [caution.text for caution in cautions.of(results)]
    tables = [cell["data"] for cell in results.manifest["cells"]]
    ending = [record.failures(results.manifest), record.again(results.manifest, "run", tables)]
    if not (outline := Outline.of(results)):
        headline = "No run of this study finished"
        return Page("Nothing is known", headline, {}, warnings, evidence=lambda: ending)
    leads = Leads(outline)
    assumed = Assumptions([cell.entry for cell in outline.finished], outline.period).pairs()
    judged = _on_money if results.verdict.metric else _on_shift
    return Page(
        _subject(outline),
        *judged(outline, leads),
        cautions=warnings,
        figures=leads.figures(),
        aside=leads.funnel(),
        assumed=assumed,
        evidence=lambda: [*evidence.sections(outline, assumed), *ending],
    )


def _subject(outline: Outline) -> str:
    cells, first = outline.finished, outline.judged[0]
    sources = list(dict.fromkeys(cell.data["source"] for cell in cells))
    sources[_MOST_SOURCES:] = ["others"] if sources[_MOST_SOURCES:] else []
    sizes = sorted({cell.data["people"] for cell in cells})
    people = " to ".join(f"{size:,}" for size in dict.fromkeys((sizes[0], sizes[-1])))
    people += " past applicants, and new ones like them" if outline.lends else " people"
    text = f"Advice to the declined, simulated on {listing(sources)} ({people}) {outline.when}"
    if len(outline.judged) > 1:
        text += f". Ranges are over {count(len(outline.judged), 'setting')}"
    if notes := first.data["notes"]:
        text += f". The report has {count(len(notes), 'note')} on the data"
    return text


def _words(outline: Outline) -> VerdictWords:
    return VerdictWords(outline.verdict, about("profit")._replace(title="profit"), outline.period)


def _on_money(outline: Outline, leads: Leads) -> tuple[str, dict[str, str]]:
    verdict, words = outline.verdict, _words(outline)
    told = partial(names.told, period=outline.period)
    headline, policy = words.headline(), ""
    if len(outline.judged) < len(outline.finished) and verdict.kind != "does_nothing":
        headline = f"with the best policy tried, {headline}"
        policy = f" The best policy has {told(verdict.policy)}."
    other = {key: x for key, x in verdict.rival.items() if x != verdict.policy[key]}
    rival = f"the best policy without advice ({told(other)})" if other else "giving none"
    unknown = names.title(verdict.unknown or "")
    actions = {
        "pays": "Give advice, if the assumptions below hold.",
        "loses": "Do not give advice in this form. A decision can search for a better policy.",
        "depends": f"Do not commit to advice until you know {unknown}. A pilot can measure it.",
        "does_nothing": "Give no advice, unless more people would act on it than do here.",
        "too_few_runs": "Run more seeds. A verdict takes five or more, and more certainty than a "
        "95% interval." + " Seeds cannot make up for a small file." * bool(outline.focus.resamples),
    }
    return capital(headline), {
        "Why": words.why(rival),
        "What to do": actions[verdict.kind] + policy,
        "What would change it": words.what_would_change_it(),
    }


def _on_shift(outline: Outline, leads: Leads) -> tuple[str, dict[str, str]]:
    kind, shifts = outline.verdict.kind, leads.shifts()
    shifted = [what for what, clear in shifts.items() if clear]
    if leads.moved and leads.moved[0].effect.clear:
        shifted.insert(0, "people's features")
    headline = f"Advice shifts {listing(shifted)}" if shifted else "No clear shift was found"
    settings = len(outline.judged)
    where = [f"{what} in {clear} of {settings}" for what, clear in shifts.items()]
    shown = f"Settings with a clear shift: {listing(where)}." if settings > 1 else ""
    action = "To learn whether it pays, add [loans] or [money], and record profit."
    if kind == "too_few_runs":
        headline, shown, action = "Too few runs to say what shifts", "", "Run five seeds or more."
    if kept := leads.span("reliability", "recourse"):
        headline += f", and {kept} of promises are kept"
    return "Advice does nothing here" if kind == "does_nothing" else headline, {
        "Where": shown,
        "What to do": action,
        "What would change it": _words(outline).what_would_change_it(),
    }
