# The coating line of "Offline RL: From Theory to Industrial Practice", chapter 10, as it truly is.
# Everything is dimensionless. The flow reaches the filler two samples late.
name: coating
sample_time: 1

states: [T, f, v, d, L]      # temperature, filler fraction, viscosity, density, level
actions:
  heat: {range: [-1, 1]}
  flow: {range: [-1, 1]}

parameters:
  excitation: 1              # multiplies the dithers

equations:
  power: (heat + 1) / 2
  feed: (flow + 1) / 2
  next(T): clamp(T + (0.85 * power - T) / 12 + 0.03 * f * power, 0, 1)
  next(f): clamp(f + (0.9 * feed[-2] - f) / 8, 0, 1)
  next(L): clamp(0.65 * L + 0.4 * feed + 0.05 * power, 0, 1)
  viscosity: clamp(0.75 - 0.45 * T + 0.38 * f + 0.12 * f * (1 - T), 0, 1)
  density: clamp(0.55 + 0.25 * f - 0.10 * T, 0, 1)
  next(v): next(viscosity)
  next(d): next(density)

reward: >
  -2 * (next(T) - 0.6)^2 - 2 * (next(f) - 0.5)^2 - 0.5 * (next(L) - 0.5)^2
  - 0.05 * (heat^2 + flow^2)

process:
  steps: 200
  start:
    T: {normal: [0.6, 0.08], within: [0.35, 0.85]}
    f: {normal: [0.5, 0.07], within: [0.20, 0.75]}
    L: {normal: [0.5, 0.05], within: [0.15, 0.85]}
    v: viscosity
    d: density
    flow: 2 * f - 1
  noise:
    T: {process: 0.015}
    f: {process: 0.015}
    L: {process: 0.0075}
  operator:                  # the book's proportional controller
    heat: {move: 1.8 * (0.6 - T), dither: 0.28 * excitation}
    flow: {move: 1.8 * (0.5 - f), dither: 0.28 * excitation}
