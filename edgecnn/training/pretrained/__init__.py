"""Backbones that were pretrained on ImageNet: their weights, their layers, and a first head for them."""
