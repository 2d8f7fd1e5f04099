"""How a local model is run."""

from dataclasses import dataclass

SPREAD = "spread"
DEVICES = ("auto", "cuda", "mps", "cpu", SPREAD)
NO_SPLITTING = "no image splitting"
DTYPES = ("auto", "float32", "bfloat16", "float16")

OUT_OF_MEMORY = (
    "ran out of memory. Try --dtype bfloat16, --device spread to use every GPU, or a smaller model. "
    "--no-image-splitting saves much memory in models such as SmolVLM, and changes their scores."
)


@dataclass(frozen=True)
class LocalOptions:
    """Holds the options of `evaluate` that only a local model has.

    Attributes:
        device: "spread" divides the model's layers among all GPUs.
        dtype: "auto" is float32 on a CPU, and otherwise that of the weights.
        image_splitting: Whether a processor cuts each picture into tiles, as SmolVLM's does. None leaves that to it.
    """

    device: str = "auto"
    dtype: str = "auto"
    image_splitting: bool | None = None

    @property
    def changes(self) -> list[str]:
        """Names the options that are not the default, and that can change a reply."""
        changes = [] if self.dtype == "auto" else [self.dtype]
        if self.image_splitting is not None:
            changes.append("image splitting" if self.image_splitting else NO_SPLITTING)
        return changes
