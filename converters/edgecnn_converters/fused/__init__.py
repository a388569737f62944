"""The graph as files compute it: each layer is one op, with its padding, bias and ReLU."""
