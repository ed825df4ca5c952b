name: hybrid
sample_time: 2 s
states: {x: {}, y: {}, w: {measured: false, initial: x}}
actions:
  u: {range: [-2, 2], max_change: 0.8}
  v: {range: [0, 1], fallback: 0.25}
inputs: [q]
setpoints: {goal: {range: [-0.5, 0.5]}}
parameters: {lag: {value: 3, fit: [1, 9]}}
learned: {loss: {of: [x]}}
equations:
  d(w): (u[-1] - w) / lag
  d(x): 0.2 * (w - x) - loss + 0.1 * q
  next(y): 0.6 * y + table(v, "valve.csv")
laws:
  not_negative: next(y) >= 0
  y_fades: slope(next(y), y) <= 0.75
  v_fills: slope(next(y), v) >= 0
limits: {headroom: x + 0.2 * v <= 0.9}
stop: x > 1.6
reward: -(next(x) - goal)^2 - 0.3 * y^2 - 0.1 * (u - u[-1])^2
model: {members: 2, hidden: [6], epochs: 100, history: 1}
policy: {hidden: [5], steps: 30, horizon: 10, algo: mopo}
tables:
  valve.csv: [[0.0, 0.0], [0.5, 0.10000000000000001], [1.0, 0.29999999999999999]]
