"""Second-order fits written for one model each, with scipy: least-squares starts and exact derivatives.

Each gives the estimates, in the order b, a, ma, ar, and their standard errors.
"""

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.signal import lfilter
from scipy.special import log_ndtr


def lags(*pairs):
    """A row for each lag from 1 to the count, of each (signal, count)."""
    rows = np.zeros((sum(count for _, count in pairs), len(pairs[0][0])))
    delayed = ((x, lag) for x, count in pairs for lag in range(1, count + 1))
    for row, (x, lag) in zip(rows, delayed, strict=True):
        row[lag:] = x[:-lag]
    return rows


def with_errors(theta, residual, rows):
    return theta, np.sqrt(np.diag(np.linalg.inv(rows @ rows.T)) * np.mean(residual**2))


def descend(residual, jacobian, start, **options):
    """`residual` also returns the signals that `jacobian` needs, so that no filter runs twice."""
    kept = {}

    def remembering(theta):
        kept["theta"], (error, *kept["signals"]) = theta.copy(), residual(theta)
        return np.nan_to_num(error, copy=False, nan=1e100) if not np.isfinite(error[-1]) else error

    def derivatives(theta):
        if not np.array_equal(theta, kept["theta"]):
            remembering(theta)
        return jacobian(theta, *kept["signals"]).T

    with np.errstate(all="ignore"):
        return least_squares(remembering, start, derivatives, method="lm", x_scale="jac", ftol=1e-6, **options)


def estimates(result):
    return with_errors(result.x, result.fun, result.jac.T)


def arx(u, y):
    rows = lags((u, 2), (-y, 2))
    theta = np.linalg.solve(rows @ rows.T, rows @ y)
    return with_errors(theta, y - theta @ rows, rows)


def armax(u, y):
    regressors = lags((u, 2), (-y, 2))

    def residual(theta):
        error = lfilter([1], [1, theta[4]], y - theta[:4] @ regressors)
        return error, error

    def jacobian(theta, error):
        filtered = lfilter([1], [1, theta[4]], [-u, y, -error])
        return lags(*zip(filtered, (2, 2, 1), strict=True))

    return estimates(descend(residual, jacobian, [*arx(u, y)[0], 0]))


def response(theta, u):
    return lfilter([0, *theta[:2]], [1, *theta[2:4]], u)


def sensitivities(theta, u, x):
    """The derivatives of x = response(theta, u)."""
    return lags(*zip(lfilter([1], [1, *theta[2:4]], [u, -x]), (2, 2), strict=True))


def oe(u, y):
    def residual(theta):
        x = response(theta, u)
        return x - y, x

    return estimates(descend(residual, lambda theta, x: sensitivities(theta, u, x), arx(u, y)[0]))


def box_jenkins(u, y):
    def residual(theta):
        x = response(theta, u)
        error = lfilter([1, theta[5]], [1, theta[4]], y - x)
        return error, error, x

    def jacobian(theta, error, x):
        plant = lfilter([1, theta[5]], np.convolve([1, theta[4]], [1, *theta[2:4]]), [-u, x])
        noise = lfilter([1], [1, theta[4]], [-error, y - x])
        return lags(*zip([*plant, *noise], (2, 2, 1, 1), strict=True))

    return estimates(descend(residual, jacobian, [*arx(u, y)[0], 0, 0]))


def binary(u, q, threshold):
    """The probit likelihood for noise of size 1, in a trust region on the Gauss-Newton curvature."""
    sign, kept = 2 * q - 1, {}

    def cost(theta):
        x = response(theta, u)
        z = sign * (x - threshold)
        likelihood, rows = log_ndtr(z), sensitivities(theta, u, x)
        ratio = np.exp(-0.5 * z * z - likelihood) / np.sqrt(2 * np.pi)
        kept["hessian"] = (rows * (ratio * (ratio + z))) @ rows.T
        gradient = -rows @ (sign * ratio)
        if not np.isfinite(kept["hessian"].sum() + gradient.sum()):
            kept["hessian"] = np.eye(4)
            return np.inf, np.zeros(4)
        return -likelihood.sum(), gradient

    def hessian(theta):
        if not np.array_equal(theta, kept["theta"]):
            remembering(theta)
        return kept["hessian"]

    def remembering(theta):
        kept["theta"] = theta.copy()
        return cost(theta)

    with np.errstate(all="ignore"):
        start = arx(u, sign)[0]
        result = minimize(remembering, start, jac=True, hess=hessian, method="trust-exact", options={"gtol": 0.1})
    return result.x, np.sqrt(np.diag(np.linalg.inv(result.hess)))


def wiener_hammerstein(u, y):
    """The error left by one restart after another, for (z^-1 + b z^-2) / A, a cubic, and the same again.

    Each draws the first block at random and solves for the rest as a Hammerstein ARX model.
    """
    random = np.random.default_rng(0)

    def residual(p):
        x = response([1, *p[:3]], u)
        m = x * (p[3] + x * (p[4] + x * p[5]))
        w = response([1, *p[6:]], m)
        return w - y, x, m, w

    def jacobian(p, x, m, w):
        first, second = [1, *p[:3]], [1, *p[6:]]
        slope, square = p[3] + x * (2 * p[4] + 3 * p[5] * x), x * x
        middle = [*(slope * sensitivities(first, u, x)[1:]), x, square, square * x]
        return np.vstack([response(second, middle), sensitivities(second, m, w)[1:]])

    while True:
        radius, angle, zero = random.uniform([0.3, 0, -1], [0.9, np.pi, 1])
        first = [zero, -2 * radius * np.cos(angle), radius**2]
        x = response([1, *first], u)
        rows = lags((x, 2), (x * x, 2), (x * x * x, 2), (-y, 2))
        theta = np.linalg.solve(rows @ rows.T, rows @ y)
        start = [*first, *theta[:6:2], 0, *theta[6:]]
        yield np.sqrt(np.mean(descend(residual, jacobian, start, max_nfev=60).fun ** 2))
