"""`device = "cuda"` on a stand-in GPU, which computes on the CPU but keeps a real one's rules:
its tensors mix with the CPU's only in `copy_`, and do not turn into numpy arrays."""

import pandas as pd
import pytest
import torch
from paper import metrics, run
from torch.overrides import TorchFunctionMode

import abm_recourse as ar

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [x for item in value for x in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


class StandInGpu(TorchFunctionMode):
    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        tensors = tensors_in([args, *kwargs.values()])
        on_gpu = any(hasattr(x, "on_gpu") for x in tensors)
        if on_gpu and function == torch.Tensor.device.__get__:
            return torch.device("cuda")
        if name == "cpu":
            return args[0].clone()
        if name == "to" and str(args[-1]) == "cuda":
            args, kwargs = args[:-1], kwargs | {"device": "cuda"}
        sent = str(kwargs.get("device")) == "cuda"
        if on_gpu:
            assert name not in ("numpy", "__array__"), "a GPU tensor became an array"
            strays = [x for x in tensors if x.dim() and not hasattr(x, "on_gpu")]
            indexing = name in ("__getitem__", "__setitem__") and hasattr(args[0], "on_gpu")
            strays = [x for x in strays if not indexing or x.is_floating_point()]
            assert name == "copy_" or not strays, f"{name} mixes devices"
            self.operations += 1
        if sent:
            kwargs["device"] = "cpu"
        result = function(*args, **kwargs)
        if sent and not on_gpu and tensors:
            result = result.clone()
        for x in tensors_in(result) if on_gpu or sent else ():
            x.on_gpu = True
        return result


BUILT_IN = {
    kind: part
    for kind, part in ar.generators.Generator.kinds().items()
    if part.__module__.startswith("abm_recourse.") and kind != "trees"  # trees use no device
}
PAIRS = [
    *((kind, "logistic" if kind == "exact" else "ensemble") for kind in BUILT_IN),
    ("wachter", "thesis_network"),
]


@pytest.mark.parametrize(("kind", "classifier"), PAIRS)
def test_a_run_on_the_device_gives_the_same_numbers(kind, classifier, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("abm_recourse.generators.autoencoder._STEPS", 3)
    descends = getattr(BUILT_IN[kind](), "optimiser", "path") != "path"
    config = ar.Scenario(
        data=ar.data.load(
            "lending",
            size=60,
            immutable=["group"],
            rises_with={"age": "years_employed"},
            causes={"savings": ["income", "housing"], "repaid": ["savings", "debt"]},
        ),
        classifier={"kind": classifier} | ({"iterations": 10} if classifier == "ensemble" else {}),
        generator={"kind": kind} | ({"iterations": 3} if descends else {}),
        metrics={"permutations": 20} if kind == "wachter" else ["cost", "auc"],
        behaviour={"request": 0.5},
        steps=2 if kind == "collective" else 1,
    )
    with StandInGpu() as gpu:
        on_device = metrics(run(config.updated({"device": "cuda"})))
    assert gpu.operations > 0
    pd.testing.assert_frame_equal(on_device, metrics(run(config)))


def test_the_stand_in_refuses_what_a_gpu_would():
    with StandInGpu():
        there = torch.ones(2, device="cuda") * 2
        assert there.cpu().numpy().tolist() == [2, 2]
        for mistake in (there.numpy, lambda: there + torch.ones(2)):
            with pytest.raises(AssertionError):
                mistake()
