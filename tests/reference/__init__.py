"""Independent PyTorch twins, written from the papers with PyTorch's own layers."""
