"""The catalogues agree with each other and with the code, and Text is put into their words."""

import ast
import os
import re
import shutil
import subprocess
import sys
from string import Formatter

import pytest

from settlewatch.domain.text import Text
from settlewatch.i18n import FOLDER, LANGUAGES
from settlewatch.i18n.catalogue import read_catalogue, render
from settlewatch.instruments import INSTRUMENTS

ENGLISH = read_catalogue("en")
SITE = """
[site]
id = "site"
language = "{}"
[[structure]]
id = "house"
point = [{{ id = "A1", kind = "settlement" }}]
"""


def placeholders(wording):
    return {name for _, name, _, _ in Formatter().parse(wording) if name is not None}


def python(script, *arguments, cwd=None):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": str(cwd or FOLDER.parents[1])}
    return subprocess.check_output(command, cwd=cwd, env=env, text=True).splitlines()


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_catalogue_has_the_keys_and_placeholders_of_english(language):
    own = {key: placeholders(wording) for key, wording in read_catalogue(language).items()}
    assert own == {key: placeholders(wording) for key, wording in ENGLISH.items()}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_placeholder_has_no_style_but_the_two_that_exist(language):
    wordings = read_catalogue(language).values()
    styles = {style for wording in wordings for _, _, style, _ in Formatter().parse(wording)}
    assert styles <= {None, "", "capitalised", "sentences"}


@pytest.mark.parametrize("instrument", INSTRUMENTS.values(), ids=INSTRUMENTS)
def test_each_instrument_and_its_quantities_and_criteria_have_names(instrument):
    main = instrument.quantity
    quantities = list(filter(None, (main, main.rate, main.total)))
    keys = {key for q in quantities for key in (f"quantity.{q.name}", f"criterion.{q.criterion}")}
    if instrument.hydrostatic:
        keys |= {f"channel.{name}" for name in instrument.channel_names}
    assert keys - ENGLISH.keys() == set()


def test_every_key_that_the_source_names_exists():
    files = (path for kind in ("py", "html", "js") for path in FOLDER.parent.rglob(f"*.{kind}"))
    call = r"""\b(?:w|say|self|wording|Text|Text\.of)\(\s*(?:[\w.]+,\s*)?"""
    key = r"""["']([\w.-]+)["'](?: if [^()]+? else ["']([\w.-]+)["'])?\s*[,)]"""
    named = {k for path in files for pair in re.findall(call + key, path.read_text()) for k in pair}
    assert len(named) > 200
    assert named - {""} - ENGLISH.keys() == set()


def texts_in_the_source():
    """Yield each call that makes a Text: its place, its possible keys and its values' names."""
    for path in FOLDER.parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and ast.unparse(call.func) in ("Text", "Text.of"):
                key = call.args[0]
                keys = (key.body, key.orelse) if isinstance(key, ast.IfExp) else (key,)
                if all(isinstance(each, ast.Constant) for each in keys):
                    names = {keyword.arg for keyword in call.keywords}
                    yield f"{path.name}:{call.lineno}", [each.value for each in keys], names


def test_every_text_in_the_source_has_a_key_that_exists_and_a_value_for_each_placeholder():
    used = set()
    for place, keys, names in texts_in_the_source():
        assert names == set().union(*(placeholders(ENGLISH[key]) for key in keys)), place
        used.update(keys)
    unused = {key for key in ENGLISH.keys() - used if key.startswith("detail.")}
    assert unused == {"detail.inbox", "detail.outbox", "detail.set-aside"}  # by a file's name


def test_lists_and_sentences_take_the_punctuation_of_the_language():
    step = Text.of("event.step", points=("A1", "A2"))
    text = Text.of("event.about", name="house", text=(step, "", "Really?", "seen"))
    assert render(text, "en") == "house: A further sudden step at A1, A2. Really? seen."
    assert render(text, "zh") == "house：A1、A2 再次突变。Really?seen。"


def test_what_a_person_wrote_is_never_a_format_string():
    typed = "{name} {0} {text.__class__} {"
    text = Text.of("event.about", name=typed, text=(Text(f"source.{typed}"), typed))
    assert render(text, "en") == f"{typed}: {typed}. {typed}."


def test_an_unknown_key_or_a_missing_value_still_gives_words():
    assert render(Text("criterion.twist"), "zh") == "twist"
    assert render(Text.of("fault_message.wet", points=("A1", "A2")), "en") == "A1, A2: wet"
    assert render(Text("event.step"), "en") == "A further sudden step at ?"


def test_a_language_is_one_more_file_and_english_fills_its_gaps(tmp_path):
    copy = tmp_path / "settlewatch"
    shutil.copytree(FOLDER.parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "i18n/de.toml").write_text('[event]\nstep = "Ein weiterer Sprung bei {points}"')
    (tmp_path / "site.toml").write_text(SITE.format("de"))
    script = """
from pathlib import Path
from settlewatch.config.load import load_site
from settlewatch.domain.text import Text
from settlewatch.i18n.catalogue import render
language = load_site(Path("site.toml")).site.language
for text in Text.of("event.step", points=("A1", "A2")), Text("grade.1"), Text(en="Old", zh="旧"):
    print(render(text, language))
"""
    assert python(script, cwd=tmp_path) == ["Ein weiterer Sprung bei A1, A2", "safe", "Old"]


def test_a_gateway_with_no_fault_reads_no_catalogue(tmp_path):
    (tmp_path / "site.toml").write_text(SITE.format("zh"))
    script = """
import sys
from pathlib import Path
import settlewatch.ingest.uplink, settlewatch.service.gateway
from settlewatch.config.load import load_site
from settlewatch.domain.health import Health
from settlewatch.store.health_files import write_report
write_report(load_site(Path(sys.argv[1])).data_dir, Health("gateway").report())
print("settlewatch.i18n.catalogue" in sys.modules)
"""
    assert python(script, tmp_path) == ["False"]
