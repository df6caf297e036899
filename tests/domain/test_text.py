"""Text as it is stored."""

import msgspec
import pytest

from settlewatch.domain.text import Text
from settlewatch.i18n.catalogue import render


@pytest.mark.parametrize("codec", [msgspec.json, msgspec.msgpack])
def test_nested_values_come_back_as_they_were(codec):
    text = Text.of("a.b", name="7", grade=7, parts=("A1", Text.of("c.d", unit=Text("unit.mm"))))
    assert codec.decode(codec.encode(text), type=Text) == text


@pytest.mark.parametrize("codec", [msgspec.json, msgspec.msgpack])
def test_the_finished_wording_of_version_0_1_reads_the_same_and_is_written_back_unchanged(codec):
    wording = {"en": "{house}: A3 is silent.", "zh": "{house}：A3 无数据。"}
    text = codec.decode(codec.encode(wording), type=Text)
    assert {language: render(text, language) for language in wording} == wording
    assert codec.encode(text) == codec.encode(wording)
