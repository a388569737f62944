"""An exported file and pictures in, predictions out."""
