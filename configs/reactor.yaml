# The reactor as its engineer knows it: the three balances are right, but the laboratory's kinetics
# are 20% slow at 325 K, with an activation temperature 20% low. They understate how readily it
# ignites. The true process is in processes/reactor.yaml.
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

equations:
  rate: 0.116917 * exp(-7000 * (1 / (min(T, 100) + 273.15) - 1 / 325)) * Ca
  dilution: q_in / (area * max(h, 0.05))
  d(Ca): dilution * (Ca_feed - Ca) - rate
  d(T): dilution * (T_feed - T) + heating * rate + cooling * (Tc - T)
  d(h): (q_in - q_out) / area

laws:
  only_consumed: 0 <= next(Ca) <= Ca_feed
  volume: {holds: next(h) - h == dt * (q_in - q_out) / area, tolerance: 0.005}
  coolant_warms: slope(next(T), Tc) >= 0

stop: T > 100 or h > 1 or h < 0.05
reward: >
  -(((next(Ca) - Ca_sp) / 0.263)^2 + ((next(T) - T_sp) / 15.4)^2 + ((next(h) - h_sp) / 0.198)^2) / 3
  - 0.01 * ((Tc - Tc[-1]) / 20)^2 - 0.01 * ((q_out - q_out[-1]) / 0.15)^2
