# The coating line as its engineer knows it: without the flow's dead time and the cross terms.
# The true process is in processes/coating.yaml.
name: coating
sample_time: 1

states: [T, f, v, d, L]      # temperature, filler fraction, viscosity, density, level
actions:
  heat: {range: [-1, 1]}
  flow: {range: [-1, 1]}

equations:
  power: (heat + 1) / 2
  feed: (flow + 1) / 2
  next(T): T + (0.85 * power - T) / 12
  next(f): f + (0.9 * feed - f) / 8
  next(L): clamp(0.65 * L + 0.4 * feed + 0.05 * power, 0, 1)
  next(v): clamp(0.75 - 0.45 * next(T) + 0.38 * next(f), 0, 1)
  next(d): clamp(0.55 + 0.25 * next(f) - 0.10 * next(T), 0, 1)

laws:
  fractions: 0 <= T <= 1 and 0 <= f <= 1
  heat_warms: slope(next(T), heat) >= 0
  flow_adds_filler: slope(next(f), flow) >= 0
  flow_fills: slope(next(L), flow) >= 0

reward: >
  -2 * (next(T) - 0.6)^2 - 2 * (next(f) - 0.5)^2 - 0.5 * (next(L) - 0.5)^2
  - 0.05 * (heat^2 + flow^2)
