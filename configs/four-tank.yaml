# The four tanks as their engineer knows them: the piping and the pumps are right, but each outlet's
# area is 20% off, and the valves' split is 0.3 in place of 0.2. The true process is in
# processes/four-tank.yaml.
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
  split: 0.3                 # the share of a pump's flow that goes to its lower tank

equations:
  q1: 0.0042 * sqrt(2 * g * max(h1, 0))
  q2: 0.0024 * sqrt(2 * g * max(h2, 0))
  q3: 0.0024 * sqrt(2 * g * max(h3, 0))
  q4: 0.0020 * sqrt(2 * g * max(h4, 0))
  d(h1): split * k1 * v1 + q3 - q1
  d(h2): split * k2 * v2 + q4 - q2
  d(h3): (1 - split) * k2 * v2 - q3
  d(h4): (1 - split) * k1 * v1 - q4
  volume: h1 + h2 + h3 + h4  # each tank has an area of 1 m2

laws:
  not_negative: next(h1) >= 0 and next(h2) >= 0 and next(h3) >= 0 and next(h4) >= 0
  only_pumps_fill: next(volume) - volume <= dt * (k1 * v1 + k2 * v2)
  v1_fills_h4: slope(next(h4), v1) >= 0
  v2_fills_h3: slope(next(h3), v2) >= 0

reward: >
  -((next(h3) - h3_sp) / 0.6)^2 - ((next(h4) - h4_sp) / 0.6)^2
  - 0.1 * ((v1 - v1[-1]) / 9.9)^2 - 0.1 * ((v2 - v2[-1]) / 9.9)^2
