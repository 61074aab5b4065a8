"""The paper's eq. 13 by numerical differentiation at 60 digits.

It takes central differences of H_k(ψ(x)), so it shares no algebra with the product.
"""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf

mp.dps = 60
STEP = mpf(10) ** -15  # in kernel widths
POLE = 50  # where |ψ H′ / H| is larger, rounding in ψ alone would spoil a mode


@dataclass
class Truth:
    log_density: float
    raw: np.ndarray  # V_0 … V_K before the energies are added; NaN near a pole


def hermites(psi, modes):
    """ψ itself for the ground state (eq. 8), then H_1(ψ) … H_K(ψ) by eq. 9."""
    values = [mpf(1), 2 * psi]
    for k in range(1, modes):
        values.append(2 * psi * values[k] - 2 * k * values[k - 1])
    return [psi, *values[1:]]


def eq13(centres, query, sigma, modes, masses=None):
    centres = np.asarray(centres, np.float64).reshape(len(centres), -1)
    query = [mpf(float(x)) for x in np.ravel(query)]
    masses = [mpf(float(a)) for a in (np.ones(len(centres)) if masses is None else masses)]
    total = mp.fsum(masses)
    offsets = [
        [(mpf(c) - x) / float(sigma) for c, x in zip(centre, query, strict=True)]
        for centre in centres.tolist()
    ]
    terms = [a / total * mp.exp(-mp.fdot(u, u) / 2) for a, u in zip(masses, offsets, strict=True)]
    psi = mp.sqrt(mp.fsum(terms))
    here = hermites(psi, modes)

    laplacians = [mpf(0)] * (modes + 1)
    for axis in zip(*offsets, strict=True):
        # A step h along an axis multiplies a centre's term by exp(u h − h² / 2).
        gains = [mp.exp(u * STEP) for u in axis]
        for side in (gains, [1 / gain for gain in gains]):
            there = hermites(mp.sqrt(mp.fdot(terms, side) * mp.exp(-(STEP**2) / 2)), modes)
            laplacians = [
                total + (b - a) / STEP**2
                for total, a, b in zip(laplacians, here, there, strict=True)
            ]

    nudged = hermites(psi * (1 + STEP), modes)
    raw = [
        float(laplacian / value / 2) if abs(moved / value - 1) < POLE * STEP else np.nan
        for laplacian, value, moved in zip(laplacians, here, nudged, strict=True)
    ]
    return Truth(float(2 * mp.log(psi)), np.array(raw))


def mean_of(truths):
    """Several queries or widths average their raw modes."""
    return Truth(np.mean([t.log_density for t in truths]), np.mean([t.raw for t in truths], 0))


def silverman(values):
    low, high = np.percentile(values, [25, 75])
    deviation = np.std(values, ddof=1)
    spread = min(deviation, (high - low) / 1.349) if high > low else deviation
    return 0.9 * spread * len(values) ** -0.2


def raw_modes(description, results):
    energies = [description["potential_energy"], *description["mode_energies"]]
    return np.array([[row["potential"], *row["modes"]] for row in results]) - energies


def assert_close(found, wanted, tolerance, name=""):
    """Relative or absolute, wherever `wanted` is not NaN."""
    found, wanted = np.asarray(found), np.asarray(wanted)
    known = ~np.isnan(wanted)
    assert known.mean() > 0.6
    error = (np.abs(found - wanted) / np.maximum(1, np.abs(wanted)))[known].max()
    assert error <= tolerance, f"{name}: off by {error:.3g}"


def assert_matches(description, results, truths, name=""):
    assert_close(raw_modes(description, results), [t.raw for t in truths], 1e-4, name)
    found = [row["log_density"] for row in results]
    assert_close(found, [t.log_density for t in truths], 1e-4, name)
