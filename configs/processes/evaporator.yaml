# A forced-circulation evaporator with its level held, after Newell and Lee. The cheapest product is
# the thinnest that may be sold, at 25%, but the operator holds 30% and never comes near that limit.
# The starts, the feed's changes, the noise, the price on moves and the operator are phorl's own.
name: evaporator
sample_time: 1 min

states:
  X: {unit: "%"}                         # solids in the product
  P: {unit: kPa}
actions:
  steam: {unit: kPa, range: [100, 400]}
  water: {unit: kg/min, range: [100, 400]}
inputs:
  feed: {unit: kg/min}

parameters:
  X_feed: 5
  T_feed: 40
  T_water: 25
  latent: 38.5                           # kW min/kg
  heat_capacity: 0.07                    # kW min/(kg K)
  excitation: 1                          # multiplies the dithers

equations:
  T: 48.43 + 0.5616 * P + 0.3126 * X
  heating: 0.16 * (feed + 50) * (90 + 0.1538 * steam - T)
  boiled: (heating - feed * heat_capacity * (T - T_feed)) / latent
  condensed: 6.84 * (55 + 0.507 * P - T_water) / (1 + 6.84 / (2 * heat_capacity * water)) / latent
  d(X): (feed * X_feed - (feed - boiled) * X) / 20
  d(P): (boiled - condensed) / 4

limits:
  product: X >= 25
  pressure: 40 <= P <= 80
# Steam is paid for by its pressure.
reward: >
  -(steam + 0.3 * water) / 100
  - ((steam - steam[-1]) / 300)^2 - ((water - water[-1]) / 300)^2

process:
  steps: 100
  start:
    X: {normal: [30, 0.6]}
    P: {normal: [55, 1.5]}
    steam: 232
    water: 209
  signals:
    feed: {uniform: [9.7, 10.3], hold: 25}
  noise:
    X: {process: 0.08, sensor: 0.08}
    P: {process: 0.1, sensor: 0.2}
  # Two PI controllers, whose integral times are the loops' time constants.
  #   X rises by 0.0575 %/min for each kPa of steam, with a time constant of 5 min.
  #   P falls by 0.0019 kPa/min for each kg/min of water, with a time constant of 18 min.
  operator:
    steam: {move: 232 + iX + 6 * (30 - X), dither: 8 * excitation}
    water: {move: 209 + iP + 20 * (P - 55), dither: 25 * excitation}
    next(iX): iX + dt / 5 * clamp(6 * (30 - X), 100 - 232 - iX, 400 - 232 - iX)
    next(iP): iP + dt / 18 * clamp(20 * (P - 55), 100 - 209 - iP, 400 - 209 - iP)
