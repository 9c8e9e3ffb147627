"""The paper's schemes: as torch trains them, and as a camera and a server run them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from support import TINY, identities, poster

from airglance import Camera, Index
from airglance.core.errors import FormatError, MessageError, SettingsError
from airglance.core.work import silent
from airglance.features.pooling import unit
from airglance.schemes.learned.analog import JsccCode
from airglance.schemes.learned.digital import DigitalCode
from airglance.schemes.learned.model import Model
from airglance.schemes.learned.settings import AutoencoderSettings
from airglance.study.learning import train
from airglance.study.plan import Study
from airglance.study.report import compare
from airglance.training import digital, jscc
from airglance.training.channels import unit_power
from airglance.training.examples import Frozen, Identities, levelled
from airglance.training.pairs import register_pair

EXAMPLES = Path(__file__).parents[2] / "examples"
WITHOUT_TORCH = """
import shlex, sys
sys.modules["torch"] = None
from airglance.cli.main import app
for line in sys.argv[1:]:
    app(shlex.split(line), standalone_mode=False)
"""


def learner(options):
    vectors = unit(np.random.default_rng(0).normal(size=(40, 48))).astype(np.float32)
    labels = Identities([str(n // 4) for n in range(40)])
    return jscc.Jscc(AutoencoderSettings.parse(options), Frozen(vectors), labels, silent), vectors


@pytest.mark.parametrize(
    ("options", "layers"),
    {
        "design=a": (3, 3),
        "design=b": (3, 2),
        "design=c": (3, 4),
        "design=d": (2, 3),
        "design=e,activation=prelu": (4, 3),
        "design=d,symbols=40": (2, 3),
    }.items(),
)
def test_the_exported_code_gives_torchs_symbols_and_cosines(options, layers):
    model, vectors = learner(options if "symbols" in options else f"{options},symbols=8")
    features = levelled(torch.tensor(vectors))
    model._across(features)  # It moves the batch norms off their first values.
    with torch.no_grad():
        symbols = unit_power(model._encoder.eval()(features))
        decoded = unit(model._decoder.eval()(symbols).numpy())
    arrays = model.arrays()
    code = JsccCode(arrays)
    assert code.write(vectors).view(np.float32) == pytest.approx(symbols.numpy(), abs=1e-4)
    read = unit(code.read(code.write(vectors)))
    assert read @ read.T == pytest.approx(decoded @ decoded.T, abs=1e-4)
    assert read @ code.beside(vectors).T == pytest.approx(decoded @ vectors.T, abs=1e-4)
    counts = (sum(name.startswith(side) for name in arrays) // 3 for side in ("enc", "dec"))
    assert tuple(counts) == layers


def test_the_strategies_and_the_papers_schedules():
    steps = {"t3": ["T3"], "t13": ["T3"], "t13l1": ["T3"], "t12": ["T2"], "t123": ["T2", "T3"]}
    for strategy, names in steps.items():
        assert [stage.name for stage in learner(f"strategy={strategy}")[0].stages()] == names
    rates = [
        [stage.plan.rate * stage.plan.pace(n / stage.plan.epochs) for n in range(stage.plan.epochs)]
        for stage in learner("preset=paper")[0].stages()
    ]
    assert rates[0] == pytest.approx([0.1] * 150 + [0.01] * 50)
    assert rates[1] == pytest.approx([0.001] * 30 + [0.0001] * 10)
    losses = []
    for strategy in ("t13", "t13l1"):
        torch.manual_seed(0)
        losses.append(learner(f"strategy={strategy}")[0].stages()[0].loss(torch.arange(40), 1))
    assert losses[1] > losses[0] + 0.5


def test_the_entropy_model_starts_as_the_papers_nine_gaussians():
    values, scales = np.arange(-200.0, 201), np.arange(1, 10) ** 2
    steps = np.diff(stats.norm.cdf(np.append(values, 201)[:, None] - 0.5, scale=scales), axis=0)
    chances = digital.Mixture()(torch.tensor(values, dtype=torch.float32)).detach().numpy()
    assert chances == pytest.approx(steps.mean(axis=1), rel=1e-3)


@pytest.fixture(scope="module")
def queries(people):
    return unit(np.load(people)["query"]).astype(np.float32)


def test_digital_is_within_two_bytes_of_its_entropy_and_lambda_lowers_it(people, queries, tmp_path):
    sizes = []
    for weight in (0.001, 0.1):
        train(f"digital:rate_weight={weight},dimensions=24", people, tmp_path / f"{weight}")
        code = DigitalCode(Model.read(tmp_path / f"{weight}").code)
        messages = [code.write(query, 1000) for query in queries]
        for query, message in zip(queries, messages, strict=True):
            read, rounded = code.read(message), np.round(code.project(query, 1000))
            assert (read == rounded).all() if rounded.any() else read.any()
            assert 0 <= len(message) - code.facts(message)["entropy_bits"] / 8 <= 2
        sizes.append(np.mean([len(message) for message in messages]))
        with pytest.raises(MessageError, match="cut"):
            code.read(max(messages, key=len)[:-2])
    assert sizes[1] < 0.8 * sizes[0]


def test_the_ladder_keeps_to_any_budget_and_gains_from_a_larger_one(people, queries, tmp_path):
    plan = Study(dataset=people, schemes="digital:epochs=40", bytes="4,40", false_matches=False)
    short, long = compare(plan, tmp_path).rows
    assert short["top1"] + 0.1 < long["top1"]
    [model] = (tmp_path / "models").iterdir()
    code = DigitalCode(Model.read(model).code)
    for budget in (1, 2, 3, 5, 9, 17, 33, 999):
        for query in queries[::20]:
            assert len(message := code.write(query, budget)) <= budget
            assert not message or code.read(message) @ code.project(query, budget) > 0


def test_a_study_trains_for_each_link_and_keeps_its_models(people, tmp_path):
    own = "epochs=30,learning_rate=0.01"
    schemes = [f"jscc-ae:{own}", f"jscc-ae:{own},scorer=glance", f"jscc-fc:{own},snr_db=5"]
    links = ["awgn:symbols=12", "fading:symbols=12"]
    plan = Study(dataset=people, schemes=schemes, links=links, snr_db="-10,15", false_matches=False)
    rows = compare(plan, tmp_path).rows
    trained = [Model.read(path).options for path in (tmp_path / "models").iterdir()]
    assert len(trained) == 4 + 2
    assert sum("symbols=12,channel=fading,snr_db=-10" in options for options in trained) == 1
    for low, high in zip(rows[::4], rows[1::4], strict=True):
        assert low["top1"] + 0.2 < high["top1"]
    assert rows[7]["top1"] > rows[3]["top1"]
    assert (tmp_path / "figures" / "loss-epochs.pdf").exists()
    with pytest.raises(SettingsError, match="needs the link"):
        compare(Study(dataset=people, schemes="jscc-ae", links="lorawan"), tmp_path / "x")
    with pytest.raises(SettingsError, match="sends 99 symbols"):
        compare(Study(dataset=people, schemes="jscc-ae:symbols=99", links="awgn"), tmp_path / "x")


def test_trained_schemes_run_through_every_command_without_torch(photos, tmp_path):
    lines, query = [], photos / "p2" / "1.png"
    for name, options in (("jscc-ae", "symbols=16"), ("jscc-fc", "symbols=16"), ("digital", "")):
        train(f"{name}:{options},epochs=80", photos, tmp_path / name, backbone=TINY["backbone"])
        lines += [
            f"index {photos} -o {name}.index --scheme {name}:model={name} --json",
            f"kit {name}.index -o {name}.kit --json",
            f"encode {name}.kit {query} --json",
            f"search {name}.index {query} --link awgn:snr_db=25,symbols=200 --json",
        ]
    lines.append(f"compare {photos} --scheme jscc-ae:model=jscc-ae --no-false-matches --json")
    out = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, *lines], cwd=tmp_path)
    *said, row = map(json.loads, out.splitlines())
    assert [answer["matches"][0]["label"] for answer in said[3::4]] == ["p2"] * 3
    assert [sent.get("symbols") for sent in said[2::4]] == [16, 16, None]
    assert (row["symbols"], row["top1"]) == (16, 1)

    (tmp_path / "jscc-ae").unlink()
    index = Index.open(tmp_path / "jscc-ae.index")
    index.add(poster(9), "new")
    camera = Camera(index.kit())
    assert index.search(camera.encode_symbols(poster(9))).matches[0].label == "new"
    assert not len(camera.encode_symbols(poster(9), 15))
    assert str(tmp_path) not in index.info().kits[0].scheme
    for message, cause in ((camera.encode_symbols(poster(9))[:9], "not 16"), (b"ab", "not bytes")):
        with pytest.raises(MessageError, match=cause):
            index.search(message)
    for backbone, cause in (
        (tmp_path / "digital", "no backbone"),
        (photos / "p2/0.png", "its own"),
    ):
        with pytest.raises(ValueError, match=cause):
            index.refit(f"digital:model={tmp_path / 'digital'}", backbone=backbone)
    first = index.refit(f"digital:model={tmp_path / 'digital'}")
    assert index.refit(f"digital:model={tmp_path / 'digital'}") != first


def test_a_wrong_model_is_named(people, photos, tmp_path):
    train("jscc-fc:epochs=1", people, tmp_path / "m")
    (tmp_path / "cut").write_bytes((tmp_path / "m").read_bytes()[:-9])
    for spec, error, cause in (
        ("jscc-fc", SettingsError, "trained first"),
        (f"jscc-ae:model={tmp_path}/m", SettingsError, "is of jscc-fc"),
        (f"jscc-fc:model={tmp_path}/m,symbols=9", SettingsError, "symbols=64, and not 9"),
        (f"jscc-fc:model={tmp_path}/cut", FormatError, "cut or damaged"),
        (f"jscc-fc:model={tmp_path}/m", FormatError, "length 48, and these have 32"),
    ):
        with pytest.raises(error, match=cause):
            Index.build(photos, tmp_path / "i", spec, backbone=TINY["backbone"])
    other = identities(tmp_path / "other.npz", width=20)
    with pytest.raises(FormatError, match="length 48, and these have 20"):
        compare(Study(dataset=other, schemes=f"jscc-fc:model={tmp_path}/m"), tmp_path / "out")


def test_a_researchers_pair_joins_a_study(people, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("features.npz").write_bytes(people.read_bytes())
    plan = Study(dataset=people, schemes="mine", modules=EXAMPLES / "own_pair.py", links="awgn")
    low, high = compare(plan.changed(snr_db="-15,15"), tmp_path / "a").rows
    assert low["top1"] + 0.2 < high["top1"]

    pooled = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten())
    register_pair("pictures", pooled, torch.nn.Identity(), symbols=24, picture_px=(32, 16))
    [row] = compare(Study(dataset=photos, schemes="pictures"), tmp_path / "b").rows
    assert (row["symbols"], row["top1"]) == (24, 1)

    register_pair("long", torch.nn.Linear(48, 9), torch.nn.Identity(), symbols=4)
    register_pair("narrow", torch.nn.Linear(7, 8), torch.nn.Identity(), symbols=4)
    for name, cause in (("long", "gave 9 values"), ("narrow", r"fails on \(1, 48\)")):
        with pytest.raises(MessageError, match=cause):
            compare(Study(dataset=people, schemes=name), tmp_path / name)
