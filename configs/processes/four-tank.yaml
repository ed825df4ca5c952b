# Two pumps and four tanks of 1 m2, with PC-Gym's constants and training reward (Bloor et al.,
# arXiv:2410.22093). Tank 3 drains into 1, and 4 into 2. The sensors' noise is PC-Gym's 5% at 0.25
# m. The starts, the set points, the process noise and the operator are phorl's own.
name: four-tank
sample_time: 1000/60 s

states:
  h1: {unit: m}
  h2: {unit: m}
  h3: {unit: m}
  h4: {unit: m}
actions:
  v1: {unit: V, range: [0.1, 10]}
  v2: {unit: V, range: [0.1, 10]}
setpoints:
  h3_sp: {unit: m}
  h4_sp: {unit: m}

parameters:
  g: 9.81
  k1: 0.00085                # m3/(V s)
  k2: 0.00095
  split: 0.2                 # the share of a pump's flow that goes to its lower tank
  excitation: 1              # multiplies the dithers

equations:
  q1: 0.0035 * sqrt(2 * g * max(h1, 0))
  q2: 0.0030 * sqrt(2 * g * max(h2, 0))
  q3: 0.0020 * sqrt(2 * g * max(h3, 0))
  q4: 0.0025 * sqrt(2 * g * max(h4, 0))
  d(h1): split * k1 * v1 + q3 - q1
  d(h2): split * k2 * v2 + q4 - q2
  d(h3): (1 - split) * k2 * v2 - q3
  d(h4): (1 - split) * k1 * v1 - q4

reward: >
  -((next(h3) - h3_sp) / 0.6)^2 - ((next(h4) - h4_sp) / 0.6)^2
  - 0.1 * ((v1 - v1[-1]) / 9.9)^2 - 0.1 * ((v2 - v2[-1]) / 9.9)^2

process:
  steps: 60
  start:
    h1: {uniform: [0.10, 0.25]}
    h2: {uniform: [0.10, 0.30]}
    h3: {uniform: [0.07, 0.50]}
    h4: {uniform: [0.10, 0.42]}
  signals:
    h3_sp: {uniform: [0.1, 0.5], hold: 30}
    h4_sp: {uniform: [0.1, 0.3], hold: 30}
  noise:
    h1: {process: 0.001, sensor: 0.0125}
    h2: {process: 0.001, sensor: 0.0125}
    h3: {process: 0.001, sensor: 0.0125}
    h4: {process: 0.001, sensor: 0.0125}
  # Two PI controllers by Skogestad's SIMC rule, with a delay of half a sample. The sensors are
  # noisy, so the closed-loop time constant is a quarter of the tank's own.
  #   h4 at 0.2 m: 7.283 V, a gain of 0.0549 m/V and a time constant of 80.8 s.
  #   h3 at 0.3 m: 6.384 V, a gain of 0.0940 m/V and a time constant of 123.7 s.
  # Each integral follows its controller's limited output, so it cannot wind up.
  operator:
    v1: {move: 7.283 + i1 + 51.6 * (h4_sp - h4), dither: 1 * excitation}
    v2: {move: 6.384 + i2 + 33.5 * (h3_sp - h3), dither: 1 * excitation}
    next(i1): i1 + dt / 80.8 * clamp(51.6 * (h4_sp - h4), 0.1 - 7.283 - i1, 10 - 7.283 - i1)
    next(i2): i2 + dt / 123.7 * clamp(33.5 * (h3_sp - h3), 0.1 - 6.384 - i2, 10 - 6.384 - i2)
