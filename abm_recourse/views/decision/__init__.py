"""A decision's page: which policy to adopt. Every figure on its first screen is from fresh runs."""

from collections.abc import Iterator
from functools import partial

from abm_recourse.decisions.choice import Choice
from abm_recourse.decisions.verdict import breaks, no_advice_wins
from abm_recourse.views import names, words
from abm_recourse.views.decision import evidence
from abm_recourse.views.decision.wording import POLICIES, DecisionWording
from abm_recourse.views.names import listing
from abm_recourse.views.page import Entry, KeyFigure, PageTable, Section
from abm_recourse.views.page.render import Page
from abm_recourse.views.period import capital
from abm_recourse.views.pilot.learned import carry_on
from abm_recourse.views.verdict import VerdictWords
from abm_recourse.views.words import NONE


def page(choice: Choice) -> Page:
    said = DecisionWording(choice.manifest)
    objective = said.metric(said.objective)._replace(title=said.title)
    judged = VerdictWords(choice.verdict, objective, said.period)
    return Page(
        _subject(said),
        _headline(choice, said, judged),
        {
            "Why": _why(choice, said, judged),
            "What to do": _action(choice, said),
            "What would change it": judged.what_would_change_it(),
        },
        cautions=list(_cautions(choice, said)),
        figures=list(_figures(choice, said)),
        aside=_policies(choice, said),
        assumed=[(heading, text) for heading, text in choice.manifest["scenario"]["assumptions"]],
        evidence=partial(evidence.sections, said, judged),
    )


def _subject(said: DecisionWording) -> str:
    question, scenario = said.question, said.manifest["scenario"]
    varied = "steps" in {*question["levers"], *question["unknowns"]}
    when = "at the end" if varied else f"after {said.period.span(scenario['steps'])}"
    how = "on average" if question["by"] == "mean" else "in the worst tenth of runs"
    data = f"{scenario['data']['source']} ({scenario['data']['people']:,} people)"
    aim = f"{question['direction']} {said.title} {when}, {how}"
    return f"A search for the policy to {aim}, simulated on {data}"


def _headline(choice: Choice, said: DecisionWording, judged: VerdictWords) -> str:
    verdict, advised = choice.verdict, said.row("chosen")
    if not advised or advised["missing"]:
        return "No policy could be scored on every run"
    if verdict.kind == "only_advice" and not said.row("no_advice"):
        return f"Adopt the policy below. Without advice, {said.title} has no value"
    if not verdict.gain or verdict.kind in ("no_policy", "only_no_advice", "only_advice"):
        return capital(judged.headline())
    none = no_advice_wins(said.manifest)
    if said.manifest.get("pilot"):
        until = _until(choice)
        step = carry_on(until, said.period) if until else "Stop" if none else "Launch"
        unsure = not (until or verdict.gain.sign or verdict.kind == "does_nothing")
        return f"{step}{', on balance' * unsure}. {capital(judged.headline())}"
    if verdict.gain.sign or verdict.kind == "does_nothing":
        return f"Give {'no ' * none}advice. {capital(judged.headline('it'))}"
    return f"Giving {'no ' * none}advice is the better bet. {capital(judged.headline())}"


def _until(choice: Choice) -> int | str | None:
    """To which a pilot should go on. It need not, if what it leaves open changes nothing."""
    pilot = choice.manifest.get("pilot")
    return pilot["until"] if pilot and choice.verdict.kind in ("depends", "too_few_runs") else None


def _why(choice: Choice, said: DecisionWording, judged: VerdictWords) -> str:
    broken = [
        f"{capital(POLICIES[policy])} breaks the limit on {listing(limits)}."
        for policy in ("chosen", "no_advice")
        if (limits := said.broken(policy))
    ]
    return " ".join(broken) or judged.why(POLICIES["no_advice"])


def _action(choice: Choice, said: DecisionWording) -> str:
    verdict = choice.verdict
    if not choice.meets_limits:
        return "Adopt none of these. Ease a limit, widen the levers, or raise draws and runs."
    text = "Give advice, with the settings in the table."
    if no_advice_wins(said.manifest):
        levers = verdict.rival and f", with {names.told(verdict.rival, said.period)}"
        text = f"Give no advice{levers or ''}."
    for_now = f"If you must choose now: {text[0].lower()}{text[1:]}"
    if _until(choice):
        return f"Read the pilot's log again then. {for_now}"
    if verdict.kind == "depends" and not said.manifest.get("pilot"):
        unknown = names.title(str(verdict.unknown))
        return f"{text} Think again once you know {unknown}, which a pilot can measure."
    if verdict.kind != "too_few_runs":
        return text
    if verdict.gain and verdict.gain.sign:
        return f"{text} More runs would say where advice pays."
    return f"Do not sign this yet: it needs more draws, or more data. {for_now}"


def _cautions(choice: Choice, said: DecisionWording) -> Iterator[str]:
    manifest = said.manifest
    if failures := manifest["failures"]:
        yield (
            f"{words.count(len(failures), 'run')} failed. A policy with one cannot win the "
            f"search, and a figure that needs one is left out. First: {failures[0]['cause']}"
        )
    elif not manifest["chosen"]:
        refusals = [x["refused"] for x in manifest["policies"] if x["advice"]]
        missing = f"Every policy had a run without a value of {said.objective}."
        yield f"Every policy was refused: {refusals[0]}" if all(refusals) else missing
    if choice.best_with_advice and said.broken("chosen"):
        yield "The best policy with advice met the limits in the search, but not on fresh runs."
    yield from manifest["scenario"]["notes"]


def _figures(choice: Choice, said: DecisionWording) -> Iterator[KeyFigure]:
    def line(found: words.Estimate, subject: str, beside: str = "") -> KeyFigure:
        return KeyFigure(
            found.text, subject, found.interval and f"95% interval {found.interval}", beside
        )

    winner = "no_advice" if no_advice_wins(said.manifest) else "chosen"
    for policy in sorted(("chosen", "no_advice", "as_given"), key=lambda x: x != winner):
        mean, worst = (said.row(policy, said.objective, by) for by in ("mean", "worst"))
        if mean and worst and not mean["missing"]:
            beside = f"{said.own(worst).text} in the worst tenth of runs"
            if limits := said.broken(policy):
                beside += f"; it breaks the limit on {listing(limits)}"
            yield line(said.own(mean), f"mean {said.title} under {POLICIES[policy]}", beside)
    if (gap := said.row("no_advice")) and choice.verdict.gain:
        worst_case = ", in the worst tenth" * (said.question["by"] == "worst")
        subject = f"is what advice adds{worst_case}, on the same draws"
        yield line(said.difference(gap), subject, said.losses())
    for metric in said.question["limits"]:
        row = said.row("chosen", metric)
        if row and (row["value"] is not None or breaks(said.manifest, row)):
            what = said.lower(said.metric(metric)) + " with advice" * (not said.is_effect(metric))
            subject = f"{what}, which must be {said.limit(metric)}"
            yield line(said.own(row), subject, said.standing(row))
    if most := said.weightiest():
        subject = f"of the variance of {said.varying} comes with {names.title(most['unknown'])}"
        ends = f"95% interval {most['total_low']:.0%} to {most['total_high']:.0%}"
        yield KeyFigure(
            f"{most['total']:.0%}", subject, ends, "it is the unknown most worth measuring"
        )


def _policies(choice: Choice, said: DecisionWording) -> Section | None:
    """The one to adopt comes first."""
    if not said.row("chosen"):
        return None
    verdict, given = choice.verdict, said.question["as_given"]
    policies = {"With advice": verdict.policy}
    if said.row("no_advice"):
        none = {"No advice": verdict.rival}
        policies = none | policies if no_advice_wins(said.manifest) else policies | none
    heads, columns = [*policies, "As given"], [*policies.values(), given]
    if choice.meets_limits:
        heads[0] = f"Adopt: {heads[0].lower()}"
    rows: list[list[str | Entry]] = []
    for key in given:
        texts = (names.worded(key, x[key], said.period) if key in x else NONE for x in columns)
        first = Entry(next(texts), strong=choice.meets_limits)
        rows.append([capital(names.title(key)), first, *texts])
    table = PageTable(["Lever", *heads], rows, prose=True)
    return Section("policy", "The best policies found", [table])
