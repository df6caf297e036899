import io
from contextlib import closing
from datetime import UTC

import numpy as np
import pytest

from settlewatch.assess.assessor import Assessor
from settlewatch.config.load import load_site
from settlewatch.engine.examples import examples_of
from settlewatch.forecast.grade import weights
from settlewatch.forecast.grade.examples import UNKNOWN, Score
from settlewatch.forecast.grade.verdict import Comparison, objection
from settlewatch.store.open import open_store
from settlewatch.workers.training.site_weights import site_weights, weights_path
from tests.forecast.grade.buildings import sweeps, wall
from tests.support.commands import settlewatch, settlewatch_json

SITE = """
[site]
id = "lane"

[[structure]]
id = "house"
works = true

[[structure.point]]
id = "P0"
kind = "settlement"
"""


@pytest.fixture
def site(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "site.toml").write_text(SITE)
    return load_site(tmp_path)


def fill(site, days, settlement_mm):
    with closing(open_store(site)) as store:
        store.write(list(sweeps(site.structures[0], days, settlement_mm)))


def put(site, data):
    weights_path(site).parent.mkdir(parents=True)
    weights_path(site).write_bytes(data)


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def steady(days):
    structure = wall()  # passes 10 mm on day 34
    return examples_of(Assessor(structure, UTC), sweeps(structure, days, lambda d: 0.3 * d, 0))


def test_labels_are_the_later_grades_and_inputs_never_see_them():
    long, short = steady(50), steady(30)
    day = long.day - long.day[0] + 7
    assert (long.grade == np.where(day >= 34, 2, 1)).all()
    assert (long.coming[:, 0] == np.select([day > 43, day >= 27], [UNKNOWN, 2], 1)).all()
    assert (long.summary[: len(short)] == short.summary).all()
    assert (long.sequence[: len(short)] == short.sequence).all()


def test_a_split_by_time_leaves_out_outcomes_from_after_the_cut():
    examples = steady(50)
    early = examples.before(examples.day[0] + 33)
    assert (early.coming != UNKNOWN).sum(axis=0).tolist() == [33 - 7, 33 - 30]


@pytest.mark.parametrize(
    ("on_site", "simulated", "reason"),
    [
        (Score(0.05, 10, 2, 0), Score(0.102, 100, 33, 9), None),
        (Score(0.0999, 10, 2, 0), Score(0.1, 100, 30, 9), "no better"),
        (Score(float("nan"), 10, 2, 0), Score(0.1, 100, 30, 9), "no better"),
        (Score(0.05, 10, 3, 0), Score(0.1, 100, 30, 9), "site's own rises"),
        (Score(0.05, 10, 2, 0), Score(0.1, 100, 40, 0), "simulated rises"),
        (Score(0.05, 10, 2, 0), Score(0.12, 100, 30, 9), "worse on simulated"),
    ],
)
def test_new_weights_must_gain_on_the_site_and_forget_nothing(on_site, simulated, reason):
    found = objection(
        Comparison(Score(0.1, 10, 2, 1), on_site), Comparison(Score(0.1, 100, 30, 9), simulated)
    )
    assert reason in found if reason else found is None


@pytest.mark.parametrize(
    "data",
    [b"", b"text", npz(format=1), npz(format=2), npz(format=1, a=np.array([{}], object))],
    ids=["empty", "text", "no-arrays", "newer", "pickle"],
)
def test_unusable_weights_give_way_to_the_shipped_ones(site, data, caplog):
    put(site, data)
    assert site_weights(site) is None
    assert "grade.npz" in caplog.text


def test_too_little_history_is_no_error(site, tmp_path):
    assert "Too little history" in settlewatch("train", tmp_path).stdout
    assert not site.data_dir.exists()
    fill(site, 30, lambda day: 0.0)
    assert settlewatch_json("train", tmp_path)["outcome"] == "too-little-history"


def test_newer_weights_are_refused_and_left_alone(site, tmp_path):
    put(site, data := npz(format=weights.FORMAT + 1))
    assert "newer Settlewatch" in settlewatch("train", tmp_path, status=2).stderr
    assert weights_path(site).read_bytes() == data


def test_poor_weights_are_replaced_and_equal_ones_are_not(site, tmp_path):
    fill(site, 110, lambda day: 0.0)
    put(site, poor := weights.encode(weights.shipped() | {"head.2.bias": np.full(2, 9.0)}))
    first = settlewatch_json("train", tmp_path, "--simulated", 40)
    assert first["outcome"] == "replaced", first
    assert first["site"]["after"]["false_rises"] == 0 < first["site"]["before"]["false_rises"]
    new = site_weights(site)
    assert new not in (None, poor)
    second = settlewatch("train", tmp_path, "--simulated", 40).stdout
    assert second.startswith("Kept") and "no better" in second and "simulated" in second
    assert site_weights(site) == new
    assert list(weights_path(site).parent.iterdir()) == [weights_path(site)]


def test_pretraining_writes_weights_that_load(site, tmp_path):
    path = tmp_path / "trial.npz"
    done = settlewatch(
        "train", "--pretrain", "--simulated", 2, "--optimiser", "adagrad", "--output", path
    )
    assert "2 simulated buildings" in done.stdout
    assert weights.decode(path.read_bytes()).keys() == weights.shipped().keys()


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [((), "--pretrain"), (("--pretrain", "--simulated", 2), "--output")],
)
def test_wrong_arguments_name_the_remedy(arguments, remedy):
    assert remedy in settlewatch("train", *arguments, status=2).stderr
