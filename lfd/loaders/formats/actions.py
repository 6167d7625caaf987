"""Whether a data set's actions are commanded positions."""

import numpy as np

from lfd.loaders.signals import Signal, check_size

_MOST_ROWS = 20_000  # that are compared
_CORRELATED = 0.7  # a command and the state, though that lags or is blocked by an object
_ALIKE = 3.0  # times that their spreads may differ


def commands_positions(action: Signal, state: Signal) -> bool:
    """Whether most channels of the action rise and fall with the state, by about as much.

    Increments and velocities do not, whatever they are called. Offsets from the first state do,
    but lie nearer to those offsets than to the state.
    """
    if action.shape != state.shape:
        return False
    check_size("The action", *action.shape)
    sent, measured = (
        np.asarray(each.values)[:_MOST_ROWS]
        .astype(float)
        .reshape(min(each.shape[0], _MOST_ROWS), -1)
        for each in (action, state)
    )
    if action.names and state.names and set(action.names) == set(state.names):
        sent = sent[:, [action.names.index(name) for name in state.names]]
    spread = measured.std(axis=0)
    moves = np.diff(measured, axis=0).std(axis=0) < spread  # and is no still joint's noise
    sent_spread = sent.std(axis=0)
    covariance = ((sent - sent.mean(axis=0)) * (measured - measured.mean(axis=0))).mean(axis=0)
    follows = covariance > _CORRELATED * spread * sent_spread
    alike = (sent_spread < _ALIKE * spread) & (spread < _ALIKE * sent_spread)
    lag = (measured - sent).mean(axis=0)
    is_offset = np.abs(lag - measured[0]) < np.abs(lag) / 2
    return bool(not moves.any() or (follows & alike & ~is_offset)[moves].mean() > 0.5)
