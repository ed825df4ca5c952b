# The three-variable process as its engineer knows it: without the three products that couple its
# loops. The true process is in processes/three-variable.yaml.
name: three-variable
sample_time: 1

states: [x0, x1, x2]
actions:
  u0: {range: [-1, 1]}
  u1: {range: [-1, 1]}
setpoints: [x0_sp, x1_sp]

equations:
  next(x0): x0 + (0.9 * u0 - x0) / 15
  next(x1): x1 + (0.7 * u1 - x1) / 8
  next(x2): 0.3 * (x0 + x1)

laws:
  bounded: -0.5 <= next(x0) <= 1.5 and -0.5 <= next(x1) <= 1.5 and -0.5 <= next(x2) <= 1.5
  u0_raises_x0: slope(next(x0), u0) >= 0
  u1_raises_x1: slope(next(x1), u1) >= 0

reward: -(next(x0) - x0_sp)^2 - (next(x1) - x1_sp)^2 - (next(x2) - 0.5)^2 - 0.01 * (u0^2 + u1^2)
