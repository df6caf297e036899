"""The coming grade on unseen simulated buildings: python -m benchmarks.grade_ahead

The default is a quick look; the shipped weights had `--train 10000`. `--cache DIR` keeps the
simulations between runs, and `--plot FILE` draws the attention weights. Needs the extra `lstm`.

Only buildings whose grade changes are scored. A rise is a day after which the grade is higher at
the horizon. The straight line goes on from each series' last value at its slope over 14 days, and
is judged by the same criteria as the indirect method.
"""

import argparse
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date
from pathlib import Path

import numpy as np
import torch
from sklearn.svm import SVC

from settlewatch.assess.assessor import Assessor
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.times import DAY_MS, HOUR_MS, to_ms
from settlewatch.engine.examples import PRETRAINING, SCORING, simulated_examples
from settlewatch.engine.grade_ahead import Paths, grade_outlooks, grades_along, paths_of
from settlewatch.engine.timeline import outlooks_of
from settlewatch.forecast.grade import fitting
from settlewatch.forecast.grade.examples import UNKNOWN, Examples, chance_of_rise, join
from settlewatch.forecast.grade.inputs import STEPS
from settlewatch.forecast.grade.model import chances, from_logits
from settlewatch.forecast.grade.required_rates import HORIZONS_DAYS
from settlewatch.forecast.grade.weights import shipped
from settlewatch.forecast.recurrent import run_network
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.population import draw_member
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World

EVERY_DAYS = 3
COSTLY_EVERY = 5  # of those days also get the indirect method, and the line at 30 days
LINE_DAYS = 14
SUDDEN = 3  # the ground moves this many times as far in the next week as in the last
SVM_ROWS = 6000
SHIPPED, LINE = "attention LSTM, shipped", "straight line"


@dataclass(frozen=True)
class Unseen:
    examples: Examples
    changes: bool
    line: np.ndarray  # (days, horizons); UNKNOWN where it was not worked out
    indirect: np.ndarray
    sudden: np.ndarray


def straight_lines(assessor: Assessor) -> Paths:
    paths: Paths = {}
    for series in assessor.daily_series():
        last_ms, last = series.time_ms[-1], series.value[-1]
        day = (np.array(series.time_ms) - last_ms) / DAY_MS
        count = max(int((day >= -LINE_DAYS).sum()), 2)
        slope = np.polyfit(day[-count:], series.value[-count:], 1)[0] if len(day) > 1 else 0.0
        paths[series.point, series.quantity] = (
            [last_ms, last_ms + 60 * DAY_MS],
            [last, last + 60 * slope],
        )
    return paths


def unseen(seed: int) -> Unseen | None:
    states: list[bytes] = []
    examples = simulated_examples(seed, EVERY_DAYS, lambda each: states.append(each.save()))
    if examples is None:
        return None
    world = draw_member(seed).world
    changes = len({*examples.grade, *examples.coming.ravel()} - {UNKNOWN}) > 1
    line, indirect = np.zeros_like(examples.coming), np.zeros_like(examples.coming)
    for index in np.flatnonzero(changes & examples.asked.any(axis=(1, 2))):
        assessor = Assessor(world.structure, UTC, states[index])
        lines = straight_lines(assessor)
        line[index, 0] = grades_along(assessor, lines, HORIZONS_DAYS[0])[HORIZONS_DAYS[0]]
        if (index + seed) % COSTLY_EVERY == 0:
            line[index, 1] = grades_along(assessor, lines)[HORIZONS_DAYS[1]]
            grades = grades_along(assessor, paths_of(outlooks_of(assessor)))
            indirect[index] = [grades.get(days, UNKNOWN) for days in HORIZONS_DAYS]
    return Unseen(examples, changes, line, indirect, sudden_days(world, examples.day))


def sudden_days(world: World, days: np.ndarray) -> np.ndarray:
    noon_ms = np.array([to_ms(date.fromordinal(day), UTC) for day in days]) + 12 * HOUR_MS
    truth_mm = [list(world.settlement_mm(noon_ms + d * DAY_MS).values()) for d in (-7, 0, 7)]
    last_mm, next_mm = abs(np.diff(truth_mm, axis=0)).max(axis=1)
    return next_mm > SUDDEN * last_mm


def cached(folder: Path | None, make: Callable[[int], object], seeds: range) -> list:
    found = []
    for seed in seeds:
        path = folder / f"{make.__name__}-{seed}.pickle" if folder else None
        if path and path.exists():
            found.append(pickle.loads(path.read_bytes()))
            continue
        found.append(make(seed))
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(found[-1]))
    return [each for each in found if each]


def network_chances(training: Examples, test: Examples, **kind: object) -> np.ndarray:
    optimiser = kind.pop("optimiser", "adam")
    network = fitting.build(training, **kind)
    fitting.pretrain(network, training, optimiser=optimiser)
    inputs = (torch.from_numpy(np.concatenate(x)).float() for x in (test.sequence, test.summary))
    with torch.no_grad():
        logits = network(*inputs)[0].numpy()
    return from_logits(logits.reshape(len(test), -1, len(HORIZONS_DAYS)), test.floor)


def svm_chances(training: Examples, test: Examples) -> np.ndarray:
    """On the summary and the last day. Its margins rank the days but are not probabilities."""

    def table(examples: Examples) -> np.ndarray:
        return np.concatenate([examples.summary, examples.sequence[:, :, -1]], axis=2, dtype=float)

    margins = []
    for horizon in range(len(HORIZONS_DAYS)):
        asked = training.asked[:, :, horizon]
        rows, labels = table(training)[asked], training.reached[:, :, horizon][asked]
        some = np.random.default_rng(0).permutation(len(rows))[:SVM_ROWS]
        svm = SVC(C=10).fit(rows[some], labels[some])
        margins.append(svm.decision_function(np.concatenate(table(test))).reshape(len(test), -1))
    return from_logits(np.stack(margins, axis=2), test.floor)


def at_false_rises_of(line: np.ndarray, chance: np.ndarray, rose: np.ndarray, half: np.ndarray):
    """Each half of the buildings gets the threshold that matches the line on the other half."""
    expected = np.zeros_like(rose)
    for own in (half, ~half):
        calm = ~own & ~rose
        ranked = np.pad(np.sort(chance[calm])[::-1], (0, 1))
        expected[own] = chance[own] > ranked[line[calm].sum()]
    return expected


def compare(records: list[Unseen], learned: dict[str, np.ndarray], horizon: int, costly: bool):
    test = join([record.examples for record in records])
    line, indirect, sudden = (
        np.concatenate([getattr(record, name) for record in records])
        for name in ("line", "indirect", "sudden")
    )
    scored = (test.coming[:, horizon] != UNKNOWN) & ((indirect if costly else line)[:, 0] > 0)
    building = np.repeat(np.arange(len(records)), [len(r.examples) for r in records])[scored]
    now, then, sudden = test.grade[scored], test.coming[scored, horizon], sudden[scored]
    grades = {"the grade stays the same": now, LINE: line[scored, horizon]}
    grades |= {"indirect": indirect[scored, horizon]} if costly else {}
    grades |= {name: 1 + (p[scored, :, horizon] > 0.5).sum(axis=1) for name, p in learned.items()}
    rose, by_line = then > now, grades[LINE] > now
    print(
        f"\n{HORIZONS_DAYS[horizon]} days ahead: {len(now)} days of {len(set(building))} "
        f"buildings, {rose.sum()} rises\n{'':26}{'right':>7}{'missed':>8}{'false':>7}"
        "   at the line's false rises: missed, false, missed / line's"
    )
    matched = {
        name: at_false_rises_of(
            by_line, chance_of_rise(test, p)[scored, horizon], rose, building % 2 == 0
        )
        for name, p in learned.items()
    }
    for name, grade in grades.items():
        text = f"{name:26}{(grade == then).mean():7.1%}{(rose & (grade <= now)).sum():8}"
        text += f"{(~rose & (grade > now)).sum():7}"
        if name in matched:
            missed = rose & ~matched[name]
            text += f"{missed.sum():36}{(~rose & matched[name]).sum():7}   "
            text += ratio(missed, rose & ~by_line, building)
        print(text)
    if not costly:
        for name, these in ("sudden", rose & sudden), ("other", rose & ~sudden):
            missed = these & ~matched[SHIPPED], these & ~by_line
            print(
                f"Of {these.sum()} {name} rises the shipped weights miss {missed[0].sum()} and "
                f"the line {missed[1].sum()}: {ratio(*missed, building)}"
            )


def ratio(ours: np.ndarray, theirs: np.ndarray, building: np.ndarray) -> str:
    """With a 90 % interval from resampling whole buildings."""
    counts = np.array([np.bincount(building, each) for each in (ours, theirs)])
    drawn = counts[
        :, np.random.default_rng(0).integers(counts.shape[1], size=(2000, len(counts.T)))
    ]
    low, high = np.quantile(drawn[0].sum(1) / np.maximum(drawn[1].sum(1), 1), [0.05, 0.95])
    return f"{ours.sum() / max(theirs.sum(), 1):.2f} ({low:.2f} to {high:.2f})"


def reliability(records: list[Unseen]) -> None:
    test = join([record.examples for record in records])
    known = (test.coming[:, 0] != UNKNOWN) & (test.grade < 4)
    chance = chance_of_rise(test, chances(shipped(), test))[:, 0]
    rose = test.coming[:, 0] > test.grade
    print("\nAll unseen buildings, 7 days ahead: the stated chance of a rise, and what happened")
    for low, high in (0, 0.05), (0.05, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1.01):
        if (these := known & (low <= chance) & (chance < high)).any():
            print(f"{chance[these].mean():7.1%}{rose[these].mean():7.1%} of {these.sum()} days")
    steady = known & np.repeat([not r.changes for r in records], [len(r.examples) for r in records])
    print(f"Where the grade never changes: {(chance[steady] > 0.5).sum()} false of {steady.sum()}")


def speed() -> None:
    structure = paper_structure()
    world, assessor = (
        World(structure, SCENARIOS["excavation"], start_ms=0),
        Assessor(structure, UTC),
    )
    for sweep in sweeps_of(structure.id, world.record(np.arange(0, 170 * DAY_MS, 4 * HOUR_MS))):
        assessor.step(sweep)
    outlooks = outlooks_of(assessor)

    def least_ms(job: Callable[[], object]) -> float:
        marks = [time.process_time()] + [(job(), time.process_time())[1] for _ in range(5)]
        return 1000 * float(np.diff(marks).min())

    both = least_ms(lambda: grade_outlooks(assessor, outlooks, None))
    points = least_ms(lambda: outlooks_of(assessor))
    print(f"\nCPU for both methods, 7 points: {both:.0f} ms, {both / points:.2f} of the forecasts'")


def draw_attention(records: list[Unseen], path: Path) -> None:
    from matplotlib.figure import Figure

    test = join([record.examples for record in records])
    test = test.where((test.grade < 4) & (test.coming[:, 0] != UNKNOWN))
    next_up = np.arange(len(test)), test.grade - 1
    _, weights = run_network(shipped(), test.sequence[next_up], test.summary[next_up])
    rose, day = test.coming[:, 0] > test.grade, np.arange(1 - STEPS, 1)
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    for label, these in ("before a rise", rose), ("before no rise", ~rose):
        axes.plot(day, weights[these].mean(axis=0), marker=".", label=label)
        axes.fill_between(day, *np.quantile(weights[these], [0.1, 0.9], axis=0), alpha=0.15)
    axes.axhline(1 / STEPS, color="grey", lw=1, ls=":", label="even attention")
    axes.set(xlabel="Day, from the latest", ylabel="Attention weight", ylim=(0, None))
    axes.set_title("Unseen simulated buildings: mean, and 10 to 90 %", loc="left")
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=int, default=60, help="buildings")
    parser.add_argument("--test", type=int, default=30, help="buildings")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    seeds = range(PRETRAINING, PRETRAINING + options.train)
    training = join(cached(options.cache, simulated_examples, seeds))
    records = cached(options.cache, unseen, range(SCORING, SCORING + options.test))
    changing = [record for record in records if record.changes]
    test = join([record.examples for record in changing])
    print(f"All data is simulated. Models not marked shipped learn from {options.train} buildings.")
    learned = {
        "SVM": svm_chances(training, test),
        "plain RNN": network_chances(training, test, cell="rnn", attention=False),
        "plain LSTM": network_chances(training, test, attention=False),
        "attention LSTM": network_chances(training, test),
        "attention LSTM, Adagrad": network_chances(training, test, optimiser="adagrad"),
        SHIPPED: chances(shipped(), test),
    }
    for horizon, costly in (0, False), (0, True), (1, True):
        compare(changing, learned, horizon, costly)
    reliability(records)
    speed()
    if options.plot:
        draw_attention(changing, options.plot)


if __name__ == "__main__":
    main()
