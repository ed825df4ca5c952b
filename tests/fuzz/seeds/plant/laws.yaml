states: [a, b]
actions: {u: {range: [-1, 1]}}
equations:
  next(a): if(a < 0 or not b >= 1, tanh(u), -a^2) + clamp(b, 0, pi)
laws:
  sum: next(a + b) == a + b
  rises: slope(next(a), u[-1]) >= 0
  near: {holds: abs(next(b) - b) <= dt, tolerance: 0.1, enforce: penalty}
limits:
  band: 0.3 <= a <= 1.8
stop: b > 2 and u != 0
reward: logged
model: {members: 3, hidden: [8, 4]}
policy: {algo: morel}
