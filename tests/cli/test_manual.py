"""The manual's command lines name only commands and options that exist."""

import re
import shlex
from importlib import import_module
from itertools import takewhile
from pathlib import Path

import click
import pytest

from settlewatch.cli.main import COMMANDS
from settlewatch.cli.shared.people import ListByDefault

ROOT = Path(__file__).parents[2]
KNOWN = [name for group in COMMANDS.values() for name in group]
# What may stand before the command: nothing, a path, `cd`, or a command that runs another.
COMMAND_LINE = re.compile(r"(?:^\s*(?:\$ )?|/bin/|&& |\| |exec (?:-\S+ )*\S+ )settlewatch (.+)")


def command_lines(page):
    """Yield the words after `settlewatch`, in code blocks and in inline code."""
    parts = page.replace("\\\n", " ").split("```")
    blocks = [line for block in parts[1::2] for line in block.splitlines()]
    inline = [" ".join(code.split()) for prose in parts[::2] for code in prose.split("`")[1::2]]
    for code in blocks + inline:
        if found := COMMAND_LINE.search(code):
            words = (word.strip("[]") for word in shlex.split(found[1], comments=True))
            yield list(takewhile(lambda word: word not in ("--", "|", "&", "&&", ">"), words))


def unknown_names(words):
    name, *rest = words
    if name not in KNOWN:
        return [] if name in ("--help", "--version", "COMMAND") else [name]
    command = import_module(f"settlewatch.cli.{'import_' if name == 'import' else name}").app
    if isinstance(command, click.Group) and rest and rest != ["--help"]:
        if rest[0] in command.commands:
            command = command.commands[rest[0]]
        elif isinstance(command, ListByDefault) and re.search("site", rest[0], re.IGNORECASE):
            command = command.commands["list"]
        else:
            return [rest[0]]
    options = {"--help", *(name for p in command.params for name in p.opts + p.secondary_opts)}
    return [w for w in rest if re.match("--?[a-z]", w) and w.partition("=")[0] not in options]


def test_the_manual_names_only_commands_and_options_that_exist():
    lines = [
        (page.name, words)
        for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
        for words in command_lines(page.read_text("utf-8"))
    ]
    assert len(lines) > 100
    assert [(page, words, bad) for page, words in lines if (bad := unknown_names(words))] == []


@pytest.mark.parametrize(
    ("page", "wrong"),
    [
        ("Run `settlewatch\nstate SITE`.", "state"),
        ("```sh\nsettlewatch alarms acknowledge site.toml house\n```", "acknowledge"),
        ("```sh\nsettlewatch log site.toml \\\n  --after 7d  # a week\n```", "--after"),
        ("`docker compose exec -T workers settlewatch doctor /site [--roles web]`", "--roles"),
    ],
)
def test_a_wrong_command_line_is_found(page, wrong):
    assert [unknown_names(words) for words in command_lines(page)] == [[wrong]]
