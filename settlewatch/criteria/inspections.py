"""What people measured and saw: cracks, sliding, appraisals and check surveys."""

from msgspec import Struct

from settlewatch.config.structure import Structure
from settlewatch.domain.assessment import Finding

_STILL_MM = 1.0  # sliding that two surveys cannot tell from none


class Crack(Struct):
    width_mm: float
    growing: bool
    new: bool
    parallel: bool


class Inspections(Struct):
    cracks: dict[str, Crack] = {}  # the latest at each point; "" for the building
    sliding: dict[str, tuple[float, bool]] = {}  # mm, and whether it continues
    appraised_grade: int | None = None
    survey_gaps_mm: dict[str, float] = {}  # a gauge less its survey, where they disagree

    def note_crack(self, place: str, values: dict[str, float]) -> None:
        before = self.cracks.get(place)
        width_mm = values.get("width_mm", before.width_mm if before else 0.0)
        wider = before is not None and width_mm > before.width_mm
        self.cracks[place] = Crack(
            width_mm,
            growing=bool(values.get("growing", wider)),
            new=bool(values.get("new")),
            parallel=bool(values.get("parallel")),
        )

    def note_sliding(self, place: str, values: dict[str, float]) -> None:
        size_mm, before = abs(values["sliding_mm"]), self.sliding.get(place)
        further = before is not None and size_mm - before[0] >= _STILL_MM
        self.sliding[place] = (size_mm, bool(values.get("continuing", further)))

    def severely_cracked(self, structure: Structure) -> bool:
        """The cracks of JGJ 125: wide or parallel ones in masonry, and active ones in a frame."""
        conventions, masonry = structure.conventions, structure.construction == "masonry"
        return any(
            crack.width_mm > conventions.wide_crack_mm
            or (crack.parallel and crack.width_mm > conventions.parallel_crack_mm)
            or (not masonry and crack.width_mm > 0 and (crack.new or crack.growing))
            for crack in self.cracks.values()
        )

    def appraisal(self) -> Finding | None:
        if self.appraised_grade is None:
            return None
        return Finding(
            criterion="appraisal",
            points=(),
            value=float(self.appraised_grade),
            limit=None,
            unit="",
            grade=self.appraised_grade,
            trigger="green",
            source="journal",
        )
