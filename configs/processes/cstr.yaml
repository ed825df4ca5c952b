# An exothermic first-order reaction in a cooled, stirred tank, with PC-Gym's constants, sensor
# noise and evaluation reward (Bloor et al., arXiv:2410.22093). The starts, the set points, the
# process noise and the operator are phorl's own.
name: cstr
sample_time: 26 s
time_unit: min

states:
  Ca: {unit: mol/L}
  T: {unit: K}
actions:
  Tc: {unit: K, range: [295, 302]}
setpoints:
  Ca_sp: {unit: mol/L}

parameters:
  dilution: 100 / 100                    # flow over volume, 1/min
  Ca_feed: 1
  T_feed: 350
  heating: 5e4 / (1000 * 0.239)          # heat of reaction over heat capacity, K L/mol
  cooling: 5e4 / (1000 * 0.239 * 100)    # UA over the contents' heat capacity, 1/min
  excitation: 1                          # multiplies the dither

equations:
  rate: 7.2e10 * exp(-8750 / T) * Ca
  d(Ca): dilution * (Ca_feed - Ca) - rate
  d(T): dilution * (T_feed - T) + heating * rate + cooling * (Tc - T)

reward: -((next(Ca) - Ca_sp) / 0.3)^2 - 0.01 * ((Tc - Tc[-1]) / 7)^2

process:
  steps: 60
  start:
    Ca: {uniform: [0.80, 0.88]}
    T: {uniform: [323, 330]}
  signals:
    Ca_sp: {uniform: [0.85, 0.90], hold: 20}
  noise:
    Ca: {process: 0.0005, sensor: 0.00085}
    T: {process: 0.05, sensor: 0.325}
  # A PI controller by Skogestad's SIMC rule, with the closed-loop time constant equal to the delay.
  # A small step at Ca = 0.875, read at 28% and 63%, has a gain of -0.01593 mol/(L K), a time
  # constant of 1.242 min and a delay of 0.452 min, to which half a sample is added.
  operator:
    Tc: {move: 300.14 - 58.3 * (Ca_sp - Ca) + integral, dither: 0.7 * excitation}
    next(integral): clamp(integral - 58.3 / 1.242 * dt * (Ca_sp - Ca), 295 - 300.14, 302 - 300.14)
