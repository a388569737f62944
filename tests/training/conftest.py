import numpy as np
import pytest
from safetensors.numpy import save_file


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """A made-up backbone in timm's layout."""
    random, tensors = np.random.default_rng(0), {}

    def add(conv, norm, filters, inputs, size):
        tensors[f"{conv}.weight"] = random.normal(0, 1.4 / size / inputs**0.5, (filters, inputs, size, size))
        for part, value in (("weight", 1), ("bias", 0.1), ("running_mean", 0), ("running_var", 1)):
            tensors[f"{norm}.{part}"] = np.full(filters, value)

    add("conv_stem", "bn1", 16, 3, 3)
    for stage in range(6):
        add(f"blocks.{stage}.0.conv_dw", f"blocks.{stage}.0.bn1", 16, 1, 3)
        add(f"blocks.{stage}.0.conv_pw", f"blocks.{stage}.0.bn2", 16, 16, 1)
    add("blocks.6.0.conv", "blocks.6.0.bn1", 32, 16, 1)
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    save_file({name: values.astype(np.float32) for name, values in tensors.items()}, path)
    return path
