"""What following advice does to a person's label: the assumption that matters most."""

from typing import Literal, NamedTuple

LabelRule = Literal["assumed", "unchanged", "truth"]


class LabelWording(NamedTuple):
    title: str
    sentence: str


LABEL_RULES: dict[LabelRule, LabelWording] = {
    "truth": LabelWording(
        "True outcome",
        "Each person's true chance decides whether they really improve by acting, so gaming and "
        "improvement can be told apart.",
    ),
    "assumed": LabelWording(
        "Assumed good after following advice",
        "Whoever follows the advice really does become a good case. That is generous: it leaves "
        "no room for gaming the model.",
    ),
    "unchanged": LabelWording(
        "Never changes",
        "Following the advice changes nobody's real outcome: it is pure gaming. That is harsh: it "
        "leaves no room for real improvement.",
    ),
}
