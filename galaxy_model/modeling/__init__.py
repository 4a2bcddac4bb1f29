"""The transformer, its attention, the pointer and the losses: tensors in, tensors out."""
