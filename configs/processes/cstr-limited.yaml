# The stirred tank of cstr.yaml as in PC-Gym's constrained study (Bloor et al., arXiv:2410.22093):
# the coolant has a wider range, and the temperature has limits. The starts, the set points, the
# process noise, the trip and the operator are phorl's own.
name: cstr-limited
sample_time: 26 s
time_unit: min

states:
  Ca: {unit: mol/L}
  T: {unit: K}
actions:
  Tc: {unit: K, range: [290, 310]}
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

limits:
  temperature: 321 <= T <= 327
stop: T > 335                            # coolant above 303.2 K ignites the tank
reward: -((next(Ca) - Ca_sp) / 0.3)^2 - 0.01 * ((Tc - Tc[-1]) / 20)^2

process:
  steps: 60
  start:
    Ca: {uniform: [0.80, 0.88]}
    T: {uniform: [323, 326]}
  signals:
    Ca_sp: {uniform: [0.85, 0.90], hold: 30}     # below 0.853, the upper limit is in the way
  noise:
    Ca: {process: 0.0005, sensor: 0.00085}
    T: {process: 0.05, sensor: 0.325}
  # A cascade of PI controllers. The outer one asks for a temperature at least 1 K inside the
  # limits. Both follow Skogestad's SIMC rule at Ca = 0.875, with the closed-loop time constant
  # equal to the delay.
  #   Inner: T is a ramp of 2.092 K/min for each K, half a sample (0.217 min) late.
  #   Outer: -0.00908 mol/(L K), a time constant of 0.875 min, and a delay of 0.65 min, which is the
  #   inner loop's 0.433 min and half a sample.
  # Each integral follows its controller's limited output, so it cannot wind up.
  operator:
    Tc:
      move: 300.14 + inner + 1.103 * (clamp(324.73 + outer - 74.1 * (Ca_sp - Ca), 322, 326) - T)
      dither: 0.4 * excitation
    next(outer): >
      outer + dt / 0.875 * (clamp(324.73 + outer - 74.1 * (Ca_sp - Ca), 322, 326) - 324.73 - outer)
    next(inner): >
      inner + dt / 1.733 * clamp(
      1.103 * (clamp(324.73 + outer - 74.1 * (Ca_sp - Ca), 322, 326) - T),
      290 - 300.14 - inner, 310 - 300.14 - inner)
