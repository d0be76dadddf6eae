"""Reads the command line. Commands import what is heavy only when they run."""

import sys
from collections.abc import Sequence

import tyro

from worldmodel.cli.runs import Evaluate, Resume, Train
from worldmodel.cli.solve import Solve
from worldmodel.cli.studies import Compare, Plot
from worldmodel.errors import WorldModelError

COMMANDS = {
    "train": Train,
    "resume": Resume,
    "evaluate": Evaluate,
    "compare": Compare,
    "plot": Plot,
    "solve": Solve,
}


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        command = tyro.extras.subcommand_cli_from_dict(
            COMMANDS,
            prog="worldmodel",
            description="Learn a model of an environment, and a policy inside that model.",
            args=arguments,
        )
        command.run()
    except WorldModelError as error:
        line = "".join(letter if letter.isprintable() else " " for letter in str(error))
        print(f"worldmodel: {line}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("worldmodel: interrupted", file=sys.stderr)
        return 130
    return 0
