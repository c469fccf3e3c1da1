"""Reading a model from the file in which its own library saved it. No file can run code."""

import hashlib
import importlib
import io
import json
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile, is_zipfile

from scipy.special import expit

from abm_recourse.classifiers.libraries.points_table import read_points
from abm_recourse.classifiers.unreadable import first_line
from abm_recourse.data.reading.files import SUFFIXES
from abm_recourse.settings import InputError

_EXPORT = (
    'Save XGBoost with model.save_model("model.json"), LightGBM with '
    'model.booster_.save_model("model.txt"), CatBoost with model.save_model("model.cbm"), '
    'scikit-learn with skops.io.dump(model, "model.skops"), or a scorecard with '
    'scorecard.table("detailed").to_csv("points.csv")'
)
_PICKLES = {".pkl", ".pickle", ".joblib", ".sav", ".dill", ".pt", ".pth"}
# Parts of ordinary scikit-learn models that skops does not list. They hold data, and call nothing.
_KNOWN_TYPES = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.tree._tree.Tree",
]


class Saved(NamedTuple):
    model: Any
    settings_lost: bool  # whether the file leaves out something that a retraining would need
    digest: str


def read_model(path: Path) -> Saved:
    """A file is known by its content, except that a table is known by its ending."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"there is no file {path}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        return Saved(*_read(path, content), hashlib.sha256(content).hexdigest())
    except InputError as error:
        raise InputError(f"{path.name} {error.problem}") from None
    except Exception as error:  # each library has its own
        raise InputError(f"cannot read {path.name}: {first_line(error):.300}") from error


def _read(path: Path, content: bytes) -> tuple[Any, bool]:
    text = content.removeprefix(b"\xef\xbb\xbf").lstrip()  # an editor may have saved it again
    if content.startswith(b"CBM1"):
        return _catboost(path, "cbm")
    if text.startswith((b"tree\n", b"tree\r\n")):
        return _lightgbm(text.decode().replace("\r\n", "\n"))
    if text.startswith(b"{") and b'"features_info"' in text:
        return _catboost(path, "json")
    if text.startswith(b"{") and b"learner" in text:
        return _xgboost(text), True
    if is_zipfile(io.BytesIO(content)) and "schema.json" in ZipFile(io.BytesIO(content)).namelist():
        return _skops(content), False
    if content.startswith(b"\x80") or _PICKLES.intersection(map(str.lower, path.suffixes)):
        raise InputError(f"is a pickle, which can run any code and so is never opened. {_EXPORT}")
    if path.suffix.lower() in (*SUFFIXES, ".txt"):
        return read_points(path), True
    raise InputError(f"is in no format that can be read. {_EXPORT}")


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise InputError(f"is a model of {package}. To read it: pip install {package}") from None


def _xgboost(content: bytes) -> Any:
    """As the class that saved it: only `XGBClassifier` predicts with its best round."""
    xgboost = _library("xgboost")
    booster = xgboost.Booster(model_file=bytearray(content))
    if json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type") != "classifier":
        return booster
    model = xgboost.XGBClassifier()
    model.load_model(bytearray(content))
    return model


def _lightgbm(text: str) -> tuple[Any, bool]:
    if "end of trees" not in text:  # LightGBM would end the process
        raise InputError("is cut short")
    booster = _library("lightgbm").Booster(model_str=text)
    other_files = any(key.startswith("forced") for key in booster.params)
    return booster, other_files or not _is_unweighted(booster)


def _is_unweighted(booster: Any) -> bool:
    """Whether a LightGBM booster shows that it had no `class_weight`, which its file leaves out.

    Its first tree starts everyone at the mean chance p, where a record weighs p(1 - p). Balanced
    weights look like none, but for a p of a half.
    """
    if booster.params.get("objective") != "binary":
        return False
    root = booster.dump_model(num_iteration=1)["tree_info"][0]["tree_structure"]
    chance = expit(root.get("internal_value", 0))
    if abs(chance - 0.5) < 0.01:
        return False
    weight = root["internal_weight"] / root["internal_count"] / (chance * (1 - chance))
    return bool(abs(weight - 1) < 0.02)


def _catboost(path: Path, form: str) -> tuple[Any, bool]:
    model = _library("catboost").CatBoost().load_model(str(path), format=form)
    return model, "flat_params" not in dict(model.get_metadata()).get("params", "")


def _skops(content: bytes) -> Any:
    skops = _library("skops.io")
    if unknown := sorted({*skops.get_untrusted_types(data=content)} - {*_KNOWN_TYPES}):
        raise InputError(
            f"holds {', '.join(unknown)}, which could run code and so is not opened. Save a "
            "booster in its own format, or give the model from Python"
        )
    return skops.loads(content, trusted=_KNOWN_TYPES)
