"""From a recipe as people write it to values of the settings' own types."""

import dataclasses
import difflib
import re
from pathlib import Path
from typing import Any, get_type_hints

import pydantic
import yaml

BOOL, FLOAT = "tag:yaml.org,2002:bool", "tag:yaml.org,2002:float"
# Where transformers takes more than its annotation says.
WIDER_TYPES = {"resume_from_checkpoint": str | bool | None}
LENIENT = pydantic.ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, use_enum_values=True)


class _Loader(yaml.SafeLoader):
    """As in YAML 1.2, which PyYAML predates: `1e-6` is a number, `no` is a word, and a key is not repeated."""

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag != BOOL or first in set("tTfF")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(FLOAT, re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789"))


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        remedy = "Write each setting once, as `name: value`, and indent with spaces"
        raise ValueError(f"{path}{line}: {error.problem}. {remedy}.") from None  # the cause quotes the line, keys too
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def typed(values: dict[Any, Any], settings: Any, owner: str) -> dict[str, Any]:
    """The values as the types of the dataclass `settings`, which errors call `owner`."""
    fields, types = {f.name: f for f in dataclasses.fields(settings) if f.init}, get_type_hints(settings) | WIDER_TYPES
    checked = {}
    for name, value in values.items():
        if name not in fields:
            near = difflib.get_close_matches(str(name), fields, 1)
            remedy = f"Did you mean {near[0]}?" if near else "Check the spelling, and where it stands."
            raise ValueError(f"it sets {name}, which {owner} does not have. {remedy}")
        try:
            is_unset = value is None and fields[name].default is None
            checked[name] = None if is_unset else _adapter(types[name]).validate_python(value)
        except pydantic.ValidationError as error:
            raise ValueError(f"{name} is {value!r:.60}. {error.errors()[0]['msg']}.") from None
    return checked


def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation, config=LENIENT)
