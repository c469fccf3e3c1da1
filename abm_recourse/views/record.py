"""How any page ends: the runs that failed, and how to repeat it all."""

from collections.abc import Iterable, Mapping
from typing import Any

from abm_recourse.studies.toml_file import beside_data
from abm_recourse.views.names import told
from abm_recourse.views.page import Block, Code, PageTable, Section, SmallPrint
from abm_recourse.views.period import Period


def portable(toml: str | None) -> str | None:
    """With data files by their names alone."""
    return beside_data({"toml": toml, "cells": []})["toml"] if toml else toml


def failures(manifest: Mapping[str, Any]) -> Section:
    causes = {(told(x["values"], Period()), x["seed"]): x["cause"] for x in manifest["failures"]}
    rows = [(name or "the scenario", str(seed), cause) for (name, seed), cause in causes.items()]
    text = "If failing goes with the outcome, the other runs are biased. A rerun tries these again."
    table = PageTable(("Setting", "Seed", "Cause"), rows, prose=True, rest="failures.csv")
    return Section("failures", "Runs that failed", [text, table] if rows else [])


def again(manifest: Mapping[str, Any], command: str, data: Iterable[Mapping[str, Any]]) -> Section:
    """`command` is the one that reads the manifest's TOML, and `data` describes each table."""
    toml = portable(manifest["toml"])
    how = f"Save this beside any data file that it names, and give it to: abm-recourse {command}"
    hashes = dict.fromkeys(f"Data: {x['source']}, SHA-256 {x['hash']}. " for x in data)
    software = ", ".join(f"{name} {version[:16]}" for name, version in manifest["versions"].items())
    blocks: list[Block | None] = (
        [how, Code(toml)] if toml else ["It holds Python objects, so it takes its own script."]
    )
    record = SmallPrint(f"{''.join([*hashes][:12])}Software: {software}.")
    return Section("settings", "How to run it again", [*blocks, record])
