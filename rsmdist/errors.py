"""The failures that users see as one message, without a traceback."""

import re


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


def redact(text: str) -> str:
    """Without the credentials of any URI in it."""
    text = re.sub(r"(?<=://)[^\s/]*@", "***@", text)
    return re.sub(
        r"(?i)([?&;][\w-]*(?:token|password|passwd|pwd|secret|key|signature)=)[^\s&]+",
        r"\1***",
        text,
    )
