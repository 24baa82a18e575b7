"""The layouts that a recipe can name."""

from collections.abc import Callable

from cospeech.errors import UserError
from cospeech_training.model.anchored import AnchoredModel
from cospeech_training.model.clip_model import ClipModel
from cospeech_training.model.paper import BothThroughout, PaperModel, SeedThroughout
from cospeech_training.model.sketched import SketchedModel
from cospeech_training.recipe import Layout, Sizes

_LAYOUTS: dict[Layout, Callable[..., ClipModel]] = {
    "sketched": SketchedModel,
    "anchored": AnchoredModel,
    "paper": PaperModel,
    "seed-throughout": SeedThroughout,
    "both-throughout": BothThroughout,
}


def build_model(sizes: Sizes, widths: dict[str, int]) -> ClipModel:
    if sizes.width % sizes.heads or sizes.width % (2 * sizes.local_heads):
        raise UserError(f"width {sizes.width} must be a multiple of heads and of 2 * local_heads")
    return _LAYOUTS[sizes.layout](sizes, **widths)
