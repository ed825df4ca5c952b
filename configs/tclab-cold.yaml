# The board of tclab.yaml, in runs that begin from cold on different days. The room then differs by
# episode, and each thermometer's first reading gives it. The logs are in datasets/tclab.md.
name: tclab-cold
sample_time: 3 s

states:
  T1: {unit: degC, column: [T1, Temperature 1, Temperature 1 (degC)]}
  T2: {unit: degC, column: [T2, Temperature 2, Temperature 2 (degC)]}
  H1: {unit: degC, measured: false, initial: T1}     # the heaters themselves
  H2: {unit: degC, measured: false, initial: T2}
  room1: {unit: degC, measured: false, initial: T1, spread: 0.3}
  room2: {unit: degC, measured: false, initial: T2, spread: 0.3}
actions:
  Q1: {unit: "%", range: [0, 100], column: [Q1, Heater 1, Heater 1 (%)]}
  Q2: {unit: "%", range: [0, 100], column: [Q2, Heater 2, Heater 2 (%)]}
setpoints:                   # the log has none, so the controller trains over these ranges
  T1_sp: {unit: degC, range: [35, 55]}
  T2_sp: {unit: degC, range: [32, 48]}

parameters:
  capacity: 0.004 * 500      # J/K
  area: 1e-3                 # m2, open to the room
  shared_area: 2e-4          # m2, facing the other heater
  radiation: 0.9 * 5.67e-8   # W/(m2 K4)
  U: {value: 10, fit: [1, 40]}                       # W/(m2 K)
  U_shared: {value: 10, fit: [1, 100]}
  alpha1: {value: 0.01, fit: [0.001, 0.03]}          # W/%
  alpha2: {value: 0.0075, fit: [0.001, 0.03]}
  lag: {value: 20, fit: [2, 60]}                     # s

equations:
  glow1: (H1 + 273.15)^4
  glow2: (H2 + 273.15)^4
  across: shared_area * (U_shared * (H2 - H1) + radiation * (glow2 - glow1))
  loss1: area * (U * (H1 - room1) + radiation * (glow1 - (room1 + 273.15)^4))
  loss2: area * (U * (H2 - room2) + radiation * (glow2 - (room2 + 273.15)^4))
  d(room1): 0
  d(room2): 0
  d(H1): (alpha1 * Q1 - loss1 + across) / capacity
  d(H2): (alpha2 * Q2 - loss2 - across) / capacity
  d(T1): (H1 - T1) / lag
  d(T2): (H2 - T2) / lag

reward: -(next(T1) - T1_sp)^2 - (next(T2) - T2_sp)^2 - 0.002 * ((Q1 - Q1[-1])^2 + (Q2 - Q2[-1])^2)
