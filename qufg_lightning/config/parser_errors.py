"""Short messages from the errors of jsonargparse."""

import re

from qufg_lightning.errors import InputError

# The parser lists every type that it tried.
BOILERPLATE_PATTERN = re.compile(
    r"Union subtypes|^Subtypes:|^Errors:|^Given value type|Expected a <class 'NoneType'>"
    r"|^Given value: \w*[({]"
)
REPLACEMENTS = {
    r"Expected an instantiatable class, but \S*?(\w+) is abstract": r"name a kind of \1 before its options",
    r"Expected a path but (\S+) either not accessible or invalid Expected a \S+ \S+Sequence'>.*": (
        r"it takes a list; to add to it, end the option with a plus sign, as in --data.noise+=\1"
    ),
}


def shorten_parser_message(message: str) -> str:
    """Return `message` on one line, without boilerplate and with hints for common errors."""
    lines = (line.strip(" -") for line in message.splitlines())
    text = " ".join(dict.fromkeys(line for line in lines if not BOILERPLATE_PATTERN.search(line)))
    for pattern, replacement in REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    return text


def find_input_error(error: BaseException | None) -> InputError | None:
    """Return the `InputError` among the causes of `error`, if there is one."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__ or error.__context__
    return error
