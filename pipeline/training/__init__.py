"""The one training loop, and the layers that models share."""
