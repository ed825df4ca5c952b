# A pump fills an upper tank, which drains into a lower one. Only the lower level is measured, and
# both tanks overflow at the rim. Levels and the pump's voltage are in volts. The log is described
# in datasets/cascaded-tanks.md.
name: cascaded-tanks
sample_time: 4 s

states:
  y: {unit: V, column: [y, yEst]}                              # the lower level, as its sensor reads it
  upper: {unit: V, measured: false, initial: y}
actions:
  u: {unit: V, range: [0, 10], column: [u, uEst]}

parameters:
  k1: {value: 0.05, fit: [0.005, 0.3]}                      # out of the upper tank
  k2: {value: 0, fit: [-0.1, 0.1]}                          # into the lower one, which gets a flow
  k5: {value: 0.01, fit: [0, 0.05]}                         # that is not quite Torricelli's
  k3: {value: 0.05, fit: [0.005, 0.3]}                      # out of the lower tank
  k4: {value: 0.05, fit: [0.005, 0.3]}                      # the pump
  caught: {value: 0.5, fit: [0, 2]}                         # what the lower tank gets of the spill
  offset: {value: 1, fit: [-3, 2.8]}                        # the sensor's reading when empty
  rim: 10
  weir: 0.4                                                 # 1/s: a spill is over within a sample

equations:
  head: sqrt(max(upper, 0))
  spill: weir * max(upper - rim, 0)
  inflow: max(k2 * head + k5 * upper, 0) + caught * spill - k3 * sqrt(max(y - offset, 0))
  d(upper): k4 * u - k1 * head - spill
  d(y): min(inflow, weir * (rim - y))
