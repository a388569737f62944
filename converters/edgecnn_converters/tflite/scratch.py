"""The scratch memory that each library of TFLite Micro kernels asks for, by its published rules.

A library's rules change between releases, so each function here is the most that any of them asks.
"""

import math
from dataclasses import dataclass

_ESP32_BAND = 16 * 1024
_SLACK = 128


@dataclass(frozen=True)
class Convolution:
    """An int8 one. Shapes are rows, columns and channels."""

    input: tuple[int, ...]
    output: tuple[int, ...]
    window: tuple[int, ...]
    strides: tuple[int, int]
    is_depthwise: bool

    @property
    def taps(self) -> int:
        return math.prod(self.window)

    @property
    def padding(self) -> list[int]:
        """Of both sides together, for rows and for columns."""
        axes = zip(self.input, self.output, self.window, self.strides, strict=False)
        return [max(0, (after - 1) * stride + size - before) for before, after, size, stride in axes]

    def padded_pixels(self) -> int:
        """ESP-NN pads a stride's worth more than the last window reads."""
        axes = zip(self.input, self.output, self.window, self.strides, strict=False)
        return math.prod(max(before, after * stride + size - 1) for before, after, size, stride in axes)


def reference(conv: Convolution) -> int:
    return 0


def cmsis_nn(conv: Convolution) -> int:
    """Cortex-M, with the DSP extension or with Helium, which takes 124 channels of 4 pixels at a time."""
    if conv.is_depthwise:
        return conv.taps * max(2 * conv.input[2], 4 * 124)
    return 4 * round_up(conv.taps * conv.input[2], 16)


def esp32(conv: Convolution) -> int:
    """ESP-NN on the first ESP32, as in the ESP32-CAM, which widens a band of the picture at a time."""
    if conv.is_depthwise:
        return _ESP32_BAND if conv.window == (3, 3) else 0
    row = 2 * round_up(conv.taps * conv.input[2], 4) + 4
    return min(_ESP32_BAND, (math.prod(conv.output[:2]) + 1) * row + _SLACK)


def esp32_s3(conv: Convolution) -> int:
    """ESP-NN's vector kernels copy what is not padded, aligned or as wide as they want it."""
    return _SLACK + (_s3_depthwise(conv) if conv.is_depthwise else _s3_convolution(conv))


def _s3_convolution(conv: Convolution) -> int:
    (*picture, inputs), outputs, (rows, columns) = conv.input, conv.output[2], conv.window
    if conv.window == conv.strides == (1, 1):
        aligned = round_up(inputs, 8)
        return aligned * (outputs + 24 + (math.prod(picture) if inputs % 8 else 0)) + 8 * outputs
    filters = outputs * (conv.taps * round_up(inputs, 16) + rows * round_up(columns * inputs, 16) + 4)
    copies = 2 if max(conv.padding) > 1 else 1 if conv.padded_pixels() > math.prod(picture) else 0
    is_staged = conv.window == (3, 3) and inputs % 16 == 0 and outputs >= 16 and math.prod(conv.output[:2]) >= 16
    return max(filters + copies * conv.padded_pixels() * inputs, is_staged * (40 * conv.taps * inputs + _ESP32_BAND))


def _s3_depthwise(conv: Convolution) -> int:
    (*picture, channels), outputs = conv.input, conv.output[2]
    if channels != outputs:
        return 2 * (conv.taps * outputs + math.prod(conv.input))
    by_8, by_16, output_pixels = round_up(channels, 8), round_up(channels, 16), math.prod(conv.output[:2])
    widened = 2 * by_8 * (conv.taps + math.prod(picture))
    if channels % 8:
        return widened + by_8 * (output_pixels + 12)
    if conv.window != (3, 3) or channels == 8:
        return widened
    if channels % 16:
        padded = math.prod(length + 2 + stride + 1 for length, stride in zip(picture, conv.strides, strict=True))
        return max(widened, by_16 * (conv.taps + padded + output_pixels + 12))
    return channels * (conv.taps + (conv.padded_pixels() if conv.padded_pixels() > math.prod(picture) else 0))


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
