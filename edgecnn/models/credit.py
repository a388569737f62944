"""Whose weights a run's files hold, besides the user's own."""

from edgecnn.models.backbones import BACKBONES
from edgecnn.models.recipe import Recipe


def credit_for(recipe: Recipe) -> str:
    if not recipe.is_pretrained:
        return ""
    repository = BACKBONES[recipe.architecture].repository
    return (
        f"Contains weights of MobileNetV3 from timm (https://huggingface.co/{repository}), "
        "Copyright 2019 Ross Wightman, trained on ImageNet-1k and licensed under the Apache License 2.0 "
        "(https://www.apache.org/licenses/LICENSE-2.0). They were changed: cut, fine-tuned and converted by edgecnn."
    )
