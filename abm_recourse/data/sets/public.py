"""Public data sets: where each comes from, and the rules that it has by default."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from abm_recourse.data.sets import taiwan
from abm_recourse.settings import InputError

_THESIS = (
    "https://raw.githubusercontent.com/abuszydlik/model-shifts-with-dice/"
    "e2b195f5753ca1f6cf1f113938fd4f493a4ab3f0/datasets/"
)
_TIMEOUT = 30.0  # seconds of silence from the server


@dataclass(frozen=True)
class PublicSet:
    files: tuple[str, ...]  # the names that it may have in the user's folder
    url: str | None
    sha256: str | None
    target: str
    favourable: str | int
    directions: dict[str, Any]  # and any other rules
    group: str | None = None
    header: str = ""  # for a file that has none
    dropped: tuple[str, ...] = ()
    orders: dict[str, str] = field(default_factory=dict)  # levels from low to high
    codes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    tidied: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame

    def locate(self) -> Path:
        """The file in the folder ABM_RECOURSE_DATA, or else a checked download."""
        if folder := os.environ.get("ABM_RECOURSE_DATA"):
            for name in self.files:
                if (path := Path(folder, name)).is_file():
                    return path
        remedy = f"Put {self.files[0]} in a folder, and point ABM_RECOURSE_DATA at that folder."
        if self.url is None:
            problem = "Kaggle's terms forbid passing on Give Me Some Credit, so get it from there."
            raise InputError(f"{problem} {remedy}", "name")
        import pooch  # slow to import, and seldom needed

        cache = pooch.os_cache("abm-recourse")
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT)
        try:
            digest = f"sha256:{self.sha256}"
            return Path(pooch.retrieve(self.url, digest, self.files[0], cache, None, downloader))
        except OSError as error:
            problem = f"could not download {self.url}: {error}."
        except ValueError:
            problem = f"{self.url} is no longer the published file: its SHA-256 differs."
        raise InputError(f"{problem} {remedy}", "name")

    def read(self, path: Path) -> pd.DataFrame:
        try:
            names = self.header.split() or None
            table = pd.read_csv(path, names=names, skipinitialspace=True, na_values="?")
            for name, levels in self.orders.items():
                table[name] = pd.Categorical(table[name], levels.split(), ordered=True)
            return self.tidied(table.drop(columns=list(self.dropped)))
        except (OSError, EOFError, ValueError, KeyError) as error:
            raise InputError(f"{path} is not the published file: {error}", "name") from error


_GMSC: dict[str, tuple[str, ...]] = {"immutable": ("age", "NumberOfDependents")}
_PAST_DUE = (
    "NumberOfTime30-59DaysPastDueNotWorse",
    "NumberOfTime60-89DaysPastDueNotWorse",
    "NumberOfTimes90DaysLate",
)

SETS = {
    "german": PublicSet(
        ("german_credit.csv",),
        _THESIS + "german_credit.csv",
        "a5e95ef2760bbff7373a99c3246f33828a4a50a02bad4c1900822efcf099dd51",
        "risk",
        1,
        {
            "immutable": (
                *("personal_status", "age", "foreign_worker", "people_liable_for"),
                *("credit_history", "purpose"),
            ),
            "increase_only": ("employment_since", "residence_since", "job"),
        },
        orders={
            "savings": "A65 A61 A62 A63 A64",
            "employment_since": "A71 A72 A73 A74 A75",
            "job": "A171 A172 A173 A174",
        },
    ),
    "german_binarised": PublicSet(
        ("german_credit_binarised.csv", "german_credit_processed.csv"),
        _THESIS + "german_credit_processed.csv",
        "ed50170f35c7dca695a01fcf760f08bd912ad5ffd281548fb0fc65205b1204e1",
        "risk",
        1,
        {
            "immutable": ("is_male", "age", "is_foreign_worker", "people_liable_for"),
            "increase_only": ("residence_since",),
        },
    ),
    "gmsc_balanced": PublicSet(
        ("give_me_some_credit_balanced.csv",),
        _THESIS + "give_me_some_credit_balanced.csv",
        "aed61f8028a4e2311cb04bc9e456a63bf1047bce075a6920eef4520c4aa79d3b",
        "SeriousDlqin2yrs",
        0,
        _GMSC,
    ),
    "gmsc": PublicSet(
        ("cs-training.csv", "cs-training.csv.gz"),
        None,
        None,
        "SeriousDlqin2yrs",
        0,
        _GMSC,
        dropped=("Unnamed: 0",),
        codes=dict.fromkeys(_PAST_DUE, (96, 98)),
    ),
    "taiwan": PublicSet(
        ("UCI_Credit_Card.csv",),
        "https://raw.githubusercontent.com/asai-lab/"
        "Understanding-Endogenous-Data-Drift-in-Adaptive-Models-with-Recourse-Seeking-Users/"
        "1491aed793fed9e987103d985ac539d865cd8c85/Dataset/UCI_Credit_Card.csv",
        "a0f0ab49d6326671d6cd83be5c88dcf18007025fe9a53ecd699119c871176ca1",
        taiwan.TARGET,
        0,
        taiwan.RULES,
        group="sex",
        tidied=taiwan.tidied,
    ),
    "adult": PublicSet(
        ("adult.data",),
        "https://archive.ics.uci.edu/ml/machine-learning-databases/adult/adult.data",
        "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
        "income",
        ">50K",
        {
            "immutable": ("age", "marital-status", "relationship", "race", "sex", "native-country"),
            "increase_only": ("education",),
        },
        group="sex",
        header="age workclass fnlwgt education education-num marital-status occupation "
        "relationship race sex capital-gain capital-loss hours-per-week native-country income",
        dropped=("fnlwgt", "education-num"),  # a survey weight, and a copy of education
        orders={
            "education": "Preschool 1st-4th 5th-6th 7th-8th 9th 10th 11th 12th HS-grad "
            "Some-college Assoc-voc Assoc-acdm Bachelors Masters Prof-school Doctorate"
        },
    ),
}
