# A cascade: phorl moves the set point of an existing PI loop, which stays in charge of the coolant.
# The loop is part of the physics. Its integral is not logged, but its output is, which gives the
# integral away. The true process is studies/cascade-process.yaml.
name: cascade
sample_time: 26 s
time_unit: min

states:
  Ca: {unit: mol/L}
  T: {unit: K}
  integral: {unit: K, measured: false, initial: 0, spread: 1}
outputs:
  Tc: {unit: K, equals: coolant}
actions:
  T_sp: {unit: K, range: [320, 328], max_change: 2}
setpoints:
  Ca_sp: {unit: mol/L}

parameters:
  gain: 1.5                              # the loop's tuning, as the control system shows it
  reset: 1.2                             # min
  k: {value: 0.1, fit: [0.02, 0.5]}      # 1/min at 325 K
  activation: {value: 7000, fit: [4000, 12000]}

equations:
  coolant: clamp(300 + gain * (T_sp - T) + integral, 290, 310)
  rate: k * exp(-activation * (1 / T - 1 / 325)) * Ca
  d(integral): gain / reset * (T_sp - T)
  d(Ca): 1 - Ca - rate
  d(T): 350 - T + 209.2 * rate + 2.092 * (coolant - T)

reward: -((next(Ca) - Ca_sp) / 0.3)^2 - 0.01 * ((T_sp - T_sp[-1]) / 8)^2
