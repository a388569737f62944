"""Calibration, weight rounding and simulation for int8, in terms that both formats share."""
