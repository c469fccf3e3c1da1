"""What every view shares: colours, plain words for the metrics, and literal text."""

# ruff: noqa: E501  (the table of metrics has one to a line)
from collections.abc import Mapping
from typing import NamedTuple

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
INK, GREY, FAINT = "#1F2933", "#7B8794", "#E4E7EB"

PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, INK, YELLOW)
STATES = {"accepted": BLUE, "rejected": ORANGE, "moving": GREEN, "broken": INK}
WORLDS = {"recourse": BLUE, "control": GREY}
OUTCOMES = {"kept": BLUE, "model_changed": VERMILION, "bar_raised": ORANGE, "fell_short": GREY}


class Words(NamedTuple):
    title: str
    meaning: str


# fmt: off
_METRICS = {
    "domain_mmd": ("Shift in the people", "How far the people with a favourable label are from those who had it at the start (MMD; 0 is no shift)."),
    "domain_mmd2": ("Shift in the people, unbiased", "The squared shift, from two separate halves of the people. It may be below 0."),
    "domain_p": ("p-value of the shift in the people", "How often chance alone gives a shift this large. It does not say what caused it."),
    "population_mmd": ("Shift in the whole population", "How far all the people, whatever their label, are from the start (MMD; 0 is no shift)."),
    "clusters": ("Clusters", "How many distinct groups the people form."),
    "disagreement": ("Decisions changed since the start", "The share of the original applicants whom the current model decides differently from the first."),
    "twin_disagreement": ("Decisions changed by recourse", "The share of the original applicants decided differently by the models trained with and without recourse."),
    "twin_mmd": ("Scores changed by recourse", "How far apart the scores of the models trained with and without recourse are (MMD)."),
    "model_mmd": ("Shift in the model's scores", "How far the current model's scores of the original applicants are from the first model's (MMD)."),
    "model_p": ("p-value of the shift in scores", "How often chance alone gives a shift this large. It does not say what caused it."),
    "grid_mmd": ("Shift in the model everywhere", "The shift in scores over all possible applicants, likely or not (MMD)."),
    "decisiveness": ("Decisiveness", "How far the model's probabilities are from a coin toss: 0 to 0.25."),
    "accuracy": ("Accuracy", "The share of held-out people whom the model decides rightly."),
    "f1": ("F1 score", "The balance of precision and recall on held-out people: 0 to 1."),
    "auc": ("AUC", "How well the model ranks held-out people: 0.5 is chance, 1 is perfect."),
    "calibration_error": ("Calibration error", "The mean gap between predicted and observed rates on held-out people."),
    "psi": ("Population stability index", "How far the scores at this step's decisions are from those at the start."),
    "people": ("People", "How many people are present."),
    "accept_rate": ("Acceptance rate", "The share of people accepted at this step."),
    "requested": ("Requests for advice", "How many people asked for advice at this step."),
    "advised": ("People advised", "How many requests were answered with advice at this step."),
    "applied": ("People who took the advice", "How many people began to act on advice at this step."),
    "copied": ("People who copied a peer", "How many people began to act on someone else's advice at this step."),
    "honoured": ("Guarantees honoured", "How many people were accepted under a guarantee at this step."),
    "retrained": ("Retrained", "1 if the model was retrained at this step."),
    "share_acted": ("Share who have acted", "Of the people ever rejected, the share who have acted on advice."),
    "reliability": ("Promises kept", "Of the people who did all that was asked, the share then accepted."),
    "success": ("Accepted after acting", "Of the people who finished a move, the share then accepted."),
    "share_kept": ("Moves that were rewarded", "The share of finished moves where the promise was kept."),
    "share_fell_short": ("Moves that fell short", "The share of finished moves that did not reach what was asked."),
    "share_model_changed": ("Promises broken by retraining", "The share of finished moves rejected because the model had changed."),
    "share_bar_raised": ("Promises broken by a higher bar", "The share of finished moves rejected only because the bar had risen."),
    "effort_wasted": ("Effort wasted", "The share of people's effort that did not end in acceptance."),
    "time_to_acceptance": ("Time to acceptance", "Mean steps from first rejection to acceptance, counting those still waiting."),
    "never_accepted": ("Never accepted", "Of the people ever rejected, the estimated share not accepted by now."),
    "true_gain": ("Real improvement", "How much acting raised a person's true chance of a good outcome, on average."),
    "score_gain": ("Apparent improvement", "How much acting raised a person's predicted chance, on average."),
    "default_rate": ("Default rate", "The expected share of accepted people whose outcome is bad."),
    "success_rate": ("Requests answered", "The share of requests for which advice was found."),
    "cost": ("Cost of advice", "The mean size of the change asked for, in scaled units; a changed category counts 1."),
    "features_changed": ("Features changed", "How many features a piece of advice changes, on average."),
    "redundancy": ("Needless changes", "How many of the changes in a piece of advice could each be left out, on average."),
    "chebyshev": ("Largest single change", "The largest change to any one feature, in scaled units, on average."),
    "taxicab": ("Taxicab distance", "The sum of the changes asked for, in scaled units, on average."),
    "euclidean": ("Euclidean distance", "The straight-line size of the change asked for, in scaled units, on average."),
    "probability": ("Confidence of advice", "The mean predicted probability of a good outcome for someone who follows the advice."),
    "invalidation_rate": ("Invalidation rate", "The chance that advice fails when it is carried out imprecisely."),
    "thesis_mmd": ("Thesis MMD", "The thesis' shift in the people. It is not 0 when nobody moves."),
    "thesis_mmd_p": ("p-value of the thesis MMD", "The thesis' permutation test of its shift in the people."),
    "thesis_pp_mmd_p": ("p-value of the thesis PP MMD", "The thesis' permutation test of its shift in scores."),
    "thesis_pp_mmd_unmoved": ("Thesis PP MMD, on step-0 rows", "The thesis' shift in scores, with everyone where they began."),
    "thesis_clusters": ("Thesis clusters", "How many distinct groups the people form, as the thesis counts them."),
    "thesis_pp_mmd": ("Thesis PP MMD", "The thesis' shift in scores. It counts people's moves as a change of model."),
    "thesis_disagreement": ("Thesis disagreement", "The share of current rows that the first and the current model decide differently."),
    "thesis_decisiveness": ("Thesis decisiveness", "The thesis' distance of probabilities from 0.5, on favourable test rows."),
    "thesis_euclidean": ("Thesis Euclidean distance", "The root of the mean squared size of the changes asked for."),
}
_SHARES = {
    "disagreement", "twin_disagreement", "thesis_disagreement", "accuracy", "accept_rate",
    "share_acted", "reliability", "success", "share_kept", "share_fell_short", "share_model_changed",
    "share_bar_raised", "effort_wasted", "never_accepted", "default_rate", "success_rate",
    "invalidation_rate", "true_gain", "score_gain",
}
# fmt: on
_SETTINGS = {
    "behaviour.uptake": "uptake: the share willing to act",
    "behaviour.request": "request: the chance of asking",
    "institution.retrain_every": "steps between retrainings",
}


def describe(metric: str) -> Words:
    """A title and a plain meaning. A user's own metric keeps its name, and has no meaning."""
    if metric in _METRICS:
        return Words(*_METRICS[metric])
    stem, _, which = metric.partition(".")
    if (name := stem.removesuffix("_gap")) != stem and name in _METRICS and which:
        title, meaning = _METRICS[name]
        return Words(f"{title}: gap for {which}", f"{meaning} This group less the first group.")
    if (name := stem.removesuffix("_unfavourable")) != stem:
        which = "unfavourable"
    if name in _METRICS and which:
        title, meaning = _METRICS[name]
        return Words(f"{title} ({which})", meaning.replace("a favourable label", "this label"))
    return Words(metric, "")


def is_share(metric: str) -> bool:
    """Whether it reads best as a percentage."""
    return metric.partition("_gap.")[0] in _SHARES


def _phrase(key: str) -> tuple[str, str]:
    """The words that go before and after a value of this dotted key."""
    part, _, rest = key.partition(".")
    setting, _, whose = rest.partition(".")
    if part == "changes" and whose:
        change = "change" if setting == "0" else f"change {int(setting) + 1}"
        if whose == "step":
            return f"{change} at step", ""
        before, after = _phrase(whose)
        return (
            before,
            f"{after} after the {change}" if setting == "0" else f"{after} after {change}",
        )
    if rest in ("", "kind", "name", "path"):
        return part, ""
    if part in ("generator", "classifier"):
        return f"{part} {rest}", ""
    if setting == "types" and "." in whose:
        kind, _, inner = whose.partition(".")
        before, after = _phrase(f"{part}.{inner}")
        return before, f"{after} of type {kind}"
    return setting, f" for {whose}" if whose else ""


def setting_name(key: str) -> str:
    """A varied key, for an axis."""
    return _SETTINGS.get(key) or "".join(_phrase(key))


def cell_name(cell: Mapping[str, object]) -> str:
    """A short name for some varied values, such as `uptake 0.5 for A, generator dice`."""
    phrases = [_phrase(key) for key in cell]
    if len(set(phrases)) < len(phrases):
        phrases = [(key, "") for key in cell]
    named = zip(phrases, cell.values(), strict=True)
    return ", ".join(f"{before} {label(value)}{after}" for (before, after), value in named)


def label(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def literal(text: object) -> str:
    """Text that matplotlib shows as it is: never as mathematics, never left out of a legend."""
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def unescaped(text: str) -> str:
    """What `literal` was given."""
    return text.removeprefix("\N{ZERO WIDTH SPACE}").replace(r"\$", "$")


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]
