"""What the figures rest on: the weightiest in a sentence each, and every setting in a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from abm_recourse.settings import plain
from abm_recourse.simulation.config.labels import LABEL_RULES
from abm_recourse.views import names
from abm_recourse.views.level_titles import feature_title
from abm_recourse.views.names import listing
from abm_recourse.views.page import MOST_ASSUMED, Entry, PageTable, Section
from abm_recourse.views.period import Period, capital
from abm_recourse.views.words import percent

CellEntry = Mapping[str, Any]  # from `studies.manifest.about_cell`

_MOST_FEATURES = 14  # in one list
_MOST_VALUES = 5  # of one setting
_LONGEST_VALUE = 600  # letters
_WAYS = {"up": " (up only)", "down": " (down only)"}
_OF_THE_LENDER = ("threshold", "accept_rate", "capacity", "margin")
_RETRAINING = ("retrain_every", "retrain_on_drift", "retrain_on_accuracy_loss")


def _any_of(texts: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(texts))
    if len(distinct) > _MOST_VALUES:
        distinct[_MOST_VALUES - 2 : -1] = ["..."]
    return listing(distinct, "or")


def _only_causes_count(cell: CellEntry) -> bool:
    """With the target in the graph of causes, unless one share is given for every feature."""
    data, real = cell["settings"]["data"], (cell["settings"].get("truth") or {}).get("real")
    return data.get("target") in (data.get("causes") or ()) and not isinstance(real, float)


class Assumptions:
    """Of some cells. `spans` has words for the keys that a search or a draw varies instead."""

    def __init__(
        self, cells: Sequence[CellEntry], period: Period, spans: Mapping[str, str] | None = None
    ) -> None:
        self._cells, self._period, self._spans = cells, period, spans or {}

    def pairs(self) -> list[tuple[str, str]]:
        """A heading and its text, the weightiest first."""
        found = [
            *self._outcomes(),
            ("Uptake", self._uptake()),
            self._money(),
            ("Natural change", self._natural()),
            ("The declined", self._declined()),
            ("The lender", self._lender()),
            ("The lender's model", " ".join(self._model())),
            ("May change", self._changeable()),
            ("True chances", self._chances()),
        ]
        return [(heading, text) for heading, text in found if text]

    def _values(self, key: str) -> list[Any]:
        part, _, name = key.partition(".")
        tables = (cell["settings"].get(part) or {} for cell in self._cells)
        return [table[name] for table in tables if table.get(name) is not None]

    def _said(self, key: str) -> str:
        if key in self._spans:
            return self._spans[key]
        given = _any_of(names.worded(key, x, self._period) for x in self._values(key))
        parts = {
            k.removeprefix(f"{key}."): x for k, x in self._spans.items() if k.startswith(f"{key}.")
        }
        return given + "".join(f" ({text} for {whose})" for whose, text in parts.items())

    def _any(self, flag: str) -> bool:
        return any(cell.get(flag) for cell in self._cells)

    def _outcomes(self) -> Iterator[tuple[str, str]]:
        rules = dict.fromkeys(cell["label_rule"] for cell in self._cells)
        if len(rules) > 1 or "labels" in self._spans:
            varied = self._spans.get("labels") or _any_of(rules)
            yield "Outcomes", f"The label after following advice is: {varied}."
        elif "truth" not in rules:
            yield "Outcomes", LABEL_RULES[next(iter(rules))].sentence
        if "truth" in rules:
            usual = _any_of(percent(cell.get("usual_real_share", 1)) for cell in self._cells)
            by_feature = any(isinstance(x, dict) for x in self._values("truth.real"))
            share = self._said("truth.real")
            share = f"{share}, and otherwise {usual}" if share and by_feature else share or usual
            text = f"Of a change, {share} acts on the true outcome. Any rest only lifts the score."
            if any(map(_only_causes_count, self._cells)):
                text += " For a feature that is no cause of it in data.causes, the share is 0."
            yield "Real share", text

    def _uptake(self) -> str:
        uptake = self._said("behaviour.uptake")
        text = f"Of those advised, {uptake} act on it."
        if any(isinstance(x, str) for x in self._values("behaviour.uptake")):
            text = f"Your own function says who acts on advice: {uptake}."
        if (asking := self._said("behaviour.request")) not in ("", "100%"):
            text += f" Each {self._period.one}, {asking} of the rejected ask."
        if any(self._values("behaviour.reapply")):
            reapply = self._said("behaviour.reapply")
            text += f" Each {self._period.one}, {reapply} of the declined apply again unaided."
        tables = [cell["settings"]["data"] for cell in self._cells]
        if all(data.get("holdout") and not data.get("holdout_acts") for data in tables):
            text += " Held-out people never ask."
        if own := [
            x["settings"]["individual"] for x in self._cells if "individual" in x["settings"]
        ]:
            text += f" The class {_any_of(own)} may overrule this."
        return text

    def _money(self) -> tuple[str, str]:
        said, step = self._said, self._period.one
        costs = f"A piece of advice costs {said('money.advice_cost') or 0}"
        if said("money.fixed_cost") not in ("", "0"):
            costs += f", and the programme {said('money.fixed_cost')} each {step}"
        if said("loans.amount"):
            return "Loans", (
                f"Amount {said('loans.amount')}, term {said('loans.term')}, yearly rate "
                f"{said('loans.rate')}, funded at {said('loans.funding')}. {costs}."
            )
        if not said("money.gain"):
            return "Money", ""
        return "Money", (
            f"Each acceptance stakes {said('money.amount')} a {step}, and earns "
            f"{said('money.gain')} of it or loses {said('money.loss')}. {costs}."
        )

    def _natural(self) -> str:
        sources = [x for x in self._values("population.natural") if x]
        if self._values("population.respond"):
            return "People also change by your own function, with advice or without."
        if not sources:
            return "Nobody recovers unaided, which overstates the extra approvals."
        like = _any_of("their history" if x == "history" else "a panel of people" for x in sources)
        some = " In some settings they do not." * (len(sources) < len(self._cells))
        return f"People also change on their own, with advice or without, as in {like}.{some}"

    def _declined(self) -> str:
        if any(cell["data"].get("unknown_outcomes") for cell in self._cells):
            odds = self._said("truth.unknown_odds")
            return f"Those with no outcome have {odds} times the odds of default that they seem to."
        if any(cell["data"]["fixed"] and cell["settings"].get("loans") for cell in self._cells):
            return 'The data has only booked loans, so "declined" means those below the cut-off.'
        return ""

    def _lender(self) -> str:
        policy = (f"institution.{x}" for x in (*_OF_THE_LENDER, *_RETRAINING))
        keys = ["classifier.kind", *policy, "generator.kind"]
        open_keys = [key for key in keys if not self._spans.keys() & {key, key.partition(".")[0]}]
        said = {names.title(key).removeprefix("the "): self._said(key) for key in open_keys}
        told = "; ".join(f"{name} {text}" for name, text in said.items() if text)
        return told and f"{capital(told)}."

    def _model(self) -> Iterator[str]:
        if any(self._values("classifier.settings_lost")):
            yield "Its file does not hold all its training settings, so it is not retrained."
        if self._any("fits_chances"):
            yield "It is a table of points, and the chance at each total was fitted to the data."
        if self._any("saw_held_out"):
            yield (
                "It came fitted, perhaps on the held-out people, so it is not scored on them. "
                "data.holdout can name a column that says whom it has not seen."
            )

    def _chances(self) -> str:
        if all(cell["label_rule"] != "truth" for cell in self._cells):
            return "There are none, so any bad rate and money come from the held-out people."
        if not self._any("fits_truth"):
            return "They come from the data's own equation."
        own = " If it is your own, and was fitted on these very people, its bad rates are too low."
        given = own * bool(self._values("truth.chance"))
        return f"They come from an outcome model, whose fit is the metric truth_auc.{given}"

    def _changeable(self) -> str:
        """The features of the first cell that people can act on."""
        features = (x for x in self._cells[0]["data"]["features"] if x["mutable"])
        named = [feature_title(x) + _WAYS.get(x["direction"], "") for x in features]
        if more := named[_MOST_FEATURES:]:
            named[_MOST_FEATURES:] = [f"{len(more):,} more"]
        return f"{listing(named) or 'Nothing'}."


def cautions(cell: CellEntry) -> dict[str, str]:
    """What needs no run to be seen, by its cause. They start without a capital."""
    found = {}
    if keys := cell.get("placeholders"):
        made_up = listing([names.title(key) for key in keys])
        found["placeholders"] = f"the draft made up {made_up}, so no figure on money holds yet."
    # The user did not ask for this: no truth can be fitted to more than two classes.
    assumed = cell["label_rule"] == "assumed" and len(cell["data"]["classes"]) > 2
    if assumed and cell["settings"].get("money"):
        found["rosy_profit"] = (
            "profit assumes that everyone who follows advice then has a good outcome, which is the "
            "best case. Give the target two labels, so that true chances can be fitted."
        )
    return found


def of_decision(
    cell: CellEntry, levers: Sequence[str], unknowns: Mapping[str, Mapping[str, Any]]
) -> tuple[list[tuple[str, str]], list[str]]:
    """The assumptions and the cautions, for a search whose `unknowns` are ranges or choices."""
    period = Period(cell["settings"]["period"])
    spans = dict.fromkeys(levers, "as chosen")
    spans |= {key: names.choices(key, x, period) for key, x in unknowns.items()}
    made_up = [key for key in cell.get("placeholders", ()) if key not in spans]
    found = cautions({**cell, "placeholders": made_up})
    if "labels" in unknowns:
        found.pop("rosy_profit", None)
    return Assumptions([cell], period, spans).pairs(), [*map(capital, found.values())]


def sections(
    pairs: Sequence[tuple[str, str]],
    settings: Sequence[Mapping[str, Any]],
    period: Period,
    left_out: Sequence[str] = (),
) -> Iterator[Section]:
    """What the first screen has no room for. `settings` has those in force in each cell."""
    values: dict[str, list[Any]] = {}
    kinds: dict[str, str] = {}
    for each in settings:
        for part, table in each.items():
            items = table.items() if isinstance(table, dict) else [("", table)]
            for name, value in items:
                key = f"{part}.{name}" if name else part
                values.setdefault(key, []).append(value)
                kinds[key] = table.get("kind", "") if name else ""
    given: list[list[str | Entry]] = []
    usual: list[list[str | Entry]] = []
    for key, own in values.items():
        text = _any_of(names.worded(key, x, period) for x in own)[:_LONGEST_VALUE]
        if not text or f"{key}.".startswith(tuple(f"{x}." for x in ("placeholders", *left_out))):
            continue
        described, name = names.owner(key, kinds[key])
        field = described.model_fields.get(name)
        at_default = field is not None and all(x == plain(field.default) for x in own)
        rows = usual if at_default and not key.startswith("loans") else given
        rows.append([key, text, Entry("", names.meaning(key, kinds[key]))])
    rest = [f"{heading}: {text}" for heading, text in pairs[MOST_ASSUMED:]]
    table = partial(PageTable, ("Setting", "Value", "Meaning"), prose=True)
    yield Section("assumptions", "What else was assumed", [*rest, table(given)])
    yield Section("defaults", "Settings at their defaults", [table(usual)], folded=True)
