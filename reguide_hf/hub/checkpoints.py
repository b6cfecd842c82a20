"""Checkpoints in and out: models, adapters and the shipped mini."""

import copy
import json
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import cached_file, find_adapter_config_file

from ..families import Family, infer_family
from .settings import ADAPTER_FILE, CONFIG_KEY, from_settings, to_settings

DEFAULT_MODEL = "Qwen/Qwen3-VL-2B-Instruct"
HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only")


def mini_folder() -> Path:
    """A wheel carries the adapter inside the package; a checkout keeps it beside its card."""
    package = Path(__file__).parents[1]
    return package / "mini" if (package / "mini").is_dir() else package.parent / "model_cards" / "reguide-mini"


def load_checkpoint(name: str, **options: Any) -> tuple[Any, Any]:
    """The model and processor of a Hub id or folder. An adapter is merged, and its settings move into the config."""
    hub = {option: options[option] for option in HUB_OPTIONS if option in options}
    trust = {"trust_remote_code": options.get("trust_remote_code", False)}
    adapter_file = find_adapter_config_file(name, **hub)
    if adapter_file is None:
        model = AutoModelForImageTextToText.from_pretrained(name, **{**options, **trust})
        return model, AutoProcessor.from_pretrained(name, **hub, **trust)

    from peft import PeftModel  # slow to import, and only adapters need it

    adapter = json.loads(Path(adapter_file).read_bytes())
    base_options = {**options, "revision": adapter.get("revision")}
    base, processor = load_checkpoint(adapter["base_model_name_or_path"], **base_options)
    if any(_file_of(name, file, **hub) for file in ("processor_config.json", "preprocessor_config.json")):
        processor = AutoProcessor.from_pretrained(name, **hub, **trust)
    model = PeftModel.from_pretrained(base, name, **hub).merge_and_unload()
    model.name_or_path = name  # the config keeps the base's
    if settings := adapter_settings(name, **hub):
        setattr(model.config, CONFIG_KEY, settings)
    return model, processor


def adapter_settings(name: str, **hub: Any) -> dict[str, Any] | None:
    file = _file_of(name, ADAPTER_FILE, **hub)
    return json.loads(Path(file).read_bytes()) if file else None


def _file_of(name: str, file: str, **hub: Any) -> str | None:
    return cached_file(name, file, _raise_exceptions_for_missing_entries=False, **hub)


def family_of(model: Any) -> Family:
    """The family saved with a model, or else the one that its name or architecture settles."""
    if hasattr(model, "peft_config"):
        raise ValueError(
            "This model carries an adapter, whose grounding settings transformers does not load. "
            "Use reguide_hf.load(ADAPTER), or pass family=."
        )
    if settings := getattr(model.config, CONFIG_KEY, None):
        return from_settings(settings)
    return infer_family(model.name_or_path, model.config.model_type, base_id=model.config.name_or_path)


def served_family(name: str) -> Family:
    """As `family_of`, for a model on a server: from a folder or the Hub's cache if it is there, else from its name."""
    source = str(mini_folder()) if name == "mini" else name
    config = _local_json(source, "config.json")
    if settings := _local_json(source, ADAPTER_FILE) or config.get(CONFIG_KEY):
        return from_settings(settings)
    return infer_family(name, config.get("model_type"))


def _local_json(name: str, file: str) -> dict[str, Any]:
    path: Any = Path(name, file).expanduser()
    if not path.is_file():
        try:
            path = try_to_load_from_cache(name, file)
        except HFValidationError:  # a server's name for a model need not be a Hub id
            return {}
    return json.loads(Path(path).read_bytes()) if isinstance(path, str | Path) else {}


def save_checkpoint(model: Any, processor: Any, family: Family, folder: Path, **options: Any) -> None:
    if (folder / "adapter_config.json").exists():
        raise FileExistsError(
            f"{folder} holds an adapter, which would be loaded in place of the model. Choose another."
        )
    if hasattr(model, "merge_and_unload"):
        model = copy.deepcopy(model).merge_and_unload()  # the caller's adapter stays an adapter
    elif hasattr(model, "peft_config"):
        raise ValueError("To save merged weights, load the adapter with reguide_hf.load(ADAPTER).")
    folder.mkdir(parents=True, exist_ok=True)
    setattr(model.config, CONFIG_KEY, to_settings(family))
    model.save_pretrained(folder, **options)
    processor.save_pretrained(folder)
