#!/usr/bin/env python3
"""Prints src/simd/fits.h: the polynomials of the vector maths, and the error of each.

Each is fitted by Lawson's iteration, which tends to the least greatest weighted error.
"""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

Real = Callable[[float], float]


class Fit(NamedTuple):
    name: str
    meaning: str
    terms: int
    span: tuple[float, float]
    wanted: Real
    weight: Real  # turns the polynomial's error into the function's relative error


def odd(name: str, function: Real, terms: int, largest: float) -> Fit:
    return Fit(
        f"k{name.title()}",
        f"{name}(x) = x + x z P(z), for z = x^2",
        terms,
        (0, largest**2),
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def relative(name: str, meaning: str, terms: int, span: tuple[float, float], wanted: Real) -> Fit:
    return Fit(name, meaning, terms, span, wanted, lambda x: 1 / wanted(x))


def erfinv_ratio(w: float) -> float:
    x = mp.sqrt(-mp.expm1(-w))
    return float(mp.erfinv(x) / x)


def lgamma_ratio(u: float) -> float:
    t = u + 0.25
    x = 1 / t - 2
    return float(mp.loggamma(x) / ((x - 1) * (x - 2) * t))


FITS = [
    odd("sin", mp.sin, 5, 1.571),
    odd("asin", mp.asin, 6, 0.5),
    odd("atan", mp.atan, 9, 1),
    Fit(
        "kErf",
        "erf(x) = x + x P(z), for z = x^2",
        7,
        (0, 1),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda _: 1,
    ),
    Fit(
        "kErfc",
        "erfc(x) = exp(P(u)), for u = x - 1; the error is that of erf",
        7,
        (0, 3),
        lambda u: mp.log(mp.erfc(u + 1)),
        lambda u: mp.erfc(u + 1),
    ),
    Fit(
        "kNormalTail",
        "erfc(a / sqrt(2)) / 2 = 2^(a P(a) - 1); the error is relative to 1/2",
        8,
        (0, 6.5),
        lambda a: mp.log(mp.erfc(a / mp.sqrt(2)), 2) / a,
        lambda a: a * mp.log(2) * mp.erfc(a / mp.sqrt(2)) * (1 + a) ** 3,
    ),
    Fit(
        "kExp2",
        "2^f = 1 + f P(f)",
        6,
        (-0.5, 0.5),
        lambda f: mp.expm1(f * mp.log(2)) / f,
        lambda f: f / 2**f,
    ),
    Fit(
        "kLog1p",
        "log(1 + e) = e + e^2 P(u), for u = e - 1",
        9,
        (-1, 0),
        lambda u: (mp.log(u + 2) - u - 1) / (u + 1) ** 2,
        lambda u: (u + 1) ** 2 / mp.log(u + 2),
    ),
    relative("kErfinv", "erfinv(x) = x P(w), for w = -log(1 - x^2)", 10, (0, 5), erfinv_ratio),
    relative(
        "kErfinvTail",
        "erfinv(x) = x P(u), for u = sqrt(w) - 3",
        10,
        (5**0.5 - 3, 1),
        lambda u: erfinv_ratio((u + 3) ** 2),
    ),
    relative(
        "kLgamma",
        "lgamma(x) = (x - 1) (x - 2) t P(u), for t = 1 / (x + 2) and u = t - 1/4",
        15,
        (-0.15, 0.15),
        lgamma_ratio,
    ),
]


def solve(fit: Fit) -> tuple[list[float], float]:
    low, high = fit.span
    points = low + (high - low) * (1 + np.cos((np.arange(400) + 0.5) * np.pi / 400)) / 2
    weights = np.array([float(fit.weight(mp.mpf(x))) for x in points])
    wanted = weights * np.array([float(fit.wanted(mp.mpf(x))) for x in points])
    scale = max(-low, high)
    basis = weights[:, None] * np.vander(points / scale, fit.terms, increasing=True)
    shares = np.ones_like(points)
    for _ in range(200):
        roots = np.sqrt(shares / shares.sum())
        found = np.linalg.lstsq(roots[:, None] * basis, roots * wanted, rcond=None)[0]
        errors = np.abs(basis @ found - wanted)
        shares = roots**2 * errors
    return list(found / scale ** np.arange(fit.terms)), float(errors.max())


def main() -> None:
    mp.mp.dps = 40
    print("// Polynomials for float32 results, lowest power first. scripts/fit.py makes this file.")
    print("#pragma once\n\nnamespace cliffless::fits {\n")
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"// {fit.meaning}.")
        print(f"// From {fit.span[0]:.3g} to {fit.span[1]:.3g}, within {error:.0e}.")
        numbers = ", ".join(f"{c:.12g}" for c in coefficients)
        print(f"inline constexpr double {fit.name}[] = {{{numbers}}};\n")
    print("}  // namespace cliffless::fits")


if __name__ == "__main__":
    main()
