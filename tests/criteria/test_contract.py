"""What must hold for every criterion."""

import numpy as np
import pytest

from settlewatch.config.limits import Limits
from settlewatch.criteria import CRITERIA, SIZE_CRITERIA
from settlewatch.criteria.building import Building, GaugedCrack
from settlewatch.criteria.geometry import Layout
from settlewatch.criteria.inspections import Inspections
from settlewatch.criteria.limits import Rules
from settlewatch.i18n import phrases
from settlewatch.instruments import QUANTITIES
from tests.criteria.test_present_and_paths import PLAN_M, block


def test_the_site_file_has_a_key_for_each_criterion_and_no_other():
    assert set(Limits.__struct_fields__) == set(CRITERIA)


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_criterion_and_its_reasons_have_words(name, language):
    # Some English names are their keys, which the tests of the catalogues tell from missing ones.
    assert "_" not in phrases.criterion_name(name, language)
    assert phrases.criterion_name(name, "zh") != name
    for reason in (*CRITERIA[name].requires, CRITERIA[name].otherwise):
        assert phrases.reason_text(reason, language) != reason


@pytest.mark.parametrize("name", SIZE_CRITERIA)
def test_arrays_give_what_each_of_their_floats_gives(name):
    structure, inspections = block(True, 30, True), Inspections()
    inspections.note_crack("", {"width_mm": 12.0})
    inspections.note_sliding("", {"sliding_mm": 4.0})
    cases = np.random.default_rng(0).normal(0, 3, (len(PLAN_M), 20))

    def measures(values):
        mm = dict(zip(PLAN_M, values, strict=True))
        cracks = {point: GaugedCrack(abs(value) + 3, value, 0.1) for point, value in mm.items()}
        rules, quantities = Rules(structure, ()), dict.fromkeys(QUANTITIES, mm)
        building = Building(Layout(structure), rules, inspections, quantities, mm, (), cracks)
        return [
            [measure.value, measure.size, measure.significance, *measure.conditions.values()]
            for measure in SIZE_CRITERIA[name].measures(building)
        ]

    together = measures(cases)
    assert together
    for case, values in enumerate(cases.T.tolist()):
        for alone, arrays in zip(measures(values), together, strict=True):
            assert alone == pytest.approx([np.broadcast_to(each, 20)[case] for each in arrays])
