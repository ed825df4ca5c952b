# Three tanks in a closed loop, with areas of 1, 2 and 3 m2. Nothing enters or leaves.
name: network
sample_time: 5 s

states:
  h1: {unit: m}
  h2: {unit: m}
  h3: {unit: m}
actions:
  pump: {range: [0, 1]}      # from the lowest tank to the highest
  valve: {range: [0, 1]}     # between the highest and the middle one

inputs: [ripple1, ripple2, ripple3]      # in the three flows; the engineer does not know of them

parameters:
  excitation: 1
  sensor: 0.0003

equations:
  lifted: 0.03 * pump^1.3 * tanh(5 * max(h3, 0)) * ripple1
  upper: 0.03 * valve * (1 - 0.3 * valve) * sqrt(max(h1, 0)) * ripple2
  lower: 0.012 * sqrt(max(h2, 0)) * ripple3
  d(h1): lifted - upper
  d(h2): (upper - lower) / 2
  d(h3): (lower - lifted) / 3

reward: -(next(h1) - 1)^2

process:
  steps: 50
  start:
    h1: {uniform: [1 - 0.1 * excitation, 1 + 0.1 * excitation], within: [0.01, 9]}
    h2: {uniform: [1 - 0.1 * excitation, 1 + 0.1 * excitation], within: [0.01, 9]}
    h3: {uniform: [1 - 0.1 * excitation, 1 + 0.1 * excitation], within: [0.01, 9]}
  signals:
    ripple1: {normal: [1, 0.05], hold: 1}
    ripple2: {normal: [1, 0.05], hold: 1}
    ripple3: {normal: [1, 0.05], hold: 1}
  noise:
    h1: {sensor: sensor}
    h2: {sensor: sensor}
    h3: {sensor: sensor}
  operator:
    pump: {move: 0.5, dither: 0.05 * excitation, hold: 3}
    valve: {move: 0.47, dither: 0.05 * excitation, hold: 4}
