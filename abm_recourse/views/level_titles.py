"""What readers are shown for a feature, and for a level that a named set stores as a code."""

from collections.abc import Mapping
from typing import Any

from abm_recourse.data.features.schema import Feature

# H. Hofmann, Statlog German Credit, UCI, CC BY 4.0.
_GERMAN = {
    # account_status
    "A11": "overdrawn",
    "A12": "under 200 DM",
    "A13": "200 DM or more",
    "A14": "no account",
    # credit_history
    "A30": "no credit, or all repaid",
    "A31": "all repaid at this bank",
    "A32": "paid on time so far",
    "A33": "late in the past",
    "A34": "critical, or credit elsewhere",
    # purpose
    "A40": "new car",
    "A41": "used car",
    "A42": "furniture",
    "A43": "radio or television",
    "A44": "appliances",
    "A45": "repairs",
    "A46": "education",
    "A48": "retraining",
    "A49": "business",
    "A410": "other",
    # savings
    "A61": "under 100 DM",
    "A62": "100 to 499 DM",
    "A63": "500 to 999 DM",
    "A64": "1,000 DM or more",
    "A65": "none known",
    # employment_since
    "A71": "unemployed",
    "A72": "under 1 year",
    "A73": "1 to 3 years",
    "A74": "4 to 6 years",
    "A75": "7 years or more",
    # personal_status
    "A91": "man, divorced or separated",
    "A92": "woman, ever married",
    "A93": "man, single",
    "A94": "man, married or widowed",
    # other_debtors
    "A101": "none",
    "A102": "co-applicant",
    "A103": "guarantor",
    # property
    "A121": "real estate",
    "A122": "savings plan or life insurance",
    "A123": "car or other",
    "A124": "none known",
    # installment_plans
    "A141": "at a bank",
    "A142": "at shops",
    "A143": "none",
    # housing
    "A151": "rents",
    "A152": "owns",
    "A153": "lives for free",
    # job
    "A171": "none, or unskilled non-resident",
    "A172": "unskilled",
    "A173": "skilled",
    "A174": "manager or self-employed",
    # telephone
    "A191": "none",
    "A192": "in own name",
    # foreign_worker
    "A201": "yes",
    "A202": "no",
}


def feature_title(feature: Feature | Mapping[str, Any]) -> str:
    """Of a schema's feature, or of a manifest's: its entry in `data.titles`, or else its name."""
    about = feature if isinstance(feature, Mapping) else vars(feature)
    return str(about.get("title") or about["name"])


def titles_of_levels(feature: Feature | Mapping[str, Any], source: str | None) -> dict[str, str]:
    """By each level as text: its entry in `data.titles`, or else the named set's word for it."""
    about = feature if isinstance(feature, Mapping) else vars(feature)
    known = _GERMAN if source == "german" else {}
    titles = (known.get(x, x) for x in map(str, about.get("level_titles") or about["levels"]))
    return dict(zip(map(str, about["levels"]), titles, strict=True))


def known_codes(feature: Feature) -> dict[str, str]:
    """Entries of `data.titles` for a user's own copy of German Credit."""
    known = all(level in _GERMAN for level in feature.levels)
    return {f"{feature.name}.{x}": _GERMAN[str(x)] for x in feature.levels if known}
