"""The covariance model that all backends share."""
