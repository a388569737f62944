"""Keras 1's layers under the names that Keras 2 gave them and their settings."""

from edgecnn_converters.loading.screening import Config

_CLASSES = {"AtrousConvolution2D": "Conv2D", "Convolution2D": "Conv2D"}
_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum"}
_RENAMED = {
    "output_dim": "units",
    "nb_filter": "filters",
    "border_mode": "padding",
    "subsample": "strides",
    "atrous_rate": "dilation_rate",
    "bias": "use_bias",
    "p": "rate",
    "sigma": "stddev",
}
_UNUSED = {"init", "input_dim", "input_dtype"}
_DATA_FORMATS = {"th": "channels_first", "tf": "channels_last"}


def as_keras2(kind: str, settings: Config) -> tuple[str, Config]:
    settings = {_RENAMED.get(key, key): value for key, value in settings.items() if key not in _UNUSED}
    if kind == "Merge":
        if settings["mode"] == "concat":
            return "Concatenate", {"name": settings["name"], "axis": settings["concat_axis"]}
        return _MERGES.get(settings["mode"], kind), {"name": settings["name"]}
    if "nb_row" in settings:
        settings["kernel_size"] = settings.pop("nb_row"), settings.pop("nb_col")
    if "dim_ordering" in settings:
        settings["data_format"] = _DATA_FORMATS[settings.pop("dim_ordering")]
    if kind == "BatchNormalization" and settings.pop("mode", 0):
        raise ValueError("it normalizes by each batch's own statistics, even outside training")
    return _CLASSES.get(kind, kind), settings
