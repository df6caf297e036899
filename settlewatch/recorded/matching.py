"""Which series of a file feeds which channel of a site, in the channel's unit."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from settlewatch.config.site import Site
from settlewatch.config.structure import Point, Structure
from settlewatch.domain.errors import InputError
from settlewatch.domain.record import Record, Series
from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.instruments import CHANNELS
from settlewatch.instruments.settlement import SettlementPoint
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.units import convert, converts, split_unit
from settlewatch.recorded.cells.words import counted, listed, plain, quoted
from settlewatch.recorded.contents import NamedSeries, Recorded, in_time_order
from settlewatch.recorded.options import ReadOptions
from settlewatch.recorded.picking import series_named
from settlewatch.recorded.series import read_series


@dataclass(frozen=True)
class Feed:
    structure: str
    point: str
    channel: str
    source: NamedSeries

    @property
    def target(self) -> tuple[str, str, str]:
        return self.structure, self.point, self.channel


def read_records(
    site: Site,
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    structure: str | None = None,
    progress: Callable[[Path], None] = lambda path: None,
) -> tuple[dict[str, Record], list[str]]:
    """The readings by structure, and notes for the user. Where files overlap, the later wins.

    `structure` keeps to one structure, for sites whose structures share the names of points.
    """
    structures = chosen_structures(site, structure)
    parts: dict[tuple[str, str, str], list[Series]] = defaultdict(list)
    notes: list[str] = []
    for path in paths:
        progress(path)
        recorded = read_series(path, options, site.zone)
        feeds = match(structures, recorded, site.structures)
        if not feeds:
            raise _nothing_matches(structures, recorded)
        for feed in feeds:
            parts[feed.target].append(_converted(feed, recorded))
        notes += [
            f"{path}: {note}" for note in recorded.notes + _notes(structures, recorded, feeds)
        ]
    records: dict[str, Record] = {}
    overruled = 0
    for (structure_id, point, channel), pieces in parts.items():
        series, count = _merged(pieces)
        records.setdefault(structure_id, {})[point, channel] = series
        overruled += count
    if overruled:
        notes.append(
            f"The files disagree on {counted(overruled, 'reading')}; the later file's is kept."
        )
    absent = [
        name
        for s in structures
        for p in s.points
        for channel, name in p.columns.items()
        if s.id in records and (s.id, p.id, channel) not in parts
    ]
    if absent:
        notes.append(f"No file has readings under {listed(absent)}, which the site file names.")
    return records, notes


def chosen_structures(site: Site, structure: str | None) -> list[Structure]:
    structures = [s for s in site.structures if structure in (None, s.id)]
    if not structures:
        ids = listed([s.id for s in site.structures])
        raise InputError(
            f"There is no structure {quoted(structure)}. Give --structure one of {ids}."
        )
    return structures


def match(
    structures: Sequence[Structure], recorded: Recorded, others: Sequence[Structure] = ()
) -> list[Feed]:
    """Pair the file's series with the channels of the structures' points.

    Rows that name one of the `others` are not for these structures, however alike the ids.
    """
    known = {plain(s.id): s.id for s in structures} | {s.id: s.id for s in structures}
    feeds = [
        Feed(structure, s.address[1], s.address[2], s)
        for s in recorded.series
        if s.address and (structure := known.get(s.address[0]) or known.get(plain(s.address[0])))
    ]
    foreign = {s.id for s in others} - {s.id for s in structures}
    feeds = [f for f in feeds if foreign.isdisjoint(f.source.labels[:1])]
    series = [s for s in recorded.series if not s.address and foreign.isdisjoint(s.labels)]
    if not series:
        return feeds
    stem = plain(Path(recorded.place).stem)
    points = [(s, p) for s in structures for p in s.points]
    named = _resolve_conflicts(list(_by_columns(points, series)), structures, stem, recorded)
    fed = {f.target for f in named}
    used = {id(f.source) for f in named}
    # A point fed by a long table's label also takes that label's temperature.
    aliases = [
        (f.structure, f.point, f.source.name) for f in named if f.source.name in f.source.labels
    ]
    unused = [s for s in series if id(s) not in used]
    by_id = [f for f in _by_id(points, aliases, unused, stem) if f.target not in fed]
    return feeds + named + _resolve_conflicts(by_id, structures, stem, recorded)


def _by_columns(points: list[tuple[Structure, Point]], series: list[NamedSeries]) -> Iterator[Feed]:
    found: dict[str, list[NamedSeries]] = {}
    ids = {plain(point.id) for _, point in points}
    for structure, point in points:
        for channel, name in point.columns.items():
            if name not in found:
                found[name] = series_named(series, name)
            own = [s for s in found[name] if plain(point.id) in map(plain, s.labels)]
            # In a long table, a column's name alone does not claim the rows of other points.
            rest = [
                s
                for s in found[name]
                if _is_its_name(name, s) or not ids & set(map(plain, s.labels))
            ]
            for source in own or rest:
                yield Feed(structure.id, point.id, channel, source)


def _is_its_name(name: str, source: NamedSeries) -> bool:
    """Whether a name means this series of a long table, and not its whole column."""
    return source.name != source.column and plain(name) in map(plain, (source.name, *source.labels))


def _by_id(
    points: list[tuple[Structure, Point]],
    aliases: list[tuple[str, str, str]],
    series: list[NamedSeries],
    stem: str,
) -> Iterator[Feed]:
    by_key = {(s.id, p.id): (s, p) for s, p in points}
    owners: dict[str, list[tuple[Structure, Point]]] = defaultdict(list)
    for structure_id, point_id, name in [*((s.id, p.id, p.id) for s, p in points), *aliases]:
        if by_key[structure_id, point_id] not in owners[plain(name)]:
            owners[plain(name)].append(by_key[structure_id, point_id])
    for source in series:
        for name, quantities in _splits_of_name(source, stem):
            for structure, point in owners.get(name, ()):
                channel = _channel(point, quantities, source)
                if channel and channel not in point.columns:
                    yield Feed(structure.id, point.id, channel, source)
            if name in owners:
                break


def _splits_of_name(source: NamedSeries, stem: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each split of a series' names into a point's id and the words for its quantity."""
    column = plain(split_unit(source.column)[0])
    headings = [plain(split_unit(heading)[0]) for heading in source.headings]
    quantity = [plain(split_unit(source.quantity)[0])] if source.quantity else []
    yield plain(source.column), quantity
    for at, heading in enumerate(headings):
        yield heading, headings[:at] + headings[at + 1 :] + quantity
    for label in source.labels:
        yield plain(label), [column] if label == source.quantity else [column, *quantity]
    tokens = re.findall(r"[\u4e00-\u9fff]+|[^\s\u4e00-\u9fff]+", column)
    for cut in range(len(tokens) - 1, 0, -1):
        for name, rest in ((tokens[:cut], tokens[cut:]), (tokens[-cut:], tokens[:-cut])):
            yield " ".join(name), [" ".join(rest), *quantity]
    if source.name in (source.column, source.quantity):
        yield stem, [column, *quantity]


def _channel(point: Point, quantities: list[str], source: NamedSeries) -> str | None:
    said = [text for text in quantities if not words.VALUE.fullmatch(text)]
    if not said:
        return TEMPERATURE if source.is_temperature else point.instrument.channel_names[0]
    for channel in (*point.instrument.channel_names, TEMPERATURE):
        if all(re.fullmatch(CHANNELS[channel].headers, text) for text in said):
            return channel
    return None


def _resolve_conflicts(
    feeds: list[Feed], structures: Sequence[Structure], stem: str, recorded: Recorded
) -> list[Feed]:
    """Keep one point for each series and one series for each channel, or raise InputError."""
    references = {(s.id, p.id) for s in structures for p in s.points if p.reference}
    ids = {plain(s.id) for s in structures}
    claims: dict[int, list[Feed]] = defaultdict(list)
    for feed in feeds:
        named = ids & set(map(plain, feed.source.labels))
        if not named or plain(feed.structure) in named:
            claims[id(feed.source)].append(feed)
    settled: dict[tuple[str, str, str], Feed] = {}
    for candidates in claims.values():
        candidates = [f for f in candidates if _is_spelt_alike(f)] or candidates
        for key in ("structure", "point"):  # the file's name may tell
            in_stem = [f for f in candidates if f" {plain(getattr(f, key))} " in f" {stem} "]
            candidates = in_stem or candidates
        one_structure = len({f.structure for f in candidates}) == 1
        shared = one_structure and all(f.channel == TEMPERATURE for f in candidates)
        all_references = all((f.structure, f.point) in references for f in candidates)
        if len(candidates) > 1 and not shared and not all_references:
            raise InputError(
                f"{recorded.place}: {quoted(candidates[0].source.name)} could feed "
                f"{listed([' '.join(f.target) for f in candidates], 4)}. Give "
                "--structure, put the point's id in the file's name, "
                "or correct `columns` in the site file."
            )
        for feed in candidates:
            first = settled.setdefault(feed.target, feed)
            if first is not feed:
                raise InputError(
                    f"{recorded.place}: both {quoted(first.source.name)} and "
                    f"{quoted(feed.source.name)} could be {feed.channel} of point "
                    f"{quoted(feed.point)}. Name one of them in the point's `columns` "
                    "in the site file."
                )
    return list(settled.values())


def _is_spelt_alike(feed: Feed) -> bool:
    """Whether the point's id appears with its punctuation, which alone parts "A-1" from "A.1"."""
    return any(feed.point in name for name in (feed.source.name, *feed.source.labels))


def _converted(feed: Feed, recorded: Recorded) -> Series:
    source = feed.source
    if source.address or source.unit is None:
        return source.series
    target = CHANNELS[feed.channel].unit
    value = convert(source.series.value, source.unit, target)
    if value is None:
        raise InputError(
            f"{recorded.place}: {quoted(source.name)} is in {quoted(source.unit)}, which cannot be "
            f"turned into {target} for {feed.channel} of point {quoted(feed.point)}. "
            f'Choose another column, or if the unit is wrong, give --unit "NAME={target}".'
        )
    return Series(source.series.time_ms, value)


def _notes(structures: Sequence[Structure], recorded: Recorded, feeds: list[Feed]) -> list[str]:
    notes = []
    used = {id(feed.source) for feed in feeds}
    if unused := [s.name for s in recorded.series if id(s) not in used]:
        notes.append(f"No point of the site takes {listed(unused)}.")
    points = {(s.id, p.id) for s in structures for p in s.points}
    if unknown := sorted({f.point for f in feeds if (f.structure, f.point) not in points}):
        notes.append(
            f"The site file has no point {listed(unknown)}; such readings are not assessed."
        )
    bare: dict[str, list[str]] = {channel.unit: [] for channel in CHANNELS.values()}
    for feed in feeds:
        if not (feed.source.unit or feed.source.address or feed.channel == TEMPERATURE):
            bare[CHANNELS[feed.channel].unit].append(feed.source.name)
    notes += (
        f"No unit is stated for {listed(names, 6)}, so {unit} is taken; --unit gives another."
        for unit, names in bare.items()
        if names
    )
    return notes


def _nothing_matches(structures: Sequence[Structure], recorded: Recorded) -> InputError:
    if theirs := sorted({s.address[0] for s in recorded.series if s.address}):
        return InputError(
            f"{recorded.place}: the readings are of the structure {listed(theirs)}, but the site "
            f"has {listed([s.id for s in structures])}. Use the same id in both."
        )
    names = [s.name for s in recorded.series]
    wanted = [name for s in structures for p in s.points for name in p.columns.values()]
    hint = ""
    for name in wanted[:50]:
        if near := difflib.get_close_matches(name, names[:500], 1):
            hint = f" The site file has {quoted(name)}; did you mean {quoted(near[0])}?"
            break
    return InputError(
        f"{recorded.place}: no point of the site takes any of {listed(names)}.{hint} "
        "Name them in the points' `columns`; `settlewatch inspect` prints those entries."
    )


def _merged(pieces: list[Series]) -> tuple[Series, int]:
    """One series of several files' parts, and the number of readings that they disagree on."""
    if len(pieces) == 1:
        return pieces[0], 0
    time_ms = np.concatenate([piece.time_ms for piece in pieces])
    value = np.concatenate([piece.value for piece in pieces])
    kept, replacement = in_time_order(time_ms)
    overruled = int((value[replacement] != value).sum()) if len(replacement) else 0
    failed = {t: code for piece in pieces for t, code in piece.failed.items()}
    for t in np.intersect1d(np.array(list(failed), dtype=np.int64), time_ms).tolist():
        del failed[t]  # a value is worth more than a failure to get it
    return Series(time_ms[kept], value[kept], failed), overruled


def likely_channel(source: NamedSeries) -> str | None:
    """Guess the channel of a series, for people to check; None if no point could take it."""
    name = plain(split_unit(source.name)[0])
    if source.address or words.COUNTER.fullmatch(plain(source.column)):
        return None
    if source.is_temperature:
        return TEMPERATURE
    fits = [
        channel
        for channel in CHANNELS.values()
        if channel.name != TEMPERATURE and (not source.unit or converts(source.unit, channel.unit))
    ]
    if source.unit == "%":  # more often a humidity than a slope
        fits = [channel for channel in fits if channel.unit == "%"]
    # Later channels are the more particular: "tilt y" has the hints of both axes.
    hinted = [c for c in reversed(fits) if re.search(c.hint or rf"\b(?:{c.headers})\b", name)]
    usual = [c for c in fits if c in SettlementPoint.channels]
    return next((channel.name for channel in (*hinted, *usual, *fits)), None)
