"""Gives the layers of a ConvNeXt block the ops that both formats are quickest at, and quantize for each channel."""

from edgecnn_converters.graph.ir import Graph, constant


def make_grouped_convolutions_depthwise(graph: Graph) -> None:
    """A convolution with a group for each input channel."""
    for node in graph.nodes():
        if node.op != "Conv2D" or node.kernel is None or node.kernel.shape[2] != 1:
            continue
        source = node.inputs[0]
        channels = source.shape[-1] if source.shape else None
        strides = node.setting("strides")
        if channels and channels > 1 and strides[1] == strides[2]:
            kernel = constant(node.kernel.reshape(*node.kernel.shape[:2], channels, -1))
            attrs = {name: value for name, value in node.attrs.items() if name != "use_cudnn_on_gpu"}
            node.become(node.derive("DepthwiseConv2dNative", source, kernel, **attrs))


def make_dense_on_pixels_convolutions(graph: Graph) -> None:
    """Keras applies a dense layer to a feature map by reshaping it into rows, and back."""
    for node in graph.nodes():
        if node.op != "Reshape" or len(node.shape) != 4 or (dense := node.inputs[0]).op != "MatMul":
            continue
        rows = dense.inputs[0]
        if dense.kernel is None or rows.op != "Reshape":
            continue
        source, (inputs, outputs) = rows.inputs[0], dense.kernel.shape
        while source.op == "Reshape" and source.inputs[0].shape == source.shape:
            source = source.inputs[0]
        if None not in node.shape[1:] and (source.shape[1:], node.shape[3]) == ((*node.shape[1:3], inputs), outputs):
            kernel = constant(dense.kernel[None, None])
            node.become(node.derive("Conv2D", source, kernel, strides=[1, 1, 1, 1], padding="VALID"))
