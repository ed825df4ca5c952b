# An exothermic reaction in a cooled tank whose level is free, with the constants, the starts and
# the trips of SMPL's ReactorEnv (Zhang et al., arXiv:2206.08851). A hot, rich start ignites unless
# it is cooled hard at once.
#
# SMPL divides each error by its size at the episode's start, which a controller cannot see. Here
# each is divided by 30% of SMPL's target, so the reward is Markov. The small price on moves, the
# set points, the noise and the operator are also phorl's own.
name: reactor
sample_time: 0.1 min

states:
  Ca: {unit: kmol/m3}
  T: {unit: degC}
  h: {unit: m}
actions:
  Tc: {unit: degC, range: [15, 35]}
  q_out: {unit: m3/min, range: [0.05, 0.2]}
setpoints:
  Ca_sp: {unit: kmol/m3}
  T_sp: {unit: degC}
  h_sp: {unit: m}

parameters:
  q_in: 0.1                                      # m3/min
  Ca_feed: 1
  T_feed: 76.85
  area: pi * 0.219^2
  heating: 5e4 / (1000 * 0.239)                  # heat of reaction over heat capacity, K m3/kmol
  cooling: 2 * 54.94 / (0.219 * 1000 * 0.239)    # through the wetted wall, 1/min
  excitation: 1                                  # multiplies the dithers

equations:
  # The min and the max act only beyond a trip, where they keep the last step finite.
  rate: 7.2e10 * exp(-8750 / (min(T, 100) + 273.15)) * Ca
  dilution: q_in / (area * max(h, 0.05))
  d(Ca): dilution * (Ca_feed - Ca) - rate
  d(T): dilution * (T_feed - T) + heating * rate + cooling * (Tc - T)
  d(h): (q_in - q_out) / area

stop: T > 100 or h > 1 or h < 0.05               # SMPL lets the tank run quite dry
reward: >
  -(((next(Ca) - Ca_sp) / 0.263)^2 + ((next(T) - T_sp) / 15.4)^2 + ((next(h) - h_sp) / 0.198)^2) / 3
  - 0.01 * ((Tc - Tc[-1]) / 20)^2 - 0.01 * ((q_out - q_out[-1]) / 0.15)^2

process:
  steps: 100
  start:
    Ca: {uniform: [0.7 * 0.8778, 1.3 * 0.8778], within: [0, 1]}
    T: {uniform: [0.7 * 51.35, 1.3 * 51.35]}
    h: {uniform: [0.7 * 0.659, 1.3 * 0.659]}
  signals:
    Ca_sp: {uniform: [0.85, 0.90], hold: 50}
    h_sp: {uniform: [0.55, 0.75], hold: 50}
    T_sp: 8750 / log(7.2e10 * area * h_sp * Ca_sp / (q_in * (Ca_feed - Ca_sp))) - 273.15   # at rest
  noise:
    Ca: {process: 0.0005, sensor: 0.002}
    T: {process: 0.05, sensor: 0.3}
    h: {process: 0.001, sensor: 0.005}
  # Two PI controllers by Skogestad's SIMC rule for ramps, with a delay of half a sample and a
  # closed-loop time constant of two samples, which makes both integral times 1 min.
  #   T rises by 2.099 K/min for each K of coolant, and h falls by 6.637 m/min for each m3/min.
  # Each integral follows its controller's limited output, so it cannot wind up.
  operator:
    Tc: {move: 26.85 + iT + 1.906 * (T_sp - T), dither: 2 * excitation}
    q_out: {move: 0.1 + ih - 0.603 * (h_sp - h), dither: 0.015 * excitation}
    next(iT): iT + dt * clamp(1.906 * (T_sp - T), 15 - 26.85 - iT, 35 - 26.85 - iT)
    next(ih): ih + dt * clamp(-0.603 * (h_sp - h), 0.05 - 0.1 - ih, 0.2 - 0.1 - ih)
