"""Reads the command line. Commands import what is heavy only when they run."""

import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import fields
from itertools import groupby
from typing import Any

import tyro

from worldmodel.cli.inspect import Inspect
from worldmodel.cli.play import Play
from worldmodel.cli.runs import Evaluate, Export, Resume, Train
from worldmodel.cli.solve import Solve
from worldmodel.cli.studies import Compare, Plot
from worldmodel.errors import RAISED_BY_ENV, SettingsError, WorldModelError, explain, suggest
from worldmodel.reports.text import printable

COMMANDS: dict[str, Any] = {
    "train": Train,
    "resume": Resume,
    "evaluate": Evaluate,
    "play": Play,
    "export": Export,
    "compare": Compare,
    "plot": Plot,
    "inspect": Inspect,
    "solve": Solve,
}


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _parse(sys.argv[1:] if arguments is None else list(arguments)).run()
        sys.stdout.flush()
    except KeyboardInterrupt as error:
        return _fail("interrupted", error, 130)
    except WorldModelError as error:
        return _fail(str(error), error, 2)
    except Exception as error:
        if RAISED_BY_ENV in getattr(error, "__notes__", ()):
            return _fail(f"the environment raised {explain(error)}", error, 2)
        if not isinstance(error, BrokenPipeError):
            raise
        # Python flushes once more as it exits, which would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _fail(cause: str, error: BaseException, status: int) -> int:
    notes = [note for note in getattr(error, "__notes__", ()) if note != RAISED_BY_ENV]
    print(printable(". ".join([f"worldmodel: {cause}", *notes])), file=sys.stderr)
    return status


def _parse(words: list[str]) -> Any:
    try:
        with redirect_stderr(io.StringIO()) as complaint:
            return tyro.extras.subcommand_cli_from_dict(
                COMMANDS,
                prog="worldmodel",
                description="Learn a model of an environment, and a policy inside that model.",
                args=words or ["--help"],
            )
    except SystemExit as stop:
        if not stop.code:
            raise
    raise SettingsError(_mistyped(words) or _first_paragraph(complaint.getvalue()))


def _mistyped(words: list[str]) -> str | None:
    if words[0] not in COMMANDS:
        return f"unknown command {words[0]!r}: {suggest(words[0], COMMANDS)}"
    flags = [f"--{entry.name}".replace("_", "-") for entry in fields(COMMANDS[words[0]])]
    for word in words:
        flag = word.partition("=")[0].replace("_", "-").replace("--no-", "--")
        if flag.startswith("--") and flag not in flags:
            return f"unknown flag {word!r}: {suggest(flag, flags)}"
    return None


def _first_paragraph(box: str) -> str:
    """What tyro's framed complaint says, without the frame and the help that follows."""
    lines = [line.strip("│| ╰╯─+") for line in re.sub(r"\x1b\[[\d;]*m", "", box).splitlines()[1:]]
    paragraphs = groupby(lines, key=lambda line: bool(line.strip("-")))
    return next((" ".join(lines) for has_words, lines in paragraphs if has_words), box)
