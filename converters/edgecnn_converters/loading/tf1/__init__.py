"""TensorFlow 1's frozen graphs and checkpoints, which do not say where the image goes in or the scores come out."""
