# The extraction column as its engineer knows it: hold-ups, flows and feeds are right, but the
# equilibrium line is taken as straight, and the transfer coefficient is 20% low. The true process
# is in processes/extraction.yaml.
name: extraction
sample_time: 1 h

states: [X1, Y1, X2, Y2, X3, Y3, X4, Y4, X5, Y5]     # in the liquid and the gas, kg/m3
actions:
  L: {unit: m3/h, range: [5, 500]}       # liquid, from stage 1 to 5
  G: {unit: m3/h, range: [10, 1000]}     # gas, from stage 5 to 1
setpoints:
  X5_sp: {unit: kg/m3}

parameters:
  holdup: 5                              # of each phase in each stage, m3
  X_feed: 0.6
  Y_feed: 0.05

equations:
  Q1: 4 * (X1 - Y1 / 3)
  Q2: 4 * (X2 - Y2 / 3)
  Q3: 4 * (X3 - Y3 / 3)
  Q4: 4 * (X4 - Y4 / 3)
  Q5: 4 * (X5 - Y5 / 3)
  d(X1): L / holdup * (X_feed - X1) - Q1
  d(X2): L / holdup * (X1 - X2) - Q2
  d(X3): L / holdup * (X2 - X3) - Q3
  d(X4): L / holdup * (X3 - X4) - Q4
  d(X5): L / holdup * (X4 - X5) - Q5
  d(Y1): G / holdup * (Y2 - Y1) + Q1
  d(Y2): G / holdup * (Y3 - Y2) + Q2
  d(Y3): G / holdup * (Y4 - Y3) + Q3
  d(Y4): G / holdup * (Y5 - Y4) + Q4
  d(Y5): G / holdup * (Y_feed - Y5) + Q5

laws:
  liquid_not_negative: X1 >= 0 and X2 >= 0 and X3 >= 0 and X4 >= 0 and X5 >= 0
  gas_not_negative: Y1 >= 0 and Y2 >= 0 and Y3 >= 0 and Y4 >= 0 and Y5 >= 0
  liquid_enriches: slope(next(X5), L) >= 0
  gas_strips: slope(next(X5), G) <= 0

reward: -(next(X5) - X5_sp)^2 - 0.1 * (((L - L[-1]) / 495)^2 + ((G - G[-1]) / 990)^2)
