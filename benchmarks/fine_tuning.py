"""Seeing Time's fine-tuning experiment in small: LoRA on SmolVLM, scored on `era` before and after."""

from pathlib import Path

import numpy as np

from benchmarks.shared import DATA, command, figure, scratch
from visual_explica.core.resampling import Resampler
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.tables import LAYOUT
from visual_explica.recipes.chronology.tasks import category_guesses
from visual_explica.release.files import read_labels

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def fine_tune(model: str, chats: Path, folder: Path, **options: object) -> None:
    """The language model's attention and feed-forward layers learn, from the answers alone. Nothing was tuned."""
    import datasets
    from peft import LoraConfig
    from transformers import AutoProcessor
    from trl import SFTConfig, SFTTrainer

    rows = datasets.load_dataset(str(chats), split="train", cache_dir=folder / "cache")
    rows = rows.map(
        lambda row: {"prompt": row["messages"][:1], "completion": row["messages"][1:]}, remove_columns="messages"
    )
    processor = AutoProcessor.from_pretrained(model)
    processor.image_processor.do_image_splitting = False  # As `evaluate --no-image-splitting` has it.
    settings = {"num_train_epochs": 3, "learning_rate": 2e-4, "per_device_train_batch_size": 4, "max_length": None}
    plain = {"bf16": False, "gradient_checkpointing": False, "report_to": "none", "save_strategy": "no"}
    trainer = SFTTrainer(
        model,
        SFTConfig(str(folder), **settings | plain | options),
        train_dataset=rows,
        processing_class=processor,
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules=r".*text_model.*\.(q|k|v|o|gate|up|down)_proj"),
    )
    trainer.train()
    trainer.save_model()


def main() -> None:
    with scratch() as folder:
        # The paper's eras are not balanced, which is what makes the category a baseline worth giving.
        options = ["--review", "auto", "--set", "items.train_share=0.5", "--set", "items.balance_eras=false"]
        command("build", folder / "ws", "--recipe", "chronology", "--corpus", DATA / "dated/npm-artifacts", *options)
        release = folder / "ws/releases/1.0.0"
        command("export", release, folder / "chats", "--format", "chat", "--task", "era")
        test, train = (read_labels(release, table) for table in LAYOUT.tables if table.name == Kind.ERA)
        right = np.array(category_guesses(train, test))
        keys = [row["key"] for row in test]
        guessed = Resampler(keys, keys).mean(right, np.ones(len(test), bool)).figure()
        figure("Items", f"{len(train)} to train on, {len(test)} to test")
        figure(
            "The category's commonest era in training", f"{guessed.value:.2f} ({guessed.low:.2f} to {guessed.high:.2f})"
        )
        fine_tune(MODEL, folder / "chats", folder / "lora")
        for name, model in (("Before", MODEL), ("After", folder / "lora")):
            run = ["--model", f"transformers/{model}", "--task", "era", "--likelihood", "--out", folder / "results"]
            figure(name, *command("evaluate", release, *run, "--no-image-splitting")[0].splitlines()[:3])
