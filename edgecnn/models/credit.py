"""Whose weights a run's files hold, besides the user's own."""

from edgecnn.models.recipe import Recipe

_MOBILENET = (
    "Contains weights of MobileNetV3 from timm (https://huggingface.co/timm/mobilenetv3_large_100.ra_in1k), "
    "Copyright 2019 Ross Wightman, trained on ImageNet-1k and licensed under the Apache License 2.0 "
    "(https://www.apache.org/licenses/LICENSE-2.0). They were changed: cut, fine-tuned and converted by edgecnn."
)


def credit_for(recipe: Recipe) -> str:
    """Every backbone is cut from the same weights."""
    return _MOBILENET if recipe.is_pretrained else ""
