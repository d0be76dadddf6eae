"""Users' labels, made to stay text wherever they go."""

import re


def printable(text: str) -> str:
    """One line, in which a name from a user's file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def in_markdown(text: str) -> str:
    """A link is broken after its bracket: notebooks take an escaped bracket for mathematics."""
    return re.sub(r"[\\`*_<>|$&~#]|(?<=\])[(:]", r"\\\g<0>", printable(text))


def in_spreadsheet(text: str) -> str:
    return re.sub(r"^(?=\s*[=+\-@])", "'", printable(text))


def in_plot(text: str) -> str:
    """Matplotlib reads $…$ as mathematics."""
    return printable(text).replace("$", r"\$")
