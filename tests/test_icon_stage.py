"""Icon detectors, on a tiny tower and coloured squares."""

import random

import pytest
import torch
from colour_screens import COLOURS, save_screen, write_lines
from peft import LoraConfig, get_peft_model
from PIL import Image, ImageColor
from safetensors.torch import load_file
from tiny_models import build

import reguide_hf
from reguide_hf.cli import main
from reguide_hf.training.icons import _word_vectors
from reguide_hf.training.mosaics import Mosaics
from reguide_hf.training.rows import checked_rows

BOXES = {colour: [40 + 120 * place, 80, 120 + 120 * place, 160] for place, colour in enumerate(COLOURS)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("icons")
    model, processor = build("idefics3")
    for part in (model, processor):
        part.save_pretrained(folder / "base")
    model.name_or_path = str(folder / "base")
    lora = LoraConfig(r=2, target_modules=["gate_proj"], init_lora_weights=False)
    get_peft_model(model, lora).save_pretrained(folder / "start", save_embedding_layers=False)
    save_screen(folder / "screen.png", (400, 240), **BOXES)
    row = {"image": "screen.png", "element_type": "icon"}
    write_lines(folder / "rows.jsonl", [row | {"instruction": c, "reasoning": c, "box_xyxy": BOXES[c]} for c in BOXES])
    assert train(folder, "icons", "start", "icons", "--mosaics", 12, "--neurons", 16, "--max_steps", 300) == 0
    return folder


def train(folder, stage, start, output, *flags):
    (folder / "recipe.yaml").write_text("family: mini\nlearning_rate: 0.02\nsft: {lessons: {captions: true}}")
    places = ["--dataset_name", folder / "rows.jsonl", "--adapter", folder / start, "--output_dir", folder / output]
    return main(list(map(str, ["train", stage, "--config", folder / "recipe.yaml", *places, *flags])))


def test_a_mosaics_labels_lie_on_its_icons(folder):
    rows = checked_rows(reguide_hf.load_rows(folder / "rows.jsonl"), reguide_hf.FAMILIES["mini"])
    mosaic, nearness = Mosaics(rows, 512, 16).draw(random.Random(0))
    assert (nearness > 0.5).sum() >= 16
    for patch, kind in (nearness > 0.5).nonzero().tolist():
        assert mosaic.getpixel((patch % 32 * 16 + 8, patch // 32 * 16 + 8)) == ImageColor.getrgb(COLOURS[kind])


def test_an_icons_token_moves_towards_its_own_words(folder):
    before, after = (reguide_hf.load(folder / name, family="mini", dtype="float32") for name in ("start", "icons"))
    words = _word_vectors(after.model, after.sampler.prompter, [[colour] for colour in COLOURS])
    for kind, colour in enumerate(COLOURS):
        pixels = after.processor.image_processor(Image.new("RGB", (64, 64), colour), return_tensors="pt").pixel_values
        old, new = (g.model.model.get_image_features(pixels).pooler_output[0].flatten(0, -2) for g in (before, after))
        assert (words @ (new - old).mean(0)).argmax() == kind


def test_the_start_is_kept_and_later_training_leaves_the_detectors(folder, capsys):
    assert train(folder, "sft", "icons", "later", "--max_steps", 2) == 0
    start, icons, later = (
        load_file(folder / name / "adapter_model.safetensors") for name in ("start", "icons", "later/adapter")
    )
    assert all(torch.equal(icons[name], weight.bfloat16()) for name, weight in start.items())
    assert {name for name in icons if torch.equal(icons[name], later[name])} == icons.keys() - start.keys() != set()
    assert train(folder, "icons", "icons", "twice") == 2
    assert "already changed the vision tower" in capsys.readouterr().err
