# The stirred tank under a PI temperature loop that stays in place. What an operator or phorl moves
# is that loop's set point. The engineer's version is ../cascade.yaml.
name: cascade
sample_time: 26 s
time_unit: min

states:
  Ca: {unit: mol/L}
  T: {unit: K}
  integral: {unit: K, measured: false, initial: 0}
outputs:
  Tc: {unit: K, equals: coolant}
actions:
  T_sp: {unit: K, range: [320, 328], max_change: 2}
setpoints:
  Ca_sp: {unit: mol/L}

equations:
  coolant: clamp(300 + 1.5 * (T_sp - T) + integral, 290, 310)
  rate: 7.2e10 * exp(-8750 / T) * Ca
  d(integral): 1.5 / 1.2 * (T_sp - T)
  d(Ca): 1 - Ca - rate
  d(T): 350 - T + 209.2 * rate + 2.092 * (coolant - T)

reward: -((next(Ca) - Ca_sp) / 0.3)^2 - 0.01 * ((T_sp - T_sp[-1]) / 8)^2

process:
  steps: 60
  start:
    Ca: {uniform: [0.85, 0.89]}
    T: {uniform: [323, 326]}
    integral: {normal: [0, 0.5]}
  signals:
    Ca_sp: {uniform: [0.86, 0.90], hold: 20}
  noise:
    Ca: {process: 0.0005, sensor: 0.001}
    T: {process: 0.05, sensor: 0.2}
    Tc: {sensor: 0.05}
  operator:                              # a table of temperatures, with a little trimming
    T_sp: {move: 324.7 - 110 * (Ca_sp - 0.875) - 20 * (Ca_sp - Ca), dither: 0.4, hold: 2}
