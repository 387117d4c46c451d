"""Predicts a profile of a model, by turning each of its operations into a workload of the library."""

from tilesim.predict.prediction import predict_profile

__all__ = ["predict_profile"]
