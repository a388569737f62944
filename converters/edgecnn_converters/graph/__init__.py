"""A model as a graph of plain objects, which both formats are written from."""
