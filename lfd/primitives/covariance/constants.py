"""The tuned constants of the covariance model, each with what is lost without it.

The figures are via-point errors on the public recordings; docs/accuracy.md has the protocol.
Sizes are in units of a coordinate's range.
"""

# The least standard deviations, without which one demo could meet no request.
FLOOR = 0.015  # within a step, for one demo; it falls with the root of their number
ANCHOR_FLOOR = 0.002  # at an end or a keypoint
SMALL_VARIANCE = 1e-4  # added where one variance is divided by another

# The shape prior: a short kernel and a long one, over the way travelled.
LENGTH = 0.2  # the correlation length, as a share of a step, until the demos show another
SHORT, LONG = 0.75, 2.3  # of the correlation length
BY_TIME = 0.3  # of the short one runs on time, so a pause may drift; 2% on joints
LONG_SHARE = 0.6  # of the variance. Without: 11% worse on joints. Alone: the band covers under 90%
POOLING = 0.35  # how much the other coordinates tell of each one's variance; 0.5% on x y z
AMPLITUDE = 0.03  # the share of the variance that scales a whole motion; 3% on joints

# The timing prior: a smooth delay times the velocity. Without: up to 25% worse on handwriting.
TIMING = 0.8  # of the variance that the demos owe to timing
SHARPENING = 0.2  # the mean of ill-timed demos is blurred, so each is sharper; 6% on handwriting
# Of the spread in phase that alignment removed. Without: an early via-point bends a circle by 11%.
RESIDUAL_TIMING = 0.4
OWN_TIMING = 0.8  # demos' delays recur more than their shapes do; 1% on handwriting

# How far the demos' own covariance is believed. Without it: up to 42% worse on joints.
PRIOR_DEMOS = 36  # the priors count for as many demos, until the demos show otherwise
TEMPER = 0.2  # neighbouring phases and channels repeat each other. At 0: 3% on teleoperation
COUPLING = 1.0  # of an end's correlation with the rest of the motion; 7% on joints
NOISY = 0.004  # a noisier coordinate tells less of the others; 6% on teleoperation
# A variance may exceed the demos' by this many times, over n_demos - 1; 1% on handwriting.
EXCESS_VARIANCE = 10
HEAVY_TAILS = 1.18  # a factor on the band, without which it covers only 88% of some recordings

# A dwell has the demos' own spread, as a grasp has, where that is below either of these. Without:
# a band of ±4 cm where demos agree to 1 mm.
PRECISE = 0.03
CONVERGED = 0.33  # of the spread along the whole motion

# What counts as a clear relation: how often chance alone may show one as strong.
CLEAR = 0.02
BEYOND_DOUBT = 1e-4  # for what would move a grasp, or follow a channel that hardly moves
SAME_PLACE = 0.05  # keypoints between which the arm travels less than this move as one
