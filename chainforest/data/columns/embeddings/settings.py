"""What a model's files say about how to use it: its code, and its prompt."""

import json
import re
from pathlib import Path
from typing import Any

from chainforest.errors import InputError

# e5's files name no prompt. Its card asks for this one where embeddings are features.
_E5_PROMPT = "query: "
_E5_NAME = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)", re.IGNORECASE)
_E5_CARD = b'Use "query: " prefix if you want to use embeddings as features'


def read_json(file: Path, absent: Any) -> Any:
    """The file's content, which must be of the type of `absent`."""
    try:
        content = json.loads(file.read_bytes()) if file.is_file() else absent
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read ({error}). Fetch the model again.") from None
    if not isinstance(content, type(absent)):
        raise InputError(f"{file} is damaged. Fetch the model again.")
    return content


def refuse_custom_code(source: str, parts: list[Path]) -> None:
    """Where it knows the `model_type`, transformers would quietly run another network instead."""
    for part in parts:
        for name in ("config.json", "tokenizer_config.json"):
            if read_json(part / name, {}).get("auto_map"):
                raise InputError(
                    f"The embedding model {source} needs code of its own (`auto_map` in its "
                    f"{name}), which is never run. Choose another model."
                )


def prompt_for(folder: Path, asked: str | None) -> str | None:
    """None leaves it to the library, which applies the model's default prompt, if it has one."""
    settings = read_json(folder / "config_sentence_transformers.json", {})
    if settings.get("default_prompt_name"):
        return asked
    if asked is not None:
        return asked or None
    prompts = {name.lower(): text for name, text in (settings.get("prompts") or {}).items()}
    return prompts.get("classification") or (_E5_PROMPT if _is_e5(folder) else None)


def _is_e5(folder: Path) -> bool:
    """By its name, or else by its card, which a copy keeps whatever it is called."""
    name = folder.parents[1].name if folder.parent.name == "snapshots" else folder.name
    origin = read_json(folder / "config.json", {}).get("_name_or_path")
    if _E5_NAME.search(name) or _E5_NAME.search(str(origin)):
        return True
    return (card := folder / "README.md").is_file() and _E5_CARD in card.read_bytes()
