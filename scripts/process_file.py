"""A benchmark process, read from its file into CasADi and simulated without phorl.

A row holds the file's variables in phorl's order. A window is a row and the rows before it, as the
columns of a matrix, the latest first. Tables are not translated.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np
import yaml
from numpy.typing import NDArray

Array = NDArray[np.float64]
Symbolic = Any
Read = Callable[[int, int], Symbolic]  # a variable, from its column and its shift in time


def power(base: Symbolic, exponent: Symbolic) -> Symbolic:
    """A fractional power stays just clear of zero, where its derivatives are infinite."""
    return (base if isinstance(exponent, int) else ca.fmax(base, 1e-30)) ** exponent


SECONDS = {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400}
OPERATORS: dict[type, Callable[..., Symbolic]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.And: ca.logic_and,
    ast.Or: ca.logic_or,
    ast.Not: ca.logic_not,
}
FUNCTIONS: dict[str, Callable[..., Symbolic]] = {
    **{name: getattr(ca, name) for name in ("sign", "exp", "log", "sin", "cos", "tanh")},
    "abs": ca.fabs,
    "sqrt": lambda value: power(value, 0.5),
    "min": lambda *values: reduce(ca.fmin, values),
    "max": lambda *values: reduce(ca.fmax, values),
    "clamp": lambda value, low, high: ca.fmin(ca.fmax(value, low), high),
    "if_": ca.if_else,
}


def parse(text: object) -> ast.expr:
    """The language is Python's, but for `^` and `if`."""
    return ast.parse(re.sub(r"\bif\b", "if_", f"({text})".replace("^", "**")), mode="eval").body


def field(entry: Any, key: str) -> Any:
    """An entry may be its main value alone."""
    return entry[key] if isinstance(entry, dict) else entry


class Stream:
    """phorl's random numbers, so that a controller here meets the episodes that phorl's did."""

    START, SIGNAL, DISTURBANCE, SENSOR = range(4)

    def __init__(self, state: int) -> None:
        self.state = state

    @classmethod
    def of_episode(cls, seed: int, episode: int) -> "Stream":
        state = cls(seed).bits()
        for byte in b"episode":
            state = (state ^ byte) * 0x100000001B3 % 2**64
        return cls(cls(cls(state).bits() ^ episode).bits())

    def branch(self, purpose: int, column: int, time: int) -> "Stream":
        return Stream(Stream(self.state + (time * 5 + purpose) * 1024 + column).bits())

    def bits(self) -> int:
        bits = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    def uniform(self) -> float:
        return (self.bits() >> 11) / 2**53

    def normal(self) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.uniform()))
        return radius * math.cos(2 * math.pi * self.uniform())


class Process:
    def __init__(self, path: Path) -> None:
        self.file = yaml.safe_load(path.read_text())
        self.section = self.file["process"]
        self.batch = self.file.get("batch", {})
        if self.batch.keys() - {"steps"}:
            raise ValueError(f"{path}: of a batch, only `steps` is translated")
        self.steps = int((self.batch or self.section).get("steps", 200))
        self.equations = self.file["equations"]
        self.lay_out()
        self.depth = max(map(int, ["1", *re.findall(r"\[-(\d+)\]", path.read_text())]))
        self.named = {"pi": math.pi, **self.file.get("parameters", {}), **self.equations}
        self.dt = self.named["dt"] = self.sample_time()
        actions = self.file["actions"].values()
        self.low, self.high = np.transpose([self.numbers(*action["range"]) for action in actions])
        self.max_change = self.numbers(*(action.get("max_change", "1e99") for action in actions))
        self.process_noise, self.sensor_noise = self.noise("process"), self.noise("sensor")
        self.relative = self.noise("relative") > 0
        self.compile()

    def lay_out(self) -> None:
        self.names: list[str] = []

        def add(names: Any) -> slice:
            self.names += names
            return slice(len(self.names) - len(names), len(self.names))

        self.states, self.actions = add(self.file["states"]), add(self.file["actions"])
        self.signals = add([*self.file.get("inputs", []), *self.file.get("setpoints", [])])
        self.elapsed = add(["elapsed", "reward"]).start
        self.memory = add([key[5:-1] for key in self.section["operator"] if "(" in key])

    def sample_time(self) -> float:
        amount, _, unit = str(self.file.get("sample_time", 1)).partition(" ")
        scale = SECONDS[unit or "s"] / SECONDS[self.file.get("time_unit", unit or "s")]
        return float(self.numbers(amount)[0] * scale)

    def noise(self, kind: str) -> Array:
        given = self.section.get("noise", {})
        return self.numbers(*(given.get(name, {}).get(kind, 0) for name in self.names))

    def scale_of_noise(self, values: Array) -> Array:
        """For a row, or for its first values."""
        return np.where(self.relative[: len(values)], values, 1)

    def numbers(self, *texts: object) -> Array:
        return np.array([float(self.value(parse(text), lambda *_: math.nan)) for text in texts])

    def value(self, node: ast.expr, read: Read, shift: int = 0) -> Symbolic:
        def values(*nodes: ast.expr) -> list[Symbolic]:
            return [self.value(operand, read, shift) for operand in nodes]

        match node:
            case ast.Constant(value=number):
                return number
            case ast.Name(id=name) if name in self.names:
                return read(self.names.index(name), shift)
            case ast.Name(id=name):
                return self.value(parse(field(self.named[name], "value")), read, shift)
            case ast.Subscript(value=inner, slice=lag):
                return self.value(inner, read, shift + ast.literal_eval(lag))
            case ast.Call(func=ast.Name(id="next"), args=[inner]):
                return self.value(inner, read, shift + 1)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return FUNCTIONS[name](*values(*arguments))
            case ast.UnaryOp(op=op, operand=inner):
                return OPERATORS[type(op)](*values(inner))
            case ast.BinOp(left=left, op=op, right=right):
                return OPERATORS[type(op)](*values(left, right))
            case ast.BoolOp(op=op, values=parts):
                return reduce(OPERATORS[type(op)], values(*parts))
            case ast.Compare(left=left, ops=ops, comparators=rest):
                pairs = zip(ops, pairwise(values(left, *rest)), strict=True)
                return reduce(ca.logic_and, (OPERATORS[type(op)](*pair) for op, pair in pairs))
        raise ValueError(f"cannot translate {ast.unparse(node)}")

    def excesses(self, node: ast.expr, read: Read, wanted: bool) -> Iterator[Symbolic]:
        """All are at most 0 where the condition is as `wanted`."""
        match node:
            case ast.BoolOp(op=op, values=parts) if isinstance(op, ast.And) == wanted:
                for part in parts:
                    yield from self.excesses(part, read, wanted)
            case ast.Compare(left=left, ops=ops, comparators=rest) if wanted or len(ops) == 1:
                sides = pairwise(self.value(side, read) for side in (left, *rest))
                for sense, (a, b) in zip(ops, sides, strict=True):
                    yield a - b if isinstance(sense, ast.Lt | ast.LtE) == wanted else b - a
            case _:
                raise ValueError(f"{ast.unparse(node)} is no set of smooth constraints")

    def compile(self) -> None:
        names, count = self.names[self.states], self.states.stop
        window = ca.SX.sym("window", len(self.names), self.depth + 1)
        state, noise = ca.SX.sym("state", count), ca.SX.sym("noise", count)

        def reader(ahead: Callable[[int], Symbolic], lead: int = 0) -> Read:
            """`ahead` gives a next state, and `lead` moves the states on in time."""

            def read(column: int, shift: int) -> Symbolic:
                shift += lead if column < count else 0
                if shift > 0 and column < count:
                    return ahead(column)
                later = self.dt if shift > 0 and column == self.elapsed else 0
                return window[column, max(-shift, 0)] + later

            return read

        def rate_reader(column: int, shift: int) -> Symbolic:
            return state[column] if column < count and shift == 0 else window[column, -shift]

        def updated(column: int) -> Symbolic:
            text = self.equations.get(f"next({names[column]})")
            value = state[column] if text is None else self.value(parse(text), reader(updated))
            return value + noise[column] * (value if self.relative[column] else 1)

        def function(inputs: list[Symbolic], outputs: Any) -> Any:
            return ca.Function(
                "f", inputs, [ca.SX(ca.vcat([ca.SX(0, 1), *outputs]))], {"cse": True}
            )

        plain, led = reader(state.__getitem__), reader(state.__getitem__, 1)
        rates = [self.value(parse(self.equations.get(f"d({x})", 0)), rate_reader) for x in names]
        limits = [parse(field(limit, "holds")) for limit in self.file.get("limits", {}).values()]
        stops = [parse(self.file["stop"])] if "stop" in self.file else []
        moves = [field(self.section["operator"][name], "move") for name in self.names[self.actions]]
        moves += [self.section["operator"][f"next({name})"] for name in self.names[self.memory]]
        both = [state, window]
        self.has_rates = any(f"d({name})" in self.equations for name in names)
        self.rates = function(both, rates)
        self.update = function([*both, noise], map(updated, range(count)))
        self.reward = function(both, [self.value(parse(self.file["reward"]), plain)])
        self.limits = function(both, (e for c in limits for e in self.excesses(c, led, True)))
        self.stops = function(both, (e for c in stops for e in self.excesses(c, led, False)))
        self.operate = function([window], (self.value(parse(move), plain) for move in moves))
        self.ode = {"x": state, "p": ca.vec(window), "ode": self.rates(*both)}
        self.exact_step = self.stepper("cvodes", {"reltol": 1e-10, "abstol": 1e-12})

    def stepper(self, method: str, options: dict[str, Any]) -> Any:
        """The next state, from a window and the process noise."""
        window = ca.MX.sym("window", len(self.names), self.depth + 1)
        noise, state = ca.MX.sym("noise", self.states.stop), window[self.states, 0]
        if self.has_rates:
            integrate = ca.integrator("integrate", method, self.ode, 0, self.dt, options)
            state = integrate(x0=state, p=ca.vec(window))["xf"]
        return ca.Function("step", [window, noise], [self.update(state, window, noise)])

    def draw(self, stream: Stream, row: Array, time: int) -> None:
        """Fills in the row's signals and, at time 0, its starts."""
        signals = self.section.get("signals", {})
        pending = {**signals, **(self.section["start"] if time == 0 else {})}
        row[self.elapsed] = time * self.dt

        def read(column: int, _shift: int = 0) -> float:
            source = pending.pop(self.names[column], None)
            if isinstance(source, dict):
                purpose = Stream.SIGNAL if self.names[column] in signals else Stream.START
                random = stream.branch(purpose, column, time // source.get("hold", self.steps + 1))
                a, b = self.numbers(*(source.get("uniform") or source["normal"]))
                value = (b - a) * random.uniform() if "uniform" in source else b * random.normal()
                row[column] = np.clip(
                    a + value, *self.numbers(*source.get("within", (-1e99, 1e99)))
                )
            elif source is not None:
                row[column] = self.value(parse(source), read)
            return float(row[column])

        for column in range(len(self.names)):
            read(column)

    def first_row(self, stream: Stream) -> Array:
        row = np.zeros(len(self.names))
        row[self.actions] = (self.low + self.high) / 2
        self.draw(stream, row, 0)
        return row


def normals(stream: Stream, purpose: int, time: int, sizes: Array) -> Array:
    draws = (
        size and size * stream.branch(purpose, i, time).normal() for i, size in enumerate(sizes)
    )
    return np.fromiter(draws, float)


class Episode:
    """`truth` and `seen` are windows: what is, and what the sensors say."""

    def __init__(self, process: Process, seed: int, index: int) -> None:
        self.process, self.stream, self.time = process, Stream.of_episode(seed, index), 0
        row = process.first_row(self.stream)
        self.truth = np.tile(row[:, None], process.depth + 1)
        self.seen = np.tile(self.measure(row)[:, None], process.depth + 1)
        moves = self.operate()[0]
        for column, move in enumerate(moves, process.actions.start):
            if process.names[column] not in process.section["start"]:
                self.truth[column] = self.seen[column] = move

    def measure(self, row: Array) -> Array:
        noise = normals(self.stream, Stream.SENSOR, self.time, self.process.sensor_noise)
        return row + noise * self.process.scale_of_noise(row)

    def operate(self) -> tuple[Array, Array]:
        """The operator's moves, and its next memory."""
        p = self.process
        moves, memory = np.split(p.operate(self.seen).full().ravel(), [len(p.low)])
        return moves.clip(p.low, p.high), memory

    def step(self, moves: Array) -> tuple[float, bool, bool]:
        """Gives the reward, whether a limit broke, and whether the process tripped."""
        p, row = self.process, np.zeros(len(self.truth))
        row[p.memory] = self.operate()[1]
        held = self.truth[p.actions, 1]
        moves = moves.clip(held - p.max_change, held + p.max_change).clip(p.low, p.high)
        row[p.actions] = self.truth[p.actions, 0] = self.seen[p.actions, 0] = moves
        noise = normals(self.stream, Stream.DISTURBANCE, self.time, p.process_noise[p.states])
        row[p.states] = p.exact_step(self.truth, noise).full().ravel()
        reward, limits, stops = (
            task(row[p.states], self.truth).full() for task in (p.reward, p.limits, p.stops)
        )
        self.time += 1
        p.draw(self.stream, row, self.time)
        self.truth = np.c_[row, self.truth[:, :-1]]
        self.seen = np.c_[self.measure(row), self.seen[:, :-1]]
        return reward.item(), bool((limits > 0).any()), bool((stops > 0).any())
