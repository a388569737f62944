import numpy as np
import pytest
from safetensors.numpy import save_file


def save_backbone(path, layers):
    """Made-up weights in timm's layout, from each convolution's name, BatchNorm, filters, inputs and size."""
    random, tensors = np.random.default_rng(0), {}
    for conv, norm, filters, inputs, size in [("conv_stem", "bn1", 16, 3, 3), *layers]:
        tensors[f"{conv}.weight"] = random.normal(0, 1.4 / size / inputs**0.5, (filters, inputs, size, size))
        for part, value in (("weight", 1), ("bias", 0.1), ("running_mean", 0), ("running_var", 1)):
            tensors[f"{norm}.{part}"] = np.full(filters, value)
    path.parent.mkdir()
    save_file({name: values.astype(np.float32) for name, values in tensors.items()}, path)


def blocks(names, *convolutions):
    return [
        (f"blocks.{name}.{conv}", f"blocks.{name}.bn{number}", *shape)
        for name in names
        for number, (conv, *shape) in enumerate(convolutions, 1)
    ]


@pytest.fixture(scope="session")
def weights_folder(tmp_path_factory):
    folder, plain = tmp_path_factory.mktemp("weights"), [("conv_dw", 16, 1, 3), ("conv_pw", 16, 16, 1)]
    large = blocks([f"{stage}.0" for stage in range(6)], *plain) + blocks(["6.0"], ("conv", 32, 16, 1))
    save_backbone(folder / "mobilenetv3_large_100.ra_in1k/model.safetensors", large)
    inverted = [("conv_pw", 64, 16, 1), ("conv_dw", 64, 1, 3), ("conv_pwl", 16, 64, 1)]
    small = blocks(["0.0"], *plain) + blocks(["1.0", "2.0", "2.1", "3.0", "3.1", "4.0", "4.1", "5.0"], *inverted)
    save_backbone(folder / "mobilenetv3_small_100.lamb_in1k/model.safetensors", small)
    return folder


@pytest.fixture(scope="session")
def weights(weights_folder):
    return weights_folder / "mobilenetv3_large_100.ra_in1k/model.safetensors"
