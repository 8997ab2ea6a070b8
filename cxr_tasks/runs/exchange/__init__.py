"""Predictions from other programs in; inputs, predictions and aggregates out."""
