# The three-variable process of "Offline RL: From Theory to Industrial Practice", chapter 9, as it
# truly is. Everything is dimensionless. The target of x2 conflicts with the other two. The sensor
# noise, the operator, and set points that move about the book's are phorl's own.
name: three-variable
sample_time: 1

states: [x0, x1, x2]
actions:
  u0: {range: [-1, 1]}
  u1: {range: [-1, 1]}
setpoints: [x0_sp, x1_sp]

parameters:
  excitation: 1              # multiplies the dithers

equations:
  next(x0): clamp(x0 + (0.9 * u0 - x0) / 15 + 0.04 * x1 * u1, -0.5, 1.5)
  next(x1): clamp(x1 + (0.7 * u1 - x1) / 8 + 0.02 * x0 * u0, -0.5, 1.5)
  next(x2): clamp(0.3 * (x0 + x1) + 0.05 * u0 * u1, -0.5, 1.5)

reward: -(next(x0) - x0_sp)^2 - (next(x1) - x1_sp)^2 - (next(x2) - 0.5)^2 - 0.01 * (u0^2 + u1^2)

process:
  steps: 50
  start:
    x0: {normal: [0.55, 0.1], within: [0.2, 0.9]}
    x1: {normal: [0.45, 0.1], within: [0.1, 0.8]}
    x2: {normal: [0.50, 0.1], within: [0, 1]}
  signals:
    x0_sp: {uniform: [0.45, 0.65], hold: 25}
    x1_sp: {uniform: [0.35, 0.55], hold: 25}
  noise:
    x0: {process: 0.02, sensor: 0.01}
    x1: {process: 0.02, sensor: 0.01}
    x2: {process: 0.02, sensor: 0.01}
  # Two PI controllers by Skogestad's SIMC rule, with a delay of half a sample, and a closed-loop
  # time constant of a quarter of the state's own.
  #   x0 at 0.55: u0 = 0.435, a gain of 0.9 and a time constant of 14.5 samples.
  #   x1 at 0.45: u1 = 0.588, a gain of 0.7 and a time constant of 7.5 samples.
  # Each integral follows its controller's limited output, so it cannot wind up.
  operator:
    u0: {move: 0.435 + i0 + 3.91 * (x0_sp - x0), dither: 0.25 * excitation}
    u1: {move: 0.588 + i1 + 4.51 * (x1_sp - x1), dither: 0.25 * excitation}
    next(i0): i0 + clamp(3.91 * (x0_sp - x0), -1 - 0.435 - i0, 1 - 0.435 - i0) / 14.5
    next(i1): i1 + clamp(4.51 * (x1_sp - x1), -1 - 0.588 - i1, 1 - 0.588 - i1) / 7.5
