"""Parsing and formatting of meta-paths, and their derivation from a schema."""

import re
from collections.abc import Iterator

from qufg_lightning.errors import InputError, require
from qufg_lightning.spectral.hetero.relations import EdgeType, Relations

MetaPath = tuple[EdgeType, ...]

MAX_DERIVED_PATHS = 32
MAX_STEPS = 32


def parse_meta_path(text: str, relations: Relations, target: str) -> MetaPath:
    """Parse `author-paper-author`, or `author-writes-paper-author` with relation names.

    A relation between two node types may be named in either direction.
    """
    text = re.sub(r"\s*-\s*", "-", text.strip())
    label = f"the meta-path {text!r}"
    hint = _format_choices(relations, target)
    require(f"{text}-".startswith(f"{target}-"), f"{label} must start at {target}. {hint}")
    steps: list[EdgeType] = []
    node_type, suffix = target, text[len(target) :]
    while suffix:
        require(len(steps) < MAX_STEPS, f"{label} has more than {MAX_STEPS} steps")
        steps_by_token = _index_steps_by_token(relations, node_type)
        matches = [token for token in steps_by_token if f"{suffix}-".startswith(f"{token}-")]
        if not matches:
            outgoing_types = relations.get_outgoing_types(node_type)
            choices = ", ".join(format_meta_path((step,), relations) for step in outgoing_types)
            raise InputError(
                f"{label} does not match the schema at {node_type + suffix!r}. "
                f"The steps from {node_type} are: {choices or 'none'}."
            )
        token = max(matches, key=len)  # names may contain hyphens, so the longest match is selected
        step, *alternatives = steps_by_token[token]
        choices = ", ".join(map(str, steps_by_token[token]))
        require(not alternatives, f"{label} is ambiguous at {node_type}{token}. Specify one of: {choices}.")
        steps.append(step)
        node_type, suffix = step.destination, suffix[len(token) :]
    require(steps and node_type == target, f"{label} must return to {target}. {hint}")
    return tuple(steps)


def format_meta_path(path: MetaPath, relations: Relations) -> str:
    """Return the shortest text that `parse_meta_path` parses as `path`."""
    name = path[0].source
    for step in path:
        is_unambiguous = _index_steps_by_token(relations, step.source).get(f"-{step.destination}") == [step]
        omit_relation = is_unambiguous and step.source != step.destination
        name += f"-{step.destination}" if omit_relation else f"-{step.name}-{step.destination}"
    return name


def derive_meta_paths(relations: Relations, target: str) -> list[MetaPath]:
    """List each relation within `target`, and each palindromic path through one or two other node types."""
    paths = list(_iterate_short_paths(relations, target))
    require(paths, f"no relation involves the {target} nodes, so no meta-path can be derived")
    require(
        len(paths) <= MAX_DERIVED_PATHS,
        f"the schema has {len(paths)} short meta-paths, but at most {MAX_DERIVED_PATHS} are derived. "
        f"Set meta_paths. {_format_choices(relations, target)}",
    )
    return paths


def _iterate_short_paths(relations: Relations, target: str) -> Iterator[MetaPath]:
    reverse = relations.reverse
    for first in relations.get_outgoing_types(target):
        if first.destination == target:
            if first in relations.forward_types:
                yield (first,)
            continue
        yield first, reverse[first]
        for second in relations.get_outgoing_types(first.destination):
            if second.destination not in (target, first.destination):
                yield first, second, reverse[second], reverse[first]


def _format_choices(relations: Relations, target: str) -> str:
    paths = sorted(_iterate_short_paths(relations, target), key=len)[:MAX_DERIVED_PATHS]
    return f"Examples: {', '.join(format_meta_path(path, relations) for path in paths) or 'none'}."


def _index_steps_by_token(relations: Relations, node_type: str) -> dict[str, list[EdgeType]]:
    """Map each token that may follow `node_type` to the edge types that it matches."""
    steps = relations.get_outgoing_types(node_type)
    cross_steps = [step for step in steps if step.destination != node_type]
    steps_by_token = {f"-{relations.reverse[step].name}-{step.destination}": [step] for step in cross_steps}
    steps_by_token |= {f"-{step.name}-{step.destination}": [step] for step in steps}
    for step in steps:
        # For a relation within one node type, a token without its name selects the input direction.
        if step in cross_steps or step in relations.input_types:
            steps_by_token.setdefault(f"-{step.destination}", []).append(step)
    return steps_by_token
