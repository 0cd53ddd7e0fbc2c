"""The selective scan's loops for the CPU, 16 channels at a time. `plain.py` names the arrays.

`rates` is A log2(e), laid out (channel blocks, states, 16).
"""

import numba
import numpy as np
from numpy.typing import NDArray

from fetrack_ros.nn.scan.simd import LANES, LOG2_E, exp2, load, sigmoid, softplus, store

_threaded = numba.njit(parallel=True, nogil=True, cache=True, error_model="numpy")


@_threaded
def scan_forward(
    u: NDArray,
    delta: NDArray,
    rates: NDArray,
    B: NDArray,
    C: NDArray,
    D: NDArray,
    reverse: bool,
    y: NDArray,
) -> None:
    batch, tokens, _ = u.shape
    blocks, states, _ = rates.shape
    for job in numba.prange(batch * blocks):
        b, block = divmod(np.int64(job), blocks)
        c = block * LANES
        state = np.zeros((states, LANES), np.float32)
        for i in range(tokens):
            t = tokens - 1 - i if reverse else i
            signal, step = load(u, (b, t, c)), softplus(load(delta, (b, t, c)))
            drive, out = step * signal, load(D, (c,)) * signal
            for n in range(states):
                decay = exp2(step * load(rates, (block, n, 0)))
                h = decay * load(state, (n, 0)) + drive * B[b, t, n]
                store(state, (n, 0), h)
                out = out + h * C[b, t, n]
            store(y, (b, t, c), out)


@_threaded
def scan_backward(
    u: NDArray,
    delta: NDArray,
    rates: NDArray,
    B: NDArray,
    C: NDArray,
    D: NDArray,
    reverse: bool,
    d_y: NDArray,
    d_u: NDArray,
    d_delta: NDArray,
    d_A: NDArray,
    d_B: NDArray,
    d_C: NDArray,
    d_D: NDArray,
) -> None:
    """Recompute the states, then run the adjoint against the scan's direction.

    The caller zeroes d_A, d_B, d_C and d_D, then sums d_A and d_D over the batch and d_B and d_C
    over their last axis, the lanes.
    """
    batch, tokens, _ = u.shape
    blocks, states, _ = rates.shape
    for job in numba.prange(batch):
        b = np.int64(job)
        history = np.zeros((tokens + 1, states, LANES), np.float32)
        decays = np.empty((tokens, states, LANES), np.float32)
        steps = np.empty((tokens, LANES), np.float32)
        for block in range(blocks):
            c = block * LANES
            for i in range(tokens):
                t = tokens - 1 - i if reverse else i
                step = softplus(load(delta, (b, t, c)))
                store(steps, (i, 0), step)
                drive = step * load(u, (b, t, c))
                for n in range(states):
                    decay = exp2(step * load(rates, (block, n, 0)))
                    store(decays, (i, n, 0), decay)
                    h = decay * load(history, (i, n, 0)) + drive * B[b, t, n]
                    store(history, (i + 1, n, 0), h)

            carried = np.zeros((states, LANES), np.float32)
            for i in range(tokens - 1, -1, -1):
                t = tokens - 1 - i if reverse else i
                signal, step = load(u, (b, t, c)), load(steps, (i, 0))
                d_out, drive = load(d_y, (b, t, c)), step * signal
                d_drive = d_step = step * 0.0
                for n in range(states):
                    d_h = load(carried, (n, 0)) + d_out * C[b, t, n]
                    d_previous = d_h * load(decays, (i, n, 0))
                    store(carried, (n, 0), d_previous)
                    d_exponent = d_previous * load(history, (i, n, 0))
                    d_step = d_step + d_exponent * load(rates, (block, n, 0))
                    d_drive = d_drive + d_h * B[b, t, n]
                    at, of = (b, t, n, 0), (b, block, n, 0)
                    store(d_A, of, load(d_A, of) + d_exponent * step)
                    store(d_B, at, load(d_B, at) + d_h * drive)
                    store(d_C, at, load(d_C, at) + d_out * load(history, (i + 1, n, 0)))
                d_step = d_step * (1 / LOG2_E) + d_drive * signal
                store(d_delta, (b, t, c), d_step * sigmoid(load(delta, (b, t, c))))
                store(d_u, (b, t, c), d_drive * step + d_out * load(D, (c,)))
                store(d_D, (b, c), load(d_D, (b, c)) + d_out * signal)
