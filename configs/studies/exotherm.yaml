# The engineer's view of exotherm-process.yaml: kinetics that ignore temperature, and no dead time.
name: exotherm
sample_time: 1 min
states: [T, c]
actions:
  feed: {range: [0, 2], max_change: 0.2}
  cool: {range: [0, 1]}
inputs: [ambient]
parameters:
  k: {value: 0.1, fit: [0.01, 1]}
  U: {value: 0.03, fit: [0.005, 0.5]}
equations:
  d(c): 0.15 * feed * (1 - c) - k * c
  d(T): 40 * k * c - U * (0.3 + cool) * (T - ambient)
limits:
  hot: T <= 75
reward: feed * (1 - next(c)) - 0.15 * feed - 0.3 * cool^2
