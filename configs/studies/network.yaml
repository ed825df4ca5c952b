# The closed loop of tanks as its engineer knows it: with a linear pump and valve, and outlets that
# are a fifth off.
name: network
sample_time: 5 s

states:
  h1: {unit: m}
  h2: {unit: m}
  h3: {unit: m}
actions:
  pump: {range: [0, 1]}      # from the lowest tank to the highest
  valve: {range: [0, 1]}     # between the highest and the middle one

equations:
  lifted: 0.027 * pump
  upper: 0.03 * valve * sqrt(max(h1, 0))
  lower: 0.010 * sqrt(max(h2, 0))
  d(h1): lifted - upper
  d(h2): (upper - lower) / 2
  d(h3): (lower - lifted) / 3

laws:
  volume: next(h1 + 2 * h2 + 3 * h3) == h1 + 2 * h2 + 3 * h3
  not_negative: h1 >= 0 and h2 >= 0 and h3 >= 0
  pump_lifts: slope(next(h1), pump) >= 0 and slope(next(h3), pump) <= 0
  valve_drains: slope(next(h1), valve) <= 0 and slope(next(h2), valve) >= 0
