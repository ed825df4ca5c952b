# An exothermic reactor that earns more the hotter it runs, so its profit lies on its limit.
name: exotherm
sample_time: 1 min
states: [T, c]
actions:
  feed: {range: [0, 2], max_change: 0.2}
  cool: {range: [0, 1]}
inputs: [ambient]
equations:
  rate: 0.2 * c * exp((T - 60) / 25)
  d(c): 0.15 * feed * (1 - c) - rate
  d(T): 40 * rate - (0.06 * (0.3 + cool[-3]) + 0.01 * feed) * (T - ambient)
limits:
  hot: T <= 75
reward: feed * (1 - next(c)) - 0.15 * feed - 0.3 * cool^2
process:
  steps: 150
  start: {T: {normal: [65, 2]}, c: {normal: [0.35, 0.03]}}
  signals: {ambient: {normal: [20, 2], hold: 30}}
  noise: {T: {process: 0.15, sensor: 0.1}, c: {process: 0.003, sensor: 0.003}}
  operator:
    feed: {move: 0.9, dither: 0.25, hold: 8}
    cool: {move: 0.8 + 0.04 * (T - 66), dither: 0.1, hold: 3}
