"""The failures that users see as one message, without a traceback."""

import re
from collections.abc import Collection
from itertools import islice

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """A setting or a file needs the user's attention. Commands exit with status 2."""


class WorkError(RuntimeError):
    """Valid work could not be completed. Commands exit with status 1."""


class DivergedError(WorkError):
    """Training left the finite numbers. Repeating it would end the same way."""

    @classmethod
    def at(cls, phase: str, epoch: int, learning_rate: float) -> "DivergedError":
        return cls(
            f"{phase} diverged in epoch {epoch} at learning rate {learning_rate:g}. "
            "Lower that learning rate."
        )


def some(names: Collection[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(printable, islice(names, limit))) + more


def counted(count: int, noun: str) -> str:
    """Such as `1 row` and `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def printable(text: str) -> str:
    """One line, with the codes that would steer a terminal spelt out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def for_terminal(message: str) -> str:
    return "\n".join(map(printable, redact(message).split("\n")))


def redact(text: str) -> str:
    """Without the credentials of any URI in it. A password may hold `/`, `@` and spaces."""
    text = re.sub(r"(?<=://)(?:[^\s/:@]*:[^\n@]{0,256}|[^\s/]*)@(?:\S*@)?", "***@", text)
    secrets = r"(?i)([?&;][\w-]*(?:token|password|passwd|pwd|secret|key|signature)=)[^\s&]+"
    return re.sub(secrets, r"\1***", text)
