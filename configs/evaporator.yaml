# The evaporator as its engineer knows it: the balances are right, but the two heat transfer
# coefficients are to be fitted, and the boiling point takes no account of the solids. The true
# process is in processes/evaporator.yaml.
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
  heater: {value: 8, fit: [4, 16]}       # kW/K
  condenser: {value: 6, fit: [3, 12]}

equations:
  T: 57.8 + 0.5616 * P                   # as measured on the usual product
  heating: heater * (90 + 0.1538 * steam - T)
  boiled: (heating - feed * heat_capacity * (T - T_feed)) / latent
  condensed: >
    condenser * (55 + 0.507 * P - T_water) / (1 + condenser / (2 * heat_capacity * water)) / latent
  d(X): (feed * X_feed - (feed - boiled) * X) / 20
  d(P): (boiled - condensed) / 4

laws:
  steam_thickens: slope(next(X), steam) >= 0
  water_condenses: slope(next(P), water) <= 0

limits:
  product: X >= 25
  pressure: 40 <= P <= 80
reward: >
  -(steam + 0.3 * water) / 100
  - ((steam - steam[-1]) / 300)^2 - ((water - water[-1]) / 300)^2
