# A TCLab board: two heaters side by side, each with a thermometer that lags it. The controller
# holds both thermometers at their targets. The log is described in datasets/tclab.md.
name: tclab
sample_time: 1 s

states:
  T1: {unit: degC}
  T2: {unit: degC}
  H1: {unit: degC, measured: false, initial: T1}     # the heaters themselves
  H2: {unit: degC, measured: false, initial: T2}
actions:
  Q1: {unit: "%", range: [0, 100]}
  Q2: {unit: "%", range: [0, 100]}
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
  room: {value: 23, fit: [10, 35]}                   # degC
  lag: {value: 20, fit: [2, 60]}                     # s

equations:
  glow1: (H1 + 273.15)^4
  glow2: (H2 + 273.15)^4
  glow_room: (room + 273.15)^4
  across: shared_area * (U_shared * (H2 - H1) + radiation * (glow2 - glow1))
  loss1: area * (U * (H1 - room) + radiation * (glow1 - glow_room))
  loss2: area * (U * (H2 - room) + radiation * (glow2 - glow_room))
  d(H1): (alpha1 * Q1 - loss1 + across) / capacity
  d(H2): (alpha2 * Q2 - loss2 - across) / capacity
  d(T1): (H1 - T1) / lag
  d(T2): (H2 - T2) / lag

reward: -(next(T1) - T1_sp)^2 - (next(T2) - T2_sp)^2 - 0.002 * ((Q1 - Q1[-1])^2 + (Q2 - Q2[-1])^2)
